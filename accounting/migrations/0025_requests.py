from decimal import Decimal

import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import scheduler.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("accounting", "0024_price_lists"),
        ("scheduler", "0009_pbs_events_and_lsf_tasks"),
    ]

    operations = [
        migrations.AddField(
            model_name="apitoken",
            name="own_only",
            field=models.BooleanField(
                default=False,
                help_text="It reads its user's own figures, and nothing else.",
                verbose_name="own figures only",
            ),
        ),
        migrations.AddField(
            model_name="budget",
            name="is_limit",
            field=models.BooleanField(
                default=False,
                help_text="Only Finance changes it. Where Slurm is limited, jobs stop once it is used up.",
                verbose_name="marked as a limit",
            ),
        ),
        migrations.AddField(
            model_name="groupleader",
            name="deputy_of",
            field=models.ForeignKey(
                blank=True,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="deputies",
                to="accounting.groupleader",
            ),
        ),
        migrations.AddField(
            model_name="historicalbudget",
            name="is_limit",
            field=models.BooleanField(
                default=False,
                help_text="Only Finance changes it. Where Slurm is limited, jobs stop once it is used up.",
                verbose_name="marked as a limit",
            ),
        ),
        migrations.AddField(
            model_name="historicalgroupleader",
            name="deputy_of",
            field=models.ForeignKey(
                blank=True,
                db_constraint=False,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="accounting.groupleader",
            ),
        ),
        migrations.CreateModel(
            name="GroupRequest",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("group", scheduler.models.fields.NameField(db_index=True, max_length=255)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("allocation", "Allocation"),
                            ("storage", "Storage"),
                            ("payers", "Change of payers"),
                            ("refund", "Refund"),
                            ("dispute", "Dispute"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "reason",
                    scheduler.models.fields.FreeTextField(
                        validators=[django.core.validators.MaxLengthValidator(2000)]
                    ),
                ),
                ("asked_by", scheduler.models.fields.NameField(max_length=255)),
                ("asked_at", models.DateTimeField()),
                (
                    "amount",
                    models.DecimalField(
                        blank=True,
                        decimal_places=3,
                        max_digits=15,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(Decimal("0.001"))],
                    ),
                ),
                (
                    "unit",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("su", "service units"),
                            ("money", "money"),
                            ("storage-hours", "storage-hours (TB-hours)"),
                        ],
                        max_length=13,
                    ),
                ),
                (
                    "queue",
                    scheduler.models.fields.NameField(
                        blank=True, help_text="Empty means any.", max_length=255
                    ),
                ),
                (
                    "qos",
                    scheduler.models.fields.NameField(
                        blank=True, help_text="Empty means any.", max_length=255, verbose_name="QOS"
                    ),
                ),
                (
                    "size",
                    models.BigIntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000000000000),
                        ],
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
                ("first_date", models.DateField(blank=True, null=True, verbose_name="from")),
                (
                    "last_date",
                    models.DateField(blank=True, help_text="Included.", null=True, verbose_name="to"),
                ),
                (
                    "shares",
                    models.JSONField(blank=True, default=list, help_text="Each payer's code and percentage."),
                ),
                ("runs", models.JSONField(blank=True, default=list, help_text="Their ids.")),
                (
                    "line",
                    models.JSONField(
                        blank=True, default=dict, help_text="The draft's line, as its leader saw it."
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("approved", "Approved"),
                            ("declined", "Declined"),
                            ("withdrawn", "Withdrawn"),
                        ],
                        db_index=True,
                        default="open",
                        max_length=16,
                    ),
                ),
                ("decided_by", scheduler.models.fields.NameField(blank=True, max_length=255)),
                ("decided_at", models.DateTimeField(blank=True, null=True)),
                (
                    "granted",
                    scheduler.models.fields.FreeTextField(blank=True, help_text="What the approval stored."),
                ),
                (
                    "answer",
                    scheduler.models.fields.FreeTextField(
                        blank=True,
                        help_text="Why it was declined, or a remark on the approval.",
                        validators=[django.core.validators.MaxLengthValidator(2000)],
                    ),
                ),
                (
                    "mail_error",
                    scheduler.models.fields.FreeTextField(
                        blank=True, editable=False, help_text="What failed at the last attempt."
                    ),
                ),
                (
                    "allocation",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="accounting.allocation",
                        verbose_name="more of",
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        blank=True,
                        help_text="Empty means any.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="scheduler.cluster",
                    ),
                ),
            ],
            options={
                "verbose_name": "request",
                "ordering": ["-pk"],
                "permissions": [("decide_grouprequest", "Can approve or decline a request")],
                "default_permissions": ("view", "add"),
            },
        ),
        migrations.CreateModel(
            name="RequestMail",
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
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("approved", "Approved"),
                            ("declined", "Declined"),
                            ("withdrawn", "Withdrawn"),
                        ],
                        max_length=16,
                    ),
                ),
                ("to_finance", models.BooleanField()),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="mails",
                        to="accounting.grouprequest",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("request", "status", "to_finance"), name="one_mail_a_side"
                    )
                ],
            },
        ),
    ]
