"""The TB-hours that groups hold, on which allocations of storage-hours draw."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import accumulate

from accounting.billing.charges.storage_figures import Daily, MonthOfFigures
from accounting.billing.charges.storage_prices import StoragePrices
from accounting.billing.lines import Accrual
from accounting.billing.models.storage import Basis
from accounting.storage import sizes

# Of one byte on one day. A picture holds for whole days, so one on which the clocks change has 24 hours too.
_TB_HOURS = Fraction(24, sizes.TB)


def hours(
    figures: MonthOfFigures, daily: Daily, allowance: Sequence[int], prices: Iterable[StoragePrices]
) -> Accrual:
    """Return what a group held above its allowance: its use, or the other figure that the rate bills.

    A quota that is billed must draw as well, or an empty one would be credited for nothing.
    """
    above = []
    for stretch in prices:
        rate, days = stretch.general, figures.month.offsets(stretch.days)
        sources = figures.billed_days(rate, stretch.days) if rate else days
        is_quota = rate and rate.basis == Basis.QUOTA
        held = (daily.quota[day] + daily.unlimited[day] if is_quota else daily.used[day] for day in sources)
        above += [max(size - allowance[day], 0) for size, day in zip(held, days, strict=True)]
    name = figures.filesystem.name
    return Accrual(None, [0, *accumulate(above)], _TB_HOURS, name, in_units=True, filesystem=name)
