"""Traces a statement line to what is behind it, such as runs, as that stood when the line was issued."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from django.db.models import QuerySet

from accounting.access.visibility import Visibility
from accounting.billing import money
from accounting.billing.charges import SOURCES, is_one_off
from accounting.billing.charges.base import Part
from accounting.billing.charges.compute import Compute
from accounting.billing.charges.storage import Storage
from accounting.billing.closing import adjustments
from accounting.billing.lines import LineKey
from accounting.billing.models import GroupRename, StatementLine
from accounting.billing.models.funding import FallbackValue, FundingValue
from accounting.billing.pricing.months import Priced, Pricing
from accounting.billing.pricing.pots import drawing_with
from accounting.billing.pricing.tiers import Step
from accounting.billing.rules.naming import lines_of, name_now
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY, Interval
from accounting.imports.models import Import
from accounting.storage.models import Picture


class Traced(NamedTuple):
    """One of the things behind a line, with its part. For an adjustment, that is the change of its part."""

    facts: Mapping[str, Any]  # as the line's source gives them
    quantity: Decimal
    amount: Decimal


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
class TracedFigure:
    """One figure of storage on one day, with its part of a line. For an adjustment, that is the change."""

    date: date
    owner: str
    user: str
    mountpoint: str
    part: str
    bytes: int
    free_bytes: int  # of its group's, that day
    quantity: Decimal
    amount: Decimal
    observed_at: datetime
    import_id: int
    file: str
    line: int


def related_lines(line: StatementLine) -> QuerySet[StatementLine]:
    """Return the line's history, oldest first: the first billing and each adjustment, itself among them."""
    key = adjustments.key_of(line, line.statement.cost_centre_id)._asdict()
    centre, group = (
        key.pop("cost_centre_id"),
        name_now(key.pop("group"), line.statement_id, GroupRename.objects.all()),
    )
    lines = StatementLine.objects.filter(lines_of([group]), statement__cost_centre=centre, **key)
    return lines.select_related("statement")


def trace(line: StatementLine) -> list[Traced]:
    """Return what is behind a line of any source. The amounts add up to the line's."""
    if is_one_off(line):
        return []
    parts = dict(_parts(line))
    # A draft's line is not stored, and has the number of the last statement before it.
    last = line.statement_id - 1 if line.pk else line.statement_id
    if previous := related_lines(line).filter(statement__lte=last).last():
        for pk, before in _parts(previous).items():
            facts, quantity, amount = parts.get(pk, (before.facts, 0, 0))
            parts[pk] = Part(facts, quantity - before.quantity, amount - before.amount)
    # Where only the rounding of a shared charge has moved, no single part has changed.
    if not (changed := [parts[pk] for pk in sorted(parts) if parts[pk].quantity or parts[pk].amount]):
        return []
    minor = 10 ** money.places(line.currency)
    amounts = money.apportion(line.amount_minor, [part.amount * minor for part in changed])
    return [
        Traced(
            part.facts,
            Decimal(money.round_half_up(part.quantity * 10**6)).scaleb(-6),
            money.from_minor(amount, line.currency),
        )
        for part, amount in zip(changed, amounts, strict=True)
    ]


def traced_runs(line: StatementLine) -> list[TracedRun]:
    """Return the runs behind a statement line, if it is for runs. Their amounts add up to the line's."""
    traced = trace(line) if line.source == Compute.name else []
    imports = Import.objects.filter(pk__in={each.facts["import_id"] for each in traced})
    files = dict(imports.values_list("pk", "file_name"))
    return [
        TracedRun(
            run=run["id"],
            **{
                name: run[name]
                for name in ("job_id", "user", "outcome", "cores", "gpus", "import_id", "line")
            },
            started_at=_moment(run["started_at"]),
            ended_at=_moment(run["ended_at"]),
            quantity=quantity,
            price=line.price,
            amount=amount,
            file=files[run["import_id"]],
        )
        for run, quantity, amount in traced
    ]


def runs_seen(line: StatementLine, visibility: Visibility) -> list[TracedRun]:
    """Return the line's runs as a user may see them. A leader gets no file names, which may name others."""
    runs = traced_runs(line)
    return [replace(run, file="") for run in runs] if visibility.is_limited else runs


def figures_seen(line: StatementLine, visibility: Visibility) -> list[TracedFigure]:
    """Return the daily figures behind a line, if it is for storage. A leader gets no file names."""
    traced = trace(line) if line.source == Storage.name else []
    pictures = Picture.objects.filter(pk__in={each.facts["picture_id"] for each in traced})
    rows = pictures.values_list("pk", "observed_at", "imported_by", "imported_by__file_name")
    origins = {row[0]: row[1:] for row in rows}
    return [
        TracedFigure(
            **{
                name: facts[name]
                for name in ("date", "user", "mountpoint", "part", "bytes", "free_bytes", "line")
            },
            owner=facts["name"],
            quantity=quantity,
            amount=amount,
            observed_at=observed_at,
            import_id=import_id,
            file="" if visibility.is_limited else file,
        )
        for facts, quantity, amount in traced
        for observed_at, import_id, file in [origins[facts["picture_id"]]]
    ]


def _parts(line: StatementLine) -> Mapping[Any, Part]:
    """Return the exact parts of what was due for the line's key, when the line was issued."""
    key = adjustments.key_of(line, line.statement.cost_centre_id)
    rules = Rules.from_json(line.statement.issued_by.rules)
    if not (key.is_credit or key.discount):
        return SOURCES[key.source](rules).trace(key, lambda origin, day: 1)
    shared = any(each.pk == key.allocation_id and each.cost_centre_id for each in rules.allocations)
    paying: list[FundingValue | FallbackValue] = [*rules.funding, *rules.fallbacks] if shared else []
    others = (row.group for row in paying if row.cost_centre_id == key.cost_centre_id)
    groups, _ = drawing_with({key.group, *others}, rules)
    pricing = Pricing.as_issued(rules, groups)
    priced, listed = pricing.month(Interval.MONTH.around(key.usage_month)), key.credited.listed
    trace, covered = partial(pricing.sources[key.source].trace, listed), _covered(priced, key)
    if not (change := priced.tiered.get(listed)):
        return trace(lambda origin, day: -covered[origin, day])

    def step(day: date) -> Step:
        return next((each for each in change.steps if day.day <= each.end), change.steps[-1])

    def share(origin: Hashable, day: date) -> Fraction | int:
        return sum(step(day).shares.values()) if key.discount else -covered[origin, day]

    def amount(origin: Hashable, day: date) -> Fraction:
        price = step(day).price * change.factor
        return price - change.listed / change.quantity if key.discount else price * share(origin, day)

    # The list price may be 0, so the amounts are traced as quantities that each day's price has weighed.
    amounts = trace(amount)
    return {pk: part._replace(amount=amounts[pk].quantity) for pk, part in trace(share).items()}


def _covered(priced: Priced, credit: LineKey) -> dict[tuple[Hashable, date], Fraction]:
    """Return, by an accrual's origin and the day, the share of a charge that its credit covers."""
    shares: dict[tuple[Hashable, date], Fraction] = defaultdict(Fraction)
    for draw in priced.draws:
        for claim in draw.covered:
            if draw.pot.allocation.pk == credit.allocation_id and claim.accrual.key == credit.credited:
                for day in range(claim.first, claim.end):
                    shares[claim.accrual.origin, draw.first_date + day * DAY] += claim.share
    return shares


def _moment(seconds: int | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
