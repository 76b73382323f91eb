"""Loads many allocations from a CSV or XLSX file: all rows, or none."""

from functools import cache, partial
from typing import IO, Any

from django.core.exceptions import ValidationError
from django.db import transaction

from accounting.billing.changes.checks import warnings_for
from accounting.billing.models import Allocation, CostCentre
from accounting.common.sheets import storing, tables, values
from accounting.common.sheets.cells import located, refusal
from accounting.imports.pseudonyms import Pseudonyms
from accounting.usage.known_names import KnownNames, cluster_named

_SPELLINGS = {
    **dict.fromkeys(("unit", "cluster", "thresholds"), ""),
    "group": "groupname",
    "cost_centre": "costcentrecode",
    "amount": "allocated allocation",
    "from": tables.FROM,
    "to": tables.TO,
    "every": "renews renewsevery",
    "queue": "partition",
    "reason": "description",
    "email": tables.EMAIL,
}
_FIELDS = {"from": "first_date", "to": "last_date"}
_WORDS = {
    "units": "su",
    "service units": "su",
    "sus": "su",
    "monthly": "month",
    "quarterly": "quarter",
    "yearly": "year",
}
# A row that agrees with a stored allocation in all of these is that allocation.
_IDENTITY = (
    "group",
    "every_group",
    "cost_centre_id",
    "unit",
    "first_date",
    "every",
    "cluster_id",
    "queue",
    "reason",
)
_CORRECTED = {"amount", "last_date", "email", "thresholds"}
EVERY_GROUP = "*"


def load_allocations(*, file: IO[bytes], name: str, user: Any = None) -> storing.Loaded:
    """Loading a file again corrects its allocations, and adds none. Raises `BadFile`."""
    with transaction.atomic():
        centres = {centre.code: centre for centre in CostCentre.objects.all()}
        value = partial(_value, cache(cluster_named), centres, Pseudonyms())
        contents = tables.read(
            file, name, tables.Layout("allocations", _SPELLINGS, ("amount", "from"), value)
        )
        stored = {_identity(row): row for row in Allocation.objects.select_for_update().order_by("-pk")}
        known, states, lines = KnownNames(), list[str](), dict[tuple[Any, ...], int]()
        for line, found in contents.rows:
            fields = {_FIELDS.get(column, column): value for column, value in found.items()}
            if fields.get("group") == EVERY_GROUP:
                fields |= {"group": "", "every_group": True}
            row = Allocation(**fields)
            if (first := lines.setdefault(_identity(row), line)) != line:
                contents.problems.append(
                    (line, f"Line {first} is the same allocation. Give each its own reason.")
                )
            try:
                row.full_clean(exclude=["cluster", "cost_centre"])
            except ValidationError as error:
                columns = {field: column for column, field in _FIELDS.items()}
                problems = error.message_dict.items()
                contents.problems += [
                    (line, f"{columns.get(n, n)}: {' '.join(texts)}") for n, texts in problems
                ]
            if not contents.problems:
                contents.warnings += [(line, text) for text in warnings_for(row, known=known)]
                changes = {"last_date": None} | {n: fields[n] for n in fields.keys() & _CORRECTED}
                row = stored.get(_identity(row), row)
                states.append(storing.store(row, changes, storing.history(name, user)))
        if contents.problems:
            raise refusal(name, contents.problems)
    return storing.Loaded(f"Allocations: {storing.counted(states)}.", located(name, contents.warnings))


def _identity(row: Allocation) -> tuple[Any, ...]:
    return tuple(getattr(row, name) for name in _IDENTITY)


def _value(
    clusters: Any, centres: dict[str, CostCentre], forgotten: Pseudonyms, column: str, text: str
) -> Any:
    if column in _FIELDS:
        return values.day(text)
    if column == "amount":
        return values.number(text)
    if column == "cluster":
        return clusters(text)
    if column == "cost_centre":
        if text not in centres:
            raise ValueError(f"No cost centre has the code {text!r}. Has a spreadsheet dropped its zeros?")
        return centres[text]
    if column in ("unit", "every"):
        return _WORDS.get(text.lower(), text.lower())
    return forgotten.named(column, values.name(text))
