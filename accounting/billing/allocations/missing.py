"""Why an allocation of storage-hours may have given more than the pictures show."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from functools import cache, cached_property

from accounting.billing.charges.storage import Storage
from accounting.billing.charges.storage_figures import Coverage, spans
from accounting.billing.models.allocations import read_factors
from accounting.billing.pricing.pots import Pot
from accounting.billing.rules.snapshots import Rules
from accounting.common import memo
from accounting.common.periods import Interval, Period, end_after
from accounting.usage.groups.known_names import KnownNames, nearest


def as_warnings(gaps: Iterable[str]) -> list[str]:
    return [f"Balances of storage-hours are incomplete. {text}" for text in dict.fromkeys(gaps)]


class MissingPictures:
    """What the pictures leave unknown of some days."""

    def __init__(self, rules: Rules, days: Period) -> None:
        self._rules, self._days = rules, days
        self._of_all, self._month = cache(self._work_out), cache(self._recall)

    def of(self, pot: Pot) -> list[str]:
        """Return a sentence for each gap in the pot's days. None names another group."""
        if not (pot.allocation.is_storage_hours and (days := pot.span.within(self._days))):
            return []
        texts, ran_out = self._of_all(pot.allocation.factors, days)
        return texts + ran_out.get(pot.group, [])

    def obstacles(self) -> list[str]:
        """Yield the gaps of all allocations, as reasons not to issue their balances."""
        found: list[str] = []
        for given in (each for each in self._rules.allocations if each.is_storage_hours):
            if days := self._days.within(Period(given.first_date, end_after(given.last_date))):
                texts, ran_out = self._of_all(given.factors, days)
                found += texts + [
                    text for group, own in ran_out.items() if given.is_for(group) for text in own
                ]
        return as_warnings(found)

    def _work_out(self, factors_text: str, days: Period) -> tuple[list[str], dict[str, list[str]]]:
        factors, dates = read_factors(factors_text), set(days.dates())
        uncovered: dict[str, set[date]] = defaultdict(set)
        ran_out: dict[str, list[str]] = defaultdict(list)
        bare = set(dates)
        for month in days.split(Interval.MONTH):
            for name, own in self._month(Interval.MONTH.around(month.first_date)).items():
                if factors.get(name, 1):
                    bare -= set(own.alive.dates())
                    uncovered[name].update(dates.intersection(own.uncovered))
                    for day, group in (each for each in own.ran_out if each[0] in dates):
                        ran_out[group].append(f"A figure of {group} on {name} grew too old on {day}.")
        texts = [f"No picture of storage covers {spans(sorted(bare))}."] if bare else []
        texts += [
            f"No picture of {name} covers {spans(sorted(own))}." for name, own in uncovered.items() if own
        ]
        texts += [
            f"The file system {name!r} has a factor, but no pictures.{nearest(name, self._pictured)}"
            for name in factors
            if name not in self._pictured
        ]
        return texts, ran_out

    def _recall(self, month: Period) -> dict[str, Coverage]:
        if not (stamp := self._stamps.get(month.first_date)):
            return {}
        return memo.remember_one(
            ("coverage", month, stamp, self._rules.aliases),
            lambda: self._storage.coverage(month),
            keep_if=lambda: self._storage.stamps().get(month.first_date) == stamp,
        )

    @cached_property
    def _storage(self) -> Storage:
        return Storage(self._rules)

    @cached_property
    def _stamps(self) -> dict[date, str]:
        return dict(self._storage.stamps())

    @cached_property
    def _pictured(self) -> set[str]:
        return KnownNames().of("filesystem")
