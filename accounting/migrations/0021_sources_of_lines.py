"""Gives each statement line its source. Digests hold, as they cover the value of `manual_id` and not its name."""

from typing import Any

from django.db import migrations, models


def name_manual_lines(apps: Any, schema_editor: Any) -> None:
    apps.get_model("accounting", "StatementLine").objects.filter(item_id__isnull=False).update(
        source="manual"
    )


class Migration(migrations.Migration):
    dependencies = [("accounting", "0020_keep_access")]

    operations = [
        migrations.RenameField("statementline", "manual_id", "item_id"),
        migrations.AlterField(
            "statementline",
            "item_id",
            models.IntegerField(null=True, help_text="What its source charges for, such as a manual entry."),
        ),
        migrations.AddField(
            "statementline",
            "source",
            models.CharField(
                max_length=16,
                default="compute",
                help_text="The source of charges, such as compute or manual.",
            ),
            preserve_default=False,
        ),
        migrations.RunPython(name_manual_lines, migrations.RunPython.noop),
    ]
