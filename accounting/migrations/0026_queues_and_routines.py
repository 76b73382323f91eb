import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounting", "0025_requests_and_the_gate"),
    ]

    operations = [
        migrations.CreateModel(
            name="LastDone",
            fields=[
                (
                    "routine",
                    models.CharField(
                        choices=[("backup", "Backup"), ("tick", "Work of beat or cron")],
                        max_length=16,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("at", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="source",
            name="queue",
            field=models.CharField(
                blank=True,
                help_text="Only a worker or cron job with this in its --queues collects it. Empty means celery.",
                max_length=50,
                validators=[
                    django.core.validators.RegexValidator(
                        "\\A(?!unacked)[a-z0-9][a-z0-9_-]*\\Z",
                        "Give one name of small letters, digits, - and _, such as orion. It can't start with unacked.",
                    )
                ],
                verbose_name="workers' queue",
            ),
        ),
        migrations.AddField(
            model_name="source",
            name="queued_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
    ]
