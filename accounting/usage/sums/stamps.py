"""The marks that change with each month's sums, and results that are remembered until they do."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import TypeVar
from uuid import uuid4

from accounting.common import contents, memo
from accounting.common.periods import Period
from accounting.usage.models import Pseudonym, UsageStamp

T = TypeVar("T")


def current() -> dict[date, str]:
    """Return the stamp of each month that has ever had usage, in order."""
    marks: dict[date, str] = defaultdict(str)
    for month, mark in UsageStamp.objects.order_by("date", "writer").values_list("date", "mark"):
        marks[month] += mark
    return dict(marks)


def before(end_date: date) -> dict[date, str]:
    """Return the stamps of the months that begin before this day."""
    return {month: mark for month, mark in current().items() if month < end_date}


def forget_all() -> None:
    """Drop all remembered results, after a change that the sums don't show, such as a new name."""
    UsageStamp.objects.update(mark=uuid4().hex)
    memo.forget_all()


def drop_forgotten_names() -> None:
    """Empty this machine's results once a person has been forgotten, on whichever machine that was."""
    memo.remember_one(("forgotten", contents.mark([Pseudonym])), memo.forget_all, keep_if=lambda: True)


def remembered(name: str, work_out: Callable[[], T]) -> T:
    """Return a result that depends on the sums of all months, and on nothing else."""
    marks = current()
    if not marks:
        return work_out()
    return memo.remember_one((name, marks), work_out, keep_if=_unchanged(marks))


def remembered_by_month(
    name: object, stretches: Sequence[Period], work_out: Callable[[list[date]], Mapping[date, T]]
) -> dict[date, T]:
    """Return a result for each month with usage that the stretches touch, which depends only on its sums.

    `work_out` gets the first days of the months that have changed, in order.
    """
    marks = current()
    inputs = {
        month: (name, month, mark)
        for month, mark in marks.items()
        if any(days.first_date.replace(day=1) <= month < days.end_date for days in stretches)
    }
    return memo.remember(inputs, work_out, keep_if=_unchanged(marks))


def _unchanged(marks: dict[date, str]) -> Callable[[], bool]:
    # An import that has ended meanwhile may be in the results only in part.
    return lambda: current() == marks
