from decimal import Decimal

import django.core.validators
import django.db.models.deletion
import simple_history.models
from django.conf import settings
from django.db import migrations, models

import scheduler.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("accounting", "0023_storage_fees_and_services"),
        ("scheduler", "0009_pbs_events_and_lsf_tasks"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="JournalLayout",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("name", scheduler.models.fields.NameField(max_length=50)),
                ("first_date", models.DateField(verbose_name="from")),
            ],
            options={
                "ordering": ["name", "first_date"],
            },
        ),
        migrations.AddField(
            model_name="statementline",
            name="discount",
            field=models.BooleanField(
                default=False, help_text="For a discount, and for an adjustment of one."
            ),
        ),
        migrations.AlterField(
            model_name="statementline",
            name="kind",
            field=models.CharField(
                choices=[
                    ("usage", "Usage"),
                    ("adjustment", "Adjustment"),
                    ("manual", "Manual"),
                    ("credit", "Credit"),
                    ("prepayment", "Prepayment"),
                    ("lapse", "Lapse"),
                    ("transfer", "Transfer"),
                    ("fee", "Fee"),
                    ("service", "Service"),
                    ("discount", "Discount"),
                ],
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="HistoricalJournalLayout",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                ("name", scheduler.models.fields.NameField(max_length=50)),
                ("first_date", models.DateField(verbose_name="from")),
                ("history_id", models.AutoField(primary_key=True, serialize=False)),
                ("history_date", models.DateTimeField(db_index=True)),
                ("history_change_reason", models.CharField(max_length=100, null=True)),
                (
                    "history_type",
                    models.CharField(
                        choices=[("+", "Created"), ("~", "Changed"), ("-", "Deleted")], max_length=1
                    ),
                ),
                (
                    "history_user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "historical journal layout",
                "verbose_name_plural": "historical journal layouts",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalSurcharge",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                (
                    "rate_class",
                    scheduler.models.fields.NameField(
                        help_text="For the cost centres of this class.", max_length=50
                    ),
                ),
                (
                    "factor",
                    models.DecimalField(
                        decimal_places=4,
                        help_text="1.5 adds 50%.",
                        max_digits=7,
                        validators=[
                            django.core.validators.MinValueValidator(Decimal("0.0001")),
                            django.core.validators.MaxValueValidator(Decimal("100")),
                        ],
                    ),
                ),
                ("first_date", models.DateField(verbose_name="from")),
                (
                    "last_date",
                    models.DateField(blank=True, help_text="Included.", null=True, verbose_name="to"),
                ),
                ("history_id", models.AutoField(primary_key=True, serialize=False)),
                ("history_date", models.DateTimeField(db_index=True)),
                ("history_change_reason", models.CharField(max_length=100, null=True)),
                (
                    "history_type",
                    models.CharField(
                        choices=[("+", "Created"), ("~", "Changed"), ("-", "Deleted")], max_length=1
                    ),
                ),
                (
                    "history_user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "historical surcharge",
                "verbose_name_plural": "historical surcharges",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalTier",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                (
                    "resource",
                    models.CharField(
                        choices=[
                            ("core", "core-hour"),
                            ("gpu", "GPU-hour"),
                            ("memory", "GiB-hour"),
                            ("node", "node-hour"),
                            ("billing", "billing-hour"),
                            ("unit", "service unit"),
                            ("tb-month", "TB-month"),
                            ("tb-year", "TB-year"),
                            ("tib-month", "TiB-month"),
                            ("tib-year", "TiB-year"),
                        ],
                        default="core",
                        max_length=16,
                        verbose_name="per",
                    ),
                ),
                (
                    "price",
                    models.DecimalField(
                        decimal_places=8,
                        max_digits=15,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                    ),
                ),
                (
                    "above",
                    models.DecimalField(
                        decimal_places=3,
                        max_digits=15,
                        validators=[django.core.validators.MinValueValidator(Decimal("0.001"))],
                    ),
                ),
                (
                    "above_unit",
                    models.CharField(
                        choices=[("quantity", "quantity"), ("money", "money")],
                        default="quantity",
                        help_text="Money is what the whole group has come to at this rate, before surcharges and credits.",
                        max_length=8,
                        verbose_name="which counts",
                    ),
                ),
                (
                    "within",
                    models.CharField(
                        choices=[
                            ("month", "month"),
                            ("quarter", "quarter"),
                            ("year", "calendar year"),
                            ("fiscal-year", "fiscal year"),
                        ],
                        max_length=11,
                        verbose_name="within each",
                    ),
                ),
                ("first_date", models.DateField(verbose_name="from")),
                (
                    "last_date",
                    models.DateField(blank=True, help_text="Included.", null=True, verbose_name="to"),
                ),
                ("queue", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("qos", scheduler.models.fields.NameField(blank=True, max_length=255, verbose_name="QOS")),
                (
                    "gpu_type",
                    scheduler.models.fields.NameField(blank=True, max_length=255, verbose_name="GPU type"),
                ),
                (
                    "filesystem",
                    scheduler.models.fields.NameField(blank=True, max_length=100, verbose_name="file system"),
                ),
                ("rate_class", scheduler.models.fields.NameField(blank=True, max_length=50)),
                ("history_id", models.AutoField(primary_key=True, serialize=False)),
                ("history_date", models.DateTimeField(db_index=True)),
                ("history_change_reason", models.CharField(max_length=100, null=True)),
                (
                    "history_type",
                    models.CharField(
                        choices=[("+", "Created"), ("~", "Changed"), ("-", "Deleted")], max_length=1
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="scheduler.cluster",
                    ),
                ),
                (
                    "history_user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "historical tier",
                "verbose_name_plural": "historical tiers",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="Surcharge",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                (
                    "rate_class",
                    scheduler.models.fields.NameField(
                        help_text="For the cost centres of this class.", max_length=50
                    ),
                ),
                (
                    "factor",
                    models.DecimalField(
                        decimal_places=4,
                        help_text="1.5 adds 50%.",
                        max_digits=7,
                        validators=[
                            django.core.validators.MinValueValidator(Decimal("0.0001")),
                            django.core.validators.MaxValueValidator(Decimal("100")),
                        ],
                    ),
                ),
                ("first_date", models.DateField(verbose_name="from")),
                (
                    "last_date",
                    models.DateField(blank=True, help_text="Included.", null=True, verbose_name="to"),
                ),
            ],
            options={
                "ordering": ["rate_class", "first_date"],
                "constraints": [
                    models.UniqueConstraint(fields=("rate_class", "first_date"), name="one_surcharge_a_day")
                ],
            },
        ),
        migrations.CreateModel(
            name="Tier",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                (
                    "resource",
                    models.CharField(
                        choices=[
                            ("core", "core-hour"),
                            ("gpu", "GPU-hour"),
                            ("memory", "GiB-hour"),
                            ("node", "node-hour"),
                            ("billing", "billing-hour"),
                            ("unit", "service unit"),
                            ("tb-month", "TB-month"),
                            ("tb-year", "TB-year"),
                            ("tib-month", "TiB-month"),
                            ("tib-year", "TiB-year"),
                        ],
                        default="core",
                        max_length=16,
                        verbose_name="per",
                    ),
                ),
                (
                    "price",
                    models.DecimalField(
                        decimal_places=8,
                        max_digits=15,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                    ),
                ),
                (
                    "above",
                    models.DecimalField(
                        decimal_places=3,
                        max_digits=15,
                        validators=[django.core.validators.MinValueValidator(Decimal("0.001"))],
                    ),
                ),
                (
                    "above_unit",
                    models.CharField(
                        choices=[("quantity", "quantity"), ("money", "money")],
                        default="quantity",
                        help_text="Money is what the whole group has come to at this rate, before surcharges and credits.",
                        max_length=8,
                        verbose_name="which counts",
                    ),
                ),
                (
                    "within",
                    models.CharField(
                        choices=[
                            ("month", "month"),
                            ("quarter", "quarter"),
                            ("year", "calendar year"),
                            ("fiscal-year", "fiscal year"),
                        ],
                        max_length=11,
                        verbose_name="within each",
                    ),
                ),
                ("first_date", models.DateField(verbose_name="from")),
                (
                    "last_date",
                    models.DateField(blank=True, help_text="Included.", null=True, verbose_name="to"),
                ),
                ("queue", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("qos", scheduler.models.fields.NameField(blank=True, max_length=255, verbose_name="QOS")),
                (
                    "gpu_type",
                    scheduler.models.fields.NameField(blank=True, max_length=255, verbose_name="GPU type"),
                ),
                (
                    "filesystem",
                    scheduler.models.fields.NameField(blank=True, max_length=100, verbose_name="file system"),
                ),
                ("rate_class", scheduler.models.fields.NameField(blank=True, max_length=50)),
                (
                    "cluster",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="scheduler.cluster",
                    ),
                ),
            ],
            options={
                "ordering": [
                    "resource",
                    "cluster_id",
                    "queue",
                    "qos",
                    "gpu_type",
                    "filesystem",
                    "rate_class",
                    "first_date",
                    "above",
                ],
            },
        ),
    ]
