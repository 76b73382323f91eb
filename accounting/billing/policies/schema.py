"""The JSON Schema of a policy file, for editors. A copy ships beside the examples."""

import inspect
from typing import Any

from django.db import models
from django.utils.text import capfirst

from accounting.billing.changes.rule_fields import is_required
from accounting.billing.policies import values
from accounting.billing.policies.tables import EVERY_GROUP, NTH, Table, tables
from accounting.storage.fields import SizeField

_SETTINGS: dict[str, dict[str, Any]] = {
    "currency": {"type": "string", "pattern": "^[A-Z]{3}$"},
    "fiscal_year_first_month": {"type": "integer", "minimum": 1, "maximum": 12},
}
_NTH = {
    "type": "integer",
    "minimum": 1,
    "description": "Numbers the later of rules that are otherwise the same.",
}


def schema() -> dict[str, Any]:
    settings = {key: each | {"description": "It must be the site's."} for key, each in _SETTINGS.items()}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A price list for hpcreport",
        "type": "object",
        "additionalProperties": False,
        "properties": settings | {name: _table(table) for name, table in tables().items()},
    }


def _table(table: Table) -> dict[str, Any]:
    keys = {key: _type(each) | {"description": _description(each)} for key, each in table.fields.items()}
    entry = {
        "type": "object",
        "additionalProperties": False,
        "required": [key for key, each in table.fields.items() if is_required(each)],
        "properties": keys if table.is_single else keys | {NTH: _NTH},
    }
    described = {"description": " ".join((inspect.getdoc(table.kind.model) or "").split())}
    return described | (entry if table.is_single else {"type": "array", "items": entry})


def _description(field: Any) -> str:
    return f"{capfirst(field.verbose_name)}. {field.help_text}".strip()


def _type(field: Any) -> dict[str, Any]:
    if field.name == EVERY_GROUP:
        return {"const": True}
    if field.choices:
        return {"enum": [value for value, _ in field.flatchoices]}
    if isinstance(field, SizeField):
        return {"anyOf": [{"type": "string", "pattern": "^([0-9.]+ ?([kKMGTPE]i?)?B|0)$"}, {"const": 0}]}
    if isinstance(field, models.DecimalField) and values.is_percentage(field):
        return {"type": ["string", "number"], "pattern": "^[0-9.]+ ?%$"}
    if isinstance(field, models.DateField):
        return {"type": "string", "format": "date"}
    if isinstance(field, models.JSONField):
        return {"type": "object" if field.get_default() == {} else ["array", "object"]}
    types = {models.DecimalField: "number", models.IntegerField: "integer", models.BooleanField: "boolean"}
    return {"type": next((name for kind, name in types.items() if isinstance(field, kind)), "string")}
