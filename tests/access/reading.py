"""What a person could read in a response, and whether a name in it has become markup or a formula."""

import csv
import io
from zipfile import ZipFile

import pypdfium2

from tests.access.world import MARKUP, OTHER, OWN


def text_of(response):
    content = response.getvalue()
    if content.startswith(b"PK"):
        with ZipFile(io.BytesIO(content)) as archive:
            return "".join(archive.read(part).decode(errors="replace") for part in archive.namelist())
    if content.startswith(b"%PDF"):
        return "".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(content))
    return content.decode()


def names_stay_text(response, text):
    kind = response.get("Content-Type", "")
    if "csv" in kind:
        return not any(cell.startswith("=") for row in csv.reader(io.StringIO(text)) for cell in row)
    if "pdf" in kind:
        joined = "".join(text.split())
        return 0 < joined.count(MARKUP) == joined.count(f"={OWN}") + joined.count(f"={OTHER}")
    if "spreadsheet" in kind:
        return MARKUP not in text and "<f>" not in text
    return "json" in kind or kind.startswith(("text/plain", "application/toml")) or MARKUP not in text
