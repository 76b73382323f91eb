"""Finds the drafts that await an answer, and a draft's lines with their disputes and traces."""

from collections.abc import Collection
from datetime import datetime

from django.utils import timezone

from accounting.billing.closing import reviewed
from accounting.billing.models import Closing, GroupDraft, GroupRequest, Statement, StatementLine
from accounting.billing.models.reviews import restored


def awaiting(groups: Collection[str], *, now: datetime) -> list[GroupDraft]:
    """Return those drafts of the groups that can still be disputed, the most urgent first."""
    drafts = reviewed.drafts().filter(
        group__in=groups, is_replaced=False, notice__last_date__gte=timezone.localdate(now)
    )
    return list(drafts.defer("lines").order_by("notice__last_date", "group"))


def disputes_by_position(draft: GroupDraft) -> dict[int, GroupRequest]:
    """Return each line's latest dispute, which may be from an earlier draft of the month."""
    own = reviewed.disputes(draft.review.month).filter(group=draft.group)
    found = {reviewed.identity(restored(each.line)): each for each in own}
    return {line.position: found[key] for line in draft.rows if (key := reviewed.identity(line)) in found}


def traceable(draft: GroupDraft, position: int) -> StatementLine | None:
    """Return a line in the form that `tracing` takes: with the rules and data of when it was sent."""
    if not 0 < position <= len(draft.lines):
        return None
    line = restored(draft.lines[position - 1])
    line.statement = Statement(
        pk=draft.review.last_statement,
        closing=Closing(rules=draft.review.rules),
        cost_centre_id=line.statement.cost_centre_id,
        code=line.statement.code,
    )
    return line
