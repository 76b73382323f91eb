"""Statements as files."""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

from django.db.models import QuerySet

from accounting.billing.closing import Draft
from accounting.billing.exports import data, focus, journal, sheets
from accounting.billing.models import Statement
from accounting.usage.tables import as_csv, as_xlsx


class Export(NamedTuple):
    file_name: str
    content_type: str
    content: bytes


class _Format(NamedTuple):
    ending: str
    content_type: str
    render: Callable[[list[Draft]], str | bytes]


def _as_json(drafts: list[Draft]) -> str:
    return json.dumps({"statements": [data.statement_data(draft) for draft in drafts]}, indent=2) + "\n"


def _as_xlsx(drafts: list[Draft]) -> bytes:
    return as_xlsx(sheets.totals_table(drafts), sheets.lines_table(drafts))


def _as_pdf(drafts: list[Draft]) -> bytes:
    # reportlab is slow to import, and most commands never need it.
    from accounting.billing.exports.pdf import as_pdf

    return as_pdf(drafts)


_CSV = "text/csv; charset=utf-8"
_FORMATS = {
    "table": _Format(".txt", "text/plain; charset=utf-8", sheets.as_terminal_text),
    "json": _Format(".json", "application/json", _as_json),
    "csv": _Format(".csv", _CSV, lambda drafts: as_csv(sheets.lines_table(drafts))),
    "xlsx": _Format(".xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", _as_xlsx),
    "pdf": _Format(".pdf", "application/pdf", _as_pdf),
    "focus": _Format("-focus.csv", _CSV, lambda drafts: as_csv(focus.table(drafts))),
    "journal": _Format("-journal.csv", _CSV, lambda drafts: as_csv(journal.table(drafts))),
}
FORMATS = tuple(_FORMATS)


def export(drafts: list[Draft], *, format: str, name: str) -> Export:
    """`name` becomes the stem of a file name that is safe in a path and in a header."""
    ending, content_type, render = _FORMATS[format]
    content = render(drafts)
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:100].strip("_-") or "statements"
    return Export(stem + ending, content_type, content.encode() if isinstance(content, str) else content)


def export_one(draft: Draft, *, format: str) -> Export:
    return export([draft], format=format, name=f"{draft.statement.number}-{draft.statement.code}")


def drafts_of(statements: QuerySet[Statement]) -> list[Draft]:
    return [Draft(each, list(each.lines.all())) for each in statements.prefetch_related("lines")]
