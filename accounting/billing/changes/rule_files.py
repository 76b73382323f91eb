"""Loads rules of one kind from a CSV or XLSX file: all rows, or none. Its columns are the model's fields."""

import copy
import io
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.utils.text import capfirst

from accounting.billing.changes.applying import doubt, new_doubts
from accounting.billing.changes.row_matching import MATCHINGS, Entry
from accounting.billing.changes.rule_fields import SPELLINGS, from_text, is_required, name_of, named_fields
from accounting.billing.models import Allocation, CostCentre
from accounting.billing.models.allocations import spelt_covers
from accounting.billing.models.storage import STORAGE
from accounting.billing.rules.doubts import reused_name
from accounting.billing.rules.kinds import Kind, kind_of
from accounting.common.sheets import storing, tables
from accounting.common.sheets.cells import located, refusal
from accounting.imports.pseudonyms import Pseudonyms
from accounting.usage.groups.known_names import KnownNames, cluster_named
from accounting.usage.groups.renames import Renames

EVERY_GROUP = "*"
_SIZE = re.compile(r"\d ?[GTP]i?B$", re.IGNORECASE)
# An empty cell of these columns means none, or any. An empty cell of another says nothing.
_EMPTIED = ("to", "every", "cluster", "queue", "qos", "covers", "matching", "except", "factors")


@transaction.atomic
def load_rules(model: type[models.Model], *, content: bytes, name: str) -> storing.Loaded:
    """Add a file's rows, and correct the stored ones that they stand for. Raise `BadFile`."""
    sheet = _Sheet(kind_of(model))
    contents = tables.read(io.BytesIO(content), name, sheet.layout)
    follow_renames(model, contents, name)
    known, states = KnownNames(), []
    for entry in sheet.matched(contents):
        row = copy.copy(entry.corrects or entry.row)
        vars(row).update(entry.given)
        contents.problems += [(entry.line, text) for text in entry.problems or sheet.problems(row)]
        if not contents.problems:
            doubt(each.at(name, entry.line) for each in entry.doubts)
            changes = {field: getattr(row, field) for field in entry.given}
            states.append(store_row(entry.corrects or row, changes, name=name, line=entry.line))
            contents.warnings += [
                (entry.line, text) for text in entry.warnings + sheet.kind.warnings(row, known)
            ]
    if contents.problems:
        raise refusal(name, contents.problems)
    summary = f"{capfirst(sheet.layout.holds)}: {storing.counted(states)}."
    return storing.Loaded(summary, located(name, contents.warnings))


def follow_renames(model: type[models.Model], contents: tables.Contents, name: str) -> None:
    """Give the rows of a file today's names of their groups, and say so once for each name."""
    renames, first_lines = Renames(), dict[str, int]()
    for line, cells in contents.rows:
        if group := cells.get("group"):
            day = cells.get("from") or cells.get("date")
            doubt(each.at(name, line) for each in reused_name(model, group, day, renames))
            cells["group"] = renames.today(group)
            first_lines.setdefault(group, line)
    contents.warnings += [
        (line, text) for group, line in first_lines.items() for text in renames.notes(group)
    ]


def store_row(row: models.Model, changes: Mapping[str, object], *, name: str, line: int) -> str:
    """Store a checked row of a file, with its kind's doubts. Return `new`, `changed` or `unchanged`."""
    if not row.pk or any(getattr(row, field) != value for field, value in changes.items()):
        changed = copy.copy(row)
        for field, value in changes.items():
            setattr(changed, field, value)
        doubt(each.at(name, line) for each in new_doubts(changed))
    return storing.store(row, changes, storing.history(name))


class _Sheet:
    """The columns of one kind's file, and the reading of their cells."""

    def __init__(self, kind: Kind) -> None:
        if not kind.identity:
            raise TypeError(f"{kind.label} has no identity, so loading a file twice would double its rows.")
        self.kind, options = kind, kind.model._meta
        self._fields: dict[str, Any] = {
            column: each
            for column, each in named_fields(kind.model).items()
            if column != "every_group" and not isinstance(each, models.JSONField)
        }
        self.layout = tables.Layout(
            str(options.verbose_name_plural),
            {column: SPELLINGS.get(column, "") for column in self._fields},
            tuple(column for column, each in self._fields.items() if is_required(each)),
            self._value,
        )
        self._centres = dict(CostCentre.objects.values_list("code", "pk"))
        self._cluster_named, self._forgotten = cache(cluster_named), Pseudonyms()

    def matched(self, contents: tables.Contents) -> list[Entry]:
        """Return the file's rows, each with the stored row that it corrects."""
        model, entries, lines = self.kind.model, [], dict[object, int]()
        emptied = {
            column: self._fields[column].get_default() for column in contents.columns if column in _EMPTIED
        }
        for line, cells in contents.rows:
            given = self._fields_of(emptied | cells)
            entries.append(entry := Entry(line, given, model(**given)))
            if (first := lines.setdefault(given.get("reference") or self._identity(entry.row), line)) != line:
                advice = " Give each a reference of its own." if "reference" in self._fields else ""
                entry.problems.append(f"Line {first} is the same {model._meta.verbose_name}.{advice}")
        stored: list[Any] = list(model._default_manager.select_for_update().order_by("pk"))
        if matching := MATCHINGS.get(model):
            matching.match([entry for entry in entries if not entry.problems], stored)
        else:
            by_identity = {self._identity(row): row for row in stored}
            for entry in entries:
                entry.corrects = by_identity.get(self._identity(entry.row))
        return entries

    def _identity(self, row: models.Model) -> tuple[object, ...]:
        return tuple(getattr(row, name) for name in self.kind.identity)

    def _fields_of(self, cells: dict[str, object]) -> dict[str, object]:
        given = {self._fields[column].attname: value for column, value in cells.items()}
        if self.kind.model not in MATCHINGS or not given.keys() & {"group", "cost_centre_id"}:
            return given
        if self.kind.model is not Allocation:
            return {"group": "", "cost_centre_id": None, **given}
        if given.get("group") == EVERY_GROUP:
            given |= {"group": "", "every_group": True}
        unit = {"unit": Allocation.Unit.MONEY.value} if "cost_centre_id" in given else {}
        return {"group": "", "every_group": False, "cost_centre_id": None, **unit, **given}

    def problems(self, row: models.Model) -> list[str]:
        try:
            # The rows that it refers to were looked up as the cells were read.
            row.full_clean(exclude=["cluster", "cost_centre"])
        except ValidationError as error:
            return [f"{name_of(n)}: {' '.join(texts)}" for n, texts in error.message_dict.items()]
        return []

    def _value(self, column: str, text: str) -> object:
        field = self._fields[column]
        if (column, text.lower()) == ("unit", STORAGE) or (column == "amount" and _SIZE.search(text)):
            raise ValueError(
                "Storage is not allocated by a file. Use `allocate --unit storage`, or the admin's "
                "Storage allocations."
            )
        if column == "covers":
            spelt_covers(text, prepaid=False)  # The row's own check spells it; this names a wrong word.
        if column == "description":
            # As the model stores it. A line break is refused below, since it may be a quotation left open.
            text = re.sub(r"[^\S\r\n]+", " ", text)
        if column == "cluster":
            return self._cluster_named(text).pk
        if column == "cost_centre":
            if text not in self._centres:
                raise ValueError(
                    f"No cost centre has the code {text!r}. Has a spreadsheet dropped its zeros?"
                )
            return self._centres[text]
        value = from_text(field, text)
        return self._forgotten.named(column, value) if isinstance(value, str) else value
