from django.db import migrations, models

import scheduler.models.fields

FILL = (
    "INSERT INTO accounting_runblock (id, earliest, latest) "
    "SELECT id - (id & 4095), MIN(counted_until), MAX(counted_until) FROM accounting_run "
    "WHERE counted_until IS NOT NULL GROUP BY 1"
)


class Migration(migrations.Migration):
    dependencies = [
        ("accounting", "0026_queues_and_routines"),
    ]

    operations = [
        migrations.CreateModel(
            name="RunBlock",
            fields=[
                (
                    "id",
                    scheduler.models.fields.RecordIdField(
                        help_text="The block's first id.", primary_key=True, serialize=False
                    ),
                ),
                ("earliest", models.DateTimeField()),
                ("latest", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.RunSQL([FILL], migrations.RunSQL.noop),
    ]
