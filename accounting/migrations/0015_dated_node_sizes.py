import django.db.models.deletion
from django.db import migrations, models


def note_the_last_lists(apps, schema_editor):
    """Only each node's last size was kept. All of them held at the latest change."""
    database, NodeList = schema_editor.connection.alias, apps.get_model("accounting", "NodeList")
    nodes = apps.get_model("accounting", "Node").objects.using(database).order_by()
    for cluster_id, last in nodes.values_list("cluster_id").annotate(models.Max("observed_at")):
        NodeList.objects.using(database).create(cluster_id=cluster_id, observed_at=last)


class Migration(migrations.Migration):
    dependencies = [
        ("accounting", "0014_shared_runs_and_sums_format"),
    ]

    operations = [
        migrations.AlterModelOptions(name="node", options={"ordering": ["cluster", "name", "observed_at"]}),
        migrations.AddField(
            model_name="node",
            name="replaced_at",
            field=models.DateTimeField(
                blank=True,
                help_text="When a list gave it another size, or lacked it.",
                null=True,
                verbose_name="until",
            ),
        ),
        migrations.AlterField(
            model_name="node",
            name="gpus",
            field=models.PositiveIntegerField(
                help_text="Empty if the list does not tell.", null=True, verbose_name="GPUs"
            ),
        ),
        migrations.AlterField(
            model_name="node", name="observed_at", field=models.DateTimeField(verbose_name="from")
        ),
        migrations.AddConstraint(
            model_name="node",
            constraint=models.UniqueConstraint(
                fields=("cluster", "name", "observed_at"), name="one_node_size_a_moment"
            ),
        ),
        migrations.RemoveConstraint(model_name="node", name="one_node_a_name"),
        migrations.CreateModel(
            name="NodeList",
            fields=[
                (
                    "id",
                    models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("observed_at", models.DateTimeField()),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="node_lists",
                        to="scheduler.cluster",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("cluster", "observed_at"), name="one_node_list_a_moment")
                ],
            },
        ),
        migrations.RunPython(note_the_last_lists, migrations.RunPython.noop),
    ]
