"""Sends a month's drafts out for review, and moves the last day."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Any, NamedTuple

from django.utils import timezone

from accounting.billing.bills.lines import drafted_bill
from accounting.billing.closing import issuing, months, reviewed
from accounting.billing.models import Closing, GroupDraft, Review, Statement
from accounting.billing.models.reviews import kept
from accounting.billing.reviews import mail
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Period


class CannotSend(issuing.Refused):
    pass


class Sending(NamedTuple):
    new_drafts: int
    is_moved: bool
    standing: reviewed.Standing
    warnings: list[str]

    def __str__(self) -> str:
        review = self.standing.review
        done = [f"New drafts: {self.new_drafts:,}."] if self.new_drafts else []
        done += ["The last day has moved."] if self.is_moved else []
        until = f"{review.month:%Y-%m} is out for review until the end of {review.last_date}."
        return " ".join([until, *(done or ["Nothing has changed, so only unsent e-mails were tried again."])])


def send(
    *, month: Period, last_date: date, now: datetime, by: str = "", keep_drafts: bool = False
) -> Sending:
    """Send a draft to each group that has none, or whose lines have changed. Raise `CannotSend`.

    A new last day is told to all groups. With `keep_drafts`, only that changes. A repeat stores nothing, and
    tries the e-mails that have not gone out.
    """
    if last_date < timezone.localdate(now):
        raise CannotSend([f"The last day, {last_date}, has passed."])
    first, warnings = month.first_date, []
    with issuing.settled_rules() as rules:
        if Closing.objects.filter(month=first).exists():
            raise CannotSend([f"{first:%Y-%m} is already closed."])
        before, new = reviewed.latest(first), {}
        if not keep_drafts:
            plan = months.preview(month=month, now=now, rules=rules)
            if plan.blockers:
                raise CannotSend(plan.blockers)
            new, own = _new_lines(plan), set(plan.review.obstacles() if plan.review else ())
            warnings = [f"The drafts may yet change: {each}" for each in plan.obstacles if each not in own]
        if not (before or new):
            cause = "has not been sent for review" if keep_drafts else "has no line for any group"
            raise CannotSend([f"{first:%Y-%m} {cause}."])
        is_moved = bool(before and before.last_date != last_date)
        if new or is_moved:
            review = Review(month=first, last_date=last_date, sent_at=now, sent_by=by)
            _store(review, new, rules, is_moved=is_moved)
    mail.start(first)
    standing = reviewed.standing(first, now=now)
    assert standing
    return Sending(len(new), is_moved, standing, [*standing.warnings(), *warnings])


def _new_lines(plan: months.Preview) -> dict[str, list[Any]]:
    """Return the lines of each group that has yet to be sent them, as a draft keeps them."""
    groups = (
        [each.group for each in plan.review.changed]
        if plan.review
        else reviewed.amounts_by_group(plan.drafts)
    )
    return {
        group: [
            kept(line, position=position, cost_centre_id=payer.cost_centre_id, code=payer.code)
            for position, (payer, line) in enumerate(
                drafted_bill(group, plan.month, plan.drafts, plan.rules).lines, 1
            )
        ]
        for group in sorted(groups)
    }


def _store(review: Review, new: Mapping[str, list[Any]], rules: Rules, *, is_moved: bool) -> None:
    review.rules = rules.to_json() if new else ""
    review.last_statement = Statement.objects.values_list("pk", flat=True).last() or 0
    review.save()
    reviewed.current(review.month).filter(group__in=new).update(is_replaced=True)
    if is_moved:
        reviewed.current(review.month).update(notice=review, mail_error="")
    drafts = (
        GroupDraft(
            review=review,
            notice=review,
            group=group,
            lines=lines,
            total_minor=sum(line["amount_minor"] for line in lines),
            currency=rules.currency,
        )
        for group, lines in new.items()
    )
    GroupDraft.objects.bulk_create(drafts, batch_size=50)
