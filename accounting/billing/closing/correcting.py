"""Issues now the adjustments that the next closing would."""

import copy
from dataclasses import dataclass, field
from datetime import datetime

from accounting.billing import currency
from accounting.billing.closing import adjustments, causes, issuing, obstacles, refunds
from accounting.billing.closing.months import locked_notes
from accounting.billing.models import Closing, Correction, SettledMonth
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval


class CannotCorrect(Exception):
    def __init__(self, reasons: list[str]) -> None:
        super().__init__("\n".join(reasons))
        self.reasons = reasons


@dataclass
class Preview:
    drafts: list[issuing.Draft]
    blockers: list[str]  # nothing overrides these
    obstacles: list[str]  # `force` does
    warnings: list[str]
    settled: list[SettledMonth] = field(default_factory=list)

    @property
    def fingerprint(self) -> str:
        """It leaves out the reason, which may be given after the preview."""
        drafts = copy.deepcopy(self.drafts)
        for line in (line for draft in drafts for line in draft.lines):
            line.reason = ""
        return issuing.fingerprint_of(drafts, self.obstacles)

    def refusals(self, *, force: bool) -> list[str]:
        return self.blockers + self.obstacles * (not force) if self.drafts else []


def preview(*, reason: str, now: datetime, rules: Rules | None = None) -> Preview:
    if not (last := Closing.objects.values_list("month", flat=True).first()):
        return Preview([], [], [], ["No month is closed."])
    pricing = RememberingPricing(rules or Rules.current())
    found = adjustments.differences(pricing, manual_until=Interval.MONTH.around(last).end_date)
    causes.explain(found.billable, rules=pricing.rules, reason=reason.strip())
    drafts = issuing.drafts_for(found.billable, pricing, last, now)
    unsound = [month for month, proof in found.proofs.items() if not proof.holds()]
    return Preview(
        drafts,
        blockers=[
            *currency.conflicts(),
            *(f"The usage of {month:%Y-%m} does not add up. Run `hpcreport reconcile`." for month in unsound),
        ],
        obstacles=[*obstacles.doubtful_usage(), *refunds.unintended(pricing, found)],
        warnings=[
            *found.gaps,
            *locked_notes(found.locked, pricing.rules.currency),
            *obstacles.missing_details([draft.statement for draft in drafts]),
        ],
        settled=list(map(pricing.settled, found.settled)),
    )


def correct(
    *, reason: str, now: datetime, issued_by: str = "", force: bool = False, fingerprint: str = ""
) -> Preview:
    """Issues all its statements or none, and gives them as `drafts`. Raises `CannotCorrect`.

    Given a preview's `fingerprint`, it issues exactly what that preview showed, or nothing.
    """
    if not reason.strip():
        raise CannotCorrect(["Give a reason."])
    with issuing.settled_rules() as rules:
        plan = preview(reason=reason, now=now, rules=rules)
        if not plan.drafts:
            return plan
        if fingerprint and fingerprint != plan.fingerprint:
            raise CannotCorrect([issuing.changed_since_preview(plan.drafts, rules.currency)])
        if refusals := plan.refusals(force=force):
            raise CannotCorrect(refusals)
        correction = Correction(
            closing=Closing.objects.latest("month"),
            reason=reason.strip(),
            issued_at=now,
            issued_by=issued_by,
            statement_count=len(plan.drafts),
            overridden=plan.obstacles,
            rules=rules.to_json(),
        )
        correction.seal()
        correction.save()
        issuing.issue(plan.drafts, correction.closing, correction, settled=plan.settled)
    return plan
