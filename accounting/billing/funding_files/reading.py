"""Finds the header of a funding file, and checks each row by itself."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import islice
from typing import IO, Any

from django.core.exceptions import ValidationError

from accounting.billing.funding_files import sheets, values
from accounting.billing.funding_files.errors import refusal
from accounting.billing.models import CostCentre, Funding
from scheduler.models import Cluster

HEADER_WITHIN_ROWS = 30
REQUIRED = ("group", "cost_centre", "share", "from")
# By column, the field of the cost centre.
CENTRE_FIELDS = {
    **{name: name for name in ("email", "name", "department", "address")},
    **{name: name for name in ("order_reference", "ledger_code", "rate_class")},
    "cost_centre_ends": "last_date",
}
_OTHER_SPELLINGS = {
    "group": "groupname",
    "cost_centre": "costcentrecode",
    "share": "sharepercent shareinpercent sharein percent percentage",
    "from": "fromdate validfrom effectivefrom start startdate",
    "email": "emailaddress mail",
    "name": "costcentrename",
    "order_reference": "purchaseorder",
    "rate_class": "class",
    "cost_centre_ends": "costcentreend costcentreenddate",
    "to": "todate until validto validuntil end ends enddate",
}
_COLUMNS = {
    spelling: column
    for column in (*REQUIRED, "cluster", "to", *CENTRE_FIELDS)
    for spelling in (column.replace("_", ""), *_OTHER_SPELLINGS.get(column, "").split())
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


@dataclass
class Contents:
    rows: list[Row]
    problems: list[tuple[int, str]]
    warnings: list[tuple[int, str]]


def read(file: IO[bytes], name: str) -> Contents:
    """Raises `BadFunding` where the file as a whole is at fault."""
    try:
        header_line, headings, rows = _table(sheets.readings(file))
        contents, columns = Contents([], [], []), list(map(_column, headings))
        clusters = dict(Cluster.objects.values_list("name", "pk"))
        for line, cells in rows:
            if list(map(_column, cells)) == columns:
                continue  # the header again, where files were joined
            try:
                if any(cells[len(columns) :]):
                    raise ValueError("There are more cells than headings. Is a comma not in quotes?")
                contents.rows.append(_row(line, dict(zip(columns, cells, strict=False)), clusters))
            except ValueError as error:
                contents.problems.append((line, str(error)))
    except sheets.Unreadable as error:
        raise refusal(name, [(error.line, str(error))]) from error
    if not (contents.rows or contents.problems):
        contents.problems.append((header_line, "There are no rows under the header."))
    if unknown := [repr(heading) for heading in headings if heading and not _column(heading)]:
        contents.warnings.append((header_line, f"These columns are not read: {', '.join(unknown)}."))
    return contents


def _column(heading: str) -> str:
    return _COLUMNS.get(re.sub(r"[\W_]", "", heading.lower()).replace("center", "centre"), "")


def _table(readings: list[sheets.Rows]) -> tuple[int, list[str], sheets.Rows]:
    tables, nearest = [], (list(REQUIRED), 1)
    for rows in readings:
        for line, cells in islice(rows, HEADER_WITHIN_ROWS):
            columns = list(map(_column, cells))
            if not (missing := [column for column in REQUIRED if column not in columns]):
                if twice := sorted({column for column in columns if column and columns.count(column) > 1}):
                    raise sheets.Unreadable(f"More than one column means {twice[0]}.", line)
                tables.append((line, cells, rows))
                break
            nearest = min(nearest, (missing, line), key=lambda found: len(found[0]))
    if not tables:
        reason = f"The header lacks {', '.join(nearest[0])}. It needs the columns {', '.join(REQUIRED)}."
        raise sheets.Unreadable(reason, nearest[1])
    if len(tables) > 1:
        raise sheets.Unreadable("Several sheets hold funding. Hide or remove all but one.", tables[1][0])
    return tables[0]


def _row(line: int, cells: dict[str, str], clusters: dict[str, int]) -> Row:
    if empty := [column for column in REQUIRED if not cells.get(column)]:
        raise ValueError(f"There is no value for {', '.join(empty)}.")
    found = {}
    for column, text in cells.items():
        try:
            if column and text:
                found[column] = _value(column, unicodedata.normalize("NFC", text), clusters)
        except ValidationError as error:
            raise ValueError(f"{column}: {text[:60]!r}: {' '.join(error.messages)}") from error
        except ValueError as error:
            raise ValueError(f"{column}: {error}") from error
    centre = {field: found[column] for column, field in CENTRE_FIELDS.items() if column in found}
    return Row(
        line,
        found["group"],
        found.get("cluster"),
        found["from"],
        found["cost_centre"],
        found["share"],
        centre,
    )


def _value(column: str, text: str, clusters: dict[str, int]) -> Any:
    if column == "address":
        return "\n".join(text.splitlines())
    if re.search(r"[\x00-\x1f\x7f-\x9f]", text):
        raise ValueError("It holds a line break or control character. Is a quotation mark left open?")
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
        if text not in clusters:
            raise ValueError(f"There is no cluster named {text!r}. Known: {', '.join(clusters) or 'none'}.")
        return clusters[text]
    if re.fullmatch(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!)|\d[.,]\d+E\+\d\d", text):
        raise ValueError(f"{text!r} is what a spreadsheet leaves of a value that it has lost.")
    field: Any = (Funding if column == "group" else CostCentre)._meta.get_field(
        "code" if column == "cost_centre" else column
    )
    field.run_validators(text)
    return text
