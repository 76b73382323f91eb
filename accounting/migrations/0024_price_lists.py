from decimal import Decimal

import django.core.validators
import django.db.models.deletion
import simple_history.models
from django.conf import settings
from django.db import migrations, models

import accounting.billing.models.layouts
import scheduler.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("accounting", "0023_storage_fees_and_services"),
        ("scheduler", "0009_pbs_events_and_lsf_tasks"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="weight",
            options={
                "ordering": ["cluster_id", "queue", "qos", "min_nodes", "min_cores", "first_date"],
                "verbose_name": "service unit formula",
            },
        ),
        migrations.AddField(
            model_name="allocation",
            name="excepting",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For every group: no names such as *-paid.",
                max_length=1000,
                verbose_name="except",
            ),
        ),
        migrations.AddField(
            model_name="allocation",
            name="factors",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For storage-hours, such as flash=10, home=0. Other file systems count 1.",
                max_length=1000,
            ),
        ),
        migrations.AddField(
            model_name="allocation",
            name="matching",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For every group: only names such as lab-*, phys?.",
                max_length=1000,
            ),
        ),
        migrations.AddField(
            model_name="allocation",
            name="priority",
            field=models.SmallIntegerField(
                blank=True,
                default=0,
                help_text="The lower is drawn first. This goes before the other orders of drawing.",
                validators=[
                    django.core.validators.MinValueValidator(-9999),
                    django.core.validators.MaxValueValidator(9999),
                ],
            ),
        ),
        migrations.AddField(
            model_name="historicalallocation",
            name="excepting",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For every group: no names such as *-paid.",
                max_length=1000,
                verbose_name="except",
            ),
        ),
        migrations.AddField(
            model_name="historicalallocation",
            name="factors",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For storage-hours, such as flash=10, home=0. Other file systems count 1.",
                max_length=1000,
            ),
        ),
        migrations.AddField(
            model_name="historicalallocation",
            name="matching",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For every group: only names such as lab-*, phys?.",
                max_length=1000,
            ),
        ),
        migrations.AddField(
            model_name="historicalallocation",
            name="priority",
            field=models.SmallIntegerField(
                blank=True,
                default=0,
                help_text="The lower is drawn first. This goes before the other orders of drawing.",
                validators=[
                    django.core.validators.MinValueValidator(-9999),
                    django.core.validators.MaxValueValidator(9999),
                ],
            ),
        ),
        migrations.AddField(
            model_name="historicalstorageallocation",
            name="excepting",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For every group: no names such as *-paid.",
                max_length=1000,
                verbose_name="except",
            ),
        ),
        migrations.AddField(
            model_name="historicalstorageallocation",
            name="matching",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For every group: only names such as lab-*, phys?.",
                max_length=1000,
            ),
        ),
        migrations.AddField(
            model_name="historicalweight",
            name="memory_step",
            field=models.CharField(
                blank=True,
                default="",
                help_text="A run’s memory is rounded up to a multiple of this, such as 2GB. A GB is 1,024 MiB here.",
                max_length=30,
            ),
        ),
        migrations.AddField(
            model_name="historicalweight",
            name="min_cores",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Of entries that differ only in this number, the largest that a run reaches holds.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(100000000),
                ],
                verbose_name="at least so many cores",
            ),
        ),
        migrations.AddField(
            model_name="historicalweight",
            name="min_nodes",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Of entries that differ only in this number, the largest that a run reaches holds.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(100000000),
                ],
                verbose_name="at least so many nodes",
            ),
        ),
        migrations.AddField(
            model_name="journalbatch",
            name="layout",
            field=scheduler.models.fields.NameField(
                default="standard", help_text="The name of the one that it is written in.", max_length=50
            ),
        ),
        migrations.AddField(
            model_name="statementline",
            name="discount",
            field=models.BooleanField(
                default=False, help_text="For a discount, and for an adjustment of one."
            ),
        ),
        migrations.AddField(
            model_name="storageallocation",
            name="excepting",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For every group: no names such as *-paid.",
                max_length=1000,
                verbose_name="except",
            ),
        ),
        migrations.AddField(
            model_name="storageallocation",
            name="matching",
            field=scheduler.models.fields.NameField(
                blank=True,
                default="",
                help_text="For every group: only names such as lab-*, phys?.",
                max_length=1000,
            ),
        ),
        migrations.AddField(
            model_name="weight",
            name="memory_step",
            field=models.CharField(
                blank=True,
                default="",
                help_text="A run’s memory is rounded up to a multiple of this, such as 2GB. A GB is 1,024 MiB here.",
                max_length=30,
            ),
        ),
        migrations.AddField(
            model_name="weight",
            name="min_cores",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Of entries that differ only in this number, the largest that a run reaches holds.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(100000000),
                ],
                verbose_name="at least so many cores",
            ),
        ),
        migrations.AddField(
            model_name="weight",
            name="min_nodes",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Of entries that differ only in this number, the largest that a run reaches holds.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(100000000),
                ],
                verbose_name="at least so many nodes",
            ),
        ),
        migrations.AlterField(
            model_name="allocation",
            name="every",
            field=models.CharField(
                blank=True,
                choices=[
                    ("month", "month"),
                    ("quarter", "quarter"),
                    ("half-year", "half-year"),
                    ("year", "year"),
                ],
                help_text="Counted from the first day. Nothing carries over.",
                max_length=9,
                verbose_name="renews every",
            ),
        ),
        migrations.AlterField(
            model_name="allocation",
            name="unit",
            field=models.CharField(
                choices=[
                    ("su", "service units"),
                    ("money", "money"),
                    ("storage-hours", "storage-hours (TB-hours)"),
                ],
                default="su",
                max_length=13,
            ),
        ),
        migrations.AlterField(
            model_name="historicalallocation",
            name="every",
            field=models.CharField(
                blank=True,
                choices=[
                    ("month", "month"),
                    ("quarter", "quarter"),
                    ("half-year", "half-year"),
                    ("year", "year"),
                ],
                help_text="Counted from the first day. Nothing carries over.",
                max_length=9,
                verbose_name="renews every",
            ),
        ),
        migrations.AlterField(
            model_name="historicalallocation",
            name="unit",
            field=models.CharField(
                choices=[
                    ("su", "service units"),
                    ("money", "money"),
                    ("storage-hours", "storage-hours (TB-hours)"),
                ],
                default="su",
                max_length=13,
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
                (
                    "name",
                    scheduler.models.fields.NameField(
                        help_text="By which a batch asks for it.",
                        max_length=50,
                        validators=[accounting.billing.models.layouts.check_name],
                    ),
                ),
                (
                    "first_date",
                    models.DateField(
                        help_text="For the batches that are posted from this day on.", verbose_name="from"
                    ),
                ),
                (
                    "columns",
                    models.JSONField(
                        help_text='Each has a `name`, and a `field` or a constant `text`. The field `account` can be cut by `part` or by `characters` such as "1-4", and is `optional` if a code may lack that piece.',
                        validators=[accounting.billing.models.layouts.check_columns],
                    ),
                ),
                (
                    "code_separator",
                    models.CharField(
                        default="-", help_text="What stands between the parts of a ledger code.", max_length=1
                    ),
                ),
                (
                    "first_row",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="The cells of a row above all others. Each has a `field` or a constant `text`.",
                        validators=[accounting.billing.models.layouts.check_first_row],
                    ),
                ),
                (
                    "headings",
                    models.BooleanField(default=True, help_text="Write a row with the columns' names."),
                ),
                (
                    "separator",
                    models.CharField(
                        choices=[(",", "comma"), (";", "semicolon"), ("|", "vertical bar"), ("tab", "tab")],
                        default=",",
                        max_length=3,
                    ),
                ),
                (
                    "decimal_mark",
                    models.CharField(choices=[(".", "point"), (",", "comma")], default=".", max_length=1),
                ),
                (
                    "date_format",
                    models.CharField(
                        default="YYYY-MM-DD",
                        help_text="Such as DD/MM/YYYY, YYYYMMDD or DD-MON-YY.",
                        max_length=20,
                        validators=[accounting.billing.models.layouts.check_date_format],
                    ),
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
            name="JournalLayout",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                (
                    "name",
                    scheduler.models.fields.NameField(
                        help_text="By which a batch asks for it.",
                        max_length=50,
                        validators=[accounting.billing.models.layouts.check_name],
                    ),
                ),
                (
                    "first_date",
                    models.DateField(
                        help_text="For the batches that are posted from this day on.", verbose_name="from"
                    ),
                ),
                (
                    "columns",
                    models.JSONField(
                        help_text='Each has a `name`, and a `field` or a constant `text`. The field `account` can be cut by `part` or by `characters` such as "1-4", and is `optional` if a code may lack that piece.',
                        validators=[accounting.billing.models.layouts.check_columns],
                    ),
                ),
                (
                    "code_separator",
                    models.CharField(
                        default="-", help_text="What stands between the parts of a ledger code.", max_length=1
                    ),
                ),
                (
                    "first_row",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="The cells of a row above all others. Each has a `field` or a constant `text`.",
                        validators=[accounting.billing.models.layouts.check_first_row],
                    ),
                ),
                (
                    "headings",
                    models.BooleanField(default=True, help_text="Write a row with the columns' names."),
                ),
                (
                    "separator",
                    models.CharField(
                        choices=[(",", "comma"), (";", "semicolon"), ("|", "vertical bar"), ("tab", "tab")],
                        default=",",
                        max_length=3,
                    ),
                ),
                (
                    "decimal_mark",
                    models.CharField(choices=[(".", "point"), (",", "comma")], default=".", max_length=1),
                ),
                (
                    "date_format",
                    models.CharField(
                        default="YYYY-MM-DD",
                        help_text="Such as DD/MM/YYYY, YYYYMMDD or DD-MON-YY.",
                        max_length=20,
                        validators=[accounting.billing.models.layouts.check_date_format],
                    ),
                ),
            ],
            options={
                "ordering": ["name", "first_date"],
                "constraints": [
                    models.UniqueConstraint(fields=("name", "first_date"), name="one_layout_a_day")
                ],
            },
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
