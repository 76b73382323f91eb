import django.db.models.deletion
from django.db import migrations, models

import scheduler.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("accounting", "0015_dated_node_sizes"),
        ("scheduler", "0008_shards"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="billing_fraction",
            field=models.FloatField(help_text="What the record gives beyond the whole units.", null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="gpu_share",
            field=models.FloatField(
                help_text="Its shards or MPS, as parts of a GPU.", null=True, verbose_name="shared GPUs"
            ),
        ),
        migrations.AddField(
            model_name="runversion",
            name="billing_fraction",
            field=models.FloatField(help_text="What the record gives beyond the whole units.", null=True),
        ),
        migrations.AddField(
            model_name="runversion",
            name="gpu_share",
            field=models.FloatField(
                help_text="Its shards or MPS, as parts of a GPU.", null=True, verbose_name="shared GPUs"
            ),
        ),
        migrations.AlterField(
            model_name="historicalweight",
            name="combine",
            field=models.CharField(
                choices=[
                    ("sum", "their sum"),
                    ("max", "the largest"),
                    ("max_tres", "the largest, where the weight per GPU counts those of every type"),
                    ("max_tres_gres", "the largest of cores, memory and nodes, plus the GPUs"),
                ],
                default="sum",
                max_length=16,
                verbose_name="a run’s units are",
            ),
        ),
        migrations.AlterField(
            model_name="weight",
            name="combine",
            field=models.CharField(
                choices=[
                    ("sum", "their sum"),
                    ("max", "the largest"),
                    ("max_tres", "the largest, where the weight per GPU counts those of every type"),
                    ("max_tres_gres", "the largest of cores, memory and nodes, plus the GPUs"),
                ],
                default="sum",
                max_length=16,
                verbose_name="a run’s units are",
            ),
        ),
        migrations.CreateModel(
            name="SharedGpus",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("node", scheduler.models.fields.NameField(max_length=255)),
                ("observed_at", models.DateTimeField()),
                (
                    "parts",
                    models.JSONField(
                        help_text="By shards or mps, and then by GPU type: so many, on so many GPUs."
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="scheduler.cluster"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
    ]
