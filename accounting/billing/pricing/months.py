"""Pricing: turns usage into statement lines, with a proof that all of it is accounted for."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from functools import cached_property
from operator import add, sub
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from accounting.billing import money
from accounting.billing.allocations import pots
from accounting.billing.allocations.credits import Crediting, exceeded
from accounting.billing.allocations.drawing import Draw
from accounting.billing.charges import usage
from accounting.billing.charges.tariffs import Booking, LineKey, Tariff, Tariffs
from accounting.billing.charges.usage import Use
from accounting.billing.models import StatementLine
from accounting.billing.rules.snapshots import Rules
from accounting.billing.rules.values import EntryValue, RateValue
from accounting.common import bulk
from accounting.common.periods import DAY, Interval, Period
from accounting.common.tables import some
from accounting.usage import rollup, shards
from accounting.usage.resources import COLUMNS, UNSIZED_SHARDS, Resource
from accounting.usage.weighing import Weighing

Lines = dict[LineKey, StatementLine]
Place = tuple[str, str]
_NOTHING = (0,) * len(COLUMNS)


def _sums() -> dict[Any, Fraction]:
    return defaultdict(Fraction)


@dataclass
class Proof:
    """Where a month's core-seconds went: billed, waived, unpriced or unassigned.

    `usage` is summed apart from the rest, so the equation can fail.
    """

    usage: int = 0
    billed: Fraction = Fraction(0)
    waived: Fraction = Fraction(0)
    unpriced_by_queue: dict[Place, Fraction] = field(default_factory=_sums)  # cluster and queue
    unassigned_by_group: dict[Place, Fraction] = field(default_factory=_sums)  # cluster and group
    # The clusters on which some of the unpriced usage holds shards of unknown size.
    unsized_on: set[str] = field(default_factory=set)
    # Billed, but with none of the resources that its rates are for.
    free_by_queue: dict[Place, Fraction] = field(default_factory=_sums)
    # By resource, the hours that are billed at no rate for it: by cluster, and queue or type of GPU.
    uncovered: dict[str, dict[Place, Fraction]] = field(default_factory=lambda: defaultdict(_sums))
    # Where allocations are valid: the charges and their credits, in minor units.
    credits: dict[str, int] = field(default_factory=dict)
    overdrawn: bool = False

    def parts(self) -> dict[str, Fraction]:
        unpriced, unassigned = (
            sum(part.values(), Fraction(0)) for part in (self.unpriced_by_queue, self.unassigned_by_group)
        )
        return {"billed": self.billed, "waived": self.waived, "unpriced": unpriced, "unassigned": unassigned}

    def holds(self) -> bool:
        return self.usage == sum(self.parts().values()) and not self.overdrawn

    def in_whole_seconds(self) -> dict[str, int]:
        parts = self.parts()
        rounded = money.apportion(round(sum(parts.values())), list(parts.values()))
        return {"usage": self.usage, **dict(zip(parts, rounded, strict=True)), **self.credits}


def credit_equation(proof: dict[str, int], currency: str) -> str:
    """The part of a stored proof that is about allocations, if it has one."""
    if "charged_minor" not in proof:
        return ""
    charged, credited = (
        money.from_minor(proof[key], currency) for key in ("charged_minor", "credited_minor")
    )
    return (
        f"{currency}: charged {charged:,} = covered by allocations {credited:,} + due {charged - credited:,}"
    )


@dataclass
class Priced:
    """Unsaved lines of the kinds `usage` and `credit`, for some days of one month."""

    lines: Lines
    proof: Proof
    # All usage, charged or not: by group, and by the cost centre that funds it.
    group_core_seconds: dict[str, Fraction]
    centre_core_seconds: dict[int, Fraction]
    # The same for service units, in their stored scale: by a group's name or a cost centre's id.
    units: dict[str | int, Fraction] = field(default_factory=_sums)
    # By tariff and day, what is charged.
    quantities: dict[Tariff, dict[date, list[int]]] = field(default_factory=lambda: defaultdict(dict))
    draws: list[Draw] = field(default_factory=list)
    # Of the pots that go on after these days, all that has been taken.
    drawn: dict[pots.Pot, Fraction] = field(default_factory=dict)


class Pricing:
    """Prices any number of months under one set of rules."""

    def __init__(self, rules: Rules, source: usage.Source | None = None) -> None:
        self.rules, self.tariffs, self.source = rules, Tariffs(rules), source or usage.Stored(rules)
        self._rates: dict[int | None, RateValue] = {rate.pk: rate for rate in rules.rates}
        self._clusters: dict[int | None, str] = {cluster.pk: cluster.name for cluster in rules.clusters}
        self._drawn: dict[date, dict[pots.Pot, Fraction]] = {}
        self._rated = {Resource(rate.resource) for rate in rules.rates}

    @cached_property
    def owners(self) -> dict[int, Any]:
        return usage.owners_of(self.rules, among=getattr(self.source, "owners", None))

    def period(self, period: Period) -> list[Priced]:
        """The source's usage, with its credits, a month at a time."""
        return [self._days(days) for days in period.split(Interval.MONTH)]

    def _days(self, days: Period) -> Priced:
        allocations = self.rules.allocations
        if not any(any(pots.spans(each, days)) for each in allocations):
            return self.price(self.source.uses(self.tariffs.cuts(days)), waived=self.source.waived(days))
        before, cuts = (
            self._drawn_before(days.first_date),
            [day.first_date for day in days.split(Interval.DAY)],
        )
        priced = self.price(self.source.uses([*cuts, days.end_date]), waived=self.source.waived(days))
        credits = Crediting(
            rules=self.rules, days=days, quantities=priced.quantities, charges=priced.lines, before=before
        )
        charged = sum(line.amount_minor for line in priced.lines.values())
        priced.lines, priced.draws = priced.lines | credits.lines, credits.draws
        credited = -sum(line.amount_minor for line in credits.lines.values())
        priced.proof.credits = {"charged_minor": charged, "credited_minor": credited}
        priced.proof.overdrawn = exceeded(priced.lines, priced.draws)
        after = {**before, **{draw.pot: draw.before + draw.used for draw in priced.draws}}
        priced.drawn = self._drawn[days.end_date] = {
            pot: used for pot, used in after.items() if pot.span.end_date > days.end_date
        }
        return priced

    def _drawn_before(self, day: date) -> dict[pots.Pot, Fraction]:
        """It goes back for as long as some allocation carries over, and prices forwards from there."""
        first = day
        while (
            first > self.source.first_date
            and pots.carry_into(self.rules.allocations, first)
            and not self._knows_drawn(first)
        ):
            first = (first - DAY).replace(day=1)
        self.period(Period(first, day))
        return self._drawn.get(day, {})

    def _knows_drawn(self, day: date) -> bool:
        return day in self._drawn

    def by_run(self, runs: pl.DataFrame) -> Iterator[tuple[int, Use, Tariff, list[Booking]]]:
        """Each day of each run, priced: the run's id, its use and tariff, and its exact amounts.

        These include the part that nobody funds. A waived run's are zero.
        """
        waived, owner_ids = set(self.rules.waived_runs), dict(runs.select("id", "owner_id").iter_rows())
        owners = usage.owners_of(self.rules, among=set(owner_ids.values()))
        with bulk.Bulk() as io:
            weighing = Weighing(io, self.rules.weights_by_cluster)
            days = rollup.daily_rows(runs, ZoneInfo(self.rules.zone), weighing, by="id")
        for use in usage.uses_in(days):
            run_id = use.owner_id
            if any(use.amounts) and (owner := owners.get(owner_ids[run_id])):
                tariff = self.tariffs.of(owner, use.outcome, use.day)
                charged = _NOTHING if run_id in waived else use.amounts
                yield (
                    run_id,
                    use._replace(owner_id=owner.id),
                    tariff,
                    list(tariff.price(charged, unfunded=True)),
                )

    def price(self, uses: Iterable[Use], *, waived: Iterable[Use] = ()) -> Priced:
        """`waived` is the part of `uses` that belongs to waived runs."""
        priced = Priced({}, Proof(), _sums(), _sums())
        self._count(priced.quantities, uses, add)
        for tariff, amounts in _totals(priced.quantities):
            units = amounts[Resource.UNIT.position]
            priced.proof.usage += amounts[0]
            priced.group_core_seconds[tariff.group] += amounts[0]
            priced.units[tariff.group] += units
            for centre_id, percent in tariff.shares:
                priced.centre_core_seconds[centre_id] += amounts[0] * (share := Fraction(percent) / 100)
                priced.units[centre_id] += units * share
        priced.proof.waived += self._count(priced.quantities, waived, sub)
        bookings: dict[LineKey, Booking] = {}
        sources: dict[LineKey, list[Tariff]] = defaultdict(list)
        for tariff, amounts in _totals(priced.quantities):
            self._prove(priced.proof, tariff, amounts)
            for booking in tariff.price(amounts):
                sources[booking.key] += [tariff] * bool(booking.hours)
                if earlier := bookings.get(booking.key):
                    bookings[booking.key] = earlier._replace(hours=earlier.hours + booking.hours)
                elif booking.hours:
                    bookings[booking.key] = booking
        charges = defaultdict(list)
        for key in sorted(bookings, key=lambda key: self.tariffs.centres[key.cost_centre_id].code):
            charges[key.charge].append(bookings[key])
        for parts in charges.values():
            priced.lines |= self._split(parts, sources)
        return priced

    def manual_lines(self, entries: Iterable[EntryValue]) -> Lines:
        currency = self.rules.currency
        return {
            LineKey(
                entry.month, entry.group, None, None, None, entry.pk, entry.cost_centre_id
            ): StatementLine(
                kind=StatementLine.Kind.MANUAL,
                usage_month=entry.month,
                group=entry.group,
                manual_id=entry.pk,
                description=entry.reason,
                amount_minor=money.to_minor(entry.amount, currency),
                currency=currency,
            )
            for entry in entries
        }

    def minor_per_hour(self, rate_id: int | None) -> Fraction:
        return Fraction(self._rates[rate_id].price) * 10 ** money.places(self.rules.currency)

    def _count(
        self,
        quantities: dict[Tariff, dict[date, list[int]]],
        uses: Iterable[Use],
        operation: Callable[[int, int], int],
    ) -> int:
        """Adds the uses to the quantities, or takes them away. Gives their core-seconds."""
        core_seconds = 0
        for day, owner_id, outcome, amounts in uses:
            # An owner that is missing belongs to a cluster that is newer than the rules.
            if owner := self.owners.get(owner_id):
                days = quantities[self.tariffs.of(owner, outcome, day)]
                days[day] = list(map(operation, days.get(day, _NOTHING), amounts))
                core_seconds += amounts[0]
        return core_seconds

    def _prove(self, proof: Proof, tariff: Tariff, amounts: list[int]) -> None:
        seconds, cluster = amounts[0], self._clusters[tariff.cluster_id]
        proof.billed += seconds * tariff.billed
        proof.waived += seconds * tariff.waived
        if seconds and tariff.unpriced:
            proof.unpriced_by_queue[cluster, tariff.queue] += seconds * tariff.unpriced
            if tariff.gpu_type == UNSIZED_SHARDS:
                proof.unsized_on.add(cluster)
        if seconds and tariff.unassigned:
            proof.unassigned_by_group[cluster, tariff.group] += seconds * tariff.unassigned
        if seconds and tariff.billed and not any(amounts[booking.column] for booking in tariff.bookings):
            proof.free_by_queue[cluster, tariff.queue] += seconds * tariff.billed
        for resource in self._rated:
            if (amount := amounts[resource.position]) and (part := tariff.uncovered(resource)):
                where = tariff.gpu_type if resource == Resource.GPU else tariff.queue
                proof.uncovered[resource][cluster, where] += amount * part / resource.per_hour

    def _split(self, parts: list[Booking], sources: dict[LineKey, list[Tariff]]) -> Lines:
        """Rounds one charge once, and shares it out among its cost centres."""
        month, group, cluster_id, rate_id, first_date, *_ = parts[0].key
        rate, total_hours = self._rates[rate_id], sum(part.hours for part in parts)
        total = money.to_minor(sum((part.money for part in parts), Fraction(0)), self.rules.currency)
        amounts = money.apportion(total, [total * part.hours / total_hours for part in parts])
        span, shares = next(
            each
            for each in self.tariffs.funding_spans(cluster_id, group, month, parts[0].key.part)
            if each[0].first_date == first_date
        )
        days = self.tariffs.days_of(parts[0].key, span, sources[parts[0].key])
        return {
            part.key: StatementLine(
                kind=StatementLine.Kind.USAGE,
                usage_month=month,
                group=group,
                cluster_id=cluster_id,
                cluster_name=self._clusters[cluster_id],
                resource=rate.resource,
                description=rate.description,
                rate_id=rate_id,
                first_date=span.first_date,
                last_date=span.last_date,
                rate_first_date=days.first_date,
                rate_last_date=days.last_date,
                part=part.key.part,
                share=dict(shares)[part.key.cost_centre_id],
                micro_hours=money.round_half_up(part.hours * 10**6),
                price=rate.price,
                amount_minor=amount,
                currency=self.rules.currency,
            )
            for part, amount in zip(parts, amounts, strict=True)
        }


def _totals(quantities: dict[Tariff, dict[date, list[int]]]) -> Iterator[tuple[Tariff, list[int]]]:
    return ((tariff, list(map(sum, zip(*days.values(), strict=True)))) for tariff, days in quantities.items())


def gaps(proof: Proof) -> Iterator[str]:
    if proof.unpriced_by_queue:
        yield f"Usage is unpriced, as no rate applies to it: {listed(proof.unpriced_by_queue, 'queue')}."
    yield from map(shards.unsized_message, sorted(proof.unsized_on))
    if proof.unassigned_by_group:
        yield (
            f"Usage is unassigned, as no cost centre funds it: {listed(proof.unassigned_by_group, 'group')}."
        )


def listed(amounts: Mapping[Place, Fraction], what: str, *, unit: str = "core-hour", per: int = 3600) -> str:
    largest = sorted(amounts.items(), key=lambda item: -item[1])
    return some(
        [
            f"{float(used / per):,.2f} {unit}s of {what} {name or '(none)'} on {cluster}"
            for (cluster, name), used in largest
        ]
    )
