"""Loads the organization and the groups' places in it: all files, or none."""

import io
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import PurePath

from django.db import transaction

from accounting.common.sheets import storing, tables, values
from accounting.common.sheets.cells import MOST_ERRORS, BadFile, located
from accounting.common.trees import downwards, from_the_top, upwards
from accounting.imports.pseudonyms import Pseudonyms
from accounting.people import names
from accounting.usage.groups.known_names import KnownNames, Spellings
from accounting.usage.groups.organization import LEVELS
from accounting.usage.groups.renames import Renames
from accounting.usage.models import OrgUnit, Placement
from scheduler.reading import text as headings

_SPELLINGS = {
    "group": "groupname",
    **{level: label.lower() for level, label in LEVELS.items()},
    **{f"{level}_name": "" for level in LEVELS},
    "from": tables.FROM,
}
_TABLE = tables.Layout(
    "the organization",
    _SPELLINGS,
    ("group", "org1"),
    lambda column, text: values.day(text) if column == "from" else names.checked_text(column, text),
)
# Open XDMoD's two files, by their number of columns.
_BARE = {3: ["code", "name", "parent"], 2: ["group", "code"]}


@dataclass
class _Given:
    """What the files say. Each entry ends with where it was read, as `FILE:LINE`."""

    parents: dict[str, tuple[str, str]] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    # The groups' rows, which wait until all units are known.
    listed: list[tuple[str, date | None, str, str]] = field(default_factory=list)
    places: dict[tuple[str, date | None], tuple[str, str]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # The rows of Open XDMoD's files, which are read by its rules.
    bare: set[str] = field(default_factory=set)

    def unit(self, code: str, parent: str, name: str | None, where: str) -> None:
        earlier, there = self.parents.get(code, (parent, where))
        standing = f"below {earlier}" if earlier else "at the top"
        if where in self.bare:
            # Open XDMoD passes over an empty cell, so the earlier parent stays.
            if earlier and not parent:
                self.warnings.append(f"{where}: This row names no parent, so {code} stays {standing}.")
            parent, was = parent or earlier, self.names.get(code)
            if earlier != parent or (name and was not in (None, name)):
                self.warnings.append(
                    f"{there}: This row ({was or code}, {standing}) loses to {where}, also {code}."
                )
        elif earlier != parent:
            self.problems.append(f"{where}: {there} puts {code} {standing}.")
            return
        self.parents[code] = parent, where if where in self.bare else there
        if name:
            self.names[code] = name

    def place(self, group: str, day: date | None, code: str, where: str) -> None:
        earlier, there = self.places.setdefault((group, day), (code, where))
        if earlier != code and where in self.bare:
            self.warnings.append(f"{there}: This row ({group} in {earlier}) loses to {where}.")
            self.places[group, day] = code, where
        elif earlier != code:
            self.problems.append(f"{where}: {there} puts {group} in {earlier}.")


@transaction.atomic
def load_organization(
    *, contents: Sequence[tuple[str, bytes]], first_date: date | None = None
) -> storing.Loaded:
    """Load the files, given as names and bytes in any order. Raises `BadFile`."""
    given, units = _Given(), {unit.code: unit for unit in OrgUnit.objects.select_for_update()}
    for name, content in contents:
        _read(given, name, content, first_date)
    stored, known = {(each.group, each.first_date): each for each in Placement.objects.all()}, KnownNames()
    codes = _checked_units(given, units)
    _place(given, set(codes), known.groups(), {group for group, _ in stored})
    if given.problems:
        raise BadFile(given.problems[:MOST_ERRORS])
    history, made, placed = storing.history(contents[0][0]), [], []
    for code in (code for code in codes if code in given.parents):
        parent, unit = units.get(given.parents[code][0]), units.setdefault(code, OrgUnit(code=code))
        fields = {"parent_id": parent and parent.pk, "name": given.names.get(code, unit.name)}
        made.append(storing.store(unit, fields, history))
    for (group, day), (code, where) in given.places.items():
        row = stored.get((group, day), Placement(group=group, first_date=day))
        placed.append(storing.store(row, {"unit_id": units[code].pk}, history))
        given.warnings += [f"{where}: {warning}" for warning in known.check_group(group)]
    return storing.Loaded(
        f"Units: {storing.counted(made)}. Groups' places: {storing.counted(placed)}.", given.warnings
    )


def _read(given: _Given, name: str, content: bytes, first_date: date | None) -> None:
    if tables.has_header(content, name, _TABLE):
        found = tables.read(io.BytesIO(content), name, _TABLE)
    else:
        rows = tables.bare_rows(content, name)
        # A spreadsheet may add empty columns, or drop the empty parents of a flat organization.
        width = max(number for _, row in rows for number, cell in enumerate(row, 1) if cell)
        is_flat = PurePath(name).stem.lower() == "hierarchy"
        columns = _BARE[3 if width > 2 or is_flat else 2]
        required = tuple(column for column in columns if column in ("group", "code"))
        found = tables.read_bare(rows, name, columns, replace(_TABLE, required=required))
        given.bare.update(f"{name}:{line}" for line, _ in found.rows)
    for line, row in found.rows:
        where, parent = f"{name}:{line}", ""
        if "org3" in row and "org2" not in row:
            found.problems.append((line, "There is an org3, and no org2."))
        for level in (level for level in LEVELS if level in row):
            # A department may bear its school's name.
            if row[level] != parent:
                given.unit(row[level], parent, row.get(f"{level}_name"), where)
            parent = row[level]
        if "group" in row:
            given.listed.append((row["group"], row.get("from", first_date), row.get("code", parent), where))
        else:
            given.unit(row["code"], row.get("parent", ""), row.get("name"), where)
    given.problems += located(name, found.problems)
    given.warnings += located(name, found.warnings)


def _checked_units(given: _Given, units: dict[str, OrgUnit]) -> list[str]:
    """Check the tree, and return the codes of the given and the stored units, each after its parent."""
    codes = {unit.pk: code for code, unit in units.items()}
    parents = {code: codes.get(unit.parent_id or 0, "") for code, unit in units.items()}
    parents |= {code: parent for code, (parent, _) in given.parents.items()}
    for code, where in list(given.parents.values()):
        if code and code not in parents:
            if headings.plain(code).startswith("parent"):
                given.problems.append(f"{where}: This reads as a header, and hierarchy.csv has none.")
            given.warnings.append(f"{where}: No row has the code {code!r}, so it becomes a unit at the top.")
            given.parents[code], parents[code] = ("", where), ""
    first_spellings = {_folded(code): code for code in reversed(parents)}
    for code, (_, where) in given.parents.items():
        if (other := first_spellings[_folded(code)]) != code:
            given.warnings.append(f"{where}: {code} and {other} are two units, since codes are exact.")
    ordered = from_the_top(parents)
    topless = parents.keys() - set(ordered)
    for code, (_, where) in given.parents.items():
        if code in topless:
            looping = parents[upwards(code, parents)[-1]]
            given.problems.append(f"{where}: {looping} would be below itself.")
            topless.difference_update(downwards([looping], parents))
    return ordered


def _place(given: _Given, codes: set[str], groups: set[str], placed: set[str]) -> None:
    """Give each row to the group that it means, as jobs spell it or else as it was first placed."""
    renames, followed = Renames(), []
    known = Spellings(groups | renames.followed.keys())
    first_spellings = {group.lower(): group for group in sorted(placed)}
    forgotten, unknown = Pseudonyms(), []
    for group, day, code, where in given.listed:
        if code not in codes:
            unknown.append((f"{where}: No unit has the code {code!r}", group))
        elif len(meant := known.of(group)) > 1:
            given.problems.append(f"{where}: {group} could be {' or '.join(meant)}. Spell it as jobs do.")
        else:
            spelt = group if group in placed else first_spellings.setdefault(group.lower(), group)
            name = meant[0] if meant else forgotten.group(spelt)
            if name in renames.followed:
                followed.append((name, day, code, where))
            else:
                given.place(name, day, code, where)
    # As in a rename, the place of the new name wins.
    own = dict(given.places)
    for old, day, code, where in followed:
        if winner := own.get((renames.today(old), day)):
            given.warnings.append(f"{where}: {old} is now {renames.today(old)}, whose row is {winner[1]}.")
        else:
            given.warnings += [f"{where}: {text}" for text in renames.notes(old)]
            given.place(renames.today(old), day, code, where)
    if given.places or given.problems:
        given.warnings += [f"{fault}, so {group} is skipped." for fault, group in unknown]
    else:
        given.problems += [f"{fault}. Give hierarchy.csv too." for fault, _ in unknown]


def _folded(code: str) -> str:
    return headings.plain(unicodedata.normalize("NFKC", code)) or code
