"""Short ways to write a policy file and to apply it."""

import json
from pathlib import Path

from accounting.billing.policies.applying import apply_policy
from accounting.billing.policies.tables import tables
from accounting.common.sheets.cells import BadFile
from tests.billing.issued import run


def entry(table, first="2026-01-01", **keys):
    """Each value is TOML. A key's last underscore is dropped, for `class_`."""
    lines = [f"from = {first}", *(f"{key.rstrip('_')} = {value}" for key, value in keys.items())]
    return f"[[{table}]]\n" + "".join(f"{line}\n" for line in lines)


def applied(text, **options):
    return apply_policy(text if isinstance(text, bytes) else text.encode(), "list.toml", **options)


def errors(text, **options):
    try:
        applied(text, **options)
    except BadFile as error:
        return error.errors
    return []


def as_json(path: Path, *options):
    return json.loads(run("applypolicy", path, "--json", *options)[1])


def state():
    """All the rules of the file's kinds, and how much history they have."""
    models = (table.kind.model for table in tables().values())
    return [(list(model.objects.order_by("pk").values()), model.history.count()) for model in models]
