"""What `hpcbalance` prints, and the copy of it that a site hands out.

A member sees what can stop their jobs: their groups' allocations and limits, in money too. They see no other
budget, nothing of a payer, and no run's price.
"""

from collections import Counter, defaultdict
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
from django.db.models import F
from django.utils import timezone

from accounting.access.visibility import AnyUser
from accounting.billing.allocations import outlook
from accounting.billing.allocations.balances import Balance, balances
from accounting.billing.budgets.spending import Status, statuses
from accounting.billing.models import Allocation, Budget
from accounting.common import bulk, memo
from accounting.people import hpcbalance, own
from accounting.reporting.storage.render import own_tiles
from accounting.reporting.summaries import unit_measures
from accounting.slurm import notices
from accounting.slurm.models import BilledGroup, LimitedGroup, SlurmGate
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.known_names import KnownNames
from accounting.usage.models import RollupZone, Run
from accounting.usage.reports.columns import service_units
from accounting.usage.reports.query import Row
from accounting.usage.resources import Resource
from accounting.usage.runs.queries import runs_with_ids
from accounting.usage.sums import rollup, stamps
from accounting.usage.sums.weighing import Weighing

RECENT_DAYS = 30
_CANDIDATES, _KEPT_SECONDS = 200, 900
_PARTS = ("balances", "limits", "stops")


def script(*, site: str) -> str:
    """Return the text of `hpcbalance`, with the site's address in it."""
    return Path(hpcbalance.__file__).read_text().replace('\nSITE = ""\n', f"\nSITE = {site!a}\n")


def report(user: AnyUser, *, now: datetime, runs: int) -> Row:
    today, fields = timezone.localdate(now), ("place", "used_bytes", "quota_bytes", "percent", "files")
    storage = own_tiles(own.own_storage(user, today=today))
    return {
        "user": user.get_username(),
        "date": today,
        **_of_groups(own.own_groups(user, today=today), now=now),
        "storage": [{name: row[name] for name in fields} for row in storage],
        "days": RECENT_DAYS,
        "runs": _costliest(user, now, runs) if runs else [],
    }


def _of_groups(groups: set[str], *, now: datetime) -> dict[str, list[Row]]:
    """Return these groups' `balances`, `limits` and `stops`.

    Thousands of logins ask, so all groups are worked out together and kept. A load, or a change of an
    allocation, a budget or who is limited, shows at once. Any other shows within a quarter of an hour.
    """
    if not groups:
        return {part: [] for part in _PARTS}
    watched = Allocation, Budget, LimitedGroup, BilledGroup, SlurmGate
    changes = [each.history.order_by("-pk").values_list("pk", "history_date").first() for each in watched]
    key = "own balances", stamps.current(), changes, now.timestamp() // _KEPT_SECONDS
    found = memo.remember({0: key}, lambda _: {0: _of_all_groups(now)}, keep_if=lambda: True)[0]
    return {part: [row for group in sorted(groups) for row in found[part].get(group, ())] for part in _PARTS}


def _of_all_groups(now: datetime) -> dict[str, dict[str, list[Row]]]:
    today, found = timezone.localdate(now), {part: defaultdict[str, list[Row]](list) for part in _PARTS}

    def add(part: str, group: str, row: Row) -> None:
        found[part][group].append({"group": group, **row})

    held = [each for each in balances(on=today, since=today) if each.pot.group]
    for each, shown in zip(held, outlook.for_people(held).rows, strict=True):
        row = {"name": shown["allocation"], "from": shown["from"], "to": shown["to"]}
        row |= _figures(each, "allocated", "used", "left", "beyond") | {"is_complete": not each.missing}
        add("balances", each.pot.group, row)
    groups = KnownNames().job_groups()
    for row in limits(groups, now=now):
        add("limits", row["group"], row)
    for group, sentences in notices.stops(groups, today=today).items():
        for sentence in sentences:
            add("stops", group, {"text": sentence})
    return {part: dict(rows) for part, rows in found.items()}


def limits(groups: set[str], *, now: datetime) -> list[Row]:
    """Return these groups' running limits. What is spent beyond one is only their leaders' business."""
    today = timezone.localdate(now)
    running = Budget.objects.filter(is_limit=True, first_date__lte=today, last_date__gte=today)
    return [
        {"group": each.budget.group, "from": each.budget.first_date, "to": each.budget.last_date}
        | _figures(each, "limit")
        | {"left": f"{max(each.left, 0 * each.limit):f}", "is_complete": each.is_complete}
        for each in statuses((each for each in running if each.group in groups), now=now)
    ]


def _figures(source: Balance | Status, *names: str) -> Row:
    amounts = {name: f"{getattr(source, name):f}" for name in names}
    return {"unit": source.unit, **amounts, "runs_out_date": source.runs_out_date}


def _costliest(user: AnyUser, now: datetime, count: int) -> list[Row]:
    """Return the recent runs with the most service units or, where none are used, GPU- and core-hours."""
    recent = own.own_runs(user).filter(counted_until__gte=now - timedelta(RECENT_DAYS), elapsed__gt=0)
    ids, has_units = set[int](), bool(unit_measures())
    # A run's units are not stored, so only those that held the most of something are weighed.
    for name in ("cores", "gpus", "memory"):
        heaviest = recent.filter(**{f"{name}__gt": 0}).order_by((F(name) * F("elapsed")).desc(), "-pk")
        ids.update(heaviest.values_list("pk", flat=True)[: _CANDIDATES if has_units else count])
    units = _units(ids) if has_units and ids else Counter[int]()
    runs = runs_with_ids([pk for pk, _ in units.most_common(count)] if has_units else ids)
    runs.sort(key=lambda run: (units[run.pk], run.gpu_seconds, run.core_seconds, run.pk), reverse=True)
    grouping, zone = Grouping.load(), timezone.get_default_timezone()
    return [
        {name: getattr(run, name) for name in ("job_id", "name", "outcome", "core_seconds", "gpu_seconds")}
        | {"cluster": run.cluster.name, "group": grouping.group_of_run(run, zone=zone)}
        | {"date": timezone.localdate(run.counted_until)}
        | {"units": f"{service_units(units[run.pk]):.2f}" if has_units else None}
        for run in runs[:count]
    ]


def _units(ids: set[int]) -> Counter[int]:
    """Return each run's units as they are stored in the sums."""
    with bulk.Bulk() as io:
        runs = io.read(Run, bulk.among(Run, "id", pl.Series(sorted(ids))), rollup.RUN_COLUMNS)
        pieces = rollup.pieces(runs, RollupZone.current(), Weighing.applied(io), by="id")
    found = Counter[int]()
    for piece in (each for each in pieces if Resource.UNIT.column in each):
        for pk, stored in piece.select("owner_id", Resource.UNIT.column).iter_rows():
            found[pk] += stored
    return found
