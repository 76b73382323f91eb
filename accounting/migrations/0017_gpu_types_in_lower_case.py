"""Runs have always had their GPU types in lower case, so a rule with another spelling met none of them.

Where two spellings have the same scope and day, the one that took effect stays. Closings keep their own copies.
"""

from typing import Any

from django.db import migrations

_IDENTITIES = {
    "Rate": ("resource", "cluster_id", "queue", "qos", "rate_class", "first_date"),
    "GpuCapacity": ("cluster_id", "first_date"),
}


def fold(apps: Any, schema_editor: Any) -> None:
    for name, fields in _IDENTITIES.items():
        rows = apps.get_model("accounting", name).objects
        for row in list(rows.order_by("-pk")):
            if (lower := row.gpu_type.lower()) != row.gpu_type:
                if rows.filter(gpu_type=lower, **{field: getattr(row, field) for field in fields}).exists():
                    row.delete()
                else:
                    rows.filter(pk=row.pk).update(gpu_type=lower)
    weights = apps.get_model("accounting", "Weight").objects
    for pk, types in list(weights.values_list("pk", "gpu_types")):
        folded = {name.lower(): types.get(name.lower(), weight) for name, weight in types.items()}
        if folded != types:
            weights.filter(pk=pk).update(gpu_types=dict(sorted(folded.items())))


class Migration(migrations.Migration):
    dependencies = [("accounting", "0016_shards")]

    operations = [migrations.RunPython(fold, migrations.RunPython.noop)]
