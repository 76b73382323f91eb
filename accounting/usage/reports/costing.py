"""What a report asks of billing, which usage can't import. The app plugs billing in at start-up."""

from collections.abc import Callable, Collection, Sequence
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple, Protocol


class Payer(NamedTuple):
    cost_centre: str  # empty for the part that nobody funds
    share: Fraction
    # What it pays for one unit of each of `columns.PRICED`; None if no rate applies.
    prices: Sequence[Decimal] | None


class Costing(Protocol):
    money_places: int
    change_dates: Collection[date]
    waived_runs: Sequence[int]

    def payers(self, owner: Any, outcome: str, day: date) -> Sequence[Payer]:
        """Their shares add up to 1."""


current: Callable[[], Costing]
