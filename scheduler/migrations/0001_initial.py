from django.db import migrations, models

import scheduler.models.cluster
import scheduler.models.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Cluster",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("name", scheduler.models.fields.NameField(max_length=100, unique=True)),
                ("description", models.TextField(blank=True)),
                (
                    "time_zone",
                    models.CharField(
                        blank=True,
                        help_text="The zone of times that this cluster prints without an offset. Empty means the site's.",
                        max_length=64,
                        validators=[scheduler.models.cluster.validate_zone],
                    ),
                ),
                (
                    "group_field",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("", "Slurm account if there is one, else Unix group"),
                            ("unix_group", "Unix group"),
                            ("account", "Account"),
                            ("project", "Project"),
                            ("department", "Department"),
                        ],
                        help_text="The field that names the group in reports. A change needs no new import.",
                        max_length=16,
                    ),
                ),
                (
                    "gpu_consumable",
                    models.CharField(
                        blank=True,
                        help_text="Grid Engine only: the resource by which jobs ask for GPUs, such as gpu. After a change, load the accounting file again.",
                        max_length=64,
                        verbose_name="GPU consumable",
                    ),
                ),
                (
                    "gpus_per_slot",
                    models.BooleanField(
                        default=True,
                        help_text="Clear this if the consumable is declared per JOB.",
                        verbose_name="GPUs are per slot",
                    ),
                ),
                (
                    "keep_environment",
                    models.BooleanField(
                        default=False,
                        help_text="LoadLeveler only: store each step's environment variables. They can hold users' secrets.",
                        verbose_name="keep jobs' environment",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
    ]
