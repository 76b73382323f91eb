"""The file that `job_submit.lua` reads, and that script.

The first line has the format, the time from which the file counts as a day old, and the length and the
Adler-32 of the rest. Each further line is a key, a tab, and fields with tabs between them. Names in keys are
percent-encoded, and texts have their control characters spelt out. The keys are:

- `site`: what names a job's group, when today and tomorrow end, and where to ask for more
- `name:NAME`: the group of an account, project or user, today and tomorrow
- `users:GROUP`: who may be told its balance
- `only:ACCOUNT:USER`: the QOS of an association that has no other
- `group:GROUP:PART`: the numbers of its standings today and tomorrow
- `queue:NAME`, `qos:NAME`, `gpus:NAME`: offsets, whose sum is a place's position in a list of verdicts
- a number: a standing, a list of verdicts, or a verdict. Those that are equal are written once.
"""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from functools import cache
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from django.conf import settings
from django.utils import timezone

from accounting.billing.budgets.spending import Status
from accounting.billing.models import Budget
from accounting.common.files import replacing
from accounting.common.periods import DAY, midnight
from accounting.common.tables import printable
from accounting.slurm import wording
from accounting.slurm.accounts import Accounts
from accounting.slurm.costs import Cost
from accounting.slurm.models import SlurmGate
from accounting.slurm.stopping import Gate, Pool, Standing, State, Verdict, Verdicts
from accounting.usage.resources import Resource
from accounting.usage.sums.formulas import WEIGHED
from scheduler.models import Cluster
from scheduler.slurm.limits import Association

_FORMAT = "hpcreport-gate 1"
_METERED = (*WEIGHED, Resource.UNIT)


def path_of(cluster: Cluster) -> Path:
    return Path(settings.GATE_DIR) / f"{_key(cluster.name)}.gate"


def script(cluster: Cluster) -> str:
    """Return `job_submit.lua`, with the path of the cluster's file in it."""
    path = re.sub(rb"[^\w/ .%-]", lambda found: b"\\%03d" % found[0][0], os.fsencode(path_of(cluster)))
    text = files(__package__).joinpath("job_submit.lua").read_text()
    return text.replace("/var/lib/hpcreport-gate/cluster.gate", path.decode())


def write(cluster: Cluster, body: bytes, *, fresh_at: datetime | None) -> None:
    """Replace the cluster's file. Without `fresh_at`, the new one is as old as the one that it replaces."""
    path, since = path_of(cluster), int(fresh_at.timestamp()) if fresh_at else 0
    if not fresh_at:
        with suppress(OSError, ValueError, IndexError), path.open("rb") as old:
            since = int(old.readline(100).split()[2])
    with replacing(path) as file:
        # The balances are not for everybody. slurmctld reads them through the folder's group.
        os.fchmod(file.fileno(), 0o640)
        file.write(f"{_FORMAT} {since} {len(body)} {zlib.adler32(body)}\n".encode() + body)


def body(cluster: Cluster, gate: Gate, accounts: Accounts, actual: Mapping[str, Association]) -> bytes:
    """Return what follows the first line. It leaves out the groups whose jobs all pass."""
    days, lines = (gate.today, gate.today + DAY), _Lines(checks_time=SlurmGate.current().checks_time)
    ends = (int(midnight(day + DAY, timezone.get_current_timezone()).timestamp()) for day in days)
    lines.add("site", accounts.field, *ends, printable(wording.where_to_ask()))
    listed = {
        group
        for group in sorted(gate.groups)
        if lines.add_group(group, [gate.standings(cluster.pk, group, day) for day in days])
    }
    today, tomorrow = (accounts.groups_by(accounts.field, day) for day in days)
    for name in sorted(today):
        # The jobs of a user who has several groups can't be told apart.
        groups = [min(each[name]) if len(each[name]) == 1 else "" for each in (today, tomorrow)]
        if listed.intersection(groups):
            lines.add(f"name:{_key(name)}", *map(_key, groups))
    users: dict[str, set[str]] = defaultdict(set)
    for owner in accounts.owners:
        known = actual.get(owner.account) if accounts.field == "account" else None
        for group in today.get(getattr(owner, accounts.field), ()):
            users[group].update(known.users if known else [owner.user])
    for group in sorted(listed):
        lines.add(f"users:{_key(group)}", *sorted(map(_key, users[group] - {""})))
    for account, association in actual.items() if listed else ():
        for user, qos in association.users.items():
            if qos not in ("", "normal") and "," not in qos:
                lines.add(f"only:{_key(account)}:{_key(user)}", printable(qos))
    if listed:
        costs, step = gate.costs(cluster.pk, gate.today), 1
        for kind, names in (("gpus", costs.gpus), ("qos", costs.qos), ("queue", costs.queues)):
            for number, name in enumerate(names):
                lines.add(f"{kind}:{_key(name)}", number * step)
            step *= len(names)
    return "".join(lines.text).encode()


def _key(name: str) -> str:
    return quote(name, safe="")


def _numbers(values: Iterable[Fraction | Decimal | int]) -> str:
    return " ".join(f"{float(each):.12g}" for each in values)


class _Lines:
    def __init__(self, *, checks_time: bool) -> None:
        self.text: list[str] = []
        self._checks_time, self._numbered = checks_time, cache(self._add_numbered)
        self._lists: dict[Verdicts, int] = {}
        self._formulas = cache(_formulas)

    def add(self, key: object, *fields: object) -> None:
        self.text.append(f"{key}\t" + "\t".join(map(str, fields)) + "\n")

    def add_group(self, group: str, by_day: list[list[Standing]]) -> bool:
        """Add a group's standings, unless none can refuse a job."""
        states = (state for own in by_day for each in own for state in each.verdicts.states)
        if not (self._checks_time or any(state.stops for state in states)):
            return False
        numbers = [{each.part: self._standing(each) for each in own} for own in by_day]
        for part in sorted(set().union(*numbers)):
            self.add(f"group:{_key(group)}:{_key(part)}", *(own.get(part, "") for own in numbers))
        return True

    def _add_numbered(self, *fields: object) -> int:
        self.add(number := len(self.text), *fields)
        return number

    def _standing(self, standing: Standing) -> int:
        """Add the list of its verdicts, its balance in words, and what each of its pools has left."""
        if (verdicts := standing.verdicts) not in self._lists:
            numbers = (self._verdict(each, standing.pools) for each in verdicts.by_place.values())
            # Of equal width, so that the script finds one without reading the others.
            self._lists[verdicts] = self._numbered("".join(f"{number:05x}" for number in numbers))
        left = _numbers(pool.left for pool in standing.pools) if self._checks_time else ""
        return self._numbered(self._lists[verdicts], printable(wording.balance(standing)), left)

    def _verdict(self, verdict: Verdict, pools: list[Pool]) -> int:
        """Add `stop` with the reason, `pass`, or `time` with the formulas and what each pool is drawn."""
        if verdict.state.stops:
            return self._numbered("stop", wording.REASONS[verdict.state])
        if verdict.state == State.FREE or not self._checks_time:
            return self._numbered("pass")
        drawn = (
            _drawn(number, pools[number], verdict.cost) for number in verdict.allocations + verdict.limits
        )
        need = "needs" if verdict.needs_allocation else "billed"
        return self._numbered("time", need, self._formulas(verdict.cost), *drawn)


def _formulas(cost: Cost) -> str:
    """Spell the formula for each size of job, the largest last."""
    return ",".join(
        _numbers([*size, *(weight * each.factor for weight in each.weights), each.largest, each.adds_gpus])
        for size, each in cost.formulas.items()
    )


def _drawn(number: int, pool: Pool, cost: Cost) -> str:
    """Spell a pool's role and position, and what an hour of each of `_METERED` takes from it."""
    source, payers = pool.source, cost.prices
    if isinstance(source, Status):
        # A limit of money counts only what no allocation has paid.
        role, unit = "bill" if source.budget.unit == Budget.Unit.MONEY else "limit", source.budget.unit
        payers = payers if pool.payer is None else [payers[pool.payer]]
    else:
        role, unit = "allocation", source.allocation.unit
    if unit == Budget.Unit.MONEY:
        hourly = [sum(own.get(resource, 0) for own in payers) for resource in _METERED]
    else:
        counted = Resource.CORE if unit == Budget.Unit.CORE_HOURS else Resource.UNIT
        share = 1 if pool.payer is None else cost.shares[pool.payer]
        hourly = [share * (resource == counted) for resource in _METERED]
    return f"{role} {number + 1} {_numbers(hourly)}"
