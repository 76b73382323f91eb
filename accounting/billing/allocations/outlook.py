"""Balances as programs read them, and as people do."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from django.utils.text import Truncator

from accounting.billing import money
from accounting.billing.allocations.balances import Balance
from accounting.billing.allocations.missing import as_warnings
from accounting.billing.currency import site_currency
from accounting.billing.models.allocations import AllocationValue
from accounting.common.tables import Column, Table
from scheduler.models import Cluster

FIGURES = ("allocated", "used", "beyond", "left", "lapsed", "paid_back")
# Programs may read CSV by position, so a new column goes last.
_IN_FILES = (
    *(
        "group",
        "cost_centre",
        "unit",
        "from",
        "to",
        "cluster",
        "queue",
        "allocated",
        "used",
        "left",
        "lapsed",
    ),
    *("runs_out_date", "allocation", "reason", "qos", "prepaid", "beyond", "paid_back", "is_complete"),
)
_FOR_PEOPLE = ("group", "allocation", "unit", "from", "to", *FIGURES, "runs_out_date")
_HEADINGS = {"group": "For", "runs_out_date": "Runs out"}
_SCOPE = {"cluster": "on", "queue": "in", "qos": "with QOS"}
_LONGEST_NAME = 40
# What the figures are while pictures of storage are missing.
_BOUNDS = {"used": "at least", "beyond": "at least", "left": "at most", "lapsed": "at most"}


class _Column(Column):
    def show(self, value: Any) -> str:
        return value if isinstance(value, str) else super().show(value)


def balances_table(found: Sequence[Balance]) -> Table:
    """Return the table for programs, which always has the same columns."""
    clusters = dict(Cluster.objects.values_list("pk", "name"))
    rows = [
        {
            "allocation": (given := each.pot.allocation).pk,
            "reason": given.reason or None,
            "group": each.pot.group or None,
            "cost_centre": each.cost_centre or None,
            "prepaid": given.prepaid,
            "unit": given.unit,
            "from": each.pot.span.first_date,
            "to": each.pot.last_date,
            "cluster": clusters.get(given.cluster_id or 0),
            "queue": given.queue or None,
            "qos": given.qos or None,
            "is_complete": not each.missing,
            **{name: getattr(each, name) for name in (*FIGURES, "runs_out_date")},
        }
        for each in found
    ]
    return Table("Balances", _columns(_IN_FILES), rows)


def as_data(table: Table) -> dict[str, list[dict[str, object]]]:
    """Return the table as JSON values, with figures and days as strings."""
    return {
        "rows": [
            {key: value if isinstance(value, int | None) else str(value) for key, value in row.items()}
            for row in table.rows
        ]
    }


def for_people(found: Sequence[Balance]) -> Table:
    """Return a narrower table, with one column for the holder, and one for the allocation and its scope."""
    table = balances_table(found)
    columns = {each.key: each for each in table.columns}
    rows = [
        {
            **row,
            "group": each.pot.group or f"Cost centre {each.cost_centre}",
            "allocation": _name_of(each.pot.allocation)
            + "".join(f" {word} {row[key]}" for key, word in _SCOPE.items() if row[key]),
            "unit": each.unit,
            **{
                key: f"{bound} {columns[key].show(row[key])}"
                for key, bound in _BOUNDS.items()
                if each.missing
            },
        }
        for row, each in zip(table.rows, found, strict=True)
    ]
    keys = [key for key in _FOR_PEOPLE if key != "paid_back" or any(each.paid_back for each in found)]
    return replace(table, columns=_columns(keys), rows=rows)


def as_texts(found: Sequence[Balance]) -> list[dict[str, str]]:
    """Return each balance's values as people read them, without the empty ones."""
    table = for_people(found)
    return [
        {each.key: each.show(row[each.key]) for each in table.columns if row[each.key] is not None}
        for row in table.rows
    ]


def gaps(found: Sequence[Balance]) -> list[str]:
    """Say why some of the balances are only bounds."""
    return as_warnings(text for each in found for text in each.missing)


def folded(found: Sequence[Balance], *, on: date) -> list[Balance]:
    """Leave out the months, or other spans, after which an allocation has renewed."""
    return [
        each
        for each in found
        if on < each.pot.span.end_date or each.pot.last_date == each.pot.allocation.last_date
    ]


def _name_of(given: AllocationValue) -> str:
    if not (reason := Truncator(" ".join(given.reason.split())).chars(_LONGEST_NAME)):
        return given.title
    return f"{reason} (prepaid)" if given.prepaid else reason


def _columns(keys: Sequence[str]) -> list[Column]:
    places = max(2, money.places(site_currency()))
    return [
        _Column(
            key, _HEADINGS.get(key, key.replace("_", " ").capitalize()), places if key in FIGURES else None
        )
        for key in keys
    ]
