"""Results that rest on prices, remembered until anything that could alter a price has changed."""

from collections.abc import Callable
from datetime import date
from typing import Any, TypeVar

from django.db.models import Sum
from django.utils import timezone

from accounting.billing.currency import site_currency
from accounting.billing.models import Closing, Correction
from accounting.billing.rules.kinds import BILLED
from accounting.common import contents, memo
from accounting.common.periods import first_fiscal_month
from accounting.storage.models import Picture
from accounting.usage.models import AppliedWeights, RollupZone
from accounting.usage.sums import stamps

T = TypeVar("T")


def mark(end_date: date = date.max) -> str:
    """Digest all that the cost of the days before this one depends on, far sooner than the rules are read."""
    return memo.digest(
        contents.mark([*(kind.model for kind, _ in BILLED), AppliedWeights, RollupZone]),
        # What is issued never changes.
        [each.objects.order_by("pk").values_list("pk", "digest").last() for each in (Closing, Correction)],
        Picture.standing().aggregate(Sum("mark")),
        stamps.before(end_date),
        (site_currency(), first_fiscal_month(), timezone.localdate()),
    )


def remembered(name: object, work_out: Callable[[], T]) -> T:
    """Return a result that depends only on its name, the rules that enter bills, usage, storage and bills."""
    before = mark()
    return memo.remember_one((name, before), work_out, keep_if=lambda: mark() == before)


def recall(name: object) -> Any:
    """Return what `remembered` has kept under this name, or else None."""
    return memo.recall((name, mark()))
