"""Adds prepayments, fallback payers, forced changes and batches. Two tables of sums are made anew, with a wider key."""

from typing import Any

import django.core.validators
import django.db.models.deletion
import simple_history.models
from django.conf import settings
from django.db import migrations, models

import scheduler.models.fields


def fix_the_fiscal_year(apps: Any, schema_editor: Any) -> None:
    """The default may only mean that this shell lacks the setting, so the next closing fixes that one."""
    if (month := settings.FISCAL_YEAR_FIRST_MONTH) != 1:
        apps.get_model("accounting", "Closing").objects.update(fiscal_first_month=month)


class Migration(migrations.Migration):
    dependencies = [
        ("accounting", "0021_sources_of_lines"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.DeleteModel(
            name="DailyUsage",
        ),
        migrations.DeleteModel(
            name="MonthlyUsage",
        ),
        migrations.CreateModel(
            name="ForcedChange",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("forced_at", models.DateTimeField(auto_now_add=True)),
                ("forced_by", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("doubt", scheduler.models.fields.FreeTextField(help_text="Why it would have been refused.")),
                ("key", models.CharField(db_index=True, editable=False, max_length=64)),
            ],
            options={
                "ordering": ["-pk"],
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="Repricing",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                (
                    "is_declined",
                    models.BooleanField(
                        default=False,
                        help_text="Those months go on being priced as that release priced them.",
                        verbose_name="decline",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="allocation",
            name="prepaid",
            field=models.BooleanField(
                default=False, help_text="The cost centre pays for it, on the statement of its first month."
            ),
        ),
        migrations.AddField(
            model_name="allocation",
            name="qos",
            field=scheduler.models.fields.NameField(
                blank=True, help_text="Empty means any.", max_length=255, verbose_name="QOS"
            ),
        ),
        migrations.AddField(
            model_name="allocation",
            name="reference",
            field=scheduler.models.fields.NameField(
                blank=True,
                help_text="Your own number for it. A file's row with it corrects it.",
                max_length=255,
            ),
        ),
        migrations.AddField(
            model_name="closing",
            name="fiscal_first_month",
            field=models.PositiveSmallIntegerField(help_text="Of the fiscal year.", null=True),
        ),
        migrations.AddField(
            model_name="closing",
            name="left_out",
            field=scheduler.models.fields.FreeTextField(
                default="[]",
                editable=False,
                help_text="The differences that it found and did not bill, as JSON.",
            ),
        ),
        migrations.AddField(
            model_name="correction",
            name="left_out",
            field=scheduler.models.fields.FreeTextField(
                default="[]",
                editable=False,
                help_text="The differences that it found and did not bill, as JSON.",
            ),
        ),
        migrations.AddField(
            model_name="correction",
            name="limited_to",
            field=scheduler.models.fields.FreeTextField(
                blank=True, help_text="The cost centre or group, if it was only for that."
            ),
        ),
        migrations.AddField(
            model_name="costcentre",
            name="late_days",
            field=models.PositiveSmallIntegerField(
                blank=True,
                default=90,
                help_text="So long after its end, a net increase is still billed. After that it is held.",
                validators=[django.core.validators.MaxValueValidator(9999)],
                verbose_name="days for late charges",
            ),
        ),
        migrations.AddField(
            model_name="historicalallocation",
            name="prepaid",
            field=models.BooleanField(
                default=False, help_text="The cost centre pays for it, on the statement of its first month."
            ),
        ),
        migrations.AddField(
            model_name="historicalallocation",
            name="qos",
            field=scheduler.models.fields.NameField(
                blank=True, help_text="Empty means any.", max_length=255, verbose_name="QOS"
            ),
        ),
        migrations.AddField(
            model_name="historicalallocation",
            name="reference",
            field=scheduler.models.fields.NameField(
                blank=True,
                help_text="Your own number for it. A file's row with it corrects it.",
                max_length=255,
            ),
        ),
        migrations.AddField(
            model_name="historicalcostcentre",
            name="late_days",
            field=models.PositiveSmallIntegerField(
                blank=True,
                default=90,
                help_text="So long after its end, a net increase is still billed. After that it is held.",
                validators=[django.core.validators.MaxValueValidator(9999)],
                verbose_name="days for late charges",
            ),
        ),
        migrations.AddField(
            model_name="historicalissuer",
            name="deferred_code",
            field=scheduler.models.fields.NameField(
                blank=True,
                help_text="The account that holds prepayments until they are used.",
                max_length=255,
                verbose_name="deferred revenue code",
            ),
        ),
        migrations.AddField(
            model_name="issuer",
            name="deferred_code",
            field=scheduler.models.fields.NameField(
                blank=True,
                help_text="The account that holds prepayments until they are used.",
                max_length=255,
                verbose_name="deferred revenue code",
            ),
        ),
        migrations.AddField(
            model_name="statement",
            name="issuer_deferred_code",
            field=scheduler.models.fields.NameField(blank=True, max_length=255),
        ),
        migrations.AddField(
            model_name="statement",
            name="refunded_to",
            field=models.JSONField(
                default=list, help_text="The parts of its refunds that go back to earlier ledger codes."
            ),
        ),
        migrations.AddField(
            model_name="statementline",
            name="prepaid",
            field=models.BooleanField(
                default=False, help_text="It pays money into a prepayment or out of one, and so is no cost."
            ),
        ),
        migrations.AlterField(
            model_name="closing",
            name="proof",
            field=models.JSONField(help_text="The core-seconds that were used, and where they went."),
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
                ],
                max_length=16,
            ),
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
                (
                    "unit_milliseconds",
                    models.BigIntegerField(default=0, help_text="3,600,000 make one service unit."),
                ),
                ("queued_core_seconds", models.BigIntegerField(default=0)),
                ("queued_gpu_seconds", models.BigIntegerField(default=0)),
                (
                    "queued_beside_gpu_seconds",
                    models.BigIntegerField(
                        default=0, help_text="The queued core-seconds of runs that have GPUs."
                    ),
                ),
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
                    "excused_core_seconds",
                    models.BigIntegerField(
                        default=0, help_text="The idle core-seconds of runs that kept their GPUs busy."
                    ),
                ),
                ("idle_memory_seconds", models.BigIntegerField(default=0, help_text="MiB × seconds.")),
                ("measured_gpu_seconds", models.BigIntegerField(default=0)),
                ("busy_gpu_seconds", models.BigIntegerField(default=0)),
                (
                    "gpu_signs",
                    models.BigIntegerField(
                        default=0,
                        help_text="Runs with a GPU figure above zero, which shows that their cluster measures.",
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
                    "held",
                    models.SmallIntegerField(help_text="The resources that these runs hold, a bit for each."),
                ),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "date",
                        "owner_id",
                        "outcome",
                        "held",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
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
            name="HistoricalFallbackPayer",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                ("group", scheduler.models.fields.NameField(max_length=255)),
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
                "verbose_name": "historical fallback payer",
                "verbose_name_plural": "historical fallback payers",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalRepricing",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                (
                    "is_declined",
                    models.BooleanField(
                        default=False,
                        help_text="Those months go on being priced as that release priced them.",
                        verbose_name="decline",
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
                "verbose_name": "historical repricing",
                "verbose_name_plural": "historical repricings",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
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
                (
                    "unit_milliseconds",
                    models.BigIntegerField(default=0, help_text="3,600,000 make one service unit."),
                ),
                ("queued_core_seconds", models.BigIntegerField(default=0)),
                ("queued_gpu_seconds", models.BigIntegerField(default=0)),
                (
                    "queued_beside_gpu_seconds",
                    models.BigIntegerField(
                        default=0, help_text="The queued core-seconds of runs that have GPUs."
                    ),
                ),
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
                    "excused_core_seconds",
                    models.BigIntegerField(
                        default=0, help_text="The idle core-seconds of runs that kept their GPUs busy."
                    ),
                ),
                ("idle_memory_seconds", models.BigIntegerField(default=0, help_text="MiB × seconds.")),
                ("measured_gpu_seconds", models.BigIntegerField(default=0)),
                ("busy_gpu_seconds", models.BigIntegerField(default=0)),
                (
                    "gpu_signs",
                    models.BigIntegerField(
                        default=0,
                        help_text="Runs with a GPU figure above zero, which shows that their cluster measures.",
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
                    "held",
                    models.SmallIntegerField(help_text="The resources that these runs hold, a bit for each."),
                ),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "date",
                        "owner_id",
                        "outcome",
                        "held",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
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
                "abstract": False,
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="FallbackPayer",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("group", scheduler.models.fields.NameField(max_length=255)),
                ("first_date", models.DateField(verbose_name="from")),
                (
                    "last_date",
                    models.DateField(blank=True, help_text="Included.", null=True, verbose_name="to"),
                ),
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
                "ordering": ["group", "first_date"],
                "constraints": [
                    models.UniqueConstraint(fields=("group", "first_date"), name="one_fallback_a_day")
                ],
            },
        ),
        migrations.CreateModel(
            name="PayerAlert",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("sent_at", models.DateTimeField()),
                (
                    "confirmed",
                    models.BooleanField(
                        default=True, help_text="If not, the mail server gave no answer to it."
                    ),
                ),
                (
                    "partly_sent_to",
                    models.JSONField(default=list, help_text="Who has it, while others are still refused."),
                ),
                ("group", scheduler.models.fields.NameField(max_length=255)),
                ("last_date", models.DateField()),
                (
                    "cost_centre",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounting.costcentre",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("group", "cost_centre", "last_date"), name="one_alert_an_end"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="JournalBatch",
            fields=[
                ("digest", models.CharField(editable=False, max_length=64)),
                (
                    "format",
                    models.PositiveSmallIntegerField(default=2, editable=False, help_text="Of the digest."),
                ),
                (
                    "id",
                    models.PositiveIntegerField(
                        help_text="Counts from 1, without gaps.",
                        primary_key=True,
                        serialize=False,
                        verbose_name="number",
                    ),
                ),
                ("first_statement", models.PositiveIntegerField(unique=True)),
                ("last_statement", models.PositiveIntegerField()),
                ("posted_at", models.DateTimeField()),
                ("posted_by", scheduler.models.fields.NameField(blank=True, max_length=255)),
                (
                    "has_detail",
                    models.BooleanField(help_text="Each usage month and kind of line is posted apart."),
                ),
                ("currency", models.CharField(max_length=3)),
                ("total_minor", models.BigIntegerField(help_text="Of its statements.")),
                ("journal", scheduler.models.fields.FreeTextField(editable=False, help_text="The CSV file.")),
            ],
            options={
                "verbose_name_plural": "journal batches",
                "ordering": ["-id"],
                "abstract": False,
                "default_permissions": ("view", "add"),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="PostedBefore",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("digest", models.CharField(editable=False, max_length=64)),
                (
                    "format",
                    models.PositiveSmallIntegerField(default=2, editable=False, help_text="Of the digest."),
                ),
                (
                    "last_statement",
                    models.PositiveIntegerField(help_text="Its id, or 0 if nothing was posted."),
                ),
                ("said_at", models.DateTimeField()),
                ("said_by", scheduler.models.fields.NameField(blank=True, max_length=255)),
            ],
            options={
                "verbose_name_plural": "posted before",
                "ordering": ["-pk"],
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.RunPython(fix_the_fiscal_year, migrations.RunPython.noop),
    ]
