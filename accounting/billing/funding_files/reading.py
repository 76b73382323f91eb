"""The columns of a funding file."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache, partial
from typing import IO, Any

from accounting.billing.models import CostCentre, Funding
from accounting.imports.pseudonyms import Pseudonyms
from accounting.sheets import tables, values
from accounting.sheets.tables import Contents
from accounting.usage.known_names import cluster_named

REQUIRED = ("group", "cost_centre", "share", "from")
# By column, the field of the cost centre.
CENTRE_FIELDS = {
    **{name: name for name in ("email", "name", "department", "address")},
    **{name: name for name in ("order_reference", "ledger_code", "rate_class")},
    "cost_centre_ends": "last_date",
}
_SPELLINGS = {
    **dict.fromkeys(("cluster", *Funding.PARTS, *CENTRE_FIELDS), ""),
    "group": "groupname",
    "cost_centre": "costcentrecode",
    "share": "sharepercent shareinpercent sharein percent percentage",
    "from": tables.FROM,
    "email": tables.EMAIL,
    "name": "costcentrename",
    "order_reference": "purchaseorder",
    "rate_class": "class",
    "cost_centre_ends": "costcentreend costcentreenddate",
    "to": tables.TO,
}


@dataclass
class Row:
    line: int
    group: str
    cluster_id: int | None
    first_date: date
    code: str
    share: Decimal
    centre: dict[str, Any]  # the fields that the row fills in
    parts: tuple[str, ...] = ("",) * len(Funding.PARTS)


def read(file: IO[bytes], name: str) -> Contents:
    """Raises `BadFunding` where the file as a whole is at fault."""
    layout = tables.Layout(
        "funding", _SPELLINGS, REQUIRED, partial(_value, cache(cluster_named), Pseudonyms())
    )
    contents = tables.read(file, name, layout)
    contents.rows = [_row(line, found) for line, found in contents.rows]
    return contents


def _row(line: int, found: dict[str, Any]) -> Row:
    centre = {field: found[column] for column, field in CENTRE_FIELDS.items() if column in found}
    place = found["group"], found.get("cluster"), found["from"]
    return Row(
        line,
        *place,
        found["cost_centre"],
        found["share"],
        centre,
        tuple(found.get(name, "") for name in Funding.PARTS),
    )


def _value(clusters: Any, forgotten: Pseudonyms, column: str, text: str) -> Any:
    if column == "address":
        return forgotten.named(column, "\n".join(text.splitlines()))
    if column == "to":
        raise ValueError(
            "Shares have no last day: they hold until the group's next ones. "
            "For a cost centre's own last day, name the column cost_centre_ends."
        )
    if column in ("from", "cost_centre_ends"):
        return values.day(text)
    if column == "share":
        return values.percent(text)
    if column == "cluster":
        return clusters(text).pk
    field: Any = (Funding if column in ("group", *Funding.PARTS) else CostCentre)._meta.get_field(
        "code" if column == "cost_centre" else column
    )
    field.run_validators(values.name(text))
    return forgotten.named(column, text)
