"""Previews and closes a month."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from accounting.billing.allocations.missing import MissingPictures
from accounting.billing.charges.proof import Proof
from accounting.billing.closing import adjustments, issuing, obstacles, plausibility, reviewed
from accounting.billing.models import Closing
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval, Period, first_fiscal_month
from accounting.common.tables import Table
from accounting.imports.models import Import


class CannotClose(issuing.Refused):
    pass


class AlreadyClosed(Exception):
    def __init__(self, closing: Closing) -> None:
        super().__init__(f"{closing} is already closed.")
        self.closing = closing


@dataclass(kw_only=True)
class Preview(issuing.Plan):
    month: Period
    rules: Rules
    proof: Proof
    comparison: Table  # with recent months
    differs_greatly: bool  # from those
    review: reviewed.Standing | None

    @property
    def fingerprint(self) -> str:
        return issuing.fingerprint_of(self.drafts, self.month, self.obstacles)


def parse_month(text: str) -> Period:
    period = Period.parse(text)
    if period != Interval.MONTH.around(period.first_date):
        raise ValueError(f"{text!r} is not a month such as 2026-03.")
    return period


def next_month() -> Period | None:
    """Return the only month that can be closed, or None before the first closing."""
    last = Closing.objects.values_list("month", flat=True).first()
    return Interval.MONTH.around(Interval.MONTH.around(last).end_date) if last else None


def preview(*, month: Period, now: datetime, rules: Rules | None = None) -> Preview:
    """Return what closing the month would issue, or raise `AlreadyClosed`."""
    if closing := Closing.objects.filter(month=month.first_date).first():
        raise AlreadyClosed(closing)
    pricing = RememberingPricing(rules := rules or Rules.current())
    # The earlier months go first, or a balance that carries over would have them priced twice.
    earlier = adjustments.differences(pricing, before=month.first_date)
    priced = pricing.month(month)
    plan = issuing.plan(pricing, earlier, priced, month=month, now=now)
    comparison = plausibility.compare(month=month, lines=priced.lines, rules=rules)
    lost = obstacles.lost_waived_runs()
    plan.blockers[:0] = _untimely(month, now)
    start = () if next_month() else obstacles.doubtful_start(month, priced, pricing)
    plan.obstacles += [*start, *priced.gaps, *obstacles.obstacles(month=month, lost=lost, now=now)]
    plan.obstacles += MissingPictures(rules, month).obstacles()
    review = reviewed.standing(month.first_date, now=now, planned=plan.drafts)
    plan.obstacles += review.obstacles() if review else ()
    plan.warnings[:0] = [
        *(review.warnings() if review else ()),
        *reviewed.undecided_before(month.first_date),
        *comparison.warnings,
        *plausibility.large_adjustments(plan.lines),
        *obstacles.warnings(month=month, proof=priced.proof, now=now),
        *obstacles.rule_warnings(month=month, rules=rules, lost=lost),
    ]
    return Preview(
        **vars(plan),
        month=month,
        rules=rules,
        proof=priced.proof,
        comparison=comparison.table,
        differs_greatly=bool(comparison.warnings),
        review=review,
    )


def close_month(
    *, month: Period, now: datetime, closed_by: str = "", force: bool = False, fingerprint: str = ""
) -> Closing:
    """Issue all the month's statements, or raise `CannotClose` or `AlreadyClosed` and issue none.

    Given a preview's `fingerprint`, issue exactly what that preview showed, or nothing.
    """
    with issuing.settled_rules() as rules:
        plan = preview(month=month, now=now, rules=rules)
        if refusals := plan.check(force=force, fingerprint=fingerprint):
            raise CannotClose(refusals)
        clusters = [each.pk for each in rules.clusters]
        imports = Import.objects.filter(status=Import.Status.FINISHED, cluster__in=clusters)
        closing = Closing(
            month=month.first_date,
            closed_at=now,
            closed_by=closed_by,
            currency=rules.currency,
            fiscal_first_month=first_fiscal_month(),
            warnings=plan.warnings,
            proof=plan.proof.in_whole_seconds(),
            last_import=imports.order_by("turn").last(),
        )
        issuing.issue(plan, closing, rules, by=closed_by)
    return closing


def _untimely(month: Period, now: datetime) -> Iterator[str]:
    if timezone.localdate(now) < month.end_date:
        yield f"{month.first_date:%Y-%m} is still running: it ends on {month.last_date}."
    if (expected := next_month()) and expected != month:
        yield f"Months close in order, and the next is {expected.first_date:%Y-%m}."
