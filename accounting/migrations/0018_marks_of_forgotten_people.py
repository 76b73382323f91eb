from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounting", "0017_gpu_types_in_lower_case"),
    ]

    operations = [
        migrations.AddField(
            model_name="pseudonym",
            name="has_group",
            field=models.BooleanField(
                default=True, help_text="The group of that name is theirs. Null if there was none.", null=True
            ),
        ),
        migrations.AddField(
            model_name="pseudonym",
            name="marks",
            field=models.JSONField(
                help_text="Digests of their names, addresses and uids. Null if release 0.2.0 forgot them.",
                null=True,
            ),
        ),
    ]
