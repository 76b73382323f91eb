"""Sends statements by e-mail, and records each delivery."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from celery import current_app
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils.text import capfirst
from kombu.exceptions import OperationalError

from accounting.billing.closing.corrected import Bill, Bills
from accounting.billing.closing.issuing import Draft
from accounting.billing.exports import drafts_of, export_one, wording
from accounting.billing.models import Delivery, Statement
from accounting.billing.models.funding import addresses_in
from accounting.common import mail
from accounting.common.tables import printable, some

TASK = "accounting.tasks.deliver_statement"


def send_statements(
    *, statements: Iterable[Statement], again: bool = False, shown_at: datetime | None = None
) -> list[Delivery]:
    """Start a delivery of each statement that has none, retry failed ones, and return just those.

    A cost centre's statement and its corrections up to the next closing go in one e-mail, as far as they are
    unsent. With `again`, a statement that was sent, or may have been, gets another delivery. `shown_at` is
    when the sender last saw the deliveries: one that was attempted since is not repeated, as on a double
    click.
    """
    chosen = defaultdict(set)
    for statement in statements:
        chosen[statement.closing_id, statement.cost_centre_id].add(statement.pk)
    deliveries = [
        due for month, ids in chosen.items() for due in _due_deliveries(*month, ids, again, shown_at)
    ]
    for delivery in deliveries:
        try:
            current_app.tasks[TASK].delay(delivery.pk, delivery.attempts)
        except OperationalError as error:
            _unclaimed(delivery.pk, delivery.attempts).update(
                status=Delivery.Status.FAILED, error=f"The task broker cannot be reached: {error}"
            )
    for delivery in deliveries:
        delivery.refresh_from_db()
    return deliveries


def _locked(closing_id: int, cost_centre_id: int) -> list[Statement]:
    """Return the statements that can share an e-mail. Whoever else sends them waits for this transaction."""
    return list(Statement.objects.select_for_update().filter(closing=closing_id, cost_centre=cost_centre_id))


@transaction.atomic
def _due_deliveries(
    closing_id: int, cost_centre_id: int, chosen: set[int], again: bool, shown_at: datetime | None
) -> list[Delivery]:
    month = _locked(closing_id, cost_centre_id)
    return [due for each in month if (due := _due_delivery(each, again and each.pk in chosen, shown_at))]


def _due_delivery(statement: Statement, again: bool, shown_at: datetime | None) -> Delivery | None:
    last = statement.deliveries.select_for_update().first()
    # Today's address, so that one that was wrong or missing at the closing can be mended.
    recipient = statement.cost_centre.email
    if last and _is_unsent(last):
        last.recipient, last.status, last.attempted_at = recipient, Delivery.Status.WAITING, None
        last.error = ""
        last.save(update_fields=["recipient", "status", "attempted_at", "error"])
        return last
    if last and last.attempted_at and shown_at and last.attempted_at >= shown_at:
        return None
    return statement.deliveries.create(recipient=recipient) if again or not last else None


def _is_unsent(delivery: Delivery) -> bool:
    # The time of the attempt is empty for as long as a delivery is queued and unclaimed.
    is_queued = delivery.status == Delivery.Status.WAITING and not delivery.attempted_at
    return is_queued or delivery.status == Delivery.Status.FAILED


def deliver(*, delivery_id: int, attempts: int, now: datetime) -> None:
    """Make the attempt that follows `attempts`, unless another call has. Raise `NotSent` if it fails."""
    # The claim is stored before the server is called: a worker that dies then leaves the delivery
    # waiting, and a person decides whether it goes out again.
    if not (claimed := _claim(delivery_id, attempts, now)):
        return
    record = Delivery.objects.filter(pk__in=claimed)
    drafts = drafts_of(Statement.objects.filter(deliveries__in=claimed).distinct())
    # Retries go on for hours, and the address may be mended meanwhile.
    record.update(recipient=(recipient := drafts[0].statement.cost_centre.email))
    try:
        _send(drafts, recipient)
    except mail.OutcomeUnknown as error:
        record.update(status=Delivery.Status.UNCONFIRMED, error=printable(str(error)))
        return
    except mail.PartlySent as error:
        record.update(status=Delivery.Status.PARTLY_SENT, error=printable(str(error)))
        return
    except Exception as error:
        cause = str(error) if isinstance(error, mail.NotSent) else f"{type(error).__name__}: {error}"
        record.update(status=Delivery.Status.FAILED, error=printable(cause))
        raise mail.NotSent(cause) from error
    record.update(status=Delivery.Status.SENT)


@transaction.atomic
def _claim(delivery_id: int, attempts: int, now: datetime) -> list[int]:
    """Claim the delivery and the unsent ones that go with it, whose own tasks then find nothing to do."""
    own = _unclaimed(delivery_id, attempts)
    if not (place := own.values_list("statement__closing", "statement__cost_centre").first()):
        return []
    month = _locked(*place)
    # Another call may have claimed it while this one waited.
    if not own.exists():
        return []
    latest = {each.statement_id: each for each in Delivery.objects.filter(statement__in=month).order_by("pk")}
    unsent = (each for each in latest.values() if _is_unsent(each))
    claimed = sorted({delivery_id, *(each.pk for each in unsent)})
    Delivery.objects.filter(pk__in=claimed).update(
        attempts=F("attempts") + 1, attempted_at=now, status=Delivery.Status.WAITING, error=""
    )
    return claimed


def _unclaimed(delivery_id: int, attempts: int) -> QuerySet[Delivery]:
    gone = (Delivery.Status.SENT, Delivery.Status.UNCONFIRMED, Delivery.Status.PARTLY_SENT)
    return Delivery.objects.filter(pk=delivery_id, attempts=attempts).exclude(status__in=gone)


def _send(drafts: list[Draft], recipient: str) -> None:
    code = drafts[-1].statement.code
    if not recipient:
        raise mail.NotSent(f"Cost centre {code} has no e-mail address.")
    titles = [title[0].lower() + title[1:] for title in map(wording.title, drafts)]
    named = wording.listed(titles) if len(titles) < 3 else some(titles, 1)
    pdfs = [export_one(draft, format="pdf") for draft in drafts]
    mail.send_message(
        recipients=addresses_in(recipient),
        subject=f"Computing {named}, cost centre {code}",
        body=_body(drafts, f"{capfirst(wording.listed(titles))} {'are' if titles[1:] else 'is'} attached."),
        attachments=[(pdf.file_name, pdf.content, pdf.content_type) for pdf in pdfs],
    )


def _body(drafts: list[Draft], opening: str) -> str:
    last, bills = drafts[-1].statement, Bills(draft.statement for draft in drafts)
    whose, total = (
        f"Cost centre: {last.code} {last.name}".strip(),
        sum(draft.statement.total for draft in drafts),
    )
    # A closing's adjustments are in its total, and change nothing of what is due on earlier statements.
    touched = {
        bill.first.statement_id: bill
        for draft in drafts
        for bill in (
            bills.touched_by(draft.statement) if draft.is_correction else [bills.of(draft.statement)]
        )
    }
    if any(bill.changes for bill in touched.values()):
        parts = [whose, *(_now_due(touched[pk], last.currency) for pk in sorted(touched))]
        if len(touched) > 1:
            parts.append(
                f"Now due on all of these: {sum(bill.due for bill in touched.values()):,} {last.currency}\n"
                f"Of that, what is attached comes to {total:,} {last.currency}."
            )
        parts.append("Whatever you have paid on a statement counts towards what is now due on it.")
    else:
        parts = [f"{whose}\nTotal: {total:,} {last.currency}"]
    # A correction's own reason may be about another customer. Its lines have those that are for this one.
    lines = (line for draft in drafts if draft.is_correction for line in draft.lines)
    reasons = dict.fromkeys(reason for line in lines for reason in line.reason.split("; ") if reason)
    parts.append("\n".join(f"Reason: {reason}" for reason in reasons))
    return "\n\n".join([opening, *filter(None, parts), last.issuer_name]) + "\n"


def _now_due(bill: Bill, currency: str) -> str:
    changes = (f"{wording.change_title(each)}: {each.amount:+,} {currency}" for each in bill.changes)
    first = f"{wording.bill_title(bill)}: {bill.first.amount:,} {currency}"
    return "\n".join([first, *changes, f"Now due: {bill.due:,} {currency}"])
