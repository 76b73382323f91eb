"""Previews and closes a month."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date, datetime

from django.db import transaction
from django.utils import timezone

from accounting.billing import adjustments, money, obstacles
from accounting.billing.models import Closing, Issuer, Statement, StatementLine
from accounting.billing.pricing import Lines, Pricing, Proof
from accounting.billing.rules import Rules
from accounting.imports.locks import all_clusters_locked
from accounting.imports.models import Import
from accounting.usage.periods import Interval, Period

_KIND_ORDER = [StatementLine.Kind.USAGE, StatementLine.Kind.ADJUSTMENT, StatementLine.Kind.MANUAL]


class CannotClose(Exception):
    def __init__(self, reasons: list[str]) -> None:
        super().__init__("\n".join(reasons))
        self.reasons = reasons


class AlreadyClosed(Exception):
    def __init__(self, closing: Closing) -> None:
        super().__init__(f"{closing} is already closed.")
        self.closing = closing


@dataclass
class Draft:
    """A statement and its lines, saved or not."""

    statement: Statement
    lines: list[StatementLine]


@dataclass
class Preview:
    month: Period
    rules: Rules
    drafts: list[Draft]
    proof: Proof
    blockers: list[str]  # nothing overrides these
    obstacles: list[str]  # `force` does
    warnings: list[str]
    locked_differences: Lines


def parse_month(text: str) -> Period:
    period = Period.parse(text)
    if period != Interval.MONTH.around(period.first_date):
        raise ValueError(f"{text!r} is not a month such as 2026-03.")
    return period


def next_month() -> Period | None:
    """The only month that can be closed; None before the first closing."""
    last = Closing.objects.values_list("month", flat=True).first()
    return Interval.MONTH.around(Interval.MONTH.around(last).end_date) if last else None


def preview(*, month: Period, now: datetime, rules: Rules | None = None) -> Preview:
    """What closing the month would issue. Raises `AlreadyClosed`."""
    if closing := Closing.objects.filter(month=month.first_date).first():
        raise AlreadyClosed(closing)
    pricing = Pricing(rules or Rules.current())
    (priced,) = pricing.period(month)
    earlier = adjustments.differences(pricing, manual_until=month.end_date)
    notes = list(obstacles.warnings(month=month, proof=priced.proof, now=now))
    notes += (
        f"{closed:%Y-%m}: {gap}" for closed, proof in earlier.proofs.items() for gap in obstacles.gaps(proof)
    )
    notes += _locked_notes(earlier.locked, pricing.rules.currency)
    return Preview(
        month=month,
        rules=pricing.rules,
        drafts=_drafts(priced.lines | earlier.billable, pricing, month.first_date, now),
        proof=priced.proof,
        blockers=_blockers(month, pricing.rules, priced.proof, now),
        obstacles=obstacles.obstacles(month=month, proof=priced.proof, now=now),
        warnings=notes,
        locked_differences=earlier.locked,
    )


def close_month(*, month: Period, now: datetime, closed_by: str = "", force: bool = False) -> Closing:
    """Issues the month's statements, all or none. Raises `CannotClose` or `AlreadyClosed`."""
    with all_clusters_locked() as cluster_ids, transaction.atomic():
        rules = Rules.current()
        # A cluster that has appeared meanwhile may be loading. Its usage becomes an adjustment.
        rules = replace(
            rules,
            clusters=[cluster for cluster in rules.clusters if cluster.pk in cluster_ids],
            last_turns={pk: turn for pk, turn in rules.last_turns.items() if pk in cluster_ids},
        )
        plan = preview(month=month, now=now, rules=rules)
        if plan.blockers or (plan.obstacles and not force):
            raise CannotClose(plan.blockers or plan.obstacles)
        closing = Closing(
            month=month.first_date,
            closed_at=now,
            closed_by=closed_by,
            currency=rules.currency,
            statement_count=len(plan.drafts),
            overridden=plan.obstacles,
            warnings=plan.warnings,
            proof=plan.proof.in_whole_seconds(),
            last_import=Import.objects.filter(status=Import.Status.FINISHED, cluster__in=cluster_ids)
            .order_by("turn")
            .last(),
            rules=rules.to_json(),
        )
        closing.seal()
        closing.save()
        _issue(plan.drafts, closing)
    return closing


def _issue(drafts: list[Draft], closing: Closing) -> None:
    # Should the lock ever fail, the primary key refuses a number that is taken.
    last = Statement.objects.values_list("pk", flat=True).last() or 0
    for number, draft in enumerate(drafts, last + 1):
        statement = draft.statement
        statement.pk, statement.number, statement.closing = number, f"S-{number:06}", closing
        statement.seal()
        for line in draft.lines:
            line.statement = statement
            line.seal()
    Statement.objects.bulk_create([draft.statement for draft in drafts], batch_size=500)
    StatementLine.objects.bulk_create([line for draft in drafts for line in draft.lines], batch_size=500)


def _blockers(month: Period, rules: Rules, proof: Proof, now: datetime) -> list[str]:
    reasons, expected = [], next_month()
    if timezone.localdate(now) < month.end_date:
        reasons.append(f"{month.first_date:%Y-%m} is still running: it ends on {month.last_date}.")
    if expected and expected != month:
        reasons.append(f"Months close in order, and the next is {expected.first_date:%Y-%m}.")
    if earlier := Closing.objects.exclude(currency=rules.currency).values_list("currency", flat=True).first():
        reasons.append(
            f"Earlier months were billed in {earlier}, but HPCREPORT_CURRENCY is {rules.currency}."
        )
    if not proof.holds() or proof.parts()["unassigned"] < 0:
        reasons.append(
            "The usage does not add up. Do a group's shares pass 100%? Also run `hpcreport reconcile`."
        )
    return reasons


def _drafts(lines: Lines, pricing: Pricing, month: date, now: datetime) -> list[Draft]:
    by_centre = defaultdict(list)
    for key, line in lines.items():
        by_centre[pricing.tariffs.centres[key.cost_centre_id]].append(line)
    issuer, drafts = Issuer.objects.first() or Issuer(), []
    for centre in sorted(by_centre, key=lambda centre: centre.code):
        own = sorted(by_centre[centre], key=_order)
        for position, line in enumerate(own, 1):
            line.position = position
        statement = Statement(
            number="draft",
            month=month,
            issued_at=now,
            cost_centre=centre,
            currency=pricing.rules.currency,
            total_minor=sum(line.amount_minor for line in own),
            line_count=len(own),
            **{name: getattr(centre, name) for name in Statement.RECIPIENT},
            **{name: getattr(issuer, name.removeprefix("issuer_")) for name in Statement.ISSUER},
        )
        drafts.append(Draft(statement, own))
    return drafts


def _order(line: StatementLine) -> tuple[object, ...]:
    place = (line.usage_month, line.group, line.cluster_name, line.resource, line.description)
    return (
        _KIND_ORDER.index(StatementLine.Kind(line.kind)),
        *place,
        line.first_date or date.min,
        line.rate_id or 0,
        line.manual_id or 0,
    )


def _locked_notes(lines: Lines, currency: str) -> list[str]:
    by_month = defaultdict(list)
    for line in lines.values():
        by_month[line.usage_month].append(line.amount_minor)
    return [
        f"{month:%Y-%m} is locked: {len(amounts)} lines now differ by "
        f"{money.from_minor(sum(amounts), currency):+} {currency} in all, which is not billed."
        for month, amounts in sorted(by_month.items())
    ]
