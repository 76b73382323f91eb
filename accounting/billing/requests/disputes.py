"""Disputes of a draft's lines. Finance upholds one with a credit, or by mending its cause."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal

from django.core.exceptions import ValidationError
from django.utils import timezone

from accounting.billing import money
from accounting.billing.changes.applying import doubt
from accounting.billing.closing import correcting, months, reviewed
from accounting.billing.closing.reviewed import Disputed
from accounting.billing.lines import LineKey
from accounting.billing.models import (
    Closing,
    GroupDraft,
    GroupRequest,
    ManualEntry,
    StatementLine,
)
from accounting.billing.models.prices import check_money
from accounting.billing.models.reviews import restored, title_of
from accounting.billing.requests.base import Asking, Granted, Terms, stored
from accounting.billing.rules.doubts import Doubt
from accounting.billing.rules.naming import lines_of
from accounting.common.periods import Interval


def of_line(draft: GroupDraft, position: int, *, reason: str) -> GroupRequest:
    """Return the new request that disputes a draft's line."""
    line = draft.lines[position - 1] | {"draft": draft.pk}
    return GroupRequest(kind=GroupRequest.Kind.DISPUTE, group=draft.group, reason=reason, line=line)


class ForDispute(Asking):
    kind, title = GroupRequest.Kind.DISPUTE, "Dispute a line"
    fields = required = ("line",)
    terms = ("amount",)
    models = (ManualEntry,)

    def complete(self, request: GroupRequest) -> None:
        draft = reviewed.drafts().get(pk=request.line["draft"])
        if draft.is_replaced:
            raise ValidationError("This draft has been replaced. Dispute the line in the latest.")
        if not draft.is_open(request.asked_at):
            raise ValidationError(f"The review ended on {draft.notice.last_date}.")
        request.first_date = draft.review.month
        for other in _of_the_same_line(request):
            if other.status == GroupRequest.Status.OPEN:
                raise ValidationError(f"{other} disputes this line, and is still open.")

    def describe(self, request: GroupRequest) -> str:
        line = restored(request.line)
        return (
            f"a check of line {line.position} of the draft for {request.first_date:%Y-%m}: "
            f"{line.amount:,} {line.currency} to {line.statement.code} for {title_of(line)}"
        )

    def grant(self, request: GroupRequest, terms: Terms) -> Granted:
        disputed, amount = Disputed.of(request), terms["amount"]
        line, credited = disputed.line, sum(reviewed.credits(_of_the_same_line(request)).values(), Decimal(0))
        if amount is not None:
            _check(Decimal(amount), left=max(line.amount - credited, Decimal(0)))
            amount = round(Decimal(amount), money.places(line.currency))
        now = disputed.among(_due_since(disputed.draft))
        if not amount and now == disputed.sent:
            text = (
                "The line is unchanged. To uphold this, give the amount to credit, or first mend the cause."
            )
            raise ValidationError({"amount": text})
        doubt(_doubts(request, disputed, now, amount or Decimal(0), credited))
        if not amount:
            total = money.from_minor(now[reviewed.identity(line)], line.currency)
            return Granted(
                f"the dispute is upheld with no credit: the line stands at {total:,} {line.currency}"
            )
        # A leader's own words are not for the statements of the group's payers.
        entry = ManualEntry(
            cost_centre_id=line.statement.cost_centre_id,
            group=request.group,
            entry_date=Interval.MONTH.around(disputed.draft.review.month).last_date,
            amount=-amount,
            reason=f"{request}: credit for {title_of(line)}, {line.usage_month:%Y-%m}",
        )
        return Granted(f"a credit of {amount:,} {line.currency} to {line.statement.code}", stored(entry))


def _of_the_same_line(request: GroupRequest) -> list[GroupRequest]:
    assert request.first_date
    key, others = reviewed.identity(restored(request.line)), reviewed.disputes(request.first_date)
    return [
        each
        for each in others.filter(group=request.group).exclude(pk=request.pk)
        if reviewed.identity(restored(each.line)) == key
    ]


def _check(amount: Decimal, *, left: Decimal) -> None:
    if not amount.is_finite() or amount <= 0:
        raise ValidationError({"amount": "Give the credit as a positive amount, or leave it empty for none."})
    if amount > left:
        text = f"At most {left:,} can be credited: the line's amount, less any earlier credit for it."
        raise ValidationError({"amount": text})
    check_money("amount", amount)


def _due_since(draft: GroupDraft) -> Counter[LineKey]:
    """Return what the group has been billed since its draft was sent, with what would be billed now."""
    month, now = draft.review.month, timezone.now()
    plan = (
        correcting.preview(reason="", now=now)
        if Closing.objects.filter(month__gte=month).exists()
        else months.preview(month=Interval.MONTH.around(month), now=now)
    )
    found = reviewed.amounts_by_group(plan.drafts).get(draft.group, Counter())
    issued = StatementLine.objects.filter(lines_of([draft.group]), statement__gt=draft.review.last_statement)
    found.update(reviewed.amounts(issued.select_related("statement")))
    return found


def _doubts(
    request: GroupRequest, disputed: Disputed, now: Counter[LineKey], amount: Decimal, credited: Decimal
) -> Iterator[Doubt]:
    currency = disputed.line.currency
    was, due = (money.from_minor(each.total(), currency) for each in (disputed.sent, now))
    about = ["dispute", request.pk, amount.normalize(), due]
    # What a prepayment has covered was paid for.
    paid = money.from_minor(sum(n for key, n in now.items() if not key.prepaid), currency)
    if now != disputed.sent:
        if amount or credited:
            yield Doubt(
                f"The line has changed since it was disputed: with its discount and credits it came to "
                f"{was:,}, and now comes to {due:,}. The dispute's credit of {amount + credited:,} "
                f"{currency} comes on top of that.",
                about,
            )
    elif amount + credited > paid:
        yield Doubt(
            f"After its discount and allocations the line costs {paid:,} {currency}, which is less than "
            f"the credit of {amount + credited:,}.",
            about,
        )
