"""Results that rest on prices, remembered until anything that could alter a price has changed."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from django.db.models import Model, Sum
from django.utils import timezone

from accounting.billing.currency import site_currency
from accounting.billing.models import Closing, Correction
from accounting.billing.rules.kinds import BILLED
from accounting.billing.rules.snapshots import Rules
from accounting.common import contents, memo
from accounting.common.periods import first_fiscal_month
from accounting.storage.models import Picture
from accounting.usage.models import AppliedWeights, RollupZone
from accounting.usage.sums import stamps

T = TypeVar("T")


def rules_mark() -> object:
    """Return what changes with `Rules.current()`, bar its imports and pictures, in a third of the time."""
    tables: list[type[Model]] = [*(kind.model for kind, _ in BILLED), AppliedWeights, RollupZone]
    return contents.mark(tables), site_currency(), first_fiscal_month()


def mark() -> object:
    """Return what changes with the rules, the usage, the storage, the bills and the day."""
    # What is issued never changes.
    issued = [
        each.objects.order_by("pk").values_list("pk", "digest").last() for each in (Closing, Correction)
    ]
    pictures = Picture.standing().aggregate(Sum("mark"))
    return rules_mark(), stamps.current(), pictures, issued, timezone.localdate()


def remembered(name: object, work_out: Callable[[], T]) -> T:
    """Return a result that depends only on its name and on what `mark` follows."""
    return Present().remembered(name, work_out)


class Present:
    """The mark and the rules, read once for several results.

    The mark comes first, so that no result is kept under a mark that is newer than its rules.
    """

    def __init__(self) -> None:
        self._mark = mark()

    @cached_property
    def rules(self) -> Rules:
        return Rules.current()

    def remembered(self, name: object, work_out: Callable[[], T]) -> T:
        return memo.remember_one((name, self._mark), work_out, keep_if=lambda: mark() == self._mark)
