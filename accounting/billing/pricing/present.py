"""Results that rest on prices, remembered until anything that could alter a price has changed."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from accounting.billing import state
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules.snapshots import Rules
from accounting.common import memo

T = TypeVar("T")


class Present:
    """The mark, the rules and the whole site's pricing, read once for several results.

    The mark comes first, so that no result is kept under a mark that is newer than its rules.
    """

    def __init__(self) -> None:
        self._mark = state.mark()

    @cached_property
    def rules(self) -> Rules:
        return Rules.current()

    @cached_property
    def pricing(self) -> RememberingPricing:
        return RememberingPricing(self.rules, cached=True)

    def remembered(self, name: object, work_out: Callable[[], T]) -> T:
        """Return a result that depends only on its name and on what `state.mark` follows."""
        return memo.remember_one((name, self._mark), work_out, keep_if=lambda: state.mark() == self._mark)
