"""The rates and allowances of one file system, over some days of one month."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

from accounting.billing.charges.prices import NO_RATE, undercut
from accounting.billing.models.prices import in_force
from accounting.billing.models.storage import SpaceValue, StorageRateValue
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Period, change_days, end_after

_OTHERS_HAVE_ONE = "it has no rate, while other storage has a price"


class StoragePrices:
    """The rates of one file system, over days on which none begins or ends."""

    def __init__(self, rules: Rules, filesystem: str, days: Period) -> None:
        self.days, self._everywhere = days, in_force(rules.storage_rates, days.first_date)
        self._fitting = [rate for rate in self._everywhere if rate.filesystem in ("", filesystem)]
        self.general = next((rate for rate in self._fitting if not rate.rate_class), None)
        self.free = (self.general and self.general.free) or 0
        self.is_billed = any(rate.price for rate in self._everywhere)  # some storage has a price
        self.chosen = cache(self._chosen)
        winning = (self.chosen(rate.rate_class) for rate in self._fitting)
        self.is_priced = any(isinstance(rate, str) or rate.price for rate in winning)

    @classmethod
    def over(cls, rules: Rules, filesystem: str, days: Period) -> list["StoragePrices"]:
        """Return the prices of each stretch of these days."""
        return [cls(rules, filesystem, own) for own in days.cut_at(change_days(rules.storage_rates))]

    def _chosen(self, rate_class: str) -> StorageRateValue | str:
        """Return the rate that a class pays, or the reason why it is unpriced."""
        rate = next((each for each in self._fitting if each.rate_class in ("", rate_class)), None)
        if rate is None:
            return NO_RATE if self._fitting else _OTHERS_HAVE_ONE
        return next(undercut(rate, self._fitting, self._everywhere), rate)


class Allowances:
    """The bytes that each group may hold free on one file system, on each of some days."""

    def __init__(self, rules: Rules, filesystem: str, days: Period, prices: Iterable[StoragePrices]) -> None:
        self._days, self._common = days, [0] * days.length
        self._own: dict[str, list[SpaceValue]] = defaultdict(list)
        self._patterned: list[SpaceValue] = []
        for each in rules.storage_allocations:
            if each.filesystem in ("", filesystem):
                (self._patterned if each.matching or each.excepting else self._own[each.group]).append(each)
        for stretch in prices:
            self._common = self._plus(self._common, stretch.free, stretch.days)
        # Those for every group name none.
        self._common = list(self.of(""))

    def of(self, group: str) -> Sequence[int]:
        daily: list[int] = self._common
        for each in (*self._own.get(group, ()), *(space for space in self._patterned if space.is_for(group))):
            daily = self._plus(daily, each.size, Period(each.first_date, end_after(each.last_date)))
        return daily

    def _plus(self, daily: Sequence[int], size: int, days: Period) -> list[int]:
        during = self._days.offsets(days)
        return [held + size * (day in during) for day, held in enumerate(daily)]
