"""Tariffs: the rules, worked out for one owner's usage on one day. All pricing of runs goes through them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from fractions import Fraction
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

from accounting.billing.charges.prices import Chosen, PriceList, telling_bits
from accounting.billing.funding import Payers, Shares
from accounting.billing.lines import NOBODY, LineKey
from accounting.billing.models.funding import FundingValue
from accounting.billing.models.prices import charged_percent
from accounting.billing.models.tiers import RateKey, tiers_in_force
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Period, change_days
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.owners import AnyOwner, Scope
from accounting.usage.resources import Resource

# The name of the source whose charges tariffs book.
COMPUTE = "compute"


class Booking(NamedTuple):
    """A booking gives one line some hours of one resource at one price."""

    key: LineKey
    column: int  # the resource's position in a row of quantities
    hours: Fraction
    price: Fraction = Fraction(0)
    factor: Fraction | int = 1  # the surcharge that the price has in it

    @property
    def money(self) -> Fraction:
        """Return the exact amount, in the currency's major unit."""
        return self.hours * self.price


# A rate's id, and a booking's column, hours, price and factor.
_Price = tuple[int, int, Fraction, Fraction, Fraction]


@dataclass
class Terms:
    """A tariff without its names. Most groups have the same, and exact arithmetic is slow."""

    # The parts of the usage, which add up to 1. The unpriced ones go by the reason.
    waived: Fraction
    billed: Fraction = Fraction(0)
    unfunded: Fraction = Fraction(0)
    unpriced: dict[str, Fraction] = field(default_factory=lambda: defaultdict(Fraction))
    # The gaps that leave nothing unpriced, since an earlier release has billed that day.
    kept: set[str] = field(default_factory=set)
    has_free_gpus: bool = False
    has_tiers: bool = False
    # For each share, and last for the part that nobody funds.
    prices: list[list[_Price]] = field(default_factory=list)
    # The columns whose charges service units pay for.
    paid_by_units: Collection[int] = ()
    # The parts of the usage that draw units, by `Accrual.free_by`.
    drawing: dict[frozenset[str], Fraction] = field(default_factory=lambda: defaultdict(Fraction))


@dataclass(eq=False)
class Tariff:
    """The price list for usage that the rules treat alike. Its bookings are for a quantity of 1."""

    group: str
    scope: Scope
    shares: Shares
    terms: Terms
    bookings: list[Booking]
    # What the part that nobody funds would cost at rates without a class.
    unfunded: list[Booking]

    def price(self, quantities: Sequence[int], *, unfunded: bool = False) -> Iterator[Booking]:
        """Book resource-seconds, given in the order of `Resource`, line by line."""
        for key, column, hours, price, factor in self.bookings + self.unfunded if unfunded else self.bookings:
            yield Booking(key, column, hours * quantities[column], price, factor)


class Tariffs:
    """Finds the tariff of any usage under one set of rules, and works each out once."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.grouping = Grouping(clusters=rules.clusters, aliases=rules.aliases)
        self.payers, self.rates = Payers(rules), {rate.pk: rate for rate in rules.rates}
        self._rate_changes = {day for day in change_days(rules.rates) if day.day > 1}
        self.changes, self.telling_bits = rules.change_days(), telling_bits(rules)
        self._tariff, self._prices = cache(self._work_out), cache(partial(PriceList, rules))
        self.terms, self._since = cache(self._work_out_terms), cache(self._unchanged_since)

    def cuts(self, days: Period) -> list[date]:
        """Return the edges of the stretches, within one month, in which no rule changes."""
        return [
            days.first_date,
            *(day for day in self.changes if days.first_date < day < days.end_date),
            days.end_date,
        ]

    def of(self, owner: AnyOwner, outcome: str, held: int, day: date) -> Tariff:
        day, held = self._since(day), held & self.telling_bits
        group = self.grouping.group(owner, day)
        part = self._part(owner, group, day)
        return self._tariff(
            group, part, outcome, held, day, owner.cluster_id, owner.queue, owner.qos, owner.gpu_type
        )

    def shares_of(self, owner: AnyOwner, day: date) -> Shares:
        group = self.grouping.group(owner, day)
        return self.payers.shares(owner.cluster_id, group, self._part(owner, group, day), day)

    def stretch_of(self, payer: int, rate_id: int, span: Period, day: date) -> tuple[Period, Decimal | None]:
        """Return the days around a day of a funding span that have one line, and the surcharge of those."""
        stretches = self.payers.surcharges(NOBODY if self.rates[rate_id].rate_class else payer, span)
        return next(each for each in stretches if day < each[0].end_date)

    def days_of(self, key: LineKey, span: Period, tariffs: Collection[Tariff]) -> Period:
        """Return the days of a funding span on which the line's rate applied to these tariffs."""
        if len(stretches := span.cut_at(self._rate_changes)) == 1:
            return span
        rate_class = self.payers.centres[key.cost_centre_id].rate_class
        own = [
            days
            for days in stretches
            for each in tariffs
            for chosen in self._prices(days.first_date).chosen(each.scope, rate_class)
            if chosen.rate.pk == key.rate_id
        ]
        return Period(own[0].first_date, own[-1].end_date)

    def _unchanged_since(self, day: date) -> date:
        """Return the first day of the stretch that `cuts` puts this day in."""
        changed = bisect_right(self.changes, day)
        return max([day.replace(day=1), *self.changes[changed - 1 : changed]])

    def _part(self, owner: AnyOwner, group: str, day: date) -> str:
        funded = self.payers.parts(group)
        if any(funded):
            for name in FundingValue.PARTS:
                part = f"{name} {getattr(owner, name)}"
                if part in funded and self.payers.shares(owner.cluster_id, group, part, day):
                    return part
        return ""

    def _work_out(self, group: str, funded: str, outcome: str, held: int, day: date, *place: Any) -> Tariff:
        month, scope = day.replace(day=1), Scope(*place)
        spans = self.payers.spans(scope.cluster_id, group, funded, month)
        span, shares = next(entry for entry in spans if day < entry[0].end_date)
        classes = tuple((self.payers.centres[centre_id].rate_class, percent) for centre_id, percent in shares)
        terms = self.terms(scope, outcome, held, day, classes)

        def key(payer: int, rate_id: int) -> LineKey:
            first_date = self.stretch_of(payer, rate_id, span, day)[0].first_date
            return LineKey(
                COMPUTE, month, group, scope.cluster_id, rate_id, first_date, None, payer, part=funded
            )

        *own, unfunded = (
            [Booking(key(payer, each[0]), *each[1:]) for each in prices]
            for payer, prices in zip([*(pk for pk, _ in shares), NOBODY], terms.prices, strict=True)
        )
        return Tariff(group, scope, shares, terms, list(chain(*own)), unfunded)

    def _work_out_terms(
        self, scope: Scope, outcome: str, held: int, day: date, classes: tuple[tuple[str, Decimal], ...]
    ) -> Terms:
        """Work out the terms for shares that are given by their rate class and percentage."""
        prices, charged = (
            self._prices(day),
            Fraction(charged_percent(self.rules.policies, outcome, day)) / 100,
        )
        is_old = self.rules.draws_the_old_way(day)
        paid = {Resource.UNIT} if is_old else prices.paid_by_units(scope)
        terms = Terms(waived=1 - charged, paid_by_units={each.position for each in paid})
        rest = Decimal(100) - sum(percent for _, percent in classes)
        for number, (rate_class, percent) in enumerate((*classes, ("", rest))):
            part, chosen = charged * Fraction(percent) / 100, prices.chosen(scope, rate_class)
            gap = prices.missing(scope, rate_class) or prices.gap(scope, held, rate_class)
            if gap and day < self.rules.old_months_end and not prices.missing(scope, rate_class):
                terms.kept |= {gap} if part else set()
                gap = ""
            chosen = [] if gap or percent <= 0 else chosen
            factor = self.payers.factors(day).get(rate_class, 1)
            terms.prices.append([_price(each, part, factor) for each in chosen])
            tiers = tiers_in_force(self.rules.tiers, (each.rate for each in chosen), day)
            terms.has_tiers |= bool(tiers)
            dear = {key for key, own in tiers.items() if any(tier.price for tier in own)}
            is_funded = number < len(classes)
            # A rate for some class may price it, once it has a payer of that class.
            if not is_funded and (not gap or rest < 0 or any(r.rate_class for r in prices.fitting(scope))):
                terms.unfunded += part
            elif not gap:
                terms.billed += part
            elif part:
                terms.unpriced[gap] += part
            if (free_by := frozenset() if is_old else _free_by(chosen, held, paid, dear)) is not None:
                terms.drawing[free_by] += part
        has_rates = any(terms.prices) and not any(
            r.resource == Resource.BILLING for r in prices.fitting(scope)
        )
        terms.has_free_gpus = bool(held & Resource.GPU.bit) and has_rates and not prices.prices_gpus
        return terms


def _price(chosen: Chosen, part: Fraction, surcharge: Decimal | int) -> _Price:
    resource, rate, portion, _ = chosen
    factor = Fraction(1 if rate.rate_class else surcharge)
    return (
        rate.pk,
        resource.position,
        part * portion / resource.per_hour,
        Fraction(rate.price) * factor,
        factor,
    )


def _free_by(
    chosen: Sequence[Chosen], held: int, paid: Collection[Resource], dear: Collection[RateKey]
) -> frozenset[str] | None:
    """Return `Accrual.free_by` for usage at these rates, or None if units pay for none of its charges.

    The rates in `dear` have a tier with a price, and so are not free even if they begin at 0.
    """
    own = [each for each in chosen if held & each.resource.bit or each.resource == Resource.UNIT]
    rates = [each.rate for each in own if each.resource in paid]
    priced = [each.rate for each in own if each.rate.price or RateKey.by(each.rate) in dear]
    if any(rate in priced for rate in rates):
        return frozenset()
    if not rates and priced:
        return None
    rates = rates or [each.rate for each in own]
    return frozenset(name for rate in rates for name in ("queue", "qos") if getattr(rate, name))
