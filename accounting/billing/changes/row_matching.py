"""Decides, for each row of a file of allocations or services, if it corrects a stored one or is added."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from accounting.billing.models import Allocation, Service
from accounting.billing.models.allocations import spelt_covers
from accounting.billing.models.holders import patterns
from accounting.billing.rules.doubts import Doubt


@dataclass
class Entry:
    """One row of a file of rules, and what is to become of it."""

    line: int
    # The fields of which the file says something. A stored row keeps all others.
    given: Mapping[str, Any]
    row: Any
    corrects: Any = None
    doubts: list[Doubt] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def agrees(self, stored: object, names: Collection[str]) -> bool:
        return self.equals(stored, [name for name in names if name in self.given])

    def equals(self, stored: object, names: Collection[str]) -> bool:
        """Compare in all of these fields, with the defaults of those that the file omits."""
        return _values(self.row, names, like=stored) == _values(stored, names)


_Step = Callable[[Entry, list[Any]], None]


class _Matching:
    """The matching of rows that add up, so that two which are alike may both be meant."""

    # A row with no reference is only ever about a stored one that has the same in these fields.
    place: tuple[str, ...]
    # If it differs from that one in any of these, it could be a second one.
    telling: tuple[str, ...]
    # It is more likely a correction if it agrees in one of these. The first is the surest.
    likely: tuple[str, ...]
    # With all of these the same as well, the stored row is the one that this very row would have made.
    rest: tuple[str, ...] = ()

    def match(self, entries: Sequence[Entry], stored: Sequence[Any]) -> None:
        """Find what each entry corrects. The surest matches go first, and no stored row is matched twice."""
        by_reference = {each.reference: each for each in stored if each.reference}
        for entry in entries:
            if (old := by_reference.get(entry.row.reference)) is not None:
                entry.corrects = old
                entry.doubts += self.moves(entry, old)
        self._step(_take_first, (*self.place, *self.telling, *self.rest), entries, stored)
        for step in (*self.steps(), self._doubt):
            self._step(step, self.place, entries, stored)

    def _step(
        self, step: _Step, same: Sequence[str], entries: Sequence[Entry], stored: Sequence[Any]
    ) -> None:
        """Offer each entry that is left the near rows that are left, and have the same in some fields."""
        free, taken = defaultdict(list), {entry.corrects for entry in entries}
        for each in stored:
            if each not in taken:
                free[_values(each, same)].append(each)
        for entry in entries:
            if not entry.corrects:
                own = free[_values(entry.row, same)]
                open_to = (old for old in own if not (entry.row.reference and old.reference))
                step(entry, [old for old in open_to if self.is_near(entry, old)])
                if entry.corrects:
                    own.remove(entry.corrects)

    def is_near(self, entry: Entry, old: Any) -> bool:
        """Tell whether a row may be about a stored one of its place."""
        raise NotImplementedError

    def steps(self) -> list[_Step]:
        """Return the ways in which a row takes one that it doesn't equal, with no doubt, the surest first."""
        return []

    def moves(self, entry: Entry, old: Any) -> Iterator[Doubt]:
        """Doubt a correction that suggests that its reference has been used a second time."""
        if not entry.agrees(old, old.HOLDER):
            yield Doubt(
                f"The reference {old.reference!r} is that of {_named(old)}, which would go to "
                f"{entry.row.holder}.",
                ["holder", old.pk, *_values(old, old.HOLDER), *_values(entry.row, old.HOLDER)],
            )

    def _doubt(self, entry: Entry, near: list[Any]) -> None:
        """Refuse a row that could be a correction or an addition. Forcing takes the likelier of the two."""
        if not near:
            return
        if entry.row.reference:
            entry.warnings.append(f"Its reference is new, so it is added beside {_named(near[0])}.")
            return
        agreeing = ([old for old in near if entry.agrees(old, [name])] for name in self.likely)
        likely: list[Any] = next(filter(None, agreeing), [])
        if len(likely) > 1:
            entry.problems.append(
                f"This row could correct {_named(likely[0])} or {_named(likely[1])}, or be an addition. "
                "Give it a reference: a new one to add it, or one that you have given the "
                f"{entry.row._meta.verbose_name} that it corrects."
            )
            return
        if likely:
            entry.corrects = old = likely[0]
            advice = "Forcing corrects that one. To add the row instead, give it a new reference."
        else:
            old = near[0]
            advice = (
                "Forcing adds the row, and so does a new reference. To correct that one, give both the same "
                "reference."
            )
        about = ["either", old.pk, *_values(old, self.telling), *sorted(entry.given.items())]
        text = f"{entry.row.described} could correct {_named(old)}, or be an addition. {advice}"
        entry.doubts.append(Doubt(text, about))


class _Allocations(_Matching):
    place, telling, likely = Allocation.HOLDER, ("amount", "reason", "prepaid"), ("reason", "amount")
    rest = (*Allocation.SCOPE, "first_date", "last_date")

    def is_near(self, entry: Entry, old: Allocation) -> bool:
        if not entry.agrees(old, Allocation.SCOPE):
            return False
        if old.first_date == entry.row.first_date:
            return entry.equals(old, Allocation.SCOPE) or entry.agrees(old, ["reason"])
        return bool(old.last_date) and entry.equals(old, ["last_date"]) and entry.agrees(old, self.telling)

    def steps(self) -> list[_Step]:
        return [self._take_amended, self._take_alike]

    def _take_amended(self, entry: Entry, near: list[Allocation]) -> None:
        self._take_alike(entry, [old for old in near if entry.equals(old, Allocation.SCOPE)])

    def _take_alike(self, entry: Entry, near: list[Allocation]) -> None:
        """Take the one allocation that differs only in terms such as its end, or in what the file omits."""
        if len(alike := [old for old in near if entry.agrees(old, [*self.telling, "first_date"])]) == 1:
            entry.corrects = alike[0]


class _Services(_Matching):
    place = (*Service.HOLDER, "entry_date")
    telling, likely = ("description", "quantity", "price"), ("description",)

    def is_near(self, entry: Entry, old: Service) -> bool:
        return entry.equals(old, ["description"]) or entry.equals(old, ["quantity", "price"])

    def moves(self, entry: Entry, old: Service) -> Iterator[Doubt]:
        yield from super().moves(entry, old)
        if (day := entry.row.entry_date).replace(day=1) != old.entry_date.replace(day=1):
            yield Doubt(
                f"The reference {old.reference!r} is that of {_named(old)}, which would move to {day}. "
                "To add the row instead, give it a new reference.",
                ["month", old.pk, old.entry_date, day],
            )


# The rows of any other model are matched by its kind's identity alone.
MATCHINGS: dict[object, _Matching] = {Allocation: _Allocations(), Service: _Services()}


def _take_first(entry: Entry, near: list[Any]) -> None:
    entry.corrects = next(iter(near), None)


def _values(row: Any, names: Collection[str], *, like: Any = None) -> tuple[object, ...]:
    return tuple(_value(row, name, like or row) for name in names)


def _value(row: Any, name: str, like: Any) -> object:
    """Return a field of a row. A list is spelt as it would be stored in `like`."""
    if name == "covers":
        return spelt_covers(row.covers, prepaid=like.prepaid)
    return ", ".join(patterns(row.matching)) if name == "matching" else getattr(row, name)


def _named(old: Any) -> str:
    return f"{old._meta.verbose_name} {old.pk} ({old.described})"
