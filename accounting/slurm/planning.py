"""Works out which Slurm accounts to hold back or release."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from django.db.models import Max

from accounting.billing.allocations.balances import Balance, balances
from accounting.billing.models.allocations import Allocation, AllocationValue
from accounting.common.tables import some
from accounting.common.trees import downwards
from accounting.imports.log import notice_interruptions
from accounting.imports.models import Import
from accounting.imports.sources.models import stale_sources
from accounting.slurm.models import LimitChange, LimitedGroup
from accounting.usage.groups.grouping import Grouping
from accounting.usage.models import Account, Owner
from scheduler.models import Cluster
from scheduler.slurm.limits import HELD, Association

FRESH_FOR = timedelta(hours=24)
Action = LimitChange.Action
# A limit on the first binds every account, and sacctmgr can take the second for all of them.
_ROOT, _EVERY = "root", "all"


@dataclass
class Plan:
    changes: list[LimitChange] = field(default_factory=list)  # unsaved
    warnings: list[str] = field(default_factory=list)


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


def stopped_groups(cluster: Cluster, *, today: date) -> set[str]:
    return _stopped(_units(cluster, today))


def _units(cluster: Cluster, today: date) -> dict[str, list[Balance]]:
    """Return, for each group that is opted in, its balances of units that are valid on the cluster."""
    found: dict[str, list[Balance]] = {each.group: [] for each in LimitedGroup.objects.all()}
    for each in balances(on=today, since=today, groups=set(found)) if found else ():
        given = each.pot.allocation
        if given.unit == Allocation.Unit.SU and given.cluster_id in (None, cluster.pk):
            found[each.pot.group].append(each)
    return found


def _stopped(units: Mapping[str, list[Balance]]) -> set[str]:
    return {group for group, own in units.items() if not any(each.left for each in own)}


def _partly_stopped(units: Mapping[str, list[Balance]]) -> Iterator[str]:
    """Name the groups that have run out for only some jobs. An account's limit would stop the others too."""
    for group, own in sorted(units.items()):
        places = [_place(each.pot.allocation) for each in own if each.left]
        if 0 < len(places) < len(own) and all(places):
            yield f"{group} is not held back, since it has units left for {some(sorted(set(places)))}."


def _place(given: AllocationValue) -> str:
    named = (("queue", given.queue), ("QOS", given.qos))
    return " with ".join(f"{kind} {name}" for kind, name in named if name)


def held_accounts(cluster: Cluster) -> dict[str, LimitChange]:
    """Return the accounts whose limit we may have set. A command that failed may still have worked."""
    held: dict[str, LimitChange] = {}
    for change in LimitChange.objects.filter(cluster=cluster).order_by("pk"):
        if change.action == Action.HOLD:
            held[change.account] = change
        elif change.succeeded:
            held.pop(change.account, None)
    return held


def plan(cluster: Cluster, *, today: date, actual: Mapping[str, Association] | None) -> Plan:
    """Plan the changes against `actual`, which Slurm has now, or without it against our own records."""
    units, held = _units(cluster, today), held_accounts(cluster)
    result, stopped = Plan(warnings=list(_partly_stopped(units))), _stopped(units)
    if actual is None:
        parents = dict(Account.objects.filter(cluster=cluster).values_list("name", "parent"))
    else:
        parents = {name: each.parent for name, each in actual.items()}
    groups, wanted = _groups_by_account(cluster, parents, today), {}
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
    result.warnings += [
        f"{group} has no units left, and no account on {cluster}." for group in sorted(stopped - found)
    ]
    return result


def _groups_by_account(cluster: Cluster, known: Mapping[str, str], today: date) -> dict[str, set[str]]:
    grouping, groups = Grouping.load(), defaultdict(set)
    owners = list(Owner.objects.filter(cluster=cluster).exclude(account=""))
    if cluster.group_field in ("", Cluster.GroupField.ACCOUNT):
        # An account may have yet to run its first job.
        owners += [Owner(cluster=cluster, account=name, default_group=name) for name in known]
    for owner in owners:
        groups[owner.account].add(grouping.group(owner, today))
    return groups
