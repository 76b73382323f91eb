"""Works out which Slurm accounts to hold back or release."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache, partial

from django.conf import settings
from django.db.models import Max

from accounting.common.tables import some
from accounting.common.trees import downwards
from accounting.imports.log import notice_interruptions
from accounting.imports.models import Import
from accounting.imports.sources.models import stale_sources
from accounting.slurm import wording
from accounting.slurm.accounts import Accounts
from accounting.slurm.costs import Place
from accounting.slurm.models import LimitChange
from accounting.slurm.stopping import Gate, State, Verdicts, has_nothing_left
from accounting.usage.models import Account
from scheduler.models import Cluster
from scheduler.slurm.limits import HELD, Association

FRESH_FOR = timedelta(hours=24)
Action = LimitChange.Action
# A limit on the first binds every account, and sacctmgr can take the second for all of them.
_ROOT, _EVERY = "root", "all"


@dataclass
class Plan:
    changes: list[LimitChange] = field(default_factory=list)  # unsaved
    stops: list[str] = field(default_factory=list)  # what the gate's file refuses
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Slurm:
    """The limits that Slurm has now."""

    associations: Mapping[str, Association]
    defeating: Mapping[str, str]  # by QOS, its own GrpJobs
    partitions: Mapping[str, str] | None  # the QOS of each, if scontrol may be asked

    def ignores_holds(self, place: Place) -> bool:
        return place.qos in self.defeating or (self.partitions or {}).get(place.queue) in self.defeating


def staleness(cluster: Cluster, *, now: datetime) -> Iterator[str]:
    """Yield the reasons not to trust the balances. Any cluster's usage can use an allocation up."""
    notice_interruptions()
    if entry := Import.objects.filter(status=Import.Status.INTERRUPTED, is_storage=False).first():
        yield f"Import {entry.pk} was interrupted."
    stale = (each for each in stale_sources(now=now) if each.cluster_id and each.carries_accounting)
    yield from (f"The source {each} is stale." for each in stale)
    loaded = Import.standing(cluster.pk).filter(has_runs=True).aggregate(at=Max("finished_at"))["at"]
    reported = [
        each.reported_until for each in cluster.sources.filter(enabled=True) if each.carries_accounting
    ]
    if not any(moment and now - moment < FRESH_FOR for moment in reported or [loaded]):
        yield f"No accounting of {cluster} has arrived for 24 hours."


def _held_groups(cluster: Cluster, gate: Gate, slurm: Slurm | None, warnings: list[str]) -> set[str]:
    """Return the groups with nothing left anywhere, but for those whose free jobs a hold would stop."""
    found, spared = set(), defaultdict(list)
    closed = cache(partial(_closed_by_a_hold, slurm=slurm))
    for group in sorted(gate.groups):
        if has_nothing_left(standings := gate.standings(cluster.pk, group)):
            if free := next(filter(None, (closed(each.verdicts) for each in standings)), ""):
                spared[free].append(group)
            else:
                found.add(group)
        elif not settings.GATE_DIR and any(each.is_stopped_somewhere for each in standings):
            spared[""].append(group)
    for free, groups in spared.items():
        warnings.append(
            f"GrpJobs is not set for {some(groups)}, since it would also hold {free}, which are free. "
            "A free QOS with a GrpJobs of its own would stay open."
            if free
            else f"GrpJobs is not set for {some(groups)}, since something is left for some jobs. "
            "Only job_submit.lua can refuse the others, and HPCREPORT_GATE_DIR is not set."
        )
    return found


def _closed_by_a_hold(verdicts: Verdicts, slurm: Slurm | None) -> str:
    """Name the free jobs that `GrpJobs=0` would hold."""
    free = verdicts.where(State.FREE)
    closed = [place for place in free if not (slurm and slurm.ignores_holds(place))]
    return wording.places(closed, verdicts.by_place) if closed else ""


def _defeats(cluster: Cluster, gate: Gate, slurm: Slurm) -> Iterator[str]:
    """Report each QOS under which a held account's jobs would start although they are not free."""
    verdicts = {each.verdicts for group in gate.groups for each in gate.standings(cluster.pk, group)}
    dear = {place for each in verdicts for place in each.where(State.OPEN, State.EMPTY, State.LIMITED)}
    costs = gate.costs(cluster.pk, gate.today)
    for qos, limit in sorted(slurm.defeating.items()):
        queues = sorted(name for name, own in (slurm.partitions or {}).items() if own == qos)
        named = {name if name in costs.queues else "" for name in queues}
        if any(place.qos == (qos if qos in costs.qos else "") or place.queue in named for place in dear):
            also = f", and so do those in partition {some(queues)}" if queues else ""
            also = ", and so do those of any partition that has it" if slurm.partitions is None else also
            yield (
                f"QOS {qos} has GrpJobs={limit} of its own, which defeats GrpJobs=0 on {cluster}: "
                f"a held group's jobs with that QOS still start{also}."
            )


def held_accounts(cluster: Cluster) -> dict[str, LimitChange]:
    """Return the accounts whose limit we may have set. A command that failed may still have worked."""
    held: dict[str, LimitChange] = {}
    for change in LimitChange.objects.filter(cluster=cluster).order_by("pk"):
        if change.action == Action.HOLD:
            held[change.account] = change
        elif change.succeeded:
            held.pop(change.account, None)
    return held


def plan(cluster: Cluster, gate: Gate, accounts: Accounts, slurm: Slurm | None) -> Plan:
    """Plan the changes against what Slurm has now, or without that against our own records."""
    result, held, actual = Plan(), held_accounts(cluster), slurm.associations if slurm else None
    stopped = _held_groups(cluster, gate, slurm, result.warnings)
    if slurm and slurm.defeating and gate.groups:
        result.warnings += _defeats(cluster, gate, slurm)
    if actual is None:
        parents = dict(Account.objects.filter(cluster=cluster).values_list("name", "parent"))
    else:
        parents = {name: each.parent for name, each in actual.items()}
    groups, wanted = accounts.groups_by("account", gate.today), {}
    for account in sorted(name for name in groups if groups[name] & stopped):
        group = min(groups[account] & stopped)
        bound = downwards([account], parents)
        if account.casefold() in (_ROOT, _EVERY):
            result.warnings.append(f"{account} is not held back, since that name stands for every account.")
        elif others := sorted({each for name in bound for each in groups[name] or {name}} - stopped):
            result.warnings.append(f"{account} is not held back, since that would also stop {others[0]}.")
        elif not re.fullmatch(r"\w[\w.-]*", account):
            result.warnings.append(f"{account!r} is not held back, since sacctmgr could misread that name.")
        elif actual is None or account in actual:
            wanted[account] = group
    for account in sorted({*wanted, *held}):
        group = wanted.get(account) or held[account].group
        assumed = HELD if account in held and held[account].succeeded else ""
        limit = assumed if actual is None else actual[account].limit if account in actual else ""
        actions = []
        # A hold that an earlier release put on ALL is disowned, as lifting it could lift others' limits.
        limit = "" if account.casefold() == _EVERY else limit
        if account in held and limit != HELD and (limit or account not in wanted):
            actions.append(Action.DISOWN)
        if account in wanted and not limit:
            actions.append(Action.HOLD)
        elif account in wanted and limit != HELD:
            result.warnings.append(f"{account} is not held back, since it has a GrpJobs limit of its own.")
        elif account not in wanted and limit == HELD:
            actions.append(Action.RELEASE)
        result.changes += [
            LimitChange(cluster=cluster, account=account, group=group, action=each) for each in actions
        ]
    found = {group for own in groups.values() for group in own}
    if lost := sorted(stopped - found):
        result.warnings.append(f"Nothing is left for {some(lost)}, but no account on {cluster} can be held.")
    return result
