"""The source `compute`: what runs held, at their tariffs, with a proof that all of it is accounted for."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from itertools import accumulate
from operator import add, sub
from typing import Self
from zoneinfo import ZoneInfo

import polars as pl

from accounting.billing.charges.base import Billed, Charged, Labels, Part, Source
from accounting.billing.charges.proof import Proof, sums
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
from accounting.billing.funding import surcharged
from accounting.billing.lines import Accrual, Accruals, Charge, LineKey
from accounting.billing.rules.snapshots import Rules
from accounting.common import bulk
from accounting.common.periods import Interval, Period
from accounting.usage.resources import COLUMNS, Resource
from accounting.usage.runs.queries import of_owners, overlapping
from accounting.usage.sums import rollup, stamps
from accounting.usage.sums.weighing import Weighing

# By tariff and day, the resource-seconds in the order of `COLUMNS`.
_Quantities = dict[Tariff, dict[date, list[int]]]
_NOTHING = (0,) * len(COLUMNS)
_UNITS = Resource.UNIT.position


@dataclass(frozen=True, kw_only=True)
class ChargedUsage(Charged):
    """Compute's charges, with the usage behind them. The proof gives its gaps, once allocations are drawn."""

    proof: Proof
    # All usage, charged or not, by a group's name or a cost centre's id. Units are in their stored scale.
    core_seconds: Mapping[str | int, Fraction]
    units: Mapping[str | int, Fraction]
    quantities: _Quantities  # without those of waived runs
    has_tiers: bool  # so that usage at a price of 0 may count towards one

    def accruals(self, funded: Iterable[Charge], days: Period) -> Accruals:
        """Follow each tariff's daily quantities, since usage is not even."""
        by_group = defaultdict(list)
        for tariff in self.quantities:
            by_group[tariff.group].append(tariff)
        return {group: self._accruals(tariffs, days) for group, tariffs in by_group.items()}

    def _accruals(self, tariffs: Iterable[Tariff], days: Period) -> Iterator[Accrual]:
        for tariff in tariffs:
            terms, scope = tariff.terms, tariff.scope
            place = scope.cluster_id, scope.queue, scope.qos
            bookings = _added(tariff.bookings + tariff.unfunded)
            totals = {
                column: self._running_total(tariff, column, days)
                for column in {_UNITS, *(each.column for each in bookings)}
            }
            for free_by, part in terms.drawing.items():
                if part and totals[_UNITS][-1]:
                    worth, in_units = part / Resource.UNIT.per_hour, _UNITS in terms.paid_by_units
                    yield Accrual(None, totals[_UNITS], worth, tariff, *place, in_units, free_by)
            for each in bookings:
                if each.hours and totals[each.column][-1] and (each.price or self.has_tiers):
                    own = (each.key, totals[each.column], each.money, tariff, *place)
                    yield Accrual(
                        *own, each.column in terms.paid_by_units, priced=each.hours, factor=each.factor
                    )

    def _running_total(self, tariff: Tariff, column: int, days: Period) -> list[int]:
        daily = [0] * days.length
        for day, amounts in self.quantities[tariff].items():
            daily[(day - days.first_date).days] = amounts[column]
        return [0, *accumulate(daily)]


class Compute(Source):
    """Prices the given usage, or else today's.

    Its charges name their cost centres already: a rate depends on the payer's class, and a run's project,
    account or user can have funding of its own.
    """

    name = COMPUTE
    labels = Labels(
        "Compute",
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
        self._clusters = {cluster.pk: cluster.name for cluster in rules.clusters}

    @classmethod
    def as_issued(cls, rules: Rules, groups: Collection[str] | None = None) -> Self:
        return cls(rules, Summed(rules, ["1 = 1"] if groups is None else of_owners(members(rules, groups))))

    @property
    def first_date(self) -> date:
        return self.usage.first_date

    @property
    def first_priced(self) -> date:
        return max(self.first_date, min((rate.first_date for rate in self.rules.rates), default=date.max))

    def stamps(self) -> Mapping[date, str]:
        return stamps.current()

    def charges(self, days: Period, *, by_day: bool = False) -> ChargedUsage:
        if by_day:
            cuts = [*(day.first_date for day in days.split(Interval.DAY)), days.end_date]
        else:
            cuts = self.tariffs.cuts(days)
        quantities: _Quantities = defaultdict(dict)
        proof, core_seconds, units = Proof(), sums(), sums()
        self._count(quantities, self.usage.uses(cuts), add)
        for tariff, amounts in _totals(quantities):
            proof.usage += amounts[0]
            core_seconds[tariff.group] += amounts[0]
            units[tariff.group] += amounts[_UNITS]
            for centre_id, percent in tariff.shares:
                core_seconds[centre_id] += amounts[0] * (share := Fraction(percent) / 100)
                units[centre_id] += amounts[_UNITS] * share
        proof.waived += self._count(quantities, self.usage.waived(days), sub)
        bookings: list[Booking] = []
        tariffs: dict[LineKey, list[Tariff]] = defaultdict(list)
        for tariff, amounts in _totals(quantities):
            proof.add(tariff, amounts, self._clusters[tariff.scope.cluster_id])
            for booking in tariff.price(amounts):
                if booking.hours:
                    tariffs[booking.key].append(tariff)
                    bookings.append(booking)
        return ChargedUsage(
            list(self._charges(_added(bookings), tariffs)),
            uncosted=set(_unpriced(quantities)),
            proof=proof,
            core_seconds=core_seconds,
            units=units,
            quantities=quantities,
            has_tiers=bool(self.rules.tiers),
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
                tariff = self.tariffs.of(owner, use.outcome, use.held, use.day)
                bookings = tariff.price(_NOTHING if run_id in waived else use.amounts, unfunded=True)
                yield run_id, use._replace(owner_id=owner.id), tariff, list(bookings)

    def _count(
        self, quantities: _Quantities, uses: Iterable[Use], operation: Callable[[int, int], int]
    ) -> int:
        """Add the uses to the quantities, or take them away, and return their core-seconds."""
        core_seconds = 0
        for day, owner_id, outcome, held, amounts in uses:
            # An owner that is missing belongs to a cluster that is newer than the rules.
            if owner := self.usage.owners.get(owner_id):
                days = quantities[self.tariffs.of(owner, outcome, held, day)]
                days[day] = list(map(operation, days.get(day, _NOTHING), amounts))
                core_seconds += amounts[0]
        return core_seconds

    def _charges(
        self, bookings: Iterable[Booking], tariffs: Mapping[LineKey, Sequence[Tariff]]
    ) -> Iterator[Charge]:
        payers = self.tariffs.payers
        # All the lines of one charge show the days of its first payer.
        days: dict[LineKey, Period] = {}
        for booking in sorted(bookings, key=lambda each: payers.centres[each.key.cost_centre_id].code):
            key, rate = booking.key, self.tariffs.rates[booking.key.rate_id or 0]
            first = key.first_date or key.usage_month
            spans = payers.spans(key.cluster_id, key.group, key.part, key.usage_month)
            span, shares = next(each for each in spans if first < each[0].end_date)
            stretch, factor = self.tariffs.stretch_of(key.cost_centre_id, rate.pk, span, first)
            if (whole := key.charge) not in days:
                days[whole] = self.tariffs.days_of(key, span, tariffs[key])
            charge = Charge(
                key,
                rate.description,
                booking.money / booking.factor,
                stretch.within(days[whole]) or stretch,
                quantity=booking.hours,
                price=rate.price,
                resource=rate.resource,
                cluster_name=self._clusters[key.cluster_id or 0],
                share=dict(shares)[key.cost_centre_id],
                last_date=stretch.last_date,
            )
            yield surcharged(charge, factor)


def _added(bookings: Iterable[Booking]) -> list[Booking]:
    """Add up the bookings for each line, such as those of two types of GPU at one rate."""
    found: dict[LineKey, Booking] = {}
    for each in bookings:
        earlier = found.get(each.key)
        found[each.key] = earlier._replace(hours=earlier.hours + each.hours) if earlier else each
    return list(found.values())


def _totals(quantities: _Quantities) -> Iterator[tuple[Tariff, list[int]]]:
    return ((tariff, list(map(sum, zip(*days.values(), strict=True)))) for tariff, days in quantities.items())


def _unpriced(quantities: _Quantities) -> Iterator[str | int]:
    for tariff, days in quantities.items():
        if tariff.terms.unpriced and any(map(any, days.values())):
            yield tariff.group
            yield from (centre_id for centre_id, _ in tariff.shares)
