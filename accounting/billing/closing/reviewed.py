"""Where a month's review stands: its last day, its disputes, who was not told, and what has changed since."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple

from django.db.models import F, QuerySet

from accounting.access.models import GroupLeader
from accounting.billing import money
from accounting.billing.closing import adjustments
from accounting.billing.closing.issuing import Draft
from accounting.billing.lines import LineKey
from accounting.billing.models import DraftMail, GroupDraft, GroupRequest, Review, StatementLine
from accounting.billing.models.reviews import kept, restored
from accounting.common.tables import some

_NO_LEADER, _NO_ADDRESS, _WAITING = "no leader", "no address", "not sent yet"


class Changed(NamedTuple):
    """A group whose lines are not those that it was sent, with both totals."""

    group: str
    sent: Decimal | None  # None if it had no draft
    now: Decimal


@dataclass
class Standing:
    review: Review
    is_open: bool
    draft_count: int
    disputes: list[GroupRequest]  # the open ones
    untold: dict[str, str]  # why a group's leaders may not know of the review
    changed: list[Changed]

    def obstacles(self) -> Iterator[str]:
        if self.is_open:
            yield f"The drafts are out for review until the end of {self.review.last_date}."
        if self.disputes:
            named = [f"request {each.pk} ({each.group})" for each in self.disputes]
            yield f"Disputes are open: {some(named)}. Decide them under “Requests”."

    def warnings(self) -> Iterator[str]:
        by_cause = defaultdict(list)
        for group, cause in self.untold.items():
            by_cause[cause if cause in (_NO_LEADER, _NO_ADDRESS, _WAITING) else ""].append(group)
        for cause in (_NO_LEADER, _NO_ADDRESS):
            if groups := by_cause[cause]:
                yield f"These groups have {cause}, so their silence is nobody's consent: {some(groups)}."
        if groups := by_cause[_WAITING]:
            yield f"The e-mails of the review have yet to go out to: {some(groups)}."
        if groups := by_cause[""]:
            yield f"The e-mails of the review failed for: {some(groups)}. {self.untold[groups[0]]}"
        if self.changed:
            groups = [each.group for each in self.changed]
            yield f"These groups' drafts now differ from what they were sent: {some(groups)}."


def latest(month: date) -> Review | None:
    return Review.objects.filter(month=month).defer("rules").first()


def drafts() -> QuerySet[GroupDraft]:
    """Return all drafts, each with its month and last day, and without the bulky rules."""
    return GroupDraft.objects.select_related("review", "notice").defer("review__rules", "notice__rules")


def current(month: date) -> QuerySet[GroupDraft]:
    return GroupDraft.objects.filter(review__month=month, is_replaced=False)


def disputes(month: date) -> QuerySet[GroupRequest]:
    return GroupRequest.objects.filter(kind=GroupRequest.Kind.DISPUTE, first_date=month).order_by("pk")


def notices_sent() -> QuerySet[DraftMail]:
    """Return the e-mails of each draft's latest notice that are owed to nobody any more."""
    return DraftMail.objects.filter(review=F("draft__notice"), partly_sent_to=[])


def standing(month: date, *, now: datetime, planned: Sequence[Draft] | None = None) -> Standing | None:
    """Return None if the month was never sent out. Only with today's `planned` drafts has any `changed`."""
    if not (review := latest(month)):
        return None
    return Standing(
        review,
        review.is_open(now),
        current(month).count(),
        list(disputes(month).filter(status=GroupRequest.Status.OPEN)),
        _untold(month),
        [] if planned is None else changed(month, by_group(planned)),
    )


def undecided_before(month: date) -> Iterator[str]:
    earlier = GroupRequest.objects.filter(
        kind=GroupRequest.Kind.DISPUTE, status=GroupRequest.Status.OPEN, first_date__lt=month
    )
    if named := [f"request {each.pk} ({each.group})" for each in earlier.order_by("pk")]:
        yield f"Disputes of earlier months are still open: {some(named)}."


def by_group(planned: Iterable[Draft]) -> dict[str, list[dict[str, object]]]:
    """Return each group's lines as a draft keeps them. A cost centre's own lines belong to no group."""
    found: dict[str, list[dict[str, object]]] = defaultdict(list)
    for draft in planned:
        for line in (line for line in draft.lines if line.group):
            found[line.group].append(kept(line, draft.statement, len(found[line.group]) + 1))
    return dict(found)


def changed(month: date, today: Mapping[str, list[dict[str, object]]]) -> list[Changed]:
    sent: dict[str, list[StatementLine]] = defaultdict(list)
    # A merger leaves a group with two drafts.
    for draft in current(month):
        sent[draft.group] += draft.rows
    found = []
    for group in sorted(sent.keys() | today.keys()):
        before, now = sent.get(group), list(map(restored, today.get(group, ())))
        if before is None or amounts(before) != amounts(now):
            currency = (before or now)[0].currency
            was, due = (money.from_minor(amounts(each).total(), currency) for each in (before or (), now))
            found.append(Changed(group, None if before is None else was, due))
    return found


def identity(line: StatementLine) -> LineKey:
    """Return what tells a line from the others of its group, whatever that is called by now."""
    return adjustments.key_of(line, line.statement.cost_centre_id)._replace(group="")


def amounts(lines: Iterable[StatementLine]) -> Counter[LineKey]:
    """Add up one group's lines by their identities."""
    found: Counter[LineKey] = Counter()
    for line in lines:
        found[identity(line)] += line.amount_minor
    return found


def _untold(month: date) -> dict[str, str]:
    leaders = list(GroupLeader.objects.filter(user__is_active=True).values_list("group", "user__email"))
    led, reachable = {group for group, _ in leaders}, {group for group, email in leaders if email}
    told = notices_sent().filter(confirmed=True).values("draft")
    rows = current(month).exclude(pk__in=told).order_by("group").values_list("group", "mail_error")
    return {
        group: (error or _WAITING) if group in reachable else _NO_ADDRESS if group in led else _NO_LEADER
        for group, error in rows
    }
