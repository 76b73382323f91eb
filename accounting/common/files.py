"""The formats in which reports are printed, saved and downloaded."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from accounting.common.tables import Table, as_csv, as_text, as_xlsx


class FileType(NamedTuple):
    suffix: str
    content_type: str


FILE_TYPES = {
    "table": FileType("txt", "text/plain; charset=utf-8"),
    "csv": FileType("csv", "text/csv; charset=utf-8"),
    "json": FileType("json", "application/json"),
    "xlsx": FileType("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    "pdf": FileType("pdf", "application/pdf"),
    "svg": FileType("svg", "image/svg+xml"),
}


def as_json(data: object) -> str:
    return json.dumps(data, indent=2) + "\n"


def as_format(
    format: str, first: Table, *more: Table, data: Callable[[], object] = dict, caption: str = ""
) -> str | bytes:
    """Render tables in one of the formats.

    CSV holds the first table, and JSON what `data` gives. On a terminal, `caption` is the first title.
    """
    if format == "json":
        return as_json(data())
    if format == "csv":
        return as_csv(first)
    if format == "xlsx":
        return as_xlsx(first, *more)
    return as_text(replace(first, title=caption or first.title), *more)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a private file, which takes the place of `path` once it is whole and on the disk."""
    descriptor, draft = tempfile.mkstemp(prefix=f"{path.name}.", suffix=".part", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(file)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def file_response(content: str | bytes, *, stem: str, format: str) -> HttpResponse:
    suffix, content_type = FILE_TYPES[format]
    return attachment(content, name=f"{stem}.{suffix}", content_type=content_type)


def attachment(content: str | bytes, *, name: str, content_type: str) -> HttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=name)
    return HttpResponse(content, content_type=content_type, headers={"Content-Disposition": disposition})
