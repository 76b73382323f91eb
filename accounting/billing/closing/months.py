"""Previews and closes a month."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from django.utils import timezone

from accounting.billing import currency, money
from accounting.billing.closing import adjustments, causes, issuing, obstacles, plausibility, refunds
from accounting.billing.closing.issuing import Draft as Draft
from accounting.billing.models import Closing, SettledMonth
from accounting.billing.pricing.months import Lines, Proof
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval, Period
from accounting.common.tables import Table
from accounting.imports.models import Import


class CannotClose(Exception):
    def __init__(self, reasons: list[str]) -> None:
        super().__init__("\n".join(reasons))
        self.reasons = reasons


class AlreadyClosed(Exception):
    def __init__(self, closing: Closing) -> None:
        super().__init__(f"{closing} is already closed.")
        self.closing = closing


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
    comparison: Table | None = None  # with recent months
    settled: list[SettledMonth] = field(default_factory=list)

    @property
    def fingerprint(self) -> str:
        """Changes with anything that the closing would issue or override."""
        return issuing.fingerprint_of(self.drafts, self.month, self.obstacles)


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
    pricing = RememberingPricing(rules or Rules.current())
    (priced,) = pricing.period(month)
    earlier = adjustments.differences(pricing, manual_until=month.end_date)
    causes.explain(earlier.billable, rules=pricing.rules)
    drafts = issuing.drafts_for(priced.lines | earlier.billable, pricing, month.first_date, now, priced.draws)
    comparison = plausibility.compare(month=month, lines=priced.lines, rules=pricing.rules)
    notes = [
        *comparison.warnings,
        *plausibility.large_adjustments(earlier.billable, currency=pricing.rules.currency),
    ]
    notes += list(obstacles.warnings(month=month, proof=priced.proof, now=now))
    notes += obstacles.rule_warnings(month=month, proof=priced.proof, rules=pricing.rules)
    notes += earlier.gaps
    notes += locked_notes(earlier.locked, pricing.rules.currency)
    return Preview(
        month=month,
        rules=pricing.rules,
        drafts=drafts,
        proof=priced.proof,
        blockers=_blockers(month, priced.proof, now),
        obstacles=[
            *obstacles.obstacles(month=month, proof=priced.proof, now=now),
            *refunds.unintended(pricing, earlier),
        ],
        warnings=[*notes, *obstacles.missing_details([draft.statement for draft in drafts])],
        comparison=comparison.table,
        locked_differences=earlier.locked,
        settled=[pricing.settled(each) for each in (*earlier.settled, month.first_date)],
    )


def close_month(
    *, month: Period, now: datetime, closed_by: str = "", force: bool = False, fingerprint: str = ""
) -> Closing:
    """Issues the month's statements, all or none. Raises `CannotClose` or `AlreadyClosed`.

    Given a preview's `fingerprint`, it issues exactly what that preview showed, or nothing.
    """
    with issuing.settled_rules() as rules:
        plan = preview(month=month, now=now, rules=rules)
        if fingerprint and fingerprint != plan.fingerprint:
            reason = issuing.changed_since_preview(plan.drafts, rules.currency)
            raise CannotClose([f"{reason} Check the new preview, and close again."])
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
            last_import=Import.objects.filter(
                status=Import.Status.FINISHED, cluster__in=[each.pk for each in rules.clusters]
            )
            .order_by("turn")
            .last(),
            rules=rules.to_json(),
        )
        closing.seal()
        closing.save()
        issuing.issue(plan.drafts, closing, settled=plan.settled)
    return closing


def _blockers(month: Period, proof: Proof, now: datetime) -> list[str]:
    reasons, expected = [], next_month()
    if timezone.localdate(now) < month.end_date:
        reasons.append(f"{month.first_date:%Y-%m} is still running: it ends on {month.last_date}.")
    if expected and expected != month:
        reasons.append(f"Months close in order, and the next is {expected.first_date:%Y-%m}.")
    reasons += currency.conflicts()
    if not proof.holds() or proof.parts()["unassigned"] < 0:
        reasons.append(
            "The usage does not add up. Do a group's shares pass 100%? Also run `hpcreport reconcile`."
        )
    return reasons


def locked_notes(lines: Lines, currency: str) -> list[str]:
    by_month = defaultdict(list)
    for line in lines.values():
        by_month[line.usage_month].append(line.amount_minor)
    return [
        f"{month:%Y-%m} is locked: {len(amounts)} lines now differ by "
        f"{money.from_minor(sum(amounts), currency):+} {currency} in all, which is not billed."
        for month, amounts in sorted(by_month.items())
    ]
