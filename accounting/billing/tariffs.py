"""Applies the rules to one owner's usage on one day: which lines it goes to, and what part to each."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

from accounting.billing.models import Funding, Rate, Resource
from accounting.billing.rules import Rules
from accounting.usage.grouping import Grouping
from accounting.usage.periods import DAY, Interval, Period
from scheduler.outcomes import Outcome

# Each resource's column of daily usage, and how many of its units make one hour.
MEASURES = {
    Resource.CORE.value: ("core_seconds", 3600),
    Resource.GPU.value: ("gpu_seconds", 3600),
    Resource.MEMORY.value: ("memory_seconds", 3600 * 1024),
    Resource.NODE.value: ("node_seconds", 3600),
    Resource.BILLING.value: ("billing_seconds", 3600),
}
COLUMNS = tuple(column for column, _ in MEASURES.values())
Shares = tuple[tuple[int, Decimal], ...]


class LineKey(NamedTuple):
    """What stays the same when a month is priced again. Without the cost centre, it names a charge."""

    usage_month: date
    group: str
    cluster_id: int | None
    rate_id: int | None
    first_date: date | None
    manual_id: int | None
    cost_centre_id: int


class Booking(NamedTuple):
    key: LineKey
    column: int  # in COLUMNS
    hours: Fraction  # charged for each unit of that column


@dataclass(eq=False)
class Tariff:
    group: str
    cluster_id: int
    queue: str
    shares: Shares
    bookings: list[Booking]
    # What the part that nobody funds would cost at rates without a class. Its cost centre is 0.
    unfunded: list[Booking]
    # Of the usage; these add up to 1.
    billed: Fraction = Fraction(0)
    waived: Fraction = Fraction(0)
    unpriced: Fraction = Fraction(0)
    unassigned: Fraction = Fraction(0)


class Tariffs:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.grouping = Grouping(clusters=rules.clusters, aliases=rules.aliases)
        self.centres = {centre.pk: centre for centre in rules.centres}
        self._funding: dict[str, list[Funding]] = defaultdict(list)
        for share in rules.funding:
            self._funding[share.group].append(share)
        starts = (row.first_date for rows in (rules.rates, rules.policies, rules.funding) for row in rows)
        ends = (row.last_date for rows in (rules.rates, rules.centres) for row in rows)
        self.changes = sorted(
            {*starts, *(day + DAY for day in ends if day and day < date.max), *self.grouping.change_dates()}
        )
        self._tariff, self._rates_on = cache(self._work_out), cache(self._in_force)
        self.funding_spans = cache(self._funding_spans)

    def cuts(self, days: Period) -> list[date]:
        """The edges of the stretches, within one month, in which no rule changes."""
        return [
            days.first_date,
            *(day for day in self.changes if days.first_date < day < days.end_date),
            days.end_date,
        ]

    def of(self, owner: Any, outcome: str, day: date) -> Tariff:
        changed = bisect_right(self.changes, day)
        day = max([day.replace(day=1), *self.changes[changed - 1 : changed]])
        group = self.grouping.group(owner, day)
        return self._tariff(owner.cluster_id, group, owner.queue, owner.qos, owner.gpu_type, outcome, day)

    def _work_out(
        self, cluster_id: int, group: str, queue: str, qos: str, gpu_type: str, outcome: str, day: date
    ) -> Tariff:
        month, charged = day.replace(day=1), self._charged_share(outcome, day)
        span, shares = next(
            entry for entry in self.funding_spans(cluster_id, group, month) if day < entry[0].end_date
        )
        tariff = Tariff(group, cluster_id, queue, shares, [], [], waived=1 - charged)
        fitting = [
            rate
            for rate in self._rates_on(day)
            if rate.cluster_id in (None, cluster_id) and rate.queue in ("", queue) and rate.qos in ("", qos)
        ]

        def bookings(centre_id: int, rate_class: str, part: Fraction) -> list[Booking]:
            return [
                Booking(
                    LineKey(month, group, cluster_id, rate.pk, span.first_date, None, centre_id),
                    list(MEASURES).index(rate.resource),
                    part * portion / MEASURES[rate.resource][1],
                )
                for rate, portion in _best_rates(fitting, rate_class, gpu_type)
            ]

        rest = charged
        for centre_id, percent in shares:
            part = charged * Fraction(percent) / 100
            rest -= part
            found = bookings(centre_id, self.centres[centre_id].rate_class, part)
            tariff.bookings += found
            tariff.billed += part if found else 0
            tariff.unpriced += 0 if found else part
        if sum(percent for _, percent in shares) < 100:
            tariff.unfunded = bookings(0, "", rest)
        tariff.unassigned += rest if fitting else 0
        tariff.unpriced += 0 if fitting else rest
        return tariff

    def _charged_share(self, outcome: str, day: date) -> Fraction:
        entries = [
            entry for entry in self.rules.policies if entry.outcome == outcome and entry.first_date <= day
        ]
        if not entries:
            return Fraction(outcome != Outcome.NODE_FAILURE)
        return Fraction(max(entries, key=lambda entry: entry.first_date).share) / 100

    def _in_force(self, day: date) -> list[Rate]:
        """The rates of a day, the most specific first."""
        latest = {
            tuple(rate.scope.values()): rate
            for rate in sorted(self.rules.rates, key=lambda rate: rate.first_date)
            if rate.first_date <= day <= (rate.last_date or date.max)
        }
        return sorted(latest.values(), key=_specificity, reverse=True)

    def _funding_spans(self, cluster_id: int, group: str, month: date) -> list[tuple[Period, Shares]]:
        """The month's stretches in which the group's shares stay the same."""
        whole, spans = Interval.MONTH.around(month), list[tuple[Period, Shares]]()
        for day in self.cuts(whole)[:-1]:
            shares = self._shares(cluster_id, group, day)
            if not spans or spans[-1][1] != shares:
                spans[-1:] = [(Period(span.first_date, day), earlier) for span, earlier in spans[-1:]]
                spans.append((Period(day, whole.end_date), shares))
        return spans

    def _shares(self, cluster_id: int, group: str, day: date) -> Shares:
        begun = [row for row in self._funding.get(group, ()) if row.first_date <= day]
        rows = [row for row in begun if row.cluster_id == cluster_id] or [
            row for row in begun if row.cluster_id is None
        ]
        latest = max((row.first_date for row in rows), default=None)
        return tuple(
            sorted(
                (row.cost_centre_id, row.share)
                for row in rows
                if row.first_date == latest
                and row.share
                and day <= (self.centres[row.cost_centre_id].last_date or date.max)
            )
        )


def _specificity(rate: Rate) -> tuple[int, ...]:
    """A class goes first, so that an external customer never gets an internal price for one queue."""
    named = [bool(value) for value in (rate.gpu_type, rate.qos, rate.queue, rate.cluster_id)]
    return bool(rate.rate_class), sum(named), *named


def _best_rates(rates: list[Rate], rate_class: str, gpu_type: str) -> list[tuple[Rate, Fraction]]:
    """For each resource, and each type of GPU, the first rate that fits, with the part that it prices."""
    counts = {
        name: int(count) if count.isdecimal() else 1
        for name, _, count in (part.partition("=") for part in gpu_type.split(","))
    }
    found = []
    for resource in MEASURES:
        for name, count in (counts if resource == Resource.GPU else {"": 1}).items():
            fitting = (
                r
                for r in rates
                if r.resource == resource and r.rate_class in ("", rate_class) and r.gpu_type in ("", name)
            )
            if rate := next(fitting, None):
                found.append((rate, Fraction(count, sum(counts.values()) if resource == Resource.GPU else 1)))
    return found
