"""The one rule of when a group is stopped for a job. The gate's file, `GrpJobs` and pages all follow it."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import StrEnum
from functools import cache, cached_property
from typing import NamedTuple

from django.utils import timezone

from accounting.billing.allocations.balances import balances
from accounting.billing.budgets.spending import Status, statuses
from accounting.billing.charges.tariffs import COMPUTE, Tariffs
from accounting.billing.funding import Shares
from accounting.billing.models import Budget
from accounting.billing.pricing.pots import Pot, pots
from accounting.billing.pricing.summaries import pot_name
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY, Period, midnight
from accounting.slurm.costs import ANY_TYPE, Classes, Cost, Costs, Place
from accounting.slurm.models import BilledGroup, opted_in


class State(StrEnum):
    FREE = "free"
    OPEN = "open"
    EMPTY = "empty"  # no allocation that covers it has anything left
    LIMITED = "limited"  # a limit is used up

    @property
    def stops(self) -> bool:
        return self in (State.EMPTY, State.LIMITED)


class Pool(NamedTuple):
    """What is left of an allocation or of a limit."""

    source: Pot | Status
    left: Decimal
    payer: int | None = None  # its position among the shares, if it is a cost centre's

    @property
    def shape(self) -> Hashable:
        """Return all that verdicts depend on, which most groups have in common."""
        if isinstance(self.source, Status):
            return self.source.budget.unit, self.payer, self.left > 0
        given = self.source.allocation
        return given.unit, given.queue, given.qos, self.payer, self.left > 0, Pot


class Verdict(NamedTuple):
    state: State
    cost: Cost
    # The positions in `Standing.pools` of what an open job draws on.
    allocations: tuple[int, ...] = ()
    limits: tuple[int, ...] = ()
    needs_allocation: bool = True


@dataclass(frozen=True, eq=False)
class Verdicts:
    """A verdict for each place of a cluster. Groups that are alike share one of these."""

    by_place: dict[Place, Verdict]
    in_use: set[Place]

    def where(self, *states: State) -> list[Place]:
        return [place for place, each in self.by_place.items() if each.state in states]

    @cached_property
    def states(self) -> set[State]:
        return {each.state for each in self.by_place.values()}

    @cached_property
    def felt(self) -> set[State]:
        """Return the states worth telling. A pool for each queue is no stop for queues that don't exist."""
        return {self.by_place[place].state for place in self.in_use}


class Standing(NamedTuple):
    """A group on one cluster and day, or a part of it that has payers of its own."""

    group: str
    part: str
    pools: list[Pool]
    verdicts: Verdicts

    @property
    def is_stopped_somewhere(self) -> bool:
        return any(each.stops for each in self.verdicts.felt)


def has_nothing_left(standings: Collection[Standing]) -> bool:
    """Tell whether a group can run no job on a cluster but a free one."""
    is_open = any(State.OPEN in each.verdicts.states for each in standings)
    return not is_open and any(each.is_stopped_somewhere for each in standings)


class Gate:
    """Judges those of some groups that are opted in, today and tomorrow, by what has been used until now."""

    def __init__(self, groups: Iterable[str], *, today: date) -> None:
        self.groups, self.today = opted_in(groups), today
        self._billed = set(BilledGroup.objects.values_list("group", flat=True))
        self._verdicts: dict[Hashable, Verdicts] = {}
        self._sources, self.costs = cache(self._sources_on), cache(self._costs)

    @cached_property
    def tariffs(self) -> Tariffs:
        return Tariffs(Rules.current())

    def standings(self, cluster_id: int, group: str, day: date | None = None) -> list[Standing]:
        """Return the standing of a group, and then those of its parts. It has none unless it is opted in."""
        if group not in self.groups:
            return []
        day, payers = day or self.today, self.tariffs.payers
        parts = {part: payers.shares(cluster_id, group, part, day) for part in ("", *payers.parts(group))}
        return [
            self._standing(cluster_id, group, part, shares, day)
            for part, shares in parts.items()
            if shares or not part
        ]

    def _standing(self, cluster_id: int, group: str, part: str, shares: Shares, day: date) -> Standing:
        holders = [(None, group), *enumerate(centre_id for centre_id, _ in shares)]
        pools = [
            Pool(source, left, payer)
            for payer, holder in holders
            for source, left in self._sources(day).get(holder, ())
            if isinstance(source, Status) or source.allocation.cluster_id in (None, cluster_id)
        ]
        classes = tuple((self.tariffs.payers.centres[pk].rate_class, percent) for pk, percent in shares)
        is_billed = group in self._billed
        key = (cluster_id, day, classes, is_billed, *(pool.shape for pool in pools))
        if key not in self._verdicts:
            self._verdicts[key] = _judge_all(self.costs(cluster_id, day), classes, pools, is_billed=is_billed)
        return Standing(group, part, pools, self._verdicts[key])

    def _costs(self, cluster_id: int, day: date) -> Costs:
        return Costs(self.tariffs, cluster_id, day)

    def _sources_on(self, day: date) -> dict[object, list[tuple[Pot | Status, Decimal]]]:
        """Return the running allocations and limits with what is left, by group or by cost centre's id."""
        found: dict[object, list[tuple[Pot | Status, Decimal]]] = defaultdict(list)
        given = [each for each in self.tariffs.rules.allocations if each.pays_for(COMPUTE)]
        for pot in pots(given, Period(day, day + DAY), self.groups):
            # A pot that begins tomorrow, or whose group has yet to run a job, has no balance and is full.
            left = self._left.get(pot_name(pot), pot.allocation.amount)
            found[pot.group or pot.allocation.cost_centre_id].append((pot, left))
        for status in self._limits:
            if (budget := status.budget).first_date <= day <= budget.last_date:
                found[budget.group or budget.cost_centre_id].append((status, max(status.left, Decimal(0))))
        return found

    @cached_property
    def _left(self) -> dict[str, Decimal]:
        holders = {each.cost_centre_id for each in self.tariffs.rules.allocations}
        days = (self.today, self.today + DAY)
        funders = (
            pk for group in self.groups for day in days for pk in self.tariffs.payers.funders(group, day)
        )
        # One group's own usage is quicker to price than the site's, but does not tell what a payer has left.
        is_alone = len(self.groups) == 1 and holders.isdisjoint(funders)
        # With no day told apart, even today's figures for the site come from the summaries that are kept.
        found = balances(on=self.today, since=self.today, groups=self.groups if is_alone else None, by_day=-1)
        return {pot_name(each.pot): each.left for each in found}

    @cached_property
    def _limits(self) -> list[Status]:
        running = Budget.objects.filter(
            is_limit=True, first_date__lte=self.today + DAY, last_date__gte=self.today
        )
        own = (each for each in running.order_by("pk") if each.cost_centre_id or each.group in self.groups)
        return statuses(own, now=midnight(self.today, timezone.get_current_timezone()))


def _judge_all(costs: Costs, classes: Classes, pools: list[Pool], *, is_billed: bool) -> Verdicts:
    found = {place: _judge(costs.of(place, classes), pools, is_billed=is_billed) for place in costs.places}
    for place, verdict in found.items():
        # A job that names no type of GPU can get any, and so is not known to be free.
        if place.gpus == ANY_TYPE and verdict.state == State.FREE:
            typed = (found[place._replace(gpus=name)] for name in costs.gpus[2:])
            found[place] = next((each for each in typed if each.state.stops), verdict)
    return Verdicts(found, costs.in_use)


def _judge(cost: Cost, pools: list[Pool], *, is_billed: bool) -> Verdict:
    covering = tuple(_covering(cost, pools))
    if cost.has_no_price and not covering:
        return Verdict(State.FREE, cost)
    limits = tuple(number for number, pool in enumerate(pools) if isinstance(pool.source, Status))
    if not all(pools[number].left for number in limits):
        return Verdict(State.LIMITED, cost)
    if is_billed or any(pools[number].left for number in covering):
        return Verdict(State.OPEN, cost, covering, limits, needs_allocation=not is_billed)
    return Verdict(State.EMPTY, cost)


def _covering(cost: Cost, pools: list[Pool]) -> Iterator[int]:
    for number, pool in enumerate(pools):
        if isinstance(pool.source, Pot) and cost.draws_on(pool.source, pool.payer):
            yield number
