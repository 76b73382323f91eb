"""Statements as files."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from django.db.models import QuerySet, Sum
from django.utils.encoding import force_bytes

from accounting.billing.closing.issuing import Draft
from accounting.billing.exports import data, focus, journal, sheets, users
from accounting.billing.models import Statement
from accounting.common.files import FILE_TYPES, as_json
from accounting.common.tables import Table, TooManyRows, as_csv, as_xlsx

MOST_DOWNLOADED_LINES = 100_000


class Export(NamedTuple):
    file_name: str
    content_type: str
    content: bytes


def _as_xlsx(drafts: list[Draft]) -> bytes:
    tables = [sheets.totals_table(drafts), sheets.lines_table(drafts)]
    if (balances := sheets.balances_table(drafts)).rows:
        tables.append(balances)
    if (refunds := sheets.refunds_table(drafts)).rows:
        tables.append(refunds)
    return as_xlsx(*tables)


def _as_pdf(drafts: list[Draft], appendices: Sequence[Table] = ()) -> bytes:
    # reportlab is slow to import, and most commands never need it.
    from accounting.billing.exports.pdf import as_pdf

    return as_pdf(drafts, appendices)


# By format, the type of its file and how it is made.
_FORMATS: dict[str, tuple[str, Callable[[list[Draft]], str | bytes]]] = {
    "table": ("table", sheets.as_terminal_text),
    "json": ("json", lambda drafts: as_json({"statements": list(map(data.statement_data, drafts))})),
    "csv": ("csv", lambda drafts: as_csv(sheets.lines_table(drafts))),
    "xlsx": ("xlsx", _as_xlsx),
    "pdf": ("pdf", _as_pdf),
    "focus": ("csv", lambda drafts: as_csv(focus.table(drafts))),
    "journal": ("csv", lambda drafts: as_csv(journal.table(drafts))),
    "journal-detail": ("csv", lambda drafts: as_csv(journal.table(drafts, detail=True))),
    "pdf-detail": ("pdf", lambda drafts: _as_pdf(drafts, users.by_user(drafts))),
}
FORMATS = tuple(_FORMATS)


def detailed(format: str) -> str:
    """Return the format's form with more detail, or raise ValueError if it has none."""
    if (name := f"{format.removesuffix('-detail')}-detail") not in FORMATS:
        raise ValueError("Only the formats journal and pdf have more detail.")
    return name


def export(drafts: list[Draft], *, format: str, name: str) -> Export:
    """Write the statements as one file. `name` becomes its stem, made safe for a path and a header."""
    return as_file(_FORMATS[format][1](drafts), format=format, name=name)


def as_file(content: str | bytes, *, format: str, name: str) -> Export:
    kind = _FORMATS[format][0]
    suffix, content_type = FILE_TYPES[kind]
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:100].strip("_-") or "statements"
    layout = "" if format == kind else f"-{format}".removeprefix(f"-{kind}")
    return Export(f"{stem}{layout}.{suffix}", content_type, force_bytes(content))


def export_one(draft: Draft, *, format: str) -> Export:
    return export([draft], format=format, name=_name(draft))


def export_each(drafts: list[Draft], *, format: str) -> Iterator[Export]:
    """Write a PDF for each statement. The usage by user is read once for all."""
    appendices = users.by_user(drafts) if format == "pdf-detail" else []
    for number, draft in enumerate(drafts):
        content = _as_pdf([draft], appendices[number : number + 1])
        yield as_file(content, format="pdf", name=_name(draft))


def _name(draft: Draft) -> str:
    return f"{draft.statement.number}-{draft.statement.code}"


def drafts_of(statements: QuerySet[Statement]) -> list[Draft]:
    return [Draft(each, list(each.lines.all())) for each in statements.prefetch_related("lines")]


def drafts_to_download(statements: QuerySet[Statement]) -> list[Draft]:
    """Return the statements with their lines, or raise `TooManyRows`."""
    if statements.aggregate(lines=Sum("line_count", default=0))["lines"] > MOST_DOWNLOADED_LINES:
        raise TooManyRows(
            f"A download has at most {MOST_DOWNLOADED_LINES:,} statement lines. Ask for one month or cost "
            "centre at a time. The command `hpcreport statements` has no limit."
        )
    return drafts_of(statements)
