import datetime
from decimal import Decimal

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import simple_history.models
from django.conf import settings
from django.db import migrations, models

import accounting.imports.sources.models
import scheduler.models.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("knox", "0009_extend_authtoken_field"),
        ("scheduler", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ApiToken",
            fields=[
                (
                    "authtoken_ptr",
                    models.OneToOneField(
                        auto_created=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        parent_link=True,
                        primary_key=True,
                        serialize=False,
                        to=settings.KNOX_TOKEN_MODEL,
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        help_text="What uses this token, such as a finance system.", max_length=100
                    ),
                ),
            ],
            options={
                "verbose_name": "API token",
            },
            bases=("knox.authtoken",),
        ),
        migrations.CreateModel(
            name="Closing",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("digest", models.CharField(editable=False, max_length=64)),
                ("month", models.DateField(help_text="Its first day.", unique=True)),
                ("closed_at", models.DateTimeField()),
                ("closed_by", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("currency", models.CharField(max_length=3)),
                ("statement_count", models.PositiveIntegerField(verbose_name="statements")),
                (
                    "overridden",
                    models.JSONField(default=list, help_text="Why it would have been refused without force."),
                ),
                ("warnings", models.JSONField(default=list)),
                (
                    "proof",
                    models.JSONField(
                        help_text="Core-seconds: usage = billed + waived + unpriced + unassigned."
                    ),
                ),
                (
                    "rules",
                    scheduler.models.fields.FreeTextField(
                        editable=False,
                        help_text="The rates, policy, funding, waivers, grouping and imports that it used, as JSON.",
                    ),
                ),
            ],
            options={
                "verbose_name": "closed month",
                "ordering": ["-month"],
                "permissions": [("close_period", "Can close a month")],
                "abstract": False,
                "default_permissions": ("view",),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="CostCentre",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("code", scheduler.models.fields.NameField(max_length=100, unique=True)),
                ("name", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("department", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("address", scheduler.models.fields.FreeTextField(blank=True)),
                (
                    "email",
                    models.EmailField(
                        blank=True,
                        help_text="Where its statements go.",
                        max_length=254,
                        verbose_name="e-mail",
                    ),
                ),
                ("order_reference", scheduler.models.fields.NameField(blank=True, max_length=255)),
                (
                    "ledger_code",
                    scheduler.models.fields.NameField(
                        blank=True,
                        help_text="The account that the journal debits. Empty means the code.",
                        max_length=255,
                    ),
                ),
                (
                    "rate_class",
                    scheduler.models.fields.NameField(
                        default="internal", help_text="Such as internal or external.", max_length=50
                    ),
                ),
                (
                    "last_date",
                    models.DateField(
                        blank=True, help_text="The last day that it pays for.", null=True, verbose_name="ends"
                    ),
                ),
            ],
            options={
                "ordering": ["code"],
            },
        ),
        migrations.CreateModel(
            name="Issuer",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("name", scheduler.models.fields.NameField(max_length=255)),
                ("address", scheduler.models.fields.FreeTextField(blank=True)),
                ("email", models.EmailField(blank=True, max_length=254, verbose_name="e-mail")),
                (
                    "revenue_code",
                    scheduler.models.fields.NameField(
                        blank=True, help_text="The ledger account that the journal credits.", max_length=255
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RollupZone",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("name", models.CharField(max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="Budget",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                (
                    "group",
                    scheduler.models.fields.NameField(
                        blank=True, help_text="Give a group or a cost centre.", max_length=255
                    ),
                ),
                ("first_date", models.DateField(verbose_name="from")),
                ("last_date", models.DateField(help_text="Included.", verbose_name="to")),
                (
                    "unit",
                    models.CharField(
                        choices=[("money", "money"), ("core_hours", "core-hours")],
                        default="money",
                        max_length=16,
                    ),
                ),
                (
                    "limit",
                    models.DecimalField(
                        decimal_places=2,
                        max_digits=15,
                        validators=[django.core.validators.MinValueValidator(Decimal("0.01"))],
                    ),
                ),
                (
                    "thresholds",
                    models.CharField(
                        blank=True,
                        default="80, 100",
                        help_text="The percentages at which one e-mail each is sent.",
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^ *[0-9]{1,3}(?: *, *[0-9]{1,3})* *\\Z", "Give percentages such as 80, 100."
                            )
                        ],
                    ),
                ),
                (
                    "email",
                    models.EmailField(
                        blank=True,
                        help_text="Empty means the cost centres' addresses.",
                        max_length=254,
                        verbose_name="e-mail",
                    ),
                ),
                (
                    "cost_centre",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="budgets",
                        to="accounting.costcentre",
                    ),
                ),
            ],
            options={
                "ordering": ["-last_date", "group", "pk"],
            },
        ),
        migrations.CreateModel(
            name="Downtime",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                (
                    "queue",
                    scheduler.models.fields.NameField(
                        blank=True,
                        help_text="The queue that lost these cores, if it has its own capacity.",
                        max_length=255,
                    ),
                ),
                (
                    "node",
                    scheduler.models.fields.NameField(
                        blank=True,
                        help_text="The node, if it was one. Its overlapping entries count once.",
                        max_length=255,
                    ),
                ),
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(blank=True, help_text="Empty while it lasts.", null=True)),
                (
                    "cores",
                    models.PositiveIntegerField(
                        blank=True, help_text="Empty means all cores and GPUs.", null=True
                    ),
                ),
                ("gpus", models.PositiveIntegerField(default=0, verbose_name="GPUs")),
                ("reason", models.TextField(blank=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="downtimes",
                        to="scheduler.cluster",
                    ),
                ),
            ],
            options={
                "ordering": ["-started_at"],
            },
        ),
        migrations.CreateModel(
            name="Funding",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("group", scheduler.models.fields.NameField(max_length=255)),
                (
                    "share",
                    models.DecimalField(
                        decimal_places=4,
                        default=Decimal("100"),
                        max_digits=7,
                        validators=[
                            django.core.validators.MinValueValidator(Decimal("0")),
                            django.core.validators.MaxValueValidator(Decimal("100")),
                        ],
                        verbose_name="share (%)",
                    ),
                ),
                ("first_date", models.DateField(verbose_name="from")),
                (
                    "cluster",
                    models.ForeignKey(
                        blank=True,
                        help_text="Empty means every cluster on which the group has no shares of its own.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="scheduler.cluster",
                    ),
                ),
                (
                    "cost_centre",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="funding",
                        to="accounting.costcentre",
                    ),
                ),
            ],
            options={
                "verbose_name": "funding share",
                "ordering": ["group", "first_date", "pk"],
            },
        ),
        migrations.CreateModel(
            name="GroupAlias",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                (
                    "name",
                    scheduler.models.fields.NameField(
                        help_text="The name as the scheduler gives it.", max_length=255
                    ),
                ),
                (
                    "group",
                    scheduler.models.fields.NameField(
                        help_text="The group that it belongs to in reports.", max_length=255
                    ),
                ),
                (
                    "first_date",
                    models.DateField(blank=True, help_text="Empty means from the beginning.", null=True),
                ),
                (
                    "last_date",
                    models.DateField(blank=True, help_text="Included. Empty means no end.", null=True),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        blank=True,
                        help_text="Empty means every cluster.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="scheduler.cluster",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "group aliases",
                "ordering": ["group", "name", "first_date"],
            },
        ),
        migrations.CreateModel(
            name="HistoricalBudget",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                (
                    "group",
                    scheduler.models.fields.NameField(
                        blank=True, help_text="Give a group or a cost centre.", max_length=255
                    ),
                ),
                ("first_date", models.DateField(verbose_name="from")),
                ("last_date", models.DateField(help_text="Included.", verbose_name="to")),
                (
                    "unit",
                    models.CharField(
                        choices=[("money", "money"), ("core_hours", "core-hours")],
                        default="money",
                        max_length=16,
                    ),
                ),
                (
                    "limit",
                    models.DecimalField(
                        decimal_places=2,
                        max_digits=15,
                        validators=[django.core.validators.MinValueValidator(Decimal("0.01"))],
                    ),
                ),
                (
                    "thresholds",
                    models.CharField(
                        blank=True,
                        default="80, 100",
                        help_text="The percentages at which one e-mail each is sent.",
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^ *[0-9]{1,3}(?: *, *[0-9]{1,3})* *\\Z", "Give percentages such as 80, 100."
                            )
                        ],
                    ),
                ),
                (
                    "email",
                    models.EmailField(
                        blank=True,
                        help_text="Empty means the cost centres' addresses.",
                        max_length=254,
                        verbose_name="e-mail",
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
                "verbose_name": "historical budget",
                "verbose_name_plural": "historical budgets",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalCapacity",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                (
                    "queue",
                    scheduler.models.fields.NameField(
                        blank=True, help_text="Empty means the whole cluster.", max_length=255
                    ),
                ),
                ("first_date", models.DateField(verbose_name="from")),
                ("cores", models.PositiveIntegerField()),
                ("gpus", models.PositiveIntegerField(default=0, verbose_name="GPUs")),
                (
                    "availability",
                    models.DecimalField(
                        decimal_places=4,
                        default=Decimal("1"),
                        help_text="The share of the time that is meant for jobs: 0.9 sets a tenth aside for maintenance.",
                        max_digits=5,
                        validators=[
                            django.core.validators.MinValueValidator(Decimal("0.0001")),
                            django.core.validators.MaxValueValidator(Decimal("1")),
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
                "verbose_name": "historical capacity",
                "verbose_name_plural": "historical capacities",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalCostCentre",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                ("code", scheduler.models.fields.NameField(db_index=True, max_length=100)),
                ("name", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("department", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("address", scheduler.models.fields.FreeTextField(blank=True)),
                (
                    "email",
                    models.EmailField(
                        blank=True,
                        help_text="Where its statements go.",
                        max_length=254,
                        verbose_name="e-mail",
                    ),
                ),
                ("order_reference", scheduler.models.fields.NameField(blank=True, max_length=255)),
                (
                    "ledger_code",
                    scheduler.models.fields.NameField(
                        blank=True,
                        help_text="The account that the journal debits. Empty means the code.",
                        max_length=255,
                    ),
                ),
                (
                    "rate_class",
                    scheduler.models.fields.NameField(
                        default="internal", help_text="Such as internal or external.", max_length=50
                    ),
                ),
                (
                    "last_date",
                    models.DateField(
                        blank=True, help_text="The last day that it pays for.", null=True, verbose_name="ends"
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
                "verbose_name": "historical cost centre",
                "verbose_name_plural": "historical cost centres",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalDowntime",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                (
                    "queue",
                    scheduler.models.fields.NameField(
                        blank=True,
                        help_text="The queue that lost these cores, if it has its own capacity.",
                        max_length=255,
                    ),
                ),
                (
                    "node",
                    scheduler.models.fields.NameField(
                        blank=True,
                        help_text="The node, if it was one. Its overlapping entries count once.",
                        max_length=255,
                    ),
                ),
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(blank=True, help_text="Empty while it lasts.", null=True)),
                (
                    "cores",
                    models.PositiveIntegerField(
                        blank=True, help_text="Empty means all cores and GPUs.", null=True
                    ),
                ),
                ("gpus", models.PositiveIntegerField(default=0, verbose_name="GPUs")),
                ("reason", models.TextField(blank=True)),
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
                "verbose_name": "historical downtime",
                "verbose_name_plural": "historical downtimes",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalFunding",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                ("group", scheduler.models.fields.NameField(max_length=255)),
                (
                    "share",
                    models.DecimalField(
                        decimal_places=4,
                        default=Decimal("100"),
                        max_digits=7,
                        validators=[
                            django.core.validators.MinValueValidator(Decimal("0")),
                            django.core.validators.MaxValueValidator(Decimal("100")),
                        ],
                        verbose_name="share (%)",
                    ),
                ),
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
                    "cluster",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        help_text="Empty means every cluster on which the group has no shares of its own.",
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="scheduler.cluster",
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
                "verbose_name": "historical funding share",
                "verbose_name_plural": "historical funding shares",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalGroupLeader",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                (
                    "group",
                    scheduler.models.fields.NameField(
                        help_text="Its name as reports show it.", max_length=255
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
                (
                    "user",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "historical group leader",
                "verbose_name_plural": "historical group leaders",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalIssuer",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                ("name", scheduler.models.fields.NameField(max_length=255)),
                ("address", scheduler.models.fields.FreeTextField(blank=True)),
                ("email", models.EmailField(blank=True, max_length=254, verbose_name="e-mail")),
                (
                    "revenue_code",
                    scheduler.models.fields.NameField(
                        blank=True, help_text="The ledger account that the journal credits.", max_length=255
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
                "verbose_name": "historical issuer",
                "verbose_name_plural": "historical issuers",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalManualEntry",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                ("group", scheduler.models.fields.NameField(blank=True, max_length=255)),
                (
                    "entry_date",
                    models.DateField(
                        help_text="It is billed when this month, or else the next to close, closes.",
                        verbose_name="date",
                    ),
                ),
                (
                    "amount",
                    models.DecimalField(decimal_places=3, help_text="Negative for a credit.", max_digits=15),
                ),
                ("reason", scheduler.models.fields.FreeTextField(help_text="Printed on the statement.")),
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
                "verbose_name": "historical manual charge or credit",
                "verbose_name_plural": "historical manual charges and credits",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalMonthLock",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                ("reason", scheduler.models.fields.FreeTextField(blank=True)),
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
                    "closing",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounting.closing",
                        verbose_name="month",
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
                "verbose_name": "historical locked month",
                "verbose_name_plural": "historical locked months",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalPolicy",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("pending", "pending"),
                            ("running", "running"),
                            ("completed", "completed"),
                            ("failed", "failed"),
                            ("cancelled", "cancelled"),
                            ("timeout", "timeout"),
                            ("out_of_memory", "out of memory"),
                            ("node_failure", "node failure"),
                            ("preempted", "preempted"),
                            ("requeued", "requeued"),
                            ("unknown", "unknown"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "share",
                    models.DecimalField(
                        decimal_places=4,
                        max_digits=7,
                        validators=[
                            django.core.validators.MinValueValidator(Decimal("0")),
                            django.core.validators.MaxValueValidator(Decimal("100")),
                        ],
                        verbose_name="charged (%)",
                    ),
                ),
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
                "verbose_name": "historical charging policy",
                "verbose_name_plural": "historical charging policies",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalRate",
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
                ("first_date", models.DateField(verbose_name="from")),
                (
                    "last_date",
                    models.DateField(
                        blank=True, help_text="Included. After it, a more general rate applies.", null=True
                    ),
                ),
                ("queue", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("qos", scheduler.models.fields.NameField(blank=True, max_length=255, verbose_name="QOS")),
                (
                    "gpu_type",
                    scheduler.models.fields.NameField(blank=True, max_length=255, verbose_name="GPU type"),
                ),
                (
                    "rate_class",
                    scheduler.models.fields.NameField(
                        blank=True, help_text="Only for cost centres of this class.", max_length=50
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
                "verbose_name": "historical rate",
                "verbose_name_plural": "historical rates",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("file_name", scheduler.models.fields.FreeTextField(verbose_name="file")),
                (
                    "upload",
                    models.FileField(
                        blank=True,
                        db_index=True,
                        editable=False,
                        help_text="Kept until a worker has read it.",
                        upload_to="uploads/",
                    ),
                ),
                ("size", models.BigIntegerField(default=0, help_text="Bytes.")),
                (
                    "checksum",
                    models.CharField(blank=True, db_index=True, help_text="SHA-256.", max_length=64),
                ),
                ("file_modified_at", models.BigIntegerField(editable=False, null=True)),
                (
                    "deliveries",
                    models.SmallIntegerField(
                        default=0, editable=False, help_text="How often a worker took it up."
                    ),
                ),
                ("format", models.CharField(blank=True, max_length=32)),
                ("options", models.JSONField(blank=True, default=dict)),
                ("fingerprint", models.CharField(blank=True, editable=False, max_length=64)),
                ("other_clusters", models.JSONField(default=list, editable=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("finished", "Finished"),
                            ("refused", "Refused"),
                            ("interrupted", "Interrupted"),
                            ("repeated", "Interrupted, then loaded again"),
                            ("withdrawn", "Withdrawn"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=16,
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("new", models.BigIntegerField(default=0)),
                ("updated", models.BigIntegerField(default=0)),
                ("unchanged", models.BigIntegerField(default=0)),
                ("rejected", models.BigIntegerField(default=0)),
                ("has_runs", models.BooleanField(default=False, editable=False)),
                ("warnings", models.JSONField(blank=True, default=list)),
                ("error", scheduler.models.fields.FreeTextField(blank=True)),
                ("turn", models.IntegerField(db_index=True, editable=False, null=True)),
                ("next_id", models.BigIntegerField(editable=False, null=True)),
                ("resume_offset", models.BigIntegerField(editable=False, null=True)),
                ("resume_line", models.BigIntegerField(editable=False, null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="imports",
                        to="scheduler.cluster",
                    ),
                ),
                (
                    "continues",
                    models.ForeignKey(
                        blank=True,
                        help_text="The import that had already read this file, or the start of it.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounting.import",
                    ),
                ),
                (
                    "requested_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
                "permissions": [("withdraw_import", "Can withdraw an import")],
            },
        ),
        migrations.AddField(
            model_name="closing",
            name="last_import",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="accounting.import",
            ),
        ),
        migrations.CreateModel(
            name="ManualEntry",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("group", scheduler.models.fields.NameField(blank=True, max_length=255)),
                (
                    "entry_date",
                    models.DateField(
                        help_text="It is billed when this month, or else the next to close, closes.",
                        verbose_name="date",
                    ),
                ),
                (
                    "amount",
                    models.DecimalField(decimal_places=3, help_text="Negative for a credit.", max_digits=15),
                ),
                ("reason", scheduler.models.fields.FreeTextField(help_text="Printed on the statement.")),
                (
                    "cost_centre",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounting.costcentre",
                    ),
                ),
            ],
            options={
                "verbose_name": "manual charge or credit",
                "verbose_name_plural": "manual charges and credits",
                "ordering": ["-entry_date"],
            },
        ),
        migrations.CreateModel(
            name="MonthLock",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("reason", scheduler.models.fields.FreeTextField(blank=True)),
                (
                    "closing",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="lock",
                        to="accounting.closing",
                        verbose_name="month",
                    ),
                ),
            ],
            options={
                "verbose_name": "locked month",
            },
        ),
        migrations.CreateModel(
            name="Node",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("name", scheduler.models.fields.NameField(max_length=255)),
                ("cores", models.PositiveIntegerField()),
                ("gpus", models.PositiveIntegerField(verbose_name="GPUs")),
                ("queues", models.TextField(blank=True)),
                ("observed_at", models.DateTimeField()),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="nodes",
                        to="scheduler.cluster",
                    ),
                ),
            ],
            options={
                "ordering": ["cluster", "name"],
            },
        ),
        migrations.CreateModel(
            name="Owner",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("user", scheduler.models.fields.NameField(blank=True, max_length=255)),
                (
                    "unix_group",
                    scheduler.models.fields.NameField(blank=True, max_length=255, verbose_name="Unix group"),
                ),
                ("account", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("project", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("department", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("queue", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("qos", scheduler.models.fields.NameField(blank=True, max_length=255, verbose_name="QOS")),
                (
                    "gpu_type",
                    scheduler.models.fields.NameField(
                        blank=True,
                        help_text="One type, or counts such as l40=2,t4=1.",
                        max_length=255,
                        verbose_name="GPU type",
                    ),
                ),
                (
                    "default_group",
                    scheduler.models.fields.NameField(
                        blank=True,
                        help_text="The group, unless the cluster names another field.",
                        max_length=255,
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="scheduler.cluster"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="MonthlyWait",
            fields=[
                ("date", models.DateField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "date",
                        "owner_id",
                        "wait_class",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("wait_class", models.SmallIntegerField()),
                ("waited_runs", models.BigIntegerField(default=0)),
                ("wait_seconds", models.BigIntegerField(default=0)),
                (
                    "owner",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounting.owner",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="MonthlyUsage",
            fields=[
                ("date", models.DateField()),
                ("core_seconds", models.BigIntegerField(default=0)),
                ("gpu_seconds", models.BigIntegerField(default=0)),
                ("node_seconds", models.BigIntegerField(default=0)),
                ("memory_seconds", models.BigIntegerField(default=0, help_text="MiB × seconds.")),
                ("billing_seconds", models.BigIntegerField(default=0)),
                ("submitted_runs", models.BigIntegerField(default=0)),
                ("submitted_core_seconds", models.BigIntegerField(default=0)),
                ("submitted_gpu_seconds", models.BigIntegerField(default=0)),
                ("runs", models.BigIntegerField(default=0)),
                ("failed_runs", models.BigIntegerField(default=0)),
                ("waited_runs", models.BigIntegerField(default=0)),
                ("wait_seconds", models.BigIntegerField(default=0)),
                ("waited_elapsed", models.BigIntegerField(default=0)),
                ("cpu_milliseconds", models.BigIntegerField(default=0)),
                ("cpu_core_seconds", models.BigIntegerField(default=0)),
                ("idle_core_seconds", models.BigIntegerField(default=0)),
                ("peak_memory_seconds", models.BigIntegerField(default=0)),
                ("node_memory_seconds", models.BigIntegerField(default=0)),
                ("limit_seconds", models.BigIntegerField(default=0)),
                ("limited_elapsed", models.BigIntegerField(default=0)),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "date",
                        "owner_id",
                        "outcome",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("pending", "pending"),
                            ("running", "running"),
                            ("completed", "completed"),
                            ("failed", "failed"),
                            ("cancelled", "cancelled"),
                            ("timeout", "timeout"),
                            ("out_of_memory", "out of memory"),
                            ("node_failure", "node failure"),
                            ("preempted", "preempted"),
                            ("requeued", "requeued"),
                            ("unknown", "unknown"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounting.owner",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="MonthlyShape",
            fields=[
                ("date", models.DateField()),
                ("core_seconds", models.BigIntegerField(default=0)),
                ("gpu_seconds", models.BigIntegerField(default=0)),
                ("node_seconds", models.BigIntegerField(default=0)),
                ("memory_seconds", models.BigIntegerField(default=0, help_text="MiB × seconds.")),
                ("billing_seconds", models.BigIntegerField(default=0)),
                ("submitted_runs", models.BigIntegerField(default=0)),
                ("submitted_core_seconds", models.BigIntegerField(default=0)),
                ("submitted_gpu_seconds", models.BigIntegerField(default=0)),
                ("runs", models.BigIntegerField(default=0)),
                ("failed_runs", models.BigIntegerField(default=0)),
                ("waited_runs", models.BigIntegerField(default=0)),
                ("wait_seconds", models.BigIntegerField(default=0)),
                ("waited_elapsed", models.BigIntegerField(default=0)),
                ("cpu_milliseconds", models.BigIntegerField(default=0)),
                ("cpu_core_seconds", models.BigIntegerField(default=0)),
                ("idle_core_seconds", models.BigIntegerField(default=0)),
                ("peak_memory_seconds", models.BigIntegerField(default=0)),
                ("node_memory_seconds", models.BigIntegerField(default=0)),
                ("limit_seconds", models.BigIntegerField(default=0)),
                ("limited_elapsed", models.BigIntegerField(default=0)),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "date",
                        "owner_id",
                        "size",
                        "length",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("size", models.SmallIntegerField()),
                ("length", models.SmallIntegerField()),
                (
                    "owner",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounting.owner",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="IdleRun",
            fields=[
                ("date", models.DateField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "date",
                        "owner_id",
                        "run_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("run_id", models.BigIntegerField()),
                ("idle_core_seconds", models.BigIntegerField(default=0)),
                (
                    "owner",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounting.owner",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="DailyUsage",
            fields=[
                ("date", models.DateField()),
                ("core_seconds", models.BigIntegerField(default=0)),
                ("gpu_seconds", models.BigIntegerField(default=0)),
                ("node_seconds", models.BigIntegerField(default=0)),
                ("memory_seconds", models.BigIntegerField(default=0, help_text="MiB × seconds.")),
                ("billing_seconds", models.BigIntegerField(default=0)),
                ("submitted_runs", models.BigIntegerField(default=0)),
                ("submitted_core_seconds", models.BigIntegerField(default=0)),
                ("submitted_gpu_seconds", models.BigIntegerField(default=0)),
                ("runs", models.BigIntegerField(default=0)),
                ("failed_runs", models.BigIntegerField(default=0)),
                ("waited_runs", models.BigIntegerField(default=0)),
                ("wait_seconds", models.BigIntegerField(default=0)),
                ("waited_elapsed", models.BigIntegerField(default=0)),
                ("cpu_milliseconds", models.BigIntegerField(default=0)),
                ("cpu_core_seconds", models.BigIntegerField(default=0)),
                ("idle_core_seconds", models.BigIntegerField(default=0)),
                ("peak_memory_seconds", models.BigIntegerField(default=0)),
                ("node_memory_seconds", models.BigIntegerField(default=0)),
                ("limit_seconds", models.BigIntegerField(default=0)),
                ("limited_elapsed", models.BigIntegerField(default=0)),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "date",
                        "owner_id",
                        "outcome",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("pending", "pending"),
                            ("running", "running"),
                            ("completed", "completed"),
                            ("failed", "failed"),
                            ("cancelled", "cancelled"),
                            ("timeout", "timeout"),
                            ("out_of_memory", "out of memory"),
                            ("node_failure", "node failure"),
                            ("preempted", "preempted"),
                            ("requeued", "requeued"),
                            ("unknown", "unknown"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounting.owner",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "daily usage",
            },
        ),
        migrations.CreateModel(
            name="Utilization",
            fields=[],
            options={
                "verbose_name_plural": "utilization",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("accounting.owner",),
        ),
        migrations.CreateModel(
            name="Plan",
            fields=[
                ("partition", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("account", scheduler.models.fields.NameField(blank=True, max_length=255)),
                (
                    "unix_group",
                    scheduler.models.fields.NameField(blank=True, max_length=255, verbose_name="Unix group"),
                ),
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                (
                    "job_id",
                    scheduler.models.fields.NameField(
                        help_text="For the waiting tasks of an array, the first of them.",
                        max_length=255,
                        verbose_name="job",
                    ),
                ),
                ("printed_id", scheduler.models.fields.NameField(max_length=255)),
                ("job_number", models.BigIntegerField()),
                ("submitted_at", models.DateTimeField(null=True)),
                ("user", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("cores", models.BigIntegerField(null=True)),
                ("node_count", models.BigIntegerField(null=True)),
                (
                    "running",
                    models.BooleanField(
                        help_text="The nodes and start are real. The picture shows these too."
                    ),
                ),
                (
                    "nodes",
                    scheduler.models.fields.FreeTextField(
                        help_text="Empty if there is no plan; null if the source doesn't tell.", null=True
                    ),
                ),
                ("start_at", models.DateTimeField(null=True, verbose_name="start")),
                (
                    "end_at",
                    models.DateTimeField(
                        help_text="When the time limit would end it.", null=True, verbose_name="end"
                    ),
                ),
                ("reason", scheduler.models.fields.NameField(blank=True, max_length=255)),
                (
                    "priority",
                    models.BigIntegerField(
                        help_text="As last seen. It ages without changing the plan.", null=True
                    ),
                ),
                ("first_seen_at", models.DateTimeField(verbose_name="first seen")),
                ("last_seen_at", models.DateTimeField(verbose_name="last seen")),
                (
                    "cluster",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="scheduler.cluster",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "backfill report",
            },
        ),
        migrations.CreateModel(
            name="Policy",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("pending", "pending"),
                            ("running", "running"),
                            ("completed", "completed"),
                            ("failed", "failed"),
                            ("cancelled", "cancelled"),
                            ("timeout", "timeout"),
                            ("out_of_memory", "out of memory"),
                            ("node_failure", "node failure"),
                            ("preempted", "preempted"),
                            ("requeued", "requeued"),
                            ("unknown", "unknown"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "share",
                    models.DecimalField(
                        decimal_places=4,
                        max_digits=7,
                        validators=[
                            django.core.validators.MinValueValidator(Decimal("0")),
                            django.core.validators.MaxValueValidator(Decimal("100")),
                        ],
                        verbose_name="charged (%)",
                    ),
                ),
                ("first_date", models.DateField(verbose_name="from")),
            ],
            options={
                "verbose_name": "charging policy",
                "verbose_name_plural": "charging policies",
                "ordering": ["outcome", "first_date"],
                "constraints": [
                    models.UniqueConstraint(fields=("outcome", "first_date"), name="one_policy_a_day")
                ],
            },
        ),
        migrations.CreateModel(
            name="Rate",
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
                ("first_date", models.DateField(verbose_name="from")),
                (
                    "last_date",
                    models.DateField(
                        blank=True, help_text="Included. After it, a more general rate applies.", null=True
                    ),
                ),
                ("queue", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("qos", scheduler.models.fields.NameField(blank=True, max_length=255, verbose_name="QOS")),
                (
                    "gpu_type",
                    scheduler.models.fields.NameField(blank=True, max_length=255, verbose_name="GPU type"),
                ),
                (
                    "rate_class",
                    scheduler.models.fields.NameField(
                        blank=True, help_text="Only for cost centres of this class.", max_length=50
                    ),
                ),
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
                    "rate_class",
                    "first_date",
                ],
            },
        ),
        migrations.CreateModel(
            name="RecordVersion",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("mirror", models.CharField(max_length=16)),
                (
                    "record",
                    scheduler.models.fields.FreeTextField(
                        help_text="The row as JSON, with times in Unix seconds."
                    ),
                ),
                (
                    "superseded_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounting.import"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RejectedLine",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("line", models.BigIntegerField()),
                ("reason", scheduler.models.fields.FreeTextField()),
                ("text", scheduler.models.fields.FreeTextField(blank=True)),
                ("reviewed", models.BooleanField(default=False, help_text="Someone has dealt with it.")),
                (
                    "found_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounting.import",
                        verbose_name="import",
                    ),
                ),
            ],
            options={
                "ordering": ["-found_by_id", "line"],
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("line", models.BigIntegerField()),
                (
                    "mirror",
                    models.CharField(help_text="The model that holds the native record.", max_length=16),
                ),
                (
                    "job_id",
                    scheduler.models.fields.NameField(
                        help_text="As the scheduler prints it.", max_length=255, verbose_name="job"
                    ),
                ),
                ("job_number", models.BigIntegerField(help_text="The number that an array's tasks share.")),
                ("name", scheduler.models.fields.NameField(blank=True, max_length=255)),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("pending", "pending"),
                            ("running", "running"),
                            ("completed", "completed"),
                            ("failed", "failed"),
                            ("cancelled", "cancelled"),
                            ("timeout", "timeout"),
                            ("out_of_memory", "out of memory"),
                            ("node_failure", "node failure"),
                            ("preempted", "preempted"),
                            ("requeued", "requeued"),
                            ("unknown", "unknown"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "state",
                    scheduler.models.fields.NameField(
                        blank=True, help_text="In the scheduler's words.", max_length=255
                    ),
                ),
                ("submitted_at", models.DateTimeField(null=True)),
                ("eligible_at", models.DateTimeField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "counted_until",
                    models.DateTimeField(
                        help_text="The end; for an open run, when it was last seen; else the submission.",
                        null=True,
                    ),
                ),
                ("elapsed", models.IntegerField(help_text="Seconds that count.")),
                ("cores", models.IntegerField()),
                ("gpus", models.IntegerField(verbose_name="GPUs")),
                ("nodes", models.IntegerField(null=True)),
                ("memory", models.BigIntegerField(help_text="Allocated, in MiB.", null=True)),
                ("billing", models.BigIntegerField(help_text="Slurm's billing units.", null=True)),
                ("time_limit", models.BigIntegerField(help_text="Seconds.", null=True)),
                (
                    "cpu_seconds",
                    models.FloatField(
                        help_text="Consumed, with steps and tasks.", null=True, verbose_name="CPU seconds"
                    ),
                ),
                (
                    "peak_memory",
                    models.BigIntegerField(help_text="The largest resident size, in MiB.", null=True),
                ),
                ("id", scheduler.models.fields.RecordIdField(primary_key=True, serialize=False)),
                (
                    "cluster",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="scheduler.cluster",
                    ),
                ),
                (
                    "imported_by",
                    models.ForeignKey(
                        db_column="import_id",
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounting.import",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounting.owner",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="HistoricalWaiver",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                ("reason", scheduler.models.fields.FreeTextField()),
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
                (
                    "run",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounting.run",
                    ),
                ),
            ],
            options={
                "verbose_name": "historical waiver",
                "verbose_name_plural": "historical waivers",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="RunVersion",
            fields=[
                ("line", models.BigIntegerField()),
                (
                    "mirror",
                    models.CharField(help_text="The model that holds the native record.", max_length=16),
                ),
                (
                    "job_id",
                    scheduler.models.fields.NameField(
                        help_text="As the scheduler prints it.", max_length=255, verbose_name="job"
                    ),
                ),
                ("job_number", models.BigIntegerField(help_text="The number that an array's tasks share.")),
                ("name", scheduler.models.fields.NameField(blank=True, max_length=255)),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("pending", "pending"),
                            ("running", "running"),
                            ("completed", "completed"),
                            ("failed", "failed"),
                            ("cancelled", "cancelled"),
                            ("timeout", "timeout"),
                            ("out_of_memory", "out of memory"),
                            ("node_failure", "node failure"),
                            ("preempted", "preempted"),
                            ("requeued", "requeued"),
                            ("unknown", "unknown"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "state",
                    scheduler.models.fields.NameField(
                        blank=True, help_text="In the scheduler's words.", max_length=255
                    ),
                ),
                ("submitted_at", models.DateTimeField(null=True)),
                ("eligible_at", models.DateTimeField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "counted_until",
                    models.DateTimeField(
                        help_text="The end; for an open run, when it was last seen; else the submission.",
                        null=True,
                    ),
                ),
                ("elapsed", models.IntegerField(help_text="Seconds that count.")),
                ("cores", models.IntegerField()),
                ("gpus", models.IntegerField(verbose_name="GPUs")),
                ("nodes", models.IntegerField(null=True)),
                ("memory", models.BigIntegerField(help_text="Allocated, in MiB.", null=True)),
                ("billing", models.BigIntegerField(help_text="Slurm's billing units.", null=True)),
                ("time_limit", models.BigIntegerField(help_text="Seconds.", null=True)),
                (
                    "cpu_seconds",
                    models.FloatField(
                        help_text="Consumed, with steps and tasks.", null=True, verbose_name="CPU seconds"
                    ),
                ),
                (
                    "peak_memory",
                    models.BigIntegerField(help_text="The largest resident size, in MiB.", null=True),
                ),
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                (
                    "cluster",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="scheduler.cluster",
                    ),
                ),
                (
                    "imported_by",
                    models.ForeignKey(
                        db_column="import_id",
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounting.import",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounting.owner",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="versions",
                        to="accounting.run",
                    ),
                ),
                (
                    "superseded_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounting.import"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ScheduledReport",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("name", scheduler.models.fields.NameField(max_length=100)),
                (
                    "view",
                    scheduler.models.fields.FreeTextField(
                        help_text="The explorer's query string. Its period is replaced by the one just ended."
                    ),
                ),
                (
                    "frequency",
                    models.CharField(
                        choices=[("month", "monthly"), ("week", "weekly")], default="month", max_length=8
                    ),
                ),
                (
                    "recipients",
                    scheduler.models.fields.FreeTextField(help_text="E-mail addresses, separated by commas."),
                ),
                ("enabled", models.BooleanField(default=True)),
                (
                    "sent_until",
                    models.DateField(
                        editable=False, help_text="The day after the last period sent.", null=True
                    ),
                ),
                (
                    "error",
                    scheduler.models.fields.FreeTextField(
                        blank=True, editable=False, verbose_name="last error"
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Snapshot",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("observed_at", models.DateTimeField()),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="scheduler.cluster"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "backfill snapshots",
                "ordering": ["-observed_at"],
            },
        ),
        migrations.CreateModel(
            name="HeldCores",
            fields=[
                ("partition", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("account", scheduler.models.fields.NameField(blank=True, max_length=255)),
                (
                    "unix_group",
                    scheduler.models.fields.NameField(blank=True, max_length=255, verbose_name="Unix group"),
                ),
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("cores", models.BigIntegerField()),
                (
                    "snapshot",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="held",
                        to="accounting.snapshot",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Source",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("name", models.SlugField(help_text="Such as orion-sacct.", max_length=100, unique=True)),
                ("kind", models.CharField(choices=accounting.imports.sources.models.kinds, max_length=32)),
                ("enabled", models.BooleanField(default=True)),
                (
                    "minutes",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Empty means what is usual for the kind.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10080),
                        ],
                        verbose_name="minutes between runs",
                    ),
                ),
                (
                    "first_date",
                    models.DateField(
                        default=accounting.imports.sources.models.first_of_month,
                        help_text="After a change, collection starts again from this day.",
                        validators=[django.core.validators.MinValueValidator(datetime.date(1980, 1, 2))],
                        verbose_name="collect from",
                    ),
                ),
                (
                    "path",
                    scheduler.models.fields.FreeTextField(
                        blank=True, help_text="A file, with its rotated copies beside it, or a folder."
                    ),
                ),
                (
                    "program",
                    scheduler.models.fields.FreeTextField(
                        blank=True, help_text="Needed only where two allowed programs have one name."
                    ),
                ),
                (
                    "cluster_name",
                    models.CharField(
                        blank=True,
                        help_text="Slurm's ClusterName. Where it is optional, empty means the local cluster.",
                        max_length=100,
                        verbose_name="scheduler's name for the cluster",
                    ),
                ),
                (
                    "url",
                    models.CharField(
                        blank=True,
                        help_text="Such as https://slurm.example.org:6820.",
                        max_length=255,
                        verbose_name="URL",
                    ),
                ),
                (
                    "api_version",
                    models.CharField(
                        blank=True, default="v0.0.41", max_length=16, verbose_name="API version"
                    ),
                ),
                (
                    "user_name",
                    models.CharField(blank=True, help_text="The user whom the token is for.", max_length=100),
                ),
                (
                    "token_file",
                    scheduler.models.fields.FreeTextField(
                        blank=True, help_text="Read at each run, so the token can be renewed."
                    ),
                ),
                ("token", models.TextField(blank=True, editable=False)),
                ("token_address", models.CharField(blank=True, editable=False, max_length=300)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("reported_until", models.DateTimeField(editable=False, null=True)),
                ("swept_at", models.DateTimeField(editable=False, null=True)),
                ("marks", models.JSONField(default=list, editable=False)),
                (
                    "succeeded_at",
                    models.DateTimeField(editable=False, null=True, verbose_name="last success"),
                ),
                (
                    "delivered_at",
                    models.DateTimeField(editable=False, null=True, verbose_name="last records"),
                ),
                ("failed_at", models.DateTimeField(editable=False, null=True, verbose_name="last failure")),
                (
                    "error",
                    scheduler.models.fields.FreeTextField(
                        blank=True, editable=False, verbose_name="last error"
                    ),
                ),
                (
                    "failures",
                    models.PositiveIntegerField(default=0, editable=False, verbose_name="failures in a row"),
                ),
                ("due_at", models.DateTimeField(editable=False, null=True, verbose_name="next run")),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="sources",
                        to="scheduler.cluster",
                    ),
                ),
                (
                    "last_import",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="accounting.import",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Statement",
            fields=[
                ("digest", models.CharField(editable=False, max_length=64)),
                (
                    "id",
                    models.PositiveIntegerField(
                        help_text="Counts from 1, without gaps.", primary_key=True, serialize=False
                    ),
                ),
                ("number", models.CharField(max_length=20, unique=True)),
                ("month", models.DateField(help_text="The first day of the month that was closed.")),
                ("issued_at", models.DateTimeField()),
                (
                    "code",
                    scheduler.models.fields.NameField(max_length=255, verbose_name="cost centre's code"),
                ),
                ("name", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("department", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("address", scheduler.models.fields.FreeTextField(blank=True)),
                (
                    "email",
                    scheduler.models.fields.NameField(blank=True, max_length=255, verbose_name="e-mail"),
                ),
                ("order_reference", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("ledger_code", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("rate_class", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("issuer_name", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("issuer_address", scheduler.models.fields.FreeTextField(blank=True)),
                ("issuer_email", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("issuer_revenue_code", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("currency", models.CharField(max_length=3)),
                (
                    "total_minor",
                    models.BigIntegerField(
                        help_text="In the currency's minor unit, which SQLite too holds exactly."
                    ),
                ),
                ("line_count", models.PositiveIntegerField()),
                (
                    "closing",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="statements",
                        to="accounting.closing",
                    ),
                ),
                (
                    "cost_centre",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="statements",
                        to="accounting.costcentre",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "abstract": False,
                "default_permissions": ("view",),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("recipient", models.EmailField(max_length=254)),
                (
                    "status",
                    models.CharField(
                        choices=[("waiting", "Waiting"), ("sent", "Sent"), ("failed", "Failed")],
                        db_index=True,
                        default="waiting",
                        max_length=16,
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("attempted_at", models.DateTimeField(blank=True, null=True, verbose_name="last attempt")),
                ("error", scheduler.models.fields.FreeTextField(blank=True, verbose_name="last error")),
                (
                    "statement",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="deliveries",
                        to="accounting.statement",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="StatementLine",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("digest", models.CharField(editable=False, max_length=64)),
                ("position", models.PositiveIntegerField()),
                (
                    "kind",
                    models.CharField(
                        choices=[("usage", "Usage"), ("adjustment", "Adjustment"), ("manual", "Manual")],
                        max_length=16,
                    ),
                ),
                ("usage_month", models.DateField(db_index=True, help_text="Its first day.")),
                ("group", scheduler.models.fields.NameField(blank=True, db_index=True, max_length=255)),
                ("cluster_name", scheduler.models.fields.NameField(blank=True, max_length=255)),
                (
                    "resource",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("core", "core-hour"),
                            ("gpu", "GPU-hour"),
                            ("memory", "GiB-hour"),
                            ("node", "node-hour"),
                            ("billing", "billing-hour"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "description",
                    scheduler.models.fields.FreeTextField(
                        help_text="The rate's unit and scope, or a manual entry's reason."
                    ),
                ),
                ("rate_id", models.IntegerField(null=True)),
                ("manual_id", models.IntegerField(null=True)),
                (
                    "first_date",
                    models.DateField(help_text="The days of the month that had this funding.", null=True),
                ),
                ("last_date", models.DateField(null=True)),
                (
                    "share",
                    models.DecimalField(decimal_places=4, max_digits=7, null=True, verbose_name="share (%)"),
                ),
                (
                    "micro_hours",
                    models.BigIntegerField(
                        help_text="This cost centre's share of the charged hours, × 10⁶.", null=True
                    ),
                ),
                ("price", models.DecimalField(decimal_places=8, max_digits=15, null=True)),
                ("amount_minor", models.BigIntegerField()),
                ("currency", models.CharField(max_length=3)),
                (
                    "cluster",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="scheduler.cluster",
                    ),
                ),
                (
                    "statement",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="lines",
                        to="accounting.statement",
                    ),
                ),
            ],
            options={
                "ordering": ["statement_id", "position"],
                "abstract": False,
                "default_permissions": ("view",),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Waiver",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("reason", scheduler.models.fields.FreeTextField()),
                (
                    "run",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounting.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Account",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("name", scheduler.models.fields.NameField(max_length=255)),
                (
                    "parent",
                    scheduler.models.fields.NameField(
                        blank=True,
                        help_text="Empty at the root, or where no source has given it.",
                        max_length=255,
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="accounts",
                        to="scheduler.cluster",
                    ),
                ),
            ],
            options={
                "ordering": ["cluster", "name"],
                "constraints": [
                    models.UniqueConstraint(fields=("cluster", "name"), name="one_account_a_name")
                ],
            },
        ),
        migrations.CreateModel(
            name="BudgetAlert",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("threshold", models.PositiveIntegerField()),
                ("sent_at", models.DateTimeField()),
                (
                    "budget",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alerts",
                        to="accounting.budget",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("budget", "threshold"), name="one_alert_a_threshold")
                ],
            },
        ),
        migrations.CreateModel(
            name="Capacity",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                (
                    "queue",
                    scheduler.models.fields.NameField(
                        blank=True, help_text="Empty means the whole cluster.", max_length=255
                    ),
                ),
                ("first_date", models.DateField(verbose_name="from")),
                ("cores", models.PositiveIntegerField()),
                ("gpus", models.PositiveIntegerField(default=0, verbose_name="GPUs")),
                (
                    "availability",
                    models.DecimalField(
                        decimal_places=4,
                        default=Decimal("1"),
                        help_text="The share of the time that is meant for jobs: 0.9 sets a tenth aside for maintenance.",
                        max_digits=5,
                        validators=[
                            django.core.validators.MinValueValidator(Decimal("0.0001")),
                            django.core.validators.MaxValueValidator(Decimal("1")),
                        ],
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="capacities",
                        to="scheduler.cluster",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "capacities",
                "ordering": ["cluster", "queue", "first_date"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("cluster", "queue", "first_date"), name="one_capacity_a_day"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="GroupLeader",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                (
                    "group",
                    scheduler.models.fields.NameField(
                        help_text="Its name as reports show it.", max_length=255
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="led_groups",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["group"],
                "permissions": [("see_all_groups", "Can see every group, even as a group leader")],
                "constraints": [
                    models.UniqueConstraint(fields=("user", "group"), name="one_leadership_a_group")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="import",
            index=models.Index(fields=["cluster", "next_id"], name="import_next_id"),
        ),
        migrations.AddConstraint(
            model_name="node",
            constraint=models.UniqueConstraint(fields=("cluster", "name"), name="one_node_a_name"),
        ),
        migrations.AddIndex(
            model_name="idlerun",
            index=models.Index(fields=["idle_core_seconds"], name="idle_run_seconds"),
        ),
        migrations.AddIndex(
            model_name="plan",
            index=models.Index(fields=["cluster", "last_seen_at"], name="plan_last_seen"),
        ),
        migrations.AddIndex(
            model_name="plan",
            index=models.Index(fields=["cluster", "job_number"], name="plan_job_number"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["job_number"], name="run_job_number"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["counted_until"], name="run_counted_until"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["owner", "counted_until"], name="run_owner"),
        ),
        migrations.AddConstraint(
            model_name="snapshot",
            constraint=models.UniqueConstraint(
                fields=("cluster", "observed_at"), name="one_snapshot_a_moment"
            ),
        ),
        migrations.AddConstraint(
            model_name="statement",
            constraint=models.UniqueConstraint(
                fields=("closing", "cost_centre"), name="one_statement_a_closing"
            ),
        ),
    ]
