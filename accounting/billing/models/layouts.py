"""The layouts in which finance offices take the journal."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import date
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.db import models
from simple_history.models import HistoricalRecords

from accounting.common.tables import printable
from accounting.usage.groups.known_names import nearest
from scheduler.models.fields import NameField

# The name of the journal's own layout.
STANDARD = "standard"
# A layout with one of these posts each usage month and kind of line apart.
DETAIL_FIELDS = ("kind", "usage_period", "usage_fiscal_year")
FIELDS = (
    *("account", "amount", "debit", "credit", "currency", "date", "fiscal_year", "fiscal_period", "batch"),
    *("row", "statement", "description", "cost_centre", "cost_centre_name", "department", "order_reference"),
    *DETAIL_FIELDS,
)
FIRST_ROW_FIELDS = ("batch", "control_total", "row_count", "date", "currency")
DATE_PARTS = re.compile("YYYY|YY|MON|MM|DD", re.IGNORECASE)
MOST_COLUMNS = 200
_LONGEST_TEXT = 200
_CUT = ("account", "description", "cost_centre_name", "department")
_TEXT = str, "text in quotes"
_KEYS = {
    **dict.fromkeys(("name", "field", "text", "characters"), _TEXT),
    "part": (int, "a whole number"),
    "optional": (bool, "true or false"),
}


class Cell(NamedTuple):
    """An entry of a layout's columns or first row: a constant `text`, or a `field` or a piece of it."""

    name: str = ""
    field: str | None = None
    text: str | None = None
    part: int | None = None
    characters: str | None = None
    # A ledger code may lack this piece.
    optional: bool = False

    @property
    def positions(self) -> range:
        """Return the places of its `characters`, counted from 0. Malformed ones have none."""
        found = re.fullmatch(r"([1-9][0-9]{0,2})(?:-([0-9]{1,3}))?", self.characters or "")
        return range(int(found[1]) - 1, int(found[2] or found[1])) if found else range(0)

    @property
    def is_piece(self) -> bool:
        return self.part is not None or self.characters is not None


def check_name(name: str) -> None:
    if name.lower() == STANDARD:
        raise ValidationError(f"“{STANDARD}” names the journal's own layout. Choose another name.")


def check_date_format(text: str) -> None:
    letters = sorted(each[0].upper() for each in DATE_PARTS.findall(text))
    if letters != ["D", "M", "Y"] or DATE_PARTS.sub("", text).strip("-/. ") or not text[0].isalpha():
        raise ValidationError(
            "Give the day as DD, the month as MM or MON, and the year as YYYY or YY, with nothing between "
            "them but - / . or a space."
        )


def check_columns(entries: object) -> None:
    cells = _checked(entries, FIELDS, "Column")
    if faults := list(_faults_together(cells)):
        raise ValidationError(faults)


def check_first_row(entries: object) -> None:
    _checked(entries, FIRST_ROW_FIELDS, "Cell")


def _checked(entries: object, fields: Collection[str], noun: str) -> list[Cell]:
    if not (isinstance(entries, list) and all(isinstance(each, dict) for each in entries)):
        raise ValidationError('Give a list of tables, such as [{name = "Batch", field = "batch"}].')
    if len(entries) > MOST_COLUMNS:
        raise ValidationError(f"A row has at most {MOST_COLUMNS} columns.")
    faults = [
        f"{noun} {number}"
        + (f" ({printable(str(entry['name']))})" if entry.get("name") else "")
        + f": {fault}"
        for number, entry in enumerate(entries, start=1)
        if (fault := _key_fault(entry) or _fault(Cell(**entry), fields))
    ]
    if faults:
        raise ValidationError(faults)
    return [Cell(**each) for each in entries]


def _unknown(noun: str, name: str, known: Collection[str]) -> str:
    return f"There is no {noun} {name!r}." + (nearest(name, known) or f" The {noun}s are {', '.join(known)}.")


def _key_fault(entry: dict[str, Any]) -> str | None:
    for key, value in entry.items():
        if key not in _KEYS:
            return _unknown("key", key, _KEYS)
        if type(value) is not _KEYS[key][0]:
            return f"Give `{key}` as {_KEYS[key][1]}."
    return None


def _fault(cell: Cell, fields: Collection[str]) -> str | None:
    if (cell.field is None) == (cell.text is None):
        return "Give either a `field` or a constant `text`."
    if cell.field is not None and cell.field not in fields:
        return _unknown("field", cell.field, fields)
    for text in (cell.name, cell.text or ""):
        if not text.isprintable() or len(text) > _LONGEST_TEXT:
            return f"A name or a text is one line of at most {_LONGEST_TEXT} characters."
        if text.lstrip().startswith(("=", "+", "-", "@")):
            return f"A spreadsheet would take {text!r} for a formula."
    if "=" in cell.name:
        return "A name has no “=”."
    if cell.part is not None and (cell.field != "account" or cell.part not in range(1, MOST_COLUMNS)):
        return "Only the field `account` has parts, which count from 1."
    if cell.characters is not None and (cell.field not in _CUT or not cell.positions):
        return f'Give `characters` such as "1-4", counted from 1, and only for {", ".join(_CUT)}.'
    if cell.optional and not (cell.field == "account" and cell.is_piece):
        return "Only a piece of the field `account` can be optional."
    return None


def _faults_together(cells: list[Cell]) -> Iterator[str]:
    fields, accounts = {cell.field for cell in cells}, [cell for cell in cells if cell.field == "account"]
    yield from (f"Column {at} has no name." for at, cell in enumerate(cells, 1) if not cell.name.strip())
    for name, count in Counter(cell.name for cell in cells if cell.name).items():
        if count > 1:
            yield f"{count} columns have the name {name!r}."
    if "amount" not in fields and not {"debit", "credit"} <= fields:
        yield "The amounts need a column with the field `amount`, or both `debit` and `credit`."
    if all(cell.optional for cell in accounts):
        yield "The ledger code needs a column with the field `account`, whole or in pieces."
    parts = {cell.part for cell in accounts if cell.part}
    if parts and any(cell.characters for cell in accounts):
        yield "Cut the ledger code either by `part` or by `characters`."
    elif parts and all(cell.is_piece for cell in accounts):
        yield from (
            f"No column takes part {at} of the code." for at in range(1, max(parts)) if at not in parts
        )


class JournalLayout(models.Model):
    """The columns and the form of a journal's file. Of those with one name, the latest to begin holds."""

    name = NameField(max_length=50, validators=[check_name], help_text="By which a batch asks for it.")
    first_date: "models.DateField[date, date]" = models.DateField(
        "from", help_text="For the batches that are posted from this day on."
    )
    columns = models.JSONField(
        validators=[check_columns],
        help_text="Each has a `name`, and a `field` or a constant `text`. The field `account` can be cut by "
        '`part` or by `characters` such as "1-4", and is `optional` if a code may lack that piece.',
    )
    code_separator = models.CharField(
        max_length=1, default="-", help_text="What stands between the parts of a ledger code."
    )
    first_row = models.JSONField(
        default=list,
        blank=True,
        validators=[check_first_row],
        help_text="The cells of a row above all others. Each has a `field` or a constant `text`.",
    )
    headings = models.BooleanField(default=True, help_text="Write a row with the columns' names.")
    separator = models.CharField(
        max_length=3,
        default=",",
        choices=[(",", "comma"), (";", "semicolon"), ("|", "vertical bar"), ("tab", "tab")],
    )
    decimal_mark = models.CharField(max_length=1, default=".", choices=[(".", "point"), (",", "comma")])
    date_format = models.CharField(
        max_length=20,
        default="YYYY-MM-DD",
        validators=[check_date_format],
        help_text="Such as DD/MM/YYYY, YYYYMMDD or DD-MON-YY.",
    )
    history = HistoricalRecords()

    class Meta:
        ordering = ["name", "first_date"]
        constraints = [models.UniqueConstraint(fields=["name", "first_date"], name="one_layout_a_day")]

    def __str__(self) -> str:
        return f"{self.name} from {self.first_date}"

    @property
    def cells(self) -> list[Cell]:
        return [Cell(**each) for each in self.columns]

    @property
    def needs_detail(self) -> bool:
        return any(cell.field in DETAIL_FIELDS for cell in self.cells)
