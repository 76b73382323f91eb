"""Prices for usage reports: today's rules, before any rounding.

Usage that has reached a tier has the average price of its statement line, so that a group's month comes to
what it is charged.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from functools import cache, cached_property

from accounting.billing import money, state
from accounting.billing.charges.tariffs import Tariff, Tariffs
from accounting.billing.currency import site_currency
from accounting.billing.lines import NOBODY, LineKey
from accounting.billing.models.prices import charged_percent
from accounting.billing.models.tiers import RateKey
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.pricing.tiers import counts_in
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval, Period, months_later
from accounting.usage.groups.owners import AnyOwner
from accounting.usage.models import MonthlyUsage
from accounting.usage.reports import chart
from accounting.usage.reports.columns import Measure
from accounting.usage.reports.query import UsageQuery, UsageReport, usage_report
from accounting.usage.reports.targets import Costing, Payer
from accounting.usage.resources import COLUMNS
from scheduler.runs import Outcome


def priced_report(*, query: UsageQuery, now: datetime) -> UsageReport:
    """Return a usage report that can also give costs and cost centres."""
    return usage_report(query=query, now=now, costing=CurrentCosting() if query.needs_costing else None)


def heading(measure: Measure) -> str:
    return chart.heading(measure, site_currency() if measure.is_money else "")


class CurrentCosting(Costing):
    """Reads the rules only when a price is asked for, since most reports are remembered.

    `at_most` gives each rate its dearest tier. That bounds every group's prices, and prices no month.
    """

    def __init__(self, *, at_most: bool = False) -> None:
        self._at_most, self.currency = at_most, site_currency()
        self.money_places = money.places(self.currency)
        self._averages = cache(self._averages_in)
        self._prices: dict[tuple[object, ...], list[tuple[Fraction, list[Decimal] | None]]] = {}

    def mark(self) -> object:
        return state.rules_mark()

    @cached_property
    def change_dates(self) -> set[date]:
        return {*self._tariffs.changes, *_tiered_months(self._rules)}

    @property
    def waived_runs(self) -> list[int]:
        return self._rules.waived_runs

    @cached_property
    def owner_fields(self) -> set[str]:
        return {name for row in self._rules.funding for name in row.PARTS if getattr(row, name)}

    @cached_property
    def usual_outcomes(self) -> set[str]:
        in_full = {each.value for each in Outcome if charged_percent((), each, date.min) == 100}
        return in_full - {each.outcome for each in self._rules.policies}

    @property
    def telling_bits(self) -> int:
        return self._tariffs.telling_bits

    def terms(self, owner: AnyOwner, day: date) -> tuple[object, ...]:
        """Return all that decides an owner's prices. Groups that differ only in their payers share that."""
        shares, centres = self._tariffs.shares_of(owner, day), self._tariffs.payers.centres
        classes = tuple((centres[pk].rate_class, percent) for pk, percent in shares)
        found = owner.cluster_id, owner.queue, owner.qos, owner.gpu_type, day, classes
        if averages := self._averages(day.replace(day=1)):
            group = self._tariffs.grouping.group(owner, day)
            own = [getattr(owner, name) for name in sorted(self.owner_fields)]
            return (*found, group, *own) if group in averages else found
        return found

    def payers(self, owner: AnyOwner, outcome: str, held: int, day: date) -> list[Payer]:
        shares, centres = self._tariffs.shares_of(owner, day), self._tariffs.payers.centres
        case = self.terms(owner, day), outcome, held
        if case not in self._prices:
            tariff = self._tariffs.of(owner, outcome, held, day)
            averages = self._averages(day.replace(day=1)).get(tariff.group, {})
            self._prices[case] = _prices(tariff, self._dearest(tariff) if self._at_most else averages)
        codes = [*(centres[pk].code for pk, _ in shares), ""]
        return [Payer(code, *part) for code, part in zip(codes, self._prices[case], strict=False)]

    @cached_property
    def _rules(self) -> Rules:
        return Rules.current()

    @cached_property
    def _tariffs(self) -> Tariffs:
        return Tariffs(self._rules)

    @cached_property
    def _pricing(self) -> RememberingPricing:
        return RememberingPricing(self._rules, cached=True)

    def _dearest(self, tariff: Tariff) -> dict[LineKey, Fraction]:
        found = {}
        for each in tariff.bookings + tariff.unfunded:
            rate = RateKey.by(self._tariffs.rates[each.key.rate_id or 0])
            tiers = (tier.unit_price * each.factor for tier in self._rules.tiers if RateKey.by(tier) == rate)
            found[each.key] = max([each.price, *tiers])
        return found

    def _averages_in(self, month: date) -> dict[str, dict[LineKey, Fraction]]:
        """Return, by group, the average price of each of a month's lines that has reached a tier."""
        days, found = Interval.MONTH.around(month), defaultdict[str, dict[LineKey, Fraction]](dict)
        is_needed = counts_in(self._rules, days) and not self._at_most
        for key, price in self._pricing.summary(days).tiered if is_needed else ():
            found[key.group][key] = Fraction(price)
        return found


def _tiered_months(rules: Rules) -> Iterator[date]:
    """Yield the first day of each month from the first tier on, up to the one after the last usage."""
    if rules.tiers:
        first = min(tier.first_date for tier in rules.tiers).replace(day=1)
        last = MonthlyUsage.objects.order_by("-date").values_list("date", flat=True).first() or first
        yield from (each.first_date for each in Period(first, months_later(last, 2)).split(Interval.MONTH))


def _prices(
    tariff: Tariff, averages: Mapping[LineKey, Fraction]
) -> list[tuple[Fraction, list[Decimal] | None]]:
    """Return each share with its prices, and last any share that nobody funds."""
    shares = {centre: Fraction(percent) / 100 for centre, percent in tariff.shares}
    shares[NOBODY] = 1 - sum(shares.values(), Fraction(0))
    prices: dict[int, list[Decimal]] = {}
    for amount in tariff.price([1] * len(COLUMNS), unfunded=True):
        row = prices.setdefault(amount.key.cost_centre_id, [Decimal(0)] * len(COLUMNS))
        row[amount.column] += money.as_decimal(amount.hours * averages.get(amount.key, amount.price))
    return [(share, prices.get(centre)) for centre, share in shares.items() if share > 0]
