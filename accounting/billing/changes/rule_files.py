"""Loads rules of one kind from a CSV or XLSX file: all rows, or none. Its columns are the model's fields."""

import io
from functools import cache
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.utils.text import capfirst

from accounting.billing.models import CostCentre
from accounting.billing.rules.kinds import Kind, kind_of
from accounting.common.sheets import storing, tables, values
from accounting.common.sheets.cells import located, refusal
from accounting.imports.pseudonyms import Pseudonyms
from accounting.usage.groups.known_names import KnownNames, cluster_named

EVERY_GROUP = "*"
# By field, the columns that have another name.
_COLUMNS = {"first_date": "from", "last_date": "to"}
# By column, the other ways to spell its heading.
_SPELLINGS = {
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
# The other ways to spell a choice.
_WORDS = {
    "units": "su",
    "service units": "su",
    "sus": "su",
    "monthly": "month",
    "quarterly": "quarter",
    "yearly": "year",
}


@transaction.atomic
def load_rules(model: type[models.Model], *, content: bytes, name: str) -> storing.Loaded:
    """Add a file's rows, and correct the stored ones that have their identity. Raise `BadFile`."""
    sheet = _Sheet(kind_of(model))
    contents = tables.read(io.BytesIO(content), name, sheet.layout)
    stored = {sheet.identity(row): row for row in model._default_manager.select_for_update().order_by("-pk")}
    known, states, lines = KnownNames(), list[str](), dict[tuple[object, ...], int]()
    for line, cells in contents.rows:
        given = sheet.fields_of(cells)
        row = model(**given)
        if (first := lines.setdefault(sheet.identity(row), line)) != line:
            advice = " Give each its own reason." if "reason" in sheet.kind.identity else ""
            contents.problems.append((line, f"Line {first} is the same {model._meta.verbose_name}.{advice}"))
        if old := stored.get(sheet.identity(row)):
            row.pk, row._state.adding = old.pk, False
        contents.problems += [(line, text) for text in sheet.problems(row)]
        if not contents.problems:
            # A row without a last day has none.
            corrected = {*given, "last_date"}.intersection(vars(row))
            changes = {field: getattr(row, field) for field in corrected}
            states.append(storing.store(old or row, changes, storing.history(name)))
            contents.warnings += [(line, text) for text in sheet.kind.warnings(old or row, known)]
    if contents.problems:
        raise refusal(name, contents.problems)
    summary = f"{capfirst(sheet.layout.holds)}: {storing.counted(states)}."
    return storing.Loaded(summary, located(name, contents.warnings))


class _Sheet:
    """The columns of one kind's file, and the reading of their cells."""

    def __init__(self, kind: Kind) -> None:
        if not kind.identity:
            raise TypeError(f"{kind.label} has no identity, so loading a file twice would double its rows.")
        self.kind, options = kind, kind.model._meta
        self._fields: dict[str, Any] = {
            _COLUMNS.get(each.name, each.name): each
            for each in options.fields
            if each.editable
            and not isinstance(each, models.AutoField | models.BooleanField | models.JSONField)
        }
        self.layout = tables.Layout(
            str(options.verbose_name_plural),
            {column: _SPELLINGS.get(column, "") for column in self._fields},
            tuple(column for column, each in self._fields.items() if not (each.blank or each.has_default())),
            self._value,
        )
        self._centres = dict(CostCentre.objects.values_list("code", "pk"))
        self._cluster_named, self._forgotten = cache(cluster_named), Pseudonyms()

    def identity(self, row: models.Model) -> tuple[object, ...]:
        return tuple(getattr(row, name) for name in self.kind.identity)

    def fields_of(self, cells: dict[str, object]) -> dict[str, object]:
        given = {self._fields[column].attname: value for column, value in cells.items()}
        if given.get("group") == EVERY_GROUP and hasattr(self.kind.model, "every_group"):
            given |= {"group": "", "every_group": True}
        return given

    def problems(self, row: models.Model) -> list[str]:
        try:
            # The rows that it refers to were looked up as the cells were read.
            row.full_clean(exclude=["cluster", "cost_centre"])
        except ValidationError as error:
            return [f"{_COLUMNS.get(n, n)}: {' '.join(texts)}" for n, texts in error.message_dict.items()]
        return []

    def _value(self, column: str, text: str) -> object:
        field = self._fields[column]
        if isinstance(field, models.DateField):
            return values.day(text)
        if isinstance(field, models.DecimalField):
            return values.number(text)
        if column == "cluster":
            return self._cluster_named(text).pk
        if column == "cost_centre":
            if text not in self._centres:
                raise ValueError(
                    f"No cost centre has the code {text!r}. Has a spreadsheet dropped its zeros?"
                )
            return self._centres[text]
        if field.choices:
            return _WORDS.get(text.lower(), text.lower())
        return self._forgotten.named(column, values.name(text))
