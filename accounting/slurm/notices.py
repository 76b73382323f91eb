"""Tells a group that it is stopped, and staff what a change of the gate's rules does."""

from collections.abc import Collection, Iterator
from datetime import date

from django.conf import settings
from django.utils import timezone

from accounting.billing.funding import Payers
from accounting.billing.models import Budget
from accounting.billing.rules.kinds import can_tell_slurm
from accounting.billing.rules.snapshots import Rules
from accounting.common.tables import some
from accounting.slurm import wording
from accounting.slurm.accounts import Accounts, slurm_clusters
from accounting.slurm.models import BilledGroup, LimitedGroup, SlurmGate, opted_in
from accounting.slurm.stopping import Gate, has_nothing_left
from accounting.usage.groups.known_names import KnownNames


def stops(groups: Collection[str], *, today: date) -> dict[str, list[str]]:
    """Return, for each of these groups that is stopped for some job, sentences that say where and why."""
    gate = Gate(groups, today=today)
    clusters = list(slurm_clusters()) if gate.groups else []
    found = {
        group: [
            sentence
            for cluster in clusters
            for sentence in wording.stops(gate.standings(cluster.pk, group), cluster.name)
        ]
        for group in sorted(gate.groups)
    }
    return {group: sentences for group, sentences in found.items() if sentences}


def of_opting_in(row: LimitedGroup, known: KnownNames) -> Iterator[str]:
    yield from stops([row.group], today=timezone.localdate()).get(row.group, [])
    yield from _untold()


def _untold() -> Iterator[str]:
    if not can_tell_slurm():
        yield "Slurm is not told: HPCREPORT_GATE_DIR is empty, and HPCREPORT_SOURCE_PROGRAMS lacks sacctmgr."


def of_opting_in_all(row: SlurmGate, known: KnownNames) -> Iterator[str]:
    today = timezone.localdate()
    for cluster in slurm_clusters() if row.all_groups else ():
        gate = Gate(Accounts(cluster).groups(today), today=today)
        standings = {group: gate.standings(cluster.pk, group) for group in sorted(gate.groups)}
        stopped = [group for group, own in standings.items() if any(e.is_stopped_somewhere for e in own)]
        if stopped:
            wholly = sum(has_nothing_left(standings[group]) for group in stopped)
            yield (
                f"Stopped on {cluster} at once: {len(stopped):,} of {len(standings):,} groups, {wholly:,} "
                f"with nothing left anywhere: {some(stopped)}. "
                "So is each account that has yet to run a job and has no allocation. "
                "Finance can mark a group as billed afterwards."
            )
    if row.all_groups:
        yield from _untold()
    if row.checks_time and not settings.GATE_DIR:
        yield "No job's time is checked: HPCREPORT_GATE_DIR is not set."


def of_billing_afterwards(row: BilledGroup, known: KnownNames) -> Iterator[str]:
    if not opted_in([row.group]):
        yield f"{row.group} is not opted in to Slurm limits, so nothing stops it, not even a limit."
    if not Payers(Rules.current()).funders(row.group, timezone.localdate()):
        yield f"No cost centre funds {row.group} today, so there is nobody to bill afterwards."


def of_limit(budget: Budget, known: KnownNames) -> Iterator[str]:
    if not budget.is_limit:
        return
    day, groups = max(budget.first_date, timezone.localdate()), {budget.group}
    if budget.cost_centre_id:
        payers = Payers(rules := Rules.current())
        groups = {each for each in rules.groups if budget.cost_centre_id in payers.funders(each, day)}
    if unlimited := sorted(groups - opted_in(groups)):
        yield f"This limit stops no job of {some(unlimited)} until an operator opts that in to Slurm limits."
    elif not slurm_clusters().exists():
        yield "This limit stops no job, as only Slurm can stop one."
