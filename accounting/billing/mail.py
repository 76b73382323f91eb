"""Sends statements by e-mail, and records each delivery."""

from collections.abc import Iterable
from datetime import datetime

from celery import current_app
from django.db import transaction
from django.db.models import QuerySet
from kombu.exceptions import OperationalError

from accounting.billing.closing.issuing import Draft
from accounting.billing.exports import export_one
from accounting.billing.models import Delivery, Statement
from accounting.billing.models.funding import addresses_in
from accounting.common import mail
from accounting.common.tables import printable

TASK = "accounting.tasks.deliver_statement"


def send_statements(
    *, statements: Iterable[Statement], again: bool = False, shown_at: datetime | None = None
) -> list[Delivery]:
    """Start a delivery of each statement that has none, retry failed ones, and return just those.

    With `again`, a statement that was sent, or may have been, gets another delivery. `shown_at` is when
    the sender last saw the deliveries: one that was attempted since is not repeated, as on a double click.
    """
    deliveries = [
        due for statement in list(statements) if (due := _due_delivery(statement.pk, again, shown_at))
    ]
    for delivery in deliveries:
        try:
            current_app.tasks[TASK].delay(delivery.pk, delivery.attempts)
        except OperationalError as error:
            _unclaimed(delivery.pk, delivery.attempts).update(
                status=Delivery.Status.FAILED, error=f"The task broker cannot be reached: {error}"
            )
        delivery.refresh_from_db()
    return deliveries


@transaction.atomic
def _due_delivery(statement_id: int, again: bool, shown_at: datetime | None) -> Delivery | None:
    statement = Statement.objects.select_for_update().get(pk=statement_id)
    last = statement.deliveries.select_for_update().first()
    # Today's address, so that one that was wrong or missing at the closing can be mended.
    recipient = statement.cost_centre.email
    # The time of the attempt is empty for as long as a delivery is queued and unclaimed.
    if last and (last.status == Delivery.Status.FAILED or not last.attempted_at):
        last.recipient, last.status, last.attempted_at = recipient, Delivery.Status.WAITING, None
        last.error = ""
        last.save(update_fields=["recipient", "status", "attempted_at", "error"])
        return last
    if last and last.attempted_at and shown_at and last.attempted_at >= shown_at:
        return None
    return statement.deliveries.create(recipient=recipient) if again or not last else None


def deliver(*, delivery_id: int, attempts: int, now: datetime) -> None:
    """Make the attempt that follows `attempts`, unless another call has. Raise `NotSent` if it fails."""
    # The claim is stored before the server is called: a worker that dies then leaves the delivery
    # waiting, and a person decides whether it goes out again.
    claim = {"attempts": attempts + 1, "attempted_at": now, "status": Delivery.Status.WAITING, "error": ""}
    if not _unclaimed(delivery_id, attempts).update(**claim):
        return
    record = Delivery.objects.filter(pk=delivery_id)
    delivery = record.select_related("statement__cost_centre").get()
    # Retries go on for hours, and the address may be mended meanwhile.
    delivery.recipient = delivery.statement.cost_centre.email
    record.update(recipient=delivery.recipient)
    try:
        _send(delivery)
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


def _unclaimed(delivery_id: int, attempts: int) -> QuerySet[Delivery]:
    gone = (Delivery.Status.SENT, Delivery.Status.UNCONFIRMED, Delivery.Status.PARTLY_SENT)
    return Delivery.objects.filter(pk=delivery_id, attempts=attempts).exclude(status__in=gone)


def _send(delivery: Delivery) -> None:
    statement = delivery.statement
    if not delivery.recipient:
        raise mail.NotSent(f"Cost centre {statement.code} has no e-mail address.")
    pdf = export_one(Draft(statement, list(statement.lines.all())), format="pdf")
    month = f"{statement.month:%B %Y}"
    correcting = f" It is a correction: {statement.correction.reason}" if statement.correction else ""
    body = (
        f"Statement {statement.number} for {month} is attached.{correcting}\n\n"
        f"Cost centre: {statement.code} {statement.name}\n"
        f"Total: {statement.total:,} {statement.currency}\n\n{statement.issuer_name}\n"
    )
    mail.send_message(
        recipients=addresses_in(delivery.recipient),
        subject=f"Computing statement {statement.number} for {month}, cost centre {statement.code}",
        body=body,
        attachments=[(pdf.file_name, pdf.content, pdf.content_type)],
    )
