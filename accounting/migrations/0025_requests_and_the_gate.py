from decimal import Decimal

import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import scheduler.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("accounting", "0024_price_lists"),
        ("scheduler", "0009_pbs_events_and_lsf_tasks"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="BilledGroup",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                (
                    "group",
                    scheduler.models.fields.NameField(
                        help_text="Slurm stops it only when a limit is used up.", max_length=255, unique=True
                    ),
                ),
            ],
            options={
                "verbose_name": "group billed afterwards",
                "verbose_name_plural": "groups billed afterwards",
                "ordering": ["group"],
            },
        ),
        migrations.CreateModel(
            name="Review",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("month", models.DateField(db_index=True, help_text="Its first day.")),
                (
                    "last_date",
                    models.DateField(
                        help_text="Lines can be disputed until its end.", verbose_name="last day"
                    ),
                ),
                ("sent_at", models.DateTimeField()),
                ("sent_by", scheduler.models.fields.NameField(blank=True, max_length=255)),
                (
                    "last_statement",
                    models.PositiveIntegerField(help_text="The last that had been issued, or 0."),
                ),
                (
                    "rules",
                    scheduler.models.fields.FreeTextField(
                        blank=True, help_text="As a closing keeps them. Empty if it sent no new draft."
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="SlurmGate",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                (
                    "all_groups",
                    models.BooleanField(
                        default=False,
                        help_text="New ones too. Each is stopped where nothing covers it.",
                        verbose_name="opt in all groups",
                    ),
                ),
                (
                    "checks_time",
                    models.BooleanField(
                        default=False,
                        help_text="Also refuse a job whose requested time would pass what is left.",
                        verbose_name="check the requested time",
                    ),
                ),
                (
                    "ask_at",
                    scheduler.models.fields.NameField(
                        blank=True,
                        help_text="Ends each refusal. Empty means this site's address.",
                        max_length=255,
                        verbose_name="ask for more at",
                    ),
                ),
            ],
            options={
                "verbose_name": "Slurm gate",
                "verbose_name_plural": "Slurm gate",
                "ordering": ["pk"],
            },
        ),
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
            name="brought_role",
            field=models.BooleanField(
                default=False,
                editable=False,
                help_text="This deputy has the role of a leader only as a deputy.",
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
            name="brought_role",
            field=models.BooleanField(
                default=False,
                editable=False,
                help_text="This deputy has the role of a leader only as a deputy.",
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
        migrations.AlterField(
            model_name="historicallimitedgroup",
            name="group",
            field=scheduler.models.fields.NameField(
                db_index=True,
                help_text="It is stopped at once where no allocation covers it.",
                max_length=255,
            ),
        ),
        migrations.AlterField(
            model_name="limitedgroup",
            name="group",
            field=scheduler.models.fields.NameField(
                help_text="It is stopped at once where no allocation covers it.", max_length=255, unique=True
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
            name="HistoricalBilledGroup",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                (
                    "group",
                    scheduler.models.fields.NameField(
                        db_index=True,
                        help_text="Slurm stops it only when a limit is used up.",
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
                "verbose_name": "historical group billed afterwards",
                "verbose_name_plural": "historical groups billed afterwards",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
        ),
        migrations.CreateModel(
            name="HistoricalSlurmGate",
            fields=[
                ("id", models.IntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                (
                    "all_groups",
                    models.BooleanField(
                        default=False,
                        help_text="New ones too. Each is stopped where nothing covers it.",
                        verbose_name="opt in all groups",
                    ),
                ),
                (
                    "checks_time",
                    models.BooleanField(
                        default=False,
                        help_text="Also refuse a job whose requested time would pass what is left.",
                        verbose_name="check the requested time",
                    ),
                ),
                (
                    "ask_at",
                    scheduler.models.fields.NameField(
                        blank=True,
                        help_text="Ends each refusal. Empty means this site's address.",
                        max_length=255,
                        verbose_name="ask for more at",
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
                "verbose_name": "historical Slurm gate",
                "verbose_name_plural": "historical Slurm gate",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
        ),
        migrations.CreateModel(
            name="GroupDraft",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("group", scheduler.models.fields.NameField(db_index=True, max_length=255)),
                ("lines", models.JSONField(help_text="Each has the name that the group had then.")),
                ("total_minor", models.BigIntegerField()),
                ("currency", models.CharField(max_length=3)),
                (
                    "is_replaced",
                    models.BooleanField(
                        default=False, help_text="The group has a later one.", verbose_name="replaced"
                    ),
                ),
                (
                    "mail_error",
                    scheduler.models.fields.FreeTextField(
                        blank=True, help_text="What failed at the last attempt."
                    ),
                ),
                (
                    "notice",
                    models.ForeignKey(
                        help_text="The latest that its leaders are to be told of.",
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounting.review",
                    ),
                ),
                (
                    "review",
                    models.ForeignKey(
                        help_text="That priced it.",
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounting.review",
                    ),
                ),
            ],
            options={
                "verbose_name": "draft",
                "ordering": ["-pk"],
                "default_permissions": ("view",),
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
        migrations.CreateModel(
            name="DraftMail",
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
                    "draft",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="mails",
                        to="accounting.groupdraft",
                    ),
                ),
                (
                    "review",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounting.review"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("draft", "review"), name="one_mail_a_notice")
                ],
            },
        ),
    ]
