"""Reads a policy file into unsaved rules, and finds all that is wrong with its tables, keys and values."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError

from accounting.billing.changes.rule_fields import SPELLINGS, is_required, name_of
from accounting.billing.policies import values
from accounting.billing.policies.syntax import Document
from accounting.billing.policies.tables import EVERY_GROUP, HOLDERS, NTH, SETTINGS, Table, tables
from accounting.billing.policies.values import folded
from accounting.billing.rules.kinds import KINDS
from accounting.common.sheets.cells import MOST_ERRORS, Unreadable, refusal
from accounting.usage.groups.known_names import nearest

MOST_ENTRIES = 1_000
_HELD = "What belongs to one group or payer is not in this file. Use its sheet, its command or the admin."
# What the manual and the admin call some tables.
_OTHER_NAMES = {"formulas": "weights", "shares": "policies", "outcomes": "policies", "prices": "rates"}


@dataclass(eq=False)
class Entry:
    """One rule of a file."""

    table: Table
    number: int
    lines: Mapping[str, int]
    row: Any
    # By key, the names of the rows that it refers to.
    names: dict[str, str] = field(default_factory=dict)
    nth: int = 1
    # The keys whose values could not be read.
    faulty: set[str] = field(default_factory=set)

    def note(self, text: str, key: str = "") -> tuple[int, str]:
        """Return the line of a key, and a text that begins with the entry and that key."""
        entry = self.table.heading + ("" if self.table.is_single else f" {self.number}")
        line = self.lines.get(key) or self.lines[""]
        return line, f"{entry}, {key[:60]}: {text}" if key else f"{entry}: {text}"

    def errors(self, error: ValidationError) -> list[tuple[int, str]]:
        return [
            self.note(text, "" if name == NON_FIELD_ERRORS else name_of(name))
            for name, texts in error.message_dict.items()
            for text in texts
        ]


class PolicyFile:
    """The entries of a file, and its problems by line. A file that is not TOML raises `BadFile`."""

    def __init__(self, content: bytes, name: str) -> None:
        self.name, self.entries, self.problems = name, list[Entry](), list[tuple[int, str]]()
        try:
            self._document = Document(content)
            data = self._document.data
            if not data:
                raise Unreadable("The file is empty.")
            if sum(len(each) for each in data.values() if isinstance(each, list)) > MOST_ENTRIES:
                raise Unreadable(f"The file has more than the limit of {MOST_ENTRIES:,} entries.")
        except Unreadable as error:
            raise refusal(name, [(error.line, str(error))]) from error
        for key, given in data.items():
            if len(self.problems) <= MOST_ERRORS and (problem := self._read(key, given)):
                self.problems.append((self._document.lines(key)[""], problem))
        self.entries.sort(key=lambda entry: entry.lines[""])

    def _read(self, name: str, given: Any) -> str | None:
        """Read a table or a setting, or say why not."""
        if (key := folded(name)) in SETTINGS:
            if str(given).strip().upper() == str(site := SETTINGS[key]()):
                return None
            return (
                f"{key}: The file is for {str(given)[:60]}, but the site's HPCREPORT_{key.upper()} is {site}."
            )
        if not (table := tables().get(key)):
            return f"{name[:60]}: {_unknown_table(key, given)}"
        if table.is_single and any(entry.table is table for entry in self.entries):
            return f"A file has one {table.heading}."
        entries = [given] if table.is_single else given
        if not (isinstance(entries, list) and all(isinstance(each, dict) for each in entries)):
            brackets = "single brackets" if table.is_single else "double brackets, before each entry"
            return f"{name}: Write the heading as {table.heading}, in {brackets}."
        for index, keys in enumerate(entries):
            lines = {folded(key): line for key, line in self._document.lines(name, index).items()}
            self.entries.append(entry := Entry(table, index + 1, lines, table.new()))
            self._read_entry(entry, keys)
        return None

    def _read_entry(self, entry: Entry, keys: Mapping[str, Any]) -> None:
        fields, seen = entry.table.fields, set()
        for typed, given in keys.items():
            if len(self.problems) > MOST_ERRORS:
                entry.faulty.add(typed)
                return
            key = folded(typed)
            try:
                if key in seen:
                    raise ValueError("The entry has this key twice.")
                seen.add(key)
                _set(entry, key, given)
            except (ValueError, ValidationError) as error:
                entry.faulty.add(key)
                self.problems += [entry.note(text, key) for text in getattr(error, "messages", [str(error)])]
        meant = {_meant(key, fields) for key in entry.faulty}
        for key in (key for key, each in fields.items() if is_required(each) and key not in seen | meant):
            entry.faulty.add(key)
            self.problems.append(entry.note("This key is missing.", key))
        if hasattr(entry.row, "stated"):
            entry.row.stated = [fields[key].name for key in seen & fields.keys()]


def _set(entry: Entry, key: str, given: Any) -> None:
    if key == NTH and not entry.table.is_single:
        if type(given) is not int or not 1 <= given <= MOST_ENTRIES:
            raise ValueError("Give a whole number from 2 on.")
        entry.nth = given
        return
    if not (field := entry.table.fields.get(key)):
        raise ValueError(_unknown_key(key, entry.table))
    value = values.read(field, given)
    if key == EVERY_GROUP and not value:
        raise ValueError(_HELD)
    if not field.is_relation:
        setattr(entry.row, field.attname, field.clean(value, entry.row))
    elif value:
        entry.names[key] = value


def _meant(typed: str, keys: Collection[str]) -> str:
    """Return the key that is nearest to an unknown one, by any of its names, or "" if none is near."""
    names = {other: key for key in keys for other in SPELLINGS.get(key, "").split()}
    names |= {key.replace("_", ""): key for key in keys}
    offer = nearest(typed[:60].replace("_", ""), names)
    return next((key for name, key in names.items() if repr(name) in offer), "")


def _unknown_key(key: str, table: Table) -> str:
    if key in SETTINGS:
        return "This belongs at the top of the file, above the first heading."
    if key in HOLDERS:
        return _HELD
    text = "There is no such key."
    if meant := _meant(key, table.fields):
        text += f" The nearest is {meant!r}."
    if others := [each.heading for each in tables().values() if key in each.fields]:
        return f"{text} It is a key of {', '.join(others)}: is a heading missing or wrong?"
    return text if meant else f"{text} The keys are {', '.join(table.fields)}."


def _unknown_table(key: str, given: Any) -> str:
    if not isinstance(given, dict | list) and any(key in each.fields for each in tables().values()):
        return "This key stands above the first heading. Put it under one, such as [[rates]]."
    if any(folded(kind.route) in (key, f"{key}s") for kind in KINDS) and f"{key}s" not in tables():
        return f"These rules are no part of a price list. {_HELD}"
    known = [*SETTINGS, *tables()]
    offer = nearest(_OTHER_NAMES.get(key, _OTHER_NAMES.get(f"{key}s", key[:60])), known)
    return "There is no such table or setting." + (offer or f" There are {', '.join(known)}.")
