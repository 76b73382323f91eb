"""The admin of the journal's layouts, whose columns are typed one to a line."""

import re
from typing import Any

from django import forms
from django.contrib import admin

from accounting.admin.rules.base import RuleAdmin
from accounting.billing.models import JournalLayout
from accounting.billing.models.layouts import FIELDS, FIRST_ROW_FIELDS, Cell

_LINE = re.compile(
    r"""(?:(?P<name>[^=]*)=)??\s*
    (?:["“](?P<text>.*)["”]
    |(?P<field>\w+)(?:\s+part\s+(?P<part>[0-9]{1,9})|\s+characters\s+(?P<characters>\S+))?
    (?:\s+(?P<optional>optional))?)""",
    re.VERBOSE,
)


class _CellsField(forms.CharField):
    widget = forms.Textarea({"rows": 12, "cols": 60, "spellcheck": "false"})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(_spelt(Cell(**each)) for each in value) if isinstance(value, list) else value

    def has_changed(self, initial: Any, data: Any) -> bool:
        return (self.prepare_value(initial) or "").splitlines() != (data or "").splitlines()

    def clean(self, value: Any) -> list[dict[str, Any]]:
        return [_entry(line.strip()) for line in super().clean(value).splitlines() if line.strip()]


def _spelt(cell: Cell) -> str:
    words = (
        cell.name and f"{cell.name} =",
        cell.field or f'"{cell.text}"',
        cell.part and f"part {cell.part}",
        cell.characters and f"characters {cell.characters}",
        cell.optional and "optional",
    )
    return " ".join(word for word in words if word)


def _entry(line: str) -> dict[str, Any]:
    if not (found := _LINE.fullmatch(line)):
        raise forms.ValidationError(f"“{line}” is not understood. The examples below show what can be typed.")
    readers: dict[str, Any] = {"name": str.strip, "part": int, "optional": bool}
    return {key: readers.get(key, str)(text) for key, text in found.groupdict().items() if text is not None}


class _LayoutForm(forms.ModelForm[JournalLayout]):
    columns = _CellsField(
        help_text="One to a line, such as:<br><code>Amount = amount</code><br>"
        '<code>Source = "HPC"</code><br><code>Fund = account part 1</code><br>'
        "<code>Grant = account part 3 optional</code><br><code>Fund = account characters 1-4</code><br>"
        f"The fields are {', '.join(FIELDS)}."
    )
    first_row = _CellsField(
        required=False,
        widget=forms.Textarea({"rows": 4, "cols": 60, "spellcheck": "false"}),
        help_text="The cells of a row above all others, if your ledger wants one. One to a line: a text in "
        f"quotes, or one of {', '.join(FIRST_ROW_FIELDS)}.",
    )


@admin.register(JournalLayout)
class JournalLayoutAdmin(RuleAdmin):
    form = _LayoutForm
    list_display = ["name", "first_date", "column_names"]
    # Next year's layout begins as a copy of this year's.
    save_as = True

    @admin.display(description="columns")
    def column_names(self, layout: JournalLayout) -> str:
        return ", ".join(cell.name for cell in layout.cells)
