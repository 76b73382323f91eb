"""Tariffs: the rules, worked out for one owner's usage on one day. All pricing of runs goes through them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from accounting.billing.funding import Payers, Shares
from accounting.billing.lines import NOBODY, LineKey
from accounting.billing.models.funding import FundingValue
from accounting.billing.models.prices import RateValue
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval, Period, end_after
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.owners import AnyOwner, Scope
from accounting.usage.resources import UNSIZED_SHARDS, Resource
from accounting.usage.sums.formulas import entries_for, specificity
from scheduler.runs import Outcome, gpu_counts

# The name of the source whose charges tariffs book.
COMPUTE = "compute"


class Booking(NamedTuple):
    """A booking gives one line some hours of one resource at one price."""

    key: LineKey
    column: int  # the resource's position in a row of quantities
    hours: Fraction
    price: Fraction = Fraction(0)

    @property
    def money(self) -> Fraction:
        """Return the exact amount, in the currency's major unit."""
        return self.hours * self.price


@dataclass(eq=False)
class Tariff:
    """The price list for usage that the rules treat alike. Its bookings are for a quantity of 1."""

    group: str
    cluster_id: int
    queue: str
    shares: Shares
    bookings: list[Booking]
    # What the part that nobody funds would cost at rates without a class.
    unfunded: list[Booking]
    # The parts of the usage, which add up to 1.
    billed: Fraction = Fraction(0)
    waived: Fraction = Fraction(0)
    unpriced: Fraction = Fraction(0)
    unassigned: Fraction = Fraction(0)
    gpu_type: str = ""
    qos: str = ""

    def price(self, quantities: Sequence[int], *, unfunded: bool = False) -> Iterator[Booking]:
        """Book resource-seconds, given in the order of `Resource`, line by line."""
        for key, column, hours, price in self.bookings + self.unfunded if unfunded else self.bookings:
            yield Booking(key, column, hours * quantities[column], price)

    def uncovered(self, resource: Resource) -> Fraction:
        """Return the part of the usage that is billed, but at no rate for this resource."""
        covered = sum(each.hours for each in self.bookings if each.column == resource.position)
        return self.billed - covered * resource.per_hour


# A rate's id, and a booking's column, hours and price.
_Price = tuple[int, int, Fraction, Fraction]


class _Terms(NamedTuple):
    """A tariff without its names. Most groups have the same, and exact arithmetic is slow."""

    funded: list[list[_Price]]  # for each share
    unfunded: list[_Price]
    parts: dict[str, Fraction]  # billed, waived, unpriced and unassigned


class Tariffs:
    """Finds the tariff of any usage under one set of rules, and works each out once."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.grouping = Grouping(clusters=rules.clusters, aliases=rules.aliases)
        self.payers = Payers(rules)
        self._rate_changes = {
            day for rate in rules.rates for day in (rate.first_date, end_after(rate.last_date)) if day.day > 1
        }
        self.changes = rules.change_days()
        self._tariff, self._rates_on = cache(self._work_out), cache(self._in_force)
        self._terms, self._since = cache(self._work_out_terms), cache(self._unchanged_since)

    def cuts(self, days: Period) -> list[date]:
        """Return the edges of the stretches, within one month, in which no rule changes."""
        return [
            days.first_date,
            *(day for day in self.changes if days.first_date < day < days.end_date),
            days.end_date,
        ]

    def of(self, owner: AnyOwner, outcome: str, day: date) -> Tariff:
        day = self._since(day)
        group = self.grouping.group(owner, day)
        part = self._part(owner, group, day)
        return self._tariff(
            owner.cluster_id, group, part, owner.queue, owner.qos, owner.gpu_type, outcome, day
        )

    def shares_of(self, owner: AnyOwner, day: date) -> Shares:
        group = self.grouping.group(owner, day)
        return self.payers.shares(owner.cluster_id, group, self._part(owner, group, day), day)

    def days_of(self, key: LineKey, span: Period, tariffs: Collection[Tariff]) -> Period:
        """Return the days of a funding span on which the line's rate applied to these tariffs."""
        inside = sorted(day for day in self._rate_changes if span.first_date < day < span.end_date)
        if not inside:
            return span
        rate_class = self.payers.centres[key.cost_centre_id].rate_class
        own = [
            (first, end)
            for first, end in pairwise([span.first_date, *inside, span.end_date])
            for each in tariffs
            for _, rate, _ in _best_rates(
                self._fitting(each.cluster_id, each.queue, each.qos, first), rate_class, each.gpu_type
            )
            if rate.pk == key.rate_id
        ]
        return Period(own[0][0], own[-1][1])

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

    def _fitting(self, cluster_id: int, queue: str, qos: str, day: date) -> list[RateValue]:
        return [
            rate
            for rate in self._rates_on(day)
            if rate.cluster_id in (None, cluster_id) and rate.queue in ("", queue) and rate.qos in ("", qos)
        ]

    def _work_out(
        self,
        cluster_id: int,
        group: str,
        funded: str,
        queue: str,
        qos: str,
        gpu_type: str,
        outcome: str,
        day: date,
    ) -> Tariff:
        month = day.replace(day=1)
        span, shares = next(
            entry for entry in self.payers.spans(cluster_id, group, funded, month) if day < entry[0].end_date
        )
        classes = tuple((self.payers.centres[centre_id].rate_class, percent) for centre_id, percent in shares)
        terms = self._terms(cluster_id, queue, qos, gpu_type, outcome, day, classes)

        def bookings(centre_id: int, prices: list[_Price]) -> list[Booking]:
            place, first_date = (COMPUTE, month, group, cluster_id), span.first_date
            return [
                Booking(
                    LineKey(*place, rate_id, first_date, cost_centre_id=centre_id, part=funded),
                    column,
                    hours,
                    price,
                )
                for rate_id, column, hours, price in prices
            ]

        funders = zip(shares, terms.funded, strict=True)
        return Tariff(
            group,
            cluster_id,
            queue,
            shares,
            [each for (centre_id, _), prices in funders for each in bookings(centre_id, prices)],
            bookings(NOBODY, terms.unfunded),
            **terms.parts,
            gpu_type=gpu_type,
            qos=qos,
        )

    def _work_out_terms(
        self,
        cluster_id: int,
        queue: str,
        qos: str,
        gpu_type: str,
        outcome: str,
        day: date,
        classes: tuple[tuple[str, Decimal], ...],
    ) -> _Terms:
        """Work out the terms for shares that are given by their rate class and percentage."""
        charged, fitting = self._charged_share(outcome, day), self._fitting(cluster_id, queue, qos, day)

        def prices(rate_class: str, part: Fraction) -> list[_Price]:
            scope = Scope(cluster_id, queue, qos, gpu_type)
            if gpu_type == UNSIZED_SHARDS and self._prices_gpus(fitting, rate_class, scope, day):
                return []
            return [
                (rate.pk, resource.position, part * portion / resource.per_hour, Fraction(rate.price))
                for resource, rate, portion in _best_rates(fitting, rate_class, gpu_type)
            ]

        funded, rest, parts = [], charged, defaultdict(Fraction, waived=1 - charged)
        for rate_class, percent in classes:
            part = charged * Fraction(percent) / 100
            rest -= part
            funded.append(prices(rate_class, part))
            parts["billed" if funded[-1] else "unpriced"] += part
        parts["unassigned" if fitting else "unpriced"] += rest
        return _Terms(funded, prices("", rest) if sum(share for _, share in classes) < 100 else [], parts)

    def _prices_gpus(self, rates: list[RateValue], rate_class: str, scope: Scope, day: date) -> bool:
        """Tell whether some type of GPU has a price here, by a rate of its own or through its weight."""
        types = {rate.gpu_type for rate in rates}
        priced = {
            resource
            for name in types
            for resource, rate, _ in _best_rates(rates, rate_class, name)
            if rate.price
        }
        # Weights can change between the days on which a tariff does.
        month = Interval.MONTH.around(day)
        starts = (each.first_date for each in self.rules.weights if day < each.first_date < month.end_date)
        holding = (
            next((each for each in entries_for(self.rules.weights, scope, first) if each.has_weights), None)
            for first in (day, *starts)
        )
        weighed = any(each and (each.gpu or any(each.gpu_types.values())) for each in holding)
        return Resource.GPU in priced or (Resource.UNIT in priced and weighed)

    def _charged_share(self, outcome: str, day: date) -> Fraction:
        entries = [
            entry for entry in self.rules.policies if entry.outcome == outcome and entry.first_date <= day
        ]
        if not entries:
            return Fraction(outcome != Outcome.NODE_FAILURE)
        return Fraction(max(entries, key=lambda entry: entry.first_date).share) / 100

    def _in_force(self, day: date) -> list[RateValue]:
        """Return the rates of a day, the most specific first."""
        latest = {
            tuple(rate.scope.values()): rate
            for rate in sorted(self.rules.rates, key=lambda rate: rate.first_date)
            if rate.first_date <= day <= (rate.last_date or date.max)
        }
        return sorted(latest.values(), key=_specificity, reverse=True)


def _specificity(rate: RateValue) -> tuple[int, ...]:
    """Rank a class first, so that an external customer never gets an internal price for one queue."""
    return bool(rate.rate_class), *specificity((rate.gpu_type, rate.qos, rate.queue, rate.cluster_id))


def _best_rates(
    rates: list[RateValue], rate_class: str, gpu_type: str
) -> list[tuple[Resource, RateValue, Fraction]]:
    """Return the first rate that fits each resource and each type of GPU, with the part that it prices."""
    counts = gpu_counts(gpu_type)
    found = []
    for resource in Resource:
        for name, count in (counts if resource == Resource.GPU else {"": 1}).items():
            fitting = (
                r
                for r in rates
                if r.resource == resource and r.rate_class in ("", rate_class) and r.gpu_type in ("", name)
            )
            if rate := next(fitting, None):
                whole = sum(counts.values()) if resource == Resource.GPU else 1
                found.append((resource, rate, Fraction(count, whole)))
    return found
