"""The source `compute`: what runs held, at their tariffs, with a proof that all of it is accounted for."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from itertools import accumulate
from operator import add, sub
from typing import Any, Self
from zoneinfo import ZoneInfo

import polars as pl

from accounting.billing import money
from accounting.billing.charges.base import Billed, Charged, Labels, Part, Source
from accounting.billing.charges.tariffs import COMPUTE, Booking, Tariff, Tariffs
from accounting.billing.charges.usage import (
    Stored,
    Summed,
    Usage,
    Use,
    members,
    owners_of,
    runs_as_of,
    uses_in,
)
from accounting.billing.lines import Accrual, Accruals, Charge, LineKey
from accounting.billing.rules.snapshots import Rules
from accounting.common import bulk
from accounting.common.periods import Interval, Period
from accounting.common.tables import some
from accounting.usage.resources import COLUMNS, UNSIZED_SHARDS, Resource
from accounting.usage.runs import shards
from accounting.usage.runs.queries import of_owners, overlapping
from accounting.usage.sums import rollup, stamps
from accounting.usage.sums.weighing import Weighing

# A cluster's name, with that of a queue, a group or a type of GPU.
Place = tuple[str, str]
# By tariff and day, the resource-seconds in the order of `COLUMNS`.
_Quantities = dict[Tariff, dict[date, list[int]]]
_NOTHING = (0,) * len(COLUMNS)
_UNITS = Resource.UNIT.position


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
    unpriced_by_queue: dict[Place, Fraction] = field(default_factory=_sums)
    unassigned_by_group: dict[Place, Fraction] = field(default_factory=_sums)
    # The clusters on which some of the unpriced usage holds shards of unknown size.
    unsized_on: set[str] = field(default_factory=set)
    # Billed, but with none of the resources that its rates are for.
    free_by_queue: dict[Place, Fraction] = field(default_factory=_sums)
    # By resource, the hours that are billed at no rate for it: by cluster, and queue or type of GPU.
    uncovered: dict[str, dict[Place, Fraction]] = field(default_factory=lambda: defaultdict(_sums))
    # The stage of credits adds these where allocations are valid: the sums of charges and of their credits.
    credits: dict[str, int] = field(default_factory=dict)
    overdrawn: bool = False

    def parts(self) -> dict[str, Fraction]:
        unpriced, unassigned = (
            sum(part.values(), Fraction(0)) for part in (self.unpriced_by_queue, self.unassigned_by_group)
        )
        return {"billed": self.billed, "waived": self.waived, "unpriced": unpriced, "unassigned": unassigned}

    def holds(self) -> bool:
        # Shares of more than 100% leave less than nothing unassigned.
        is_overfunded = any(seconds < 0 for seconds in self.unassigned_by_group.values())
        return self.usage == sum(self.parts().values()) and not (self.overdrawn or is_overfunded)

    def in_whole_seconds(self) -> dict[str, int]:
        parts = self.parts()
        rounded = money.apportion(round(sum(parts.values())), list(parts.values()))
        return {"usage": self.usage, **dict(zip(parts, rounded, strict=True)), **self.credits}

    def gaps(self) -> Iterator[str]:
        if unpriced := self.unpriced_by_queue:
            yield f"Usage is unpriced, as no rate applies to it: {listed(unpriced, 'queue')}."
        yield from map(shards.unsized_message, sorted(self.unsized_on))
        if unassigned := self.unassigned_by_group:
            yield f"Usage is unassigned, as no cost centre funds it: {listed(unassigned, 'group')}."


@dataclass(frozen=True, kw_only=True)
class ChargedUsage(Charged):
    """Compute's charges, with the usage behind them."""

    proof: Proof
    # All usage, charged or not, by a group's name or a cost centre's id. Units are in their stored scale.
    core_seconds: Mapping[str | int, Fraction]
    units: Mapping[str | int, Fraction]
    quantities: _Quantities  # without those of waived runs

    def accruals(self, funded: Iterable[Charge], days: Period) -> Accruals:
        """Follow each tariff's daily quantities, since usage is not even."""
        by_group = defaultdict(list)
        for tariff in self.quantities:
            by_group[tariff.group].append(tariff)
        return {group: self._accruals(tariffs, days) for group, tariffs in by_group.items()}

    def _accruals(self, tariffs: Iterable[Tariff], days: Period) -> Iterator[Accrual]:
        for tariff in tariffs:
            worths: dict[tuple[LineKey | None, int], Fraction] = defaultdict(Fraction)
            worths[None, _UNITS] = (1 - tariff.waived) / Resource.UNIT.per_hour
            # Two types of GPU at one rate are two bookings for one line.
            for booking in tariff.bookings + tariff.unfunded:
                worths[booking.key, booking.column] += booking.money
            totals: dict[int, list[int]] = {}
            for (key, column), worth in worths.items():
                if column not in totals:
                    daily = [0] * (days.end_date - days.first_date).days
                    for day, amounts in self.quantities[tariff].items():
                        daily[(day - days.first_date).days] = amounts[column]
                    totals[column] = [0, *accumulate(daily)]
                if worth and totals[column][-1]:
                    in_units = column == _UNITS
                    yield Accrual(
                        key, totals[column], worth, tariff, tariff.cluster_id, tariff.queue, in_units
                    )


class Compute(Source):
    """Prices the given usage, or else today's.

    Its charges name their cost centres already: a rate depends on the payer's class, and a run's project,
    account or user can have funding of its own.
    """

    name = COMPUTE
    labels = Labels(
        "Usage",
        charge_category="Usage",
        charge_frequency="Usage-Based",
        note="Hours are this cost centre’s share of the hours charged. Each charge is rounded once and then "
        "shared out, so an amount can differ slightly from hours × price.",
        units={
            Resource.CORE: "Core-Hours",
            Resource.GPU: "GPU-Hours",
            Resource.MEMORY: "GiB-Hours",
            Resource.NODE: "Node-Hours",
            Resource.BILLING: "Unit-Hours",
            Resource.UNIT: "Service Units",
        },
    )

    def __init__(self, rules: Rules, usage: Usage | None = None) -> None:
        super().__init__(rules)
        self.tariffs, self.usage = Tariffs(rules), usage or Stored(rules)
        self._rates = {rate.pk: rate for rate in rules.rates}
        self._clusters = {cluster.pk: cluster.name for cluster in rules.clusters}
        self._rated = {Resource(rate.resource) for rate in rules.rates}

    @classmethod
    def as_issued(cls, rules: Rules, groups: Collection[str] | None = None) -> Self:
        return cls(rules, Summed(rules, ["1 = 1"] if groups is None else of_owners(members(rules, groups))))

    @property
    def first_date(self) -> date:
        return self.usage.first_date

    def stamps(self) -> Mapping[date, str]:
        return stamps.current()

    def charges(self, days: Period, *, by_day: bool = False) -> ChargedUsage:
        if by_day:
            cuts = [*(day.first_date for day in days.split(Interval.DAY)), days.end_date]
        else:
            cuts = self.tariffs.cuts(days)
        quantities: _Quantities = defaultdict(dict)
        proof, core_seconds, units = Proof(), _sums(), _sums()
        self._count(quantities, self.usage.uses(cuts), add)
        for tariff, amounts in _totals(quantities):
            proof.usage += amounts[0]
            core_seconds[tariff.group] += amounts[0]
            units[tariff.group] += amounts[_UNITS]
            for centre_id, percent in tariff.shares:
                core_seconds[centre_id] += amounts[0] * (share := Fraction(percent) / 100)
                units[centre_id] += amounts[_UNITS] * share
        proof.waived += self._count(quantities, self.usage.waived(days), sub)
        bookings: dict[LineKey, Booking] = {}
        tariffs: dict[LineKey, list[Tariff]] = defaultdict(list)
        for tariff, amounts in _totals(quantities):
            self._prove(proof, tariff, amounts)
            for booking in tariff.price(amounts):
                if booking.hours:
                    tariffs[booking.key].append(tariff)
                    if earlier := bookings.get(booking.key):
                        booking = earlier._replace(hours=earlier.hours + booking.hours)
                    bookings[booking.key] = booking
        return ChargedUsage(
            list(self._charges(bookings.values(), tariffs)),
            gaps=list(proof.gaps()),
            uncosted=set(_uncosted(quantities)),
            proof=proof,
            core_seconds=core_seconds,
            units=units,
            quantities=quantities,
        )

    def trace(self, key: LineKey, billed: Billed) -> dict[int, Part]:
        """Return each run's part of a line, by the run's id. Its facts are the run's columns and user."""
        rules, month = self.rules, Interval.MONTH.around(key.usage_month)
        during = f"cluster_id = {key.cluster_id} AND {overlapping(month, ZoneInfo(rules.zone))}"
        conditions = [f"{among} AND {during}" for among in of_owners(members(rules, [key.group]))]
        parts: dict[int, Part] = {}
        with bulk.Bulk() as io:
            for runs in runs_as_of(io, rules.last_turns, conditions):
                rows = {row["id"]: row for row in runs.to_dicts()}
                for run_id, use, tariff, bookings in self.by_run(runs):
                    share = billed(tariff, use.day)
                    for booking in (each for each in bookings if each.key == key):
                        facts = rows[run_id] | {"user": self.usage.owners[use.owner_id].user}
                        _, hours, amount = parts.get(run_id, (facts, 0, 0))
                        parts[run_id] = Part(
                            facts, hours + share * booking.hours, amount + share * booking.money
                        )
        return parts

    def by_run(self, runs: pl.DataFrame) -> Iterator[tuple[int, Use, Tariff, list[Booking]]]:
        """Price each day of each run, and yield the run's id, its use and tariff, and its exact amounts.

        The amounts include the part that nobody funds. A waived run's are zero.
        """
        waived, owner_ids = set(self.rules.waived_runs), dict(runs.select("id", "owner_id").iter_rows())
        owners = owners_of(self.rules, among=set(owner_ids.values()))
        with bulk.Bulk() as io:
            weighing = Weighing(io, self.rules.weights_by_cluster)
            days = rollup.daily_rows(runs, ZoneInfo(self.rules.zone), weighing, by="id")
        for use in uses_in(days):
            run_id = use.owner_id
            if any(use.amounts) and (owner := owners.get(owner_ids[run_id])):
                tariff = self.tariffs.of(owner, use.outcome, use.day)
                bookings = tariff.price(_NOTHING if run_id in waived else use.amounts, unfunded=True)
                yield run_id, use._replace(owner_id=owner.id), tariff, list(bookings)

    def _count(
        self, quantities: _Quantities, uses: Iterable[Use], operation: Callable[[int, int], int]
    ) -> int:
        """Add the uses to the quantities, or take them away, and return their core-seconds."""
        core_seconds = 0
        for day, owner_id, outcome, amounts in uses:
            # An owner that is missing belongs to a cluster that is newer than the rules.
            if owner := self.usage.owners.get(owner_id):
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

    def _charges(
        self, bookings: Iterable[Booking], tariffs: Mapping[LineKey, Sequence[Tariff]]
    ) -> Iterator[Charge]:
        payers = self.tariffs.payers
        # All the lines of one charge show the days of its first payer.
        days: dict[LineKey, Period] = {}
        for booking in sorted(bookings, key=lambda each: payers.centres[each.key.cost_centre_id].code):
            key, rate = booking.key, self._rates[booking.key.rate_id or 0]
            spans = payers.spans(key.cluster_id, key.group, key.part, key.usage_month)
            span, shares = next(each for each in spans if each[0].first_date == key.first_date)
            if (whole := key.charge) not in days:
                days[whole] = self.tariffs.days_of(key, span, tariffs[key])
            yield Charge(
                key,
                rate.description,
                booking.money,
                days[whole],
                quantity=booking.hours,
                price=rate.price,
                resource=rate.resource,
                cluster_name=self._clusters[key.cluster_id or 0],
                share=dict(shares)[key.cost_centre_id],
                last_date=span.last_date,
            )


def _totals(quantities: _Quantities) -> Iterator[tuple[Tariff, list[int]]]:
    return ((tariff, list(map(sum, zip(*days.values(), strict=True)))) for tariff, days in quantities.items())


def _uncosted(quantities: _Quantities) -> Iterator[str | int]:
    for tariff, days in quantities.items():
        if (tariff.unpriced or tariff.unassigned) and any(map(any, days.values())):
            yield tariff.group
            if tariff.unpriced:
                yield from (centre_id for centre_id, _ in tariff.shares)


def listed(amounts: Mapping[Place, Fraction], what: str, *, unit: str = "core-hour", per: int = 3600) -> str:
    """Name the places with the most usage, for a message."""
    largest = sorted(amounts.items(), key=lambda item: -item[1])
    return some(
        [
            f"{float(used / per):,.2f} {unit}s of {what} {name or '(none)'} on {cluster}"
            for (cluster, name), used in largest
        ]
    )
