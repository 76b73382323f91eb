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
from accounting.billing.currency import site_currency
from accounting.billing.lines import LineKey
from accounting.billing.models import DraftMail, GroupDraft, GroupRequest, ManualEntry, Review, StatementLine
from accounting.billing.models.reviews import restored
from accounting.common.tables import some

_NO_LEADER, _NO_ADDRESS, _WAITING = "no leader", "no address", "not sent yet"


class Changed(NamedTuple):
    """A group whose lines are not those that it was sent, with both totals."""

    group: str
    sent: Decimal | None  # None if it had no draft
    now: Decimal


class Disputed(NamedTuple):
    """A dispute's line, and the draft that it is in."""

    line: StatementLine
    draft: GroupDraft

    @classmethod
    def of(cls, request: GroupRequest) -> "Disputed":
        return cls(restored(request.line), drafts().get(pk=request.line["draft"]))

    @property
    def sent(self) -> Counter[LineKey]:
        return self.among(amounts(self.draft.rows))

    def among(self, found: Counter[LineKey]) -> Counter[LineKey]:
        """Pick the line, its discount and its credits, since a mended cause can move any of them."""
        own = identity(self.line).credited.listed
        return Counter({key: amount for key, amount in found.items() if key.credited.listed == own})


@dataclass
class Standing:
    review: Review
    is_open: bool
    draft_count: int
    disputes: list[GroupRequest]  # the open ones
    untold: dict[str, str]  # why a group's leaders may not know of the review
    changed: list[Changed]
    credited_and_changed: list[GroupRequest]

    def obstacles(self) -> Iterator[str]:
        if self.is_open:
            yield f"The drafts are out for review until the end of {self.review.last_date}."
        if self.disputes:
            yield f"Disputes are open: {_named(self.disputes)}. Decide them under “Requests”."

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
        if self.credited_and_changed:
            yield (
                "These disputes got a credit, and their lines have changed too, so they may be made good "
                f"twice: {_named(self.credited_and_changed)}. If so, delete the manual credit."
            )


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
    today = amounts_by_group(planned or ())
    return Standing(
        review,
        review.is_open(now),
        current(month).count(),
        list(disputes(month).filter(status=GroupRequest.Status.OPEN)),
        _untold(month),
        [] if planned is None else list(_changed(month, today)),
        [] if planned is None else list(_credited_and_changed(month, today)),
    )


def undecided_before(month: date) -> Iterator[str]:
    earlier = GroupRequest.objects.filter(
        kind=GroupRequest.Kind.DISPUTE, status=GroupRequest.Status.OPEN, first_date__lt=month
    )
    if found := list(earlier.order_by("pk")):
        yield f"Disputes of earlier months are still open: {_named(found)}."


def identity(line: StatementLine, cost_centre_id: int | None = None) -> LineKey:
    """Return what tells a line from the others of its group, whatever that is called by now."""
    return adjustments.key_of(line, cost_centre_id or line.statement.cost_centre_id)._replace(group="")


def amounts(lines: Iterable[StatementLine]) -> Counter[LineKey]:
    """Add up one group's lines by their identities."""
    found: Counter[LineKey] = Counter()
    for line in lines:
        found[identity(line)] += line.amount_minor
    return found


def amounts_by_group(planned: Iterable[Draft]) -> dict[str, Counter[LineKey]]:
    """Do the same for each group of a preview. A cost centre's own lines belong to no group."""
    found: dict[str, Counter[LineKey]] = defaultdict(Counter)
    for draft in planned:
        for line in (line for line in draft.lines if line.group):
            found[line.group][identity(line, draft.statement.cost_centre_id)] += line.amount_minor
    return dict(found)


def credits(requests: Iterable[GroupRequest]) -> dict[GroupRequest, Decimal]:
    """Return what each upheld dispute still credits. A rule's history names the request that stored it."""
    named = {str(each): each for each in requests if each.status == GroupRequest.Status.APPROVED}
    created = ManualEntry.history.filter(history_type="+", history_change_reason__in=named)
    names = dict(created.values_list("id", "history_change_reason"))
    entries, places = ManualEntry.objects.filter(pk__in=names), money.places(site_currency())
    return {named[names[each.pk]]: round(-each.amount, places) for each in entries}


def _changed(month: date, today: Mapping[str, Counter[LineKey]]) -> Iterator[Changed]:
    sent: dict[str, Counter[LineKey]] = defaultdict(Counter)
    # A merger leaves a group with two drafts.
    for draft in current(month):
        sent[draft.group].update(amounts(draft.rows))
    currency = site_currency()
    for group in sorted(sent.keys() | today.keys()):
        before, now = sent.get(group), today.get(group, Counter())
        if before != now:
            was = None if before is None else money.from_minor(before.total(), currency)
            yield Changed(group, was, money.from_minor(now.total(), currency))


def _credited_and_changed(month: date, today: Mapping[str, Counter[LineKey]]) -> Iterator[GroupRequest]:
    for request in credits(disputes(month)):
        disputed = Disputed.of(request)
        if disputed.among(today.get(request.group, Counter())) != disputed.sent:
            yield request


def _named(requests: Iterable[GroupRequest]) -> str:
    return some([f"request {each.pk} ({each.group})" for each in requests])


def _untold(month: date) -> dict[str, str]:
    leaders = list(GroupLeader.objects.filter(user__is_active=True).values_list("group", "user__email"))
    led, reachable = {group for group, _ in leaders}, {group for group, email in leaders if email}
    told = notices_sent().filter(confirmed=True).values("draft")
    rows = current(month).exclude(pk__in=told).order_by("group").values_list("group", "mail_error")
    return {
        group: (error or _WAITING) if group in reachable else _NO_ADDRESS if group in led else _NO_LEADER
        for group, error in rows
    }
