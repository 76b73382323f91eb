import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("scheduler", "0007_pbs_and_lsf"),
    ]

    operations = [
        migrations.AddField(
            model_name="cluster",
            name="shards_per_gpu",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Slurm only: for nodes whose number no list of nodes has given. After a change, load the accounting file again.",
                null=True,
                validators=[django.core.validators.MinValueValidator(1)],
                verbose_name="shards per GPU",
            ),
        ),
        migrations.AddField(
            model_name="historicalcluster",
            name="shards_per_gpu",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Slurm only: for nodes whose number no list of nodes has given. After a change, load the accounting file again.",
                null=True,
                validators=[django.core.validators.MinValueValidator(1)],
                verbose_name="shards per GPU",
            ),
        ),
    ]
