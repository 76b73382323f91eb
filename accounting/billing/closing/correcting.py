"""Issues now the adjustments that the next closing would."""

import copy
from datetime import datetime

from accounting.billing.closing import adjustments, issuing, obstacles
from accounting.billing.models import Closing, Correction
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval


class CannotCorrect(issuing.Refused):
    pass


class Preview(issuing.Plan):
    @property
    def fingerprint(self) -> str:
        # The reason may be given after the preview.
        drafts = copy.deepcopy(self.drafts)
        for line in (line for draft in drafts for line in draft.lines):
            line.reason = ""
        return issuing.fingerprint_of(drafts, self.obstacles)

    def refusals(self, *, force: bool) -> list[str]:
        return super().refusals(force=force) if self.drafts else []


def preview(*, reason: str, now: datetime, rules: Rules | None = None) -> Preview:
    if not (last := Closing.objects.values_list("month", flat=True).first()):
        return Preview(warnings=["No month is closed."])
    pricing, month = RememberingPricing(rules or Rules.current()), Interval.MONTH.around(last)
    earlier = adjustments.differences(pricing, before=month.end_date)
    plan = issuing.plan(pricing, earlier, month=month, now=now, reason=reason.strip())
    plan.obstacles[:0] = obstacles.doubtful_usage(obstacles.lost_waived_runs())
    return Preview(**vars(plan))


def correct(
    *, reason: str, now: datetime, issued_by: str = "", force: bool = False, fingerprint: str = ""
) -> Preview:
    """Issue all the statements and return them as `drafts`, or raise `CannotCorrect` and issue none.

    Given a preview's `fingerprint`, issue exactly what that preview showed, or nothing.
    """
    if not reason.strip():
        raise CannotCorrect(["Give a reason."])
    with issuing.settled_rules() as rules:
        plan = preview(reason=reason, now=now, rules=rules)
        if not plan.drafts:
            return plan
        if refusals := plan.check(force=force, fingerprint=fingerprint):
            raise CannotCorrect(refusals)
        closing = Closing.objects.latest("month")
        correction = Correction(closing=closing, reason=reason.strip(), issued_at=now, issued_by=issued_by)
        issuing.issue(plan, correction, rules)
    return plan
