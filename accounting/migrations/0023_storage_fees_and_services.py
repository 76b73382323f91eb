from decimal import Decimal

import django.core.validators
import django.db.models.deletion
import simple_history.models
from django.conf import settings
from django.db import migrations, models

import accounting.storage.models
import scheduler.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("accounting", "0022_no_silent_gaps"),
        ("scheduler", "0009_pbs_events_and_lsf_tasks"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Filesystem",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("name", scheduler.models.fields.NameField(max_length=100, unique=True)),
                (
                    "counts",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("groups", "groups"),
                            ("projects", "filesets or projects"),
                            ("users", "users"),
                        ],
                        help_text="Empty means groups if it has such rows, else filesets or projects, else users.",
                        max_length=8,
                        verbose_name="whose rows count",
                    ),
                ),
                (
                    "size",
                    models.BigIntegerField(
                        blank=True,
                        help_text="With it, reports say when it will be full.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000000000000),
                        ],
                    ),
                ),
                (
                    "retired_on",
                    models.DateField(
                        blank=True,
                        help_text="From this day on it holds nothing, and needs no pictures.",
                        null=True,
                    ),
                ),
            ],
            options={
                "verbose_name": "file system",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="StorageAllocation",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                (
                    "group",
                    scheduler.models.fields.NameField(
                        blank=True, db_index=True, help_text="Give a group, or every group.", max_length=255
                    ),
                ),
                (
                    "every_group",
                    models.BooleanField(default=False, help_text="Each gets its own, new ones too."),
                ),
                (
                    "size",
                    models.BigIntegerField(
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000000000000),
                        ]
                    ),
                ),
                (
                    "filesystem",
                    scheduler.models.fields.NameField(
                        blank=True,
                        help_text="Empty means on each.",
                        max_length=100,
                        verbose_name="file system",
                    ),
                ),
                ("first_date", models.DateField(verbose_name="from")),
                (
                    "last_date",
                    models.DateField(blank=True, help_text="Included.", null=True, verbose_name="to"),
                ),
                (
                    "fee",
                    models.DecimalField(
                        blank=True,
                        decimal_places=3,
                        help_text="For all of the space. Empty means that it is given.",
                        max_digits=10,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(Decimal("0.001"))],
                    ),
                ),
                (
                    "per",
                    models.CharField(
                        blank=True,
                        choices=[("month", "month"), ("year", "year")],
                        max_length=5,
                        verbose_name="fee per",
                    ),
                ),
                (
                    "reason",
                    scheduler.models.fields.FreeTextField(
                        blank=True, help_text="Printed on statements, with the fee."
                    ),
                ),
            ],
            options={
                "ordering": ["group", "first_date", "pk"],
            },
        ),
        migrations.CreateModel(
            name="StorageRate",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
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
                    "per",
                    models.CharField(
                        choices=[
                            ("tb-month", "TB-month"),
                            ("tb-year", "TB-year"),
                            ("tib-month", "TiB-month"),
                            ("tib-year", "TiB-year"),
                        ],
                        default="tb-month",
                        max_length=9,
                    ),
                ),
                ("first_date", models.DateField(verbose_name="from")),
                (
                    "last_date",
                    models.DateField(
                        blank=True,
                        help_text="Included. After it, the earlier rate holds again.",
                        null=True,
                        verbose_name="to",
                    ),
                ),
                (
                    "filesystem",
                    scheduler.models.fields.NameField(
                        blank=True, help_text="Empty means any.", max_length=100, verbose_name="file system"
                    ),
                ),
                (
                    "rate_class",
                    scheduler.models.fields.NameField(
                        blank=True, help_text="Only for cost centres of this class.", max_length=50
                    ),
                ),
                (
                    "basis",
                    models.CharField(
                        choices=[("use", "use"), ("quota", "quota")],
                        default="use",
                        help_text="A quota is the soft one, else the hard one.",
                        max_length=5,
                    ),
                ),
                (
                    "on_day",
                    models.PositiveSmallIntegerField(
                        blank=True,
                        help_text="Bill the whole month by this day's figure. Empty means day by day.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(31),
                        ],
                    ),
                ),
                (
                    "free",
                    models.BigIntegerField(
                        blank=True,
                        help_text="For each group, on each file system and day.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000000000000),
                        ],
                    ),
                ),
            ],
            options={
                "ordering": ["filesystem", "rate_class", "first_date"],
            },
        ),
        migrations.AddField(
            model_name="allocation",
            name="covers",
            field=models.CharField(
                blank=True,
                help_text="For money: any of compute, storage, fees, services. Empty means compute, or all if it is prepaid.",
                max_length=40,
            ),
        ),
        migrations.AddField(
            model_name="groupalias",
            name="filesystem",
            field=scheduler.models.fields.NameField(
                blank=True,
                help_text="With neither a cluster nor a file system, it holds for all of both.",
                max_length=100,
                verbose_name="file system",
            ),
        ),
        migrations.AddField(
            model_name="historicalallocation",
            name="covers",
            field=models.CharField(
                blank=True,
                help_text="For money: any of compute, storage, fees, services. Empty means compute, or all if it is prepaid.",
                max_length=40,
            ),
        ),
        migrations.AddField(
            model_name="historicalgroupalias",
            name="filesystem",
            field=scheduler.models.fields.NameField(
                blank=True,
                help_text="With neither a cluster nor a file system, it holds for all of both.",
                max_length=100,
                verbose_name="file system",
            ),
        ),
        migrations.AddField(
            model_name="historicalissuer",
            name="fees_revenue_code",
            field=scheduler.models.fields.NameField(
                blank=True, help_text="For fees and services. Empty means the revenue code.", max_length=255
            ),
        ),
        migrations.AddField(
            model_name="historicalissuer",
            name="storage_revenue_code",
            field=scheduler.models.fields.NameField(
                blank=True, help_text="For storage. Empty means the revenue code.", max_length=255
            ),
        ),
        migrations.AddField(
            model_name="import",
            name="brought_by",
            field=models.ForeignKey(
                editable=False,
                help_text="The source of a report of storage.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="accounting.source",
            ),
        ),
        migrations.AddField(
            model_name="import",
            name="contents",
            field=models.JSONField(
                default=list, editable=False, help_text="What it says of each file system."
            ),
        ),
        migrations.AddField(
            model_name="import",
            name="created_filesystems",
            field=models.JSONField(default=list, editable=False),
        ),
        migrations.AddField(
            model_name="import",
            name="is_storage",
            field=models.BooleanField(default=False, editable=False, verbose_name="storage"),
        ),
        migrations.AddField(
            model_name="issuer",
            name="fees_revenue_code",
            field=scheduler.models.fields.NameField(
                blank=True, help_text="For fees and services. Empty means the revenue code.", max_length=255
            ),
        ),
        migrations.AddField(
            model_name="issuer",
            name="storage_revenue_code",
            field=scheduler.models.fields.NameField(
                blank=True, help_text="For storage. Empty means the revenue code.", max_length=255
            ),
        ),
        migrations.AddField(
            model_name="source",
            name="filesystem",
            field=scheduler.models.fields.NameField(
                blank=True,
                help_text="Names each file's only file system. Empty means the names in the files.",
                max_length=100,
                verbose_name="file system",
            ),
        ),
        migrations.AddField(
            model_name="source",
            name="partial",
            field=models.BooleanField(default=False, help_text="The files list only some owners."),
        ),
        migrations.AddField(
            model_name="source",
            name="rows",
            field=models.CharField(
                blank=True,
                choices=[("groups", "groups"), ("projects", "filesets or projects"), ("users", "users")],
                help_text="Whose, if the files don't say.",
                max_length=8,
            ),
        ),
        migrations.AddField(
            model_name="statement",
            name="issuer_fees_revenue_code",
            field=scheduler.models.fields.NameField(blank=True, max_length=255),
        ),
        migrations.AddField(
            model_name="statement",
            name="issuer_storage_revenue_code",
            field=scheduler.models.fields.NameField(blank=True, max_length=255),
        ),
        migrations.AddField(
            model_name="statementline",
            name="filesystem",
            field=scheduler.models.fields.NameField(blank=True, max_length=100, verbose_name="file system"),
        ),
        migrations.AddField(
            model_name="statementline",
            name="unit",
            field=models.CharField(
                blank=True, help_text="Of a quantity that is not of compute.", max_length=16
            ),
        ),
        migrations.AlterField(
            model_name="groupalias",
            name="cluster",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="scheduler.cluster",
            ),
        ),
        migrations.AlterField(
            model_name="groupalias",
            name="name",
            field=scheduler.models.fields.NameField(
                help_text="The name or number as the scheduler or the quota report gives it.", max_length=255
            ),
        ),
        migrations.AlterField(
            model_name="historicalgroupalias",
            name="cluster",
            field=models.ForeignKey(
                blank=True,
                db_constraint=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="scheduler.cluster",
            ),
        ),
        migrations.AlterField(
            model_name="historicalgroupalias",
            name="name",
            field=scheduler.models.fields.NameField(
                help_text="The name or number as the scheduler or the quota report gives it.", max_length=255
            ),
        ),
        migrations.AlterField(
            model_name="source",
            name="cluster",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="sources",
                to="scheduler.cluster",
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
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="statementline",
            name="resource",
            field=models.CharField(
                blank=True,
                choices=[
                    ("core", "core-hour"),
                    ("gpu", "GPU-hour"),
                    ("memory", "GiB-hour"),
                    ("node", "node-hour"),
                    ("billing", "billing-hour"),
                    ("unit", "service unit"),
                    ("storage", "storage"),
                ],
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="Fee",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                (
                    "group",
                    scheduler.models.fields.NameField(
                        blank=True,
                        db_index=True,
                        help_text="Its funding pays. Or give a cost centre.",
                        max_length=255,
                    ),
                ),
                (
                    "description",
                    scheduler.models.fields.FreeTextField(help_text="Printed on statements.", max_length=500),
                ),
                (
                    "amount",
                    models.DecimalField(
                        decimal_places=3,
                        max_digits=10,
                        validators=[django.core.validators.MinValueValidator(Decimal("0.001"))],
                    ),
                ),
                ("per", models.CharField(choices=[("month", "month"), ("year", "year")], max_length=5)),
                ("first_date", models.DateField(verbose_name="from")),
                (
                    "last_date",
                    models.DateField(blank=True, help_text="Included.", null=True, verbose_name="to"),
                ),
                (
                    "cost_centre",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounting.costcentre",
                    ),
                ),
            ],
            options={
                "ordering": ["group", "description", "first_date", "pk"],
            },
        ),
        migrations.CreateModel(
            name="HistoricalFee",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                (
                    "group",
                    scheduler.models.fields.NameField(
                        blank=True,
                        db_index=True,
                        help_text="Its funding pays. Or give a cost centre.",
                        max_length=255,
                    ),
                ),
                (
                    "description",
                    scheduler.models.fields.FreeTextField(help_text="Printed on statements.", max_length=500),
                ),
                (
                    "amount",
                    models.DecimalField(
                        decimal_places=3,
                        max_digits=10,
                        validators=[django.core.validators.MinValueValidator(Decimal("0.001"))],
                    ),
                ),
                ("per", models.CharField(choices=[("month", "month"), ("year", "year")], max_length=5)),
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
                    "cost_centre",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounting.costcentre",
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
                "verbose_name": "historical fee",
                "verbose_name_plural": "historical fees",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalFilesystem",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                ("name", scheduler.models.fields.NameField(db_index=True, max_length=100)),
                (
                    "counts",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("groups", "groups"),
                            ("projects", "filesets or projects"),
                            ("users", "users"),
                        ],
                        help_text="Empty means groups if it has such rows, else filesets or projects, else users.",
                        max_length=8,
                        verbose_name="whose rows count",
                    ),
                ),
                (
                    "size",
                    models.BigIntegerField(
                        blank=True,
                        help_text="With it, reports say when it will be full.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000000000000),
                        ],
                    ),
                ),
                (
                    "retired_on",
                    models.DateField(
                        blank=True,
                        help_text="From this day on it holds nothing, and needs no pictures.",
                        null=True,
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
                "verbose_name": "historical file system",
                "verbose_name_plural": "historical file systems",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalService",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                (
                    "group",
                    scheduler.models.fields.NameField(
                        blank=True,
                        db_index=True,
                        help_text="Its funding pays. Or give a cost centre.",
                        max_length=255,
                    ),
                ),
                (
                    "description",
                    scheduler.models.fields.FreeTextField(help_text="Printed on statements.", max_length=500),
                ),
                ("entry_date", models.DateField(verbose_name="date")),
                (
                    "quantity",
                    models.DecimalField(
                        decimal_places=4,
                        max_digits=12,
                        validators=[django.core.validators.MinValueValidator(Decimal("0.0001"))],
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
                    "reference",
                    scheduler.models.fields.NameField(
                        blank=True,
                        db_index=True,
                        help_text="Your own number for it. A file's row with it corrects it.",
                        max_length=255,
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
                    "cost_centre",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounting.costcentre",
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
                "verbose_name": "historical service",
                "verbose_name_plural": "historical services",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalStorageAllocation",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                (
                    "group",
                    scheduler.models.fields.NameField(
                        blank=True, db_index=True, help_text="Give a group, or every group.", max_length=255
                    ),
                ),
                (
                    "every_group",
                    models.BooleanField(default=False, help_text="Each gets its own, new ones too."),
                ),
                (
                    "size",
                    models.BigIntegerField(
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000000000000),
                        ]
                    ),
                ),
                (
                    "filesystem",
                    scheduler.models.fields.NameField(
                        blank=True,
                        help_text="Empty means on each.",
                        max_length=100,
                        verbose_name="file system",
                    ),
                ),
                ("first_date", models.DateField(verbose_name="from")),
                (
                    "last_date",
                    models.DateField(blank=True, help_text="Included.", null=True, verbose_name="to"),
                ),
                (
                    "fee",
                    models.DecimalField(
                        blank=True,
                        decimal_places=3,
                        help_text="For all of the space. Empty means that it is given.",
                        max_digits=10,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(Decimal("0.001"))],
                    ),
                ),
                (
                    "per",
                    models.CharField(
                        blank=True,
                        choices=[("month", "month"), ("year", "year")],
                        max_length=5,
                        verbose_name="fee per",
                    ),
                ),
                (
                    "reason",
                    scheduler.models.fields.FreeTextField(
                        blank=True, help_text="Printed on statements, with the fee."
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
                "verbose_name": "historical storage allocation",
                "verbose_name_plural": "historical storage allocations",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalStorageRate",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                (
                    "price",
                    models.DecimalField(
                        decimal_places=8,
                        max_digits=15,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                    ),
                ),
                (
                    "per",
                    models.CharField(
                        choices=[
                            ("tb-month", "TB-month"),
                            ("tb-year", "TB-year"),
                            ("tib-month", "TiB-month"),
                            ("tib-year", "TiB-year"),
                        ],
                        default="tb-month",
                        max_length=9,
                    ),
                ),
                ("first_date", models.DateField(verbose_name="from")),
                (
                    "last_date",
                    models.DateField(
                        blank=True,
                        help_text="Included. After it, the earlier rate holds again.",
                        null=True,
                        verbose_name="to",
                    ),
                ),
                (
                    "filesystem",
                    scheduler.models.fields.NameField(
                        blank=True, help_text="Empty means any.", max_length=100, verbose_name="file system"
                    ),
                ),
                (
                    "rate_class",
                    scheduler.models.fields.NameField(
                        blank=True, help_text="Only for cost centres of this class.", max_length=50
                    ),
                ),
                (
                    "basis",
                    models.CharField(
                        choices=[("use", "use"), ("quota", "quota")],
                        default="use",
                        help_text="A quota is the soft one, else the hard one.",
                        max_length=5,
                    ),
                ),
                (
                    "on_day",
                    models.PositiveSmallIntegerField(
                        blank=True,
                        help_text="Bill the whole month by this day's figure. Empty means day by day.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(31),
                        ],
                    ),
                ),
                (
                    "free",
                    models.BigIntegerField(
                        blank=True,
                        help_text="For each group, on each file system and day.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000000000000),
                        ],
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
                "verbose_name": "historical storage rate",
                "verbose_name_plural": "historical storage rates",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="Service",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                (
                    "group",
                    scheduler.models.fields.NameField(
                        blank=True,
                        db_index=True,
                        help_text="Its funding pays. Or give a cost centre.",
                        max_length=255,
                    ),
                ),
                (
                    "description",
                    scheduler.models.fields.FreeTextField(help_text="Printed on statements.", max_length=500),
                ),
                ("entry_date", models.DateField(verbose_name="date")),
                (
                    "quantity",
                    models.DecimalField(
                        decimal_places=4,
                        max_digits=12,
                        validators=[django.core.validators.MinValueValidator(Decimal("0.0001"))],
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
                    "reference",
                    scheduler.models.fields.NameField(
                        blank=True,
                        db_index=True,
                        help_text="Your own number for it. A file's row with it corrects it.",
                        max_length=255,
                    ),
                ),
                (
                    "cost_centre",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounting.costcentre",
                    ),
                ),
            ],
            options={
                "ordering": ["-entry_date", "-pk"],
            },
        ),
        migrations.CreateModel(
            name="StorageOwner",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                (
                    "mountpoint",
                    scheduler.models.fields.NameField(blank=True, max_length=255, verbose_name="mount point"),
                ),
                (
                    "rows",
                    models.CharField(
                        choices=[
                            ("groups", "groups"),
                            ("projects", "filesets or projects"),
                            ("users", "users"),
                        ],
                        max_length=8,
                    ),
                ),
                (
                    "name",
                    scheduler.models.fields.NameField(
                        help_text="Of the group, fileset, project or user; or its number.", max_length=255
                    ),
                ),
                (
                    "user",
                    scheduler.models.fields.NameField(
                        blank=True, help_text="In users' rows, the name again.", max_length=255
                    ),
                ),
                (
                    "part",
                    scheduler.models.fields.NameField(
                        blank=True, help_text="A target, fileset or pool.", max_length=255
                    ),
                ),
                (
                    "filesystem",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounting.filesystem",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Picture",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                (
                    "mountpoint",
                    scheduler.models.fields.NameField(blank=True, max_length=255, verbose_name="mount point"),
                ),
                (
                    "rows",
                    models.CharField(
                        choices=[
                            ("groups", "groups"),
                            ("projects", "filesets or projects"),
                            ("users", "users"),
                        ],
                        max_length=8,
                    ),
                ),
                ("date", models.DateField(help_text="The site's day.")),
                (
                    "observed_at",
                    models.DateTimeField(
                        help_text="Of one day's pictures, the later one is the later figure."
                    ),
                ),
                (
                    "is_whole",
                    models.BooleanField(
                        help_text="Its report lists everyone, so whoever is missing holds nothing."
                    ),
                ),
                (
                    "is_damaged",
                    models.BooleanField(
                        default=False, help_text="Its file has bad lines, which may hide owners."
                    ),
                ),
                ("turn", models.IntegerField(db_index=True)),
                ("withdrawn_turn", models.IntegerField(db_index=True, null=True)),
                ("mark", models.BigIntegerField()),
                (
                    "packed",
                    models.TextField(help_text="Its figures, as `accounting.storage.figures` writes them."),
                ),
                (
                    "filesystem",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=accounting.storage.models.protect_standing,
                        related_name="pictures",
                        to="accounting.filesystem",
                    ),
                ),
                (
                    "imported_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="pictures",
                        to="accounting.import",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(
                        fields=["filesystem", "rows", "date", "turn", "withdrawn_turn", "mark"],
                        name="picture_day",
                    )
                ],
            },
        ),
    ]
