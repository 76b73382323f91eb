"""From a statement line to the runs behind it, as they stood at its closing."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl
from django.db.models import QuerySet

from accounting import bulk
from accounting.access.visibility import Visibility
from accounting.billing import adjustments, money, usage
from accounting.billing.models import StatementLine
from accounting.billing.pricing import Pricing
from accounting.billing.rules import Rules
from accounting.billing.tariffs import LineKey
from accounting.imports.models import Import
from accounting.usage import rollup
from accounting.usage.models import Run
from accounting.usage.periods import Interval, midnight


@dataclass
class TracedRun:
    """For an adjustment, `quantity` and `amount` are the change since the line was last billed."""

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
    centre = key.pop("cost_centre_id")
    return StatementLine.objects.filter(statement__cost_centre=centre, **key).select_related("statement")


def traced_runs(line: StatementLine) -> list[TracedRun]:
    """Their amounts add up to the line's."""
    if line.manual_id is not None:
        return []
    key = adjustments.key_of(line, line.statement.cost_centre_id)
    parts = _parts(key, Rules.from_json(line.statement.closing.rules))
    if previous := related_lines(line).filter(statement__lt=line.statement_id).last():
        for run_id, before in _parts(key, Rules.from_json(previous.statement.closing.rules)).items():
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
    """A file's name may tell of another group."""
    runs = traced_runs(line)
    return [replace(run, file="") for run in runs] if visibility.is_limited else runs


def _parts(key: LineKey, rules: Rules) -> dict[int, _Part]:
    """Each run's exact part of the line, under a closing's rules."""
    pricing, month, zone = Pricing(rules), Interval.MONTH.around(key.usage_month), ZoneInfo(rules.zone)
    tariffs = pricing.tariffs
    days = tariffs.cuts(month)[:-1]
    owners = [
        owner.id
        for owner in pricing.owners.values()
        if owner.cluster_id == key.cluster_id
        and any(tariffs.grouping.group(owner, day) == key.group for day in days)
    ]
    first, end = (bulk.literal(midnight(day, zone)) for day in (month.first_date, month.end_date))
    conditions = [
        f"{among} AND counted_until >= {first} AND started_at < {end}"
        for among in bulk.among(Run, "owner_id", pl.Series(owners, dtype=pl.Int64))
    ]
    parts: dict[int, _Part] = {}
    with bulk.Bulk() as io:
        for runs in usage.runs_as_of(io, rules.last_turns, conditions):
            runs = runs.filter(~pl.col("id").is_in(rules.waived_runs))
            rows = {
                row["id"]: row | {"user": pricing.owners[row["owner_id"]].user} for row in runs.to_dicts()
            }
            hours: dict[int, Fraction] = defaultdict(Fraction)
            # With each run as its own owner, the daily rows are that run's days.
            for day, run_id, outcome, amounts in usage.uses_in(
                rollup.daily_rows(runs.with_columns(owner_id="id"), zone)
            ):
                if month.first_date <= day < month.end_date:
                    for booking in tariffs.of(
                        pricing.owners[rows[run_id]["owner_id"]], outcome, day
                    ).bookings:
                        if booking.key == key:
                            hours[run_id] += amounts[booking.column] * booking.hours
            price = pricing.minor_per_hour(key.rate_id) if hours else 0
            parts |= {run_id: _Part(rows[run_id], used, used * price) for run_id, used in hours.items()}
    return parts


def _moment(seconds: int | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
