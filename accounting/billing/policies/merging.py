"""Makes the stored rules those of a policy file, as one step of a change."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from accounting.billing.changes.applying import author_may, doubt, save
from accounting.billing.policies.reading import Entry, PolicyFile
from accounting.billing.policies.tables import NTH, Table, tables
from accounting.billing.rules.doubts import Doubt
from accounting.billing.rules.kinds import Action, kind_of
from accounting.common.sheets.cells import BadFile, located, refusal
from accounting.usage.groups.known_names import KnownNames, nearest


class Forbidden(BadFile):
    """The author lacks a right to some of the rules that the file touches."""


@dataclass(frozen=True, eq=False)
class Step:
    """What becomes of one rule. It lacks `old` if it is added, and `entry` if the file leaves it out."""

    table: Table
    old: Any = None
    entry: Entry | None = None

    @property
    def row(self) -> Any:
        return self.entry.row if self.entry else self.old

    @property
    def changes(self) -> dict[str, tuple[Any, Any]]:
        """Return, by key, the old and the new value where they differ."""
        old, new = self.table.written(self.old or self.row), self.table.written(self.row)
        return {key: (old[key], new[key]) for key in new if old[key] != new[key]}


@dataclass
class Merged:
    added: list[Step] = field(default_factory=list)
    changed: list[Step] = field(default_factory=list)
    removed: list[Step] = field(default_factory=list)
    # The rules that the file leaves out, and that stay.
    kept: list[Step] = field(default_factory=list)
    unchanged: list[Step] = field(default_factory=list)
    # The rows that entries name and the site lacked, such as clusters.
    named: list[Any] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def moves(self) -> bool:
        return bool(self.added or self.changed or self.removed)

    @property
    def follow_ups(self) -> set[Callable[[], None]]:
        kinds = (step.table.kind for step in (*self.added, *self.changed, *self.removed))
        return {kind.follow_up for kind in kinds if kind.follow_up}


def merge(content: bytes, name: str, *, prune: bool) -> Merged:
    """Store a file's rules, or raise `BadFile`. Checks and doubts judge the rules as they are at the end."""
    file, merged = PolicyFile(content, name), Merged()
    _resolve_names(file, merged)
    for table in tables().values():
        _match(table, file, merged, prune=prune)
    if prune and merged.removed and not (file.entries or file.problems):
        file.problems.append((1, "The file holds no rules, so pruning would remove the whole price list."))
    _check_rights(merged, name)
    steps = [*merged.changed, *merged.added]
    standing = [*merged.unchanged, *merged.kept]
    before = (step.old for step in (*standing, *merged.changed, *merged.removed) if merged.moves)
    known = {each.key for row in before for each in _doubts_of(row)}
    for step in merged.removed:
        copy.copy(step.old).delete()
    file.problems += _store([step.entry for step in steps if step.entry])
    if file.problems:
        raise refusal(name, file.problems)
    for step in (*steps, *standing) if merged.moves else ():
        found = _doubts_on_storing(step, merged) if step in steps else _doubts_of(step.old)
        doubt(_placed(each, step, name) for each in found if each.key not in known)
    names = KnownNames()
    notes = [
        step.entry.note(text)
        for step in steps
        if step.entry
        for text in step.table.kind.warnings(step.row, names)
    ]
    merged.warnings += located(name, notes)
    return merged


def _resolve_names(file: PolicyFile, merged: Merged) -> None:
    """Find the clusters that entries name, and add those that the site lacks.

    A new site has none, and takes the file's word. On any other, a new name is probably misspelt.
    """
    rows: dict[Any, dict[str, Any]] = {}
    for entry in file.entries:
        for key, name in entry.names.items():
            model = entry.table.fields[key].related_model
            if model not in rows:
                rows[model] = {str(each): each for each in model._default_manager.all()}
            if name not in rows[model]:
                known = [text for text, each in rows[model].items() if each not in merged.named]
                lacks = (
                    f"The site has no {model._meta.verbose_name} named {name[:100]!r}.{nearest(name, known)}"
                )
                try:
                    if not author_may(model, "add"):
                        raise ValidationError("If the name is right, an operator can add it.")
                    (row := model(name=name)).full_clean()
                except ValidationError as error:
                    entry.faulty.add(key)
                    file.problems.append(entry.note(f"{lacks} {error.messages[0]}", key))
                    continue
                save(row)
                rows[model][name] = row
                merged.named.append(row)
                added = (
                    f"{'Forcing adds it' if known else 'It is added'}: load its jobs under that very name."
                )
                (text,) = located(file.name, [entry.note(f"{lacks} {added}", key)])
                doubt([Doubt(text, ["unknown", model._meta.label, name])] if known else [])
                merged.warnings += [] if known else [text]
            setattr(entry.row, entry.table.fields[key].name, rows[model][name])


def _match(table: Table, file: PolicyFile, merged: Merged, *, prune: bool) -> None:
    """Decide what becomes of each of a table's entries and stored rules."""
    entries: dict[object, Entry] = {}
    for entry in (each for each in file.entries if each.table is table and not each.faulty):
        # This spells some values as they are stored. Its errors count once the rule is matched.
        with suppress(ValidationError):
            entry.row.clean()
        if (first := entries.setdefault((table.identity_of(entry.row), entry.nth), entry)) is not entry:
            advice = f" If both are meant, give this one a `reason` of its own, or `{NTH} = 2`."
            text = (
                f"Entry {first.number}, at line {first.lines['']}, has the same {', '.join(table.identity)}."
            )
            file.problems.append(entry.note(text + advice * table.adds_up))
    stored = table.stored()
    pairs = _paired(table, list(entries.values()), stored)
    taken = set(pairs.values())
    free = [row for row in stored if row not in taken]
    for entry in entries.values():
        step = Step(table, old := pairs.get(entry), entry)
        if old:
            # It keeps the key, and whatever else the file does not hold.
            own_fields = {each.attname for each in table.fields.values()}
            others = (each.attname for each in old._meta.fields if each.attname not in own_fields)
            vars(entry.row).update({name: getattr(old, name) for name in others})
            entry.row._state.adding = False
        (merged.added if not old else merged.changed if step.changes else merged.unchanged).append(step)
    if prune and not table.is_single:
        merged.removed += (Step(table, row) for row in free)
    elif author_may(table.kind.model, "view"):
        merged.kept += (Step(table, row) for row in free)


def _paired(table: Table, entries: Sequence[Entry], stored: Sequence[Any]) -> dict[Entry, Any]:
    """Find the rule that each entry stands for: an equal one, else by its reference or identity."""
    pairs, taken = dict[Entry, Any](), set()
    for sign in (
        lambda row: repr(table.written(row)),
        lambda row: getattr(row, "reference", "") or id(row),
        identity := table.identity_of,
    ):
        alike = defaultdict(list)
        for row in stored:
            alike[sign(row)].append(row)
        for entry in (each for each in entries if each not in pairs):
            own = alike[sign(entry.row)]
            if sign is identity:
                # Of several, it takes the one with its number first.
                own = [own[entry.nth - 1], *own] if entry.nth <= len(own) else []
            if old := next((row for row in own if row not in taken), None):
                taken.add(pairs.setdefault(entry, old))
    return pairs


def _check_rights(merged: Merged, name: str) -> None:
    needs: dict[Action, list[Step]] = {
        "view": [*merged.added, *merged.changed, *merged.removed, *merged.unchanged],
        "add": merged.added,
        "change": merged.changed,
        "delete": merged.removed,
    }
    if lacking := [
        f"{name}: You may not {action} {model._meta.verbose_name_plural}."
        for action, steps in needs.items()
        for model in dict.fromkeys(step.table.kind.model for step in steps)
        if not author_may(model, action)
    ]:
        raise Forbidden(lacking)


def _store(entries: Sequence[Entry]) -> list[tuple[int, str]]:
    """Save the entries, and return their errors. One that fails is tried again after the others."""
    left = list(entries)
    while True:
        failed = []
        for entry in left:
            if _errors(entry):
                failed.append(entry)
            else:
                save(entry.row)
        if len(failed) in (0, len(left)):
            return [each for entry in entries for each in _errors(entry)]
        left = failed


def _errors(entry: Entry) -> list[tuple[int, str]]:
    try:
        entry.row.full_clean()
    except ValidationError as error:
        return entry.errors(error)
    return []


def _doubts_of(row: Any) -> list[Doubt]:
    return [each for find in kind_of(type(row)).doubts for each in find(row)]


def _doubts_on_storing(step: Step, merged: Merged) -> list[Doubt]:
    """Return the doubts that a saved rule would raise if it were the last to be stored."""
    if not step.table.kind.doubts:
        return []
    row = copy.copy(step.row)
    with transaction.atomic():
        if step.old:
            step.old.save_without_historical_record()
        else:
            row.delete()
        found = _doubts_of(row)
        transaction.set_rollback(True)
    return [*found, *(() if step.old else _adding_up(step, merged.kept))]


def _adding_up(step: Step, kept: Sequence[Step]) -> Iterator[Doubt]:
    """Doubt a new allowance beside a like one that the file leaves out. Its author may mean to replace it."""
    table, new = step.table, step.row
    alike = [table.fields[key].attname for key in table.identity if key not in ("from", "reason")]
    for old in (each.old for each in kept if table.adds_up and each.table is table):
        first = max(new.first_date, old.first_date)
        overlaps = first <= min(new.last_date or date.max, old.last_date or date.max)
        if overlaps and all(getattr(old, name) == getattr(new, name) for name in alike):
            yield Doubt(
                f"From {first} this adds to “{old}”, which the file leaves out and which stays. To end that "
                "one, put it in the file with a `to`.",
                ["adds", table.name, old.pk, *table.identity_of(new)],
            )


def _placed(found: Doubt, step: Step, name: str) -> Doubt:
    if "--end-others" in found.text:
        found = found._replace(text=f"{found.text} In a policy file, give the other again with a `to`.")
    if not step.entry:
        return found._replace(text=f"{name}: “{step.old}”, which the file leaves out: {found.text}")
    return found._replace(text=located(name, [step.entry.note(found.text)])[0])
