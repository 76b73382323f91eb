"""Decides, for each row of a file of allocations, whether it corrects a stored one or is added."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from accounting.billing.models import Allocation
from accounting.billing.rules.doubts import Doubt

# A row that has no reference and differs from a stored one in any of these could be a second allocation.
_TELLING = ("amount", "reason", "prepaid")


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
        return all(self.given[name] == getattr(stored, name) for name in names if name in self.given)


def match(entries: Sequence[Entry], stored: Sequence[Allocation]) -> None:
    """Find what each entry corrects. The surest matches go first, and no allocation is matched twice."""
    by_reference = {each.reference: each for each in stored if each.reference}
    for entry in entries:
        if (old := by_reference.get(entry.row.reference)) is not None:
            entry.corrects = old
            if not entry.agrees(old, Allocation.HOLDER):
                text = f"The reference {old.reference!r} is that of {_named(old)}, which would go to "
                about = ["holder", old.pk, *_holder(old), *_holder(entry.row)]
                entry.doubts.append(Doubt(f"{text}{entry.row.holder}.", about))
    free, taken = defaultdict(list), {entry.corrects for entry in entries}
    for each in stored:
        if each not in taken:
            free[_holder(each)].append(each)
    for step in (_take_equal, _take_amended, _take_alike, _doubt):
        for entry in entries:
            if not entry.corrects:
                own = free[_holder(entry.row)]
                step(entry, list(_near(entry, own)))
                if entry.corrects:
                    own.remove(entry.corrects)


def _near(entry: Entry, stored: Sequence[Allocation]) -> Iterator[Allocation]:
    """Yield those of its holder's allocations that a row may be about."""
    for old in stored:
        if (entry.row.reference and old.reference) or not entry.agrees(old, Allocation.SCOPE):
            continue
        if old.first_date == entry.row.first_date:
            if _same_scope(entry, old) or entry.agrees(old, ["reason"]):
                yield old
        elif old.last_date and old.last_date == entry.row.last_date and entry.agrees(old, _TELLING):
            yield old


def _take_equal(entry: Entry, near: list[Allocation]) -> None:
    """Take the allocation that this very row would have made, so that a second load adds nothing."""
    names = (*Allocation.SCOPE, *_TELLING, "first_date", "last_date")
    equal = (old for old in near if all(getattr(old, name) == getattr(entry.row, name) for name in names))
    entry.corrects = next(equal, None)


def _take_amended(entry: Entry, near: list[Allocation]) -> None:
    _take_alike(entry, [old for old in near if _same_scope(entry, old)])


def _take_alike(entry: Entry, near: list[Allocation]) -> None:
    """Take the one allocation that differs only in its last day, its warnings, or what the file omits."""
    if len(alike := [old for old in near if entry.agrees(old, [*_TELLING, "first_date"])]) == 1:
        entry.corrects = alike[0]


def _doubt(entry: Entry, near: list[Allocation]) -> None:
    """Refuse a row that could be a correction or an addition. Forcing it takes the likelier of the two."""
    if not near:
        return
    if entry.row.reference:
        entry.warnings.append(f"Its reference is new, so it is added beside {_named(near[0])}.")
        return
    likely = [old for old in near if entry.agrees(old, ["reason"])]
    likely = likely or [old for old in near if entry.agrees(old, ["amount"])]
    if len(likely) > 1:
        entry.problems.append(
            f"This row could correct {_named(likely[0])} or {_named(likely[1])}, or be an addition. Give it "
            "a reference: a new one to add it, or one that you have given the allocation that it corrects."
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
    about = ["either", old.pk, *(getattr(old, name) for name in _TELLING), *sorted(entry.given.items())]
    text = f"{entry.row.described} could correct {_named(old)}, or be an addition. {advice}"
    entry.doubts.append(Doubt(text, about))


def _same_scope(entry: Entry, old: Allocation) -> bool:
    return all(getattr(old, name) == getattr(entry.row, name) for name in Allocation.SCOPE)


def _holder(row: Allocation) -> tuple[object, ...]:
    return tuple(getattr(row, name) for name in Allocation.HOLDER)


def _named(old: Allocation) -> str:
    return f"allocation {old.pk} ({old.described})"
