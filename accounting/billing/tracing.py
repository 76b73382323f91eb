"""From a statement line to the runs behind it, as they stood at its closing."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import QuerySet

from accounting.access.visibility import Visibility
from accounting.billing import money
from accounting.billing.charges import usage
from accounting.billing.charges.tariffs import LineKey, Tariff
from accounting.billing.closing import adjustments
from accounting.billing.models import GroupRename, StatementLine
from accounting.billing.pricing.months import Pricing
from accounting.billing.rules.former_names import lines_of, name_now
from accounting.billing.rules.snapshots import Rules
from accounting.common import bulk
from accounting.common.periods import DAY, Interval
from accounting.imports.models import Import
from accounting.usage.run_queries import of_owners, overlapping


@dataclass
class TracedRun:
    """A run with its part of a line. For an adjustment, that is the change since the last billing."""

    run: int
    job_id: str
    user: str
    outcome: str
    started_at: datetime | None
    ended_at: datetime | None
    cores: int
    gpus: int
    quantity: Decimal
    price: Decimal | None
    amount: Decimal
    import_id: int
    file: str
    line: int


@dataclass
class _Part:
    run: dict[str, Any]
    hours: Fraction = Fraction(0)
    minor: Fraction = Fraction(0)


def related_lines(line: StatementLine) -> QuerySet[StatementLine]:
    """The line's history, oldest first: the first billing and each adjustment of it, itself among them."""
    key = adjustments.key_of(line, line.statement.cost_centre_id)._asdict()
    centre, group = (
        key.pop("cost_centre_id"),
        name_now(key.pop("group"), line.statement_id, GroupRename.objects.all()),
    )
    lines = StatementLine.objects.filter(lines_of([group]), statement__cost_centre=centre, **key)
    return lines.select_related("statement")


def traced_runs(line: StatementLine) -> list[TracedRun]:
    """The runs behind a statement line. Their amounts add up to the line's."""
    if line.manual_id is not None:
        return []
    parts = _parts(line)
    if previous := related_lines(line).filter(statement__lt=line.statement_id).last():
        for run_id, before in _parts(previous).items():
            part = parts.setdefault(run_id, _Part(before.run))
            part.hours -= before.hours
            part.minor -= before.minor
    # Where only the rounding of a shared charge has moved, no single run has changed.
    changed = [part for _, part in sorted(parts.items()) if part.hours or part.minor]
    if not changed:
        return []
    amounts = money.apportion(line.amount_minor, [part.minor for part in changed])
    imports = Import.objects.filter(pk__in={part.run["import_id"] for part in changed})
    files = dict(imports.values_list("pk", "file_name"))
    return [
        TracedRun(
            run=part.run["id"],
            **{
                name: part.run[name]
                for name in ("job_id", "user", "outcome", "cores", "gpus", "import_id", "line")
            },
            started_at=_moment(part.run["started_at"]),
            ended_at=_moment(part.run["ended_at"]),
            quantity=Decimal(money.round_half_up(part.hours * 10**6)).scaleb(-6),
            price=line.price,
            amount=money.from_minor(amount, line.currency),
            file=files[part.run["import_id"]],
        )
        for part, amount in zip(changed, amounts, strict=True)
    ]


def runs_seen(line: StatementLine, visibility: Visibility) -> list[TracedRun]:
    """The line's runs as a user may see them. A group leader gets no file names, which may name others."""
    runs = traced_runs(line)
    return [replace(run, file="") for run in runs] if visibility.is_limited else runs


def _parts(line: StatementLine) -> dict[int, _Part]:
    """Each run's exact part of what was due for the line's key, when the line was issued."""
    key = adjustments.key_of(line, line.statement.cost_centre_id)
    rules = Rules.from_json(line.statement.issued_by.rules)
    month, charge = Interval.MONTH.around(key.usage_month), key._replace(allocation_id=None)
    during = f"cluster_id = {key.cluster_id} AND {overlapping(month, ZoneInfo(rules.zone))}"
    conditions = [f"{among} AND {during}" for among in of_owners(usage.members(rules, [key.group]))]
    parts: dict[int, _Part] = {}
    with bulk.Bulk() as io:
        pricing, covered = _credited(io, key, rules) if key.allocation_id else (Pricing(rules), None)
        for runs in usage.runs_as_of(io, rules.last_turns, conditions):
            rows = {row["id"]: row for row in runs.to_dicts()}
            for run_id, use, tariff, bookings in pricing.by_run(runs):
                share = 1 if covered is None else -covered.get((tariff, use.day), Fraction(0))
                for booking in (each for each in bookings if each.key == charge):
                    run = rows[run_id] | {"user": pricing.owners[use.owner_id].user}
                    part = parts.setdefault(run_id, _Part(run))
                    part.hours += share * booking.hours
                    part.minor += share * booking.money * 10 ** money.places(rules.currency)
    return parts


def _credited(
    io: bulk.Bulk, key: LineKey, rules: Rules
) -> tuple[Pricing, dict[tuple[Tariff, date], Fraction]]:
    """By tariff and day, the share of a charge that its credit covers."""
    shared = any(each.pk == key.allocation_id and each.cost_centre_id for each in rules.allocations)
    others = (row.group for row in rules.funding if shared and row.cost_centre_id == key.cost_centre_id)
    pricing = Pricing(rules, usage.Summed(io, rules, of_owners(usage.members(rules, {key.group, *others}))))
    (priced,) = pricing.period(Interval.MONTH.around(key.usage_month))
    shares: dict[tuple[Tariff, date], Fraction] = defaultdict(Fraction)
    for draw in priced.draws:
        for claim in draw.covered:
            if claim.key and claim.key._replace(allocation_id=draw.pot.allocation.pk) == key:
                for day in range(claim.first, claim.end):
                    shares[claim.tariff, draw.first_date + day * DAY] += claim.share
    return pricing, shares


def _moment(seconds: int | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
