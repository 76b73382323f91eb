"""The operation that applies a policy file, for the command, the admin and the API alike."""

from datetime import date

from django.db import transaction
from django.utils import timezone

from accounting.access.visibility import AnyUser
from accounting.billing.changes.applying import Change, apply, lock_for
from accounting.billing.planning import whatif
from accounting.billing.policies import replaying
from accounting.billing.policies.preview import Bills, Preview
from accounting.billing.policies.replaying import Draft
from accounting.billing.policies.tables import tables
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY, Interval, Period
from accounting.common.sheets import storing
from accounting.usage.models import MonthlyUsage


def apply_policy(
    content: bytes,
    name: str,
    *,
    prune: bool = False,
    user: AnyUser | None = None,
    reason: str = "",
    dry_run: bool = False,
    force: bool = False,
    forced_by: str = "",
    accepted: str | None = None,
    follow_up: bool = True,
) -> Preview:
    """Store all of a file or nothing, and return what that does. A bad file raises `BadFile`.

    Nothing is stored in a dry run, if the preview has doubts that are not forced, or if its fingerprint is
    not the one that was `accepted`. The preview says whether it `is_stored`.
    """
    models = [table.kind.model for table in tables().values()]
    change = Change(models, lambda: Draft.stored(content, name, prune=prune))
    reason = reason or str(storing.history(name)["_change_reason"])
    with lock_for(models), transaction.atomic():
        current = Rules.current()
        # The doubts are shown with the rest of the preview, so the refusal comes below.
        outcome = apply(
            change,
            user=user,
            reason=reason,
            with_effect=True,
            follow_up=False,
            force=True,
            forced_by=forced_by,
        )
        preview = Preview(outcome.result.merged, outcome.effect, outcome.warnings, outcome.doubts)
        is_accepted = accepted in (None, preview.fingerprint) and (force or not preview.doubts)
        preview.is_stored = is_accepted and not dry_run
        for follow in preview.merged.follow_ups if follow_up and preview.is_stored else ():
            follow()
        transaction.set_rollback(not preview.is_stored)
    if not user or user.has_perm("accounting.view_statement"):
        preview.bills = _bills(current, outcome.result, _last_month(timezone.localdate()))
    return preview


def _last_month(today: date) -> Period:
    """Return last month or, where the loaded jobs end before it, the month in which they do."""
    first = today.replace(day=1)
    used = MonthlyUsage.objects.filter(date__lt=first).order_by("-date").values_list("date", flat=True)
    return Interval.MONTH.around(used.first() or first - DAY)


def _bills(current: Rules, draft: Draft, month: Period) -> Bills:
    rules, notes = draft.over(month)
    old = RememberingPricing(current).month(month)
    new = RememberingPricing(rules).month(month) if draft.merged.moves else old
    before, after = whatif.by_group([old]), whatif.by_group([new])
    if draft.merged.moves and (before or after) and before == after:
        notes.append(replaying.no_difference(draft.merged))
    notes += [f"Under the site's list: {gap}" for gap in old.gaps if gap not in new.gaps]
    notes += [f"Under the file's list: {gap}" for gap in new.gaps]
    return Bills(month, current.currency, before, after, notes if before or after or new.gaps else [])
