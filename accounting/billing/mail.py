"""Sends statements by e-mail, and records each delivery."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime

from celery import current_app
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage, get_connection
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import QuerySet
from kombu.exceptions import OperationalError

from accounting.billing.closing import Draft
from accounting.billing.exports import export_one
from accounting.billing.models import Delivery, Issuer, Statement
from accounting.usage.tables import printable

TASK = "accounting.tasks.deliver_statement"


class NotSent(OSError):
    pass


def send_statements(*, statements: Iterable[Statement], again: bool = False) -> list[Delivery]:
    """Starts a delivery of each statement that has none, and retries failed ones. Returns just those.

    With `again`, a statement that was sent, or may have been, gets another delivery.
    """
    deliveries = [due for statement in list(statements) if (due := _due_delivery(statement.pk, again))]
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
def _due_delivery(statement_id: int, again: bool) -> Delivery | None:
    statement = Statement.objects.select_for_update().get(pk=statement_id)
    last = statement.deliveries.select_for_update().first()
    # Today's address, so that one that was wrong or missing at the closing can be mended.
    recipient = statement.cost_centre.email
    # The time of the attempt is empty for as long as a delivery is queued and unclaimed.
    if last and (last.status == Delivery.Status.FAILED or not last.attempted_at):
        last.recipient, last.status, last.attempted_at = recipient, Delivery.Status.WAITING, None
        last.save(update_fields=["recipient", "status", "attempted_at"])
        return last
    return statement.deliveries.create(recipient=recipient) if again or not last else None


def deliver(*, delivery_id: int, attempts: int, now: datetime) -> None:
    """Makes the attempt that follows `attempts`, unless another call has. Raises `NotSent`."""
    # The claim is stored before the server is called: a worker that dies then leaves the delivery
    # waiting, and a person decides whether it goes out again.
    claim = {"attempts": attempts + 1, "attempted_at": now, "status": Delivery.Status.WAITING, "error": ""}
    if not _unclaimed(delivery_id, attempts).update(**claim):
        return
    record = Delivery.objects.filter(pk=delivery_id)
    delivery = record.select_related("statement").get()
    try:
        _send(delivery)
    except Exception as error:
        cause = str(error) if isinstance(error, NotSent) else f"{type(error).__name__}: {error}"
        record.update(status=Delivery.Status.FAILED, error=printable(cause))
        raise NotSent(cause) from error
    record.update(status=Delivery.Status.SENT)


def _unclaimed(delivery_id: int, attempts: int) -> QuerySet[Delivery]:
    return Delivery.objects.filter(pk=delivery_id, attempts=attempts).exclude(status=Delivery.Status.SENT)


def _send(delivery: Delivery) -> None:
    statement = delivery.statement
    if not delivery.recipient:
        raise NotSent(f"Cost centre {statement.code} has no e-mail address.")
    pdf = export_one(Draft(statement, list(statement.lines.all())), format="pdf")
    month = f"{statement.month:%B %Y}"
    body = (
        f"Statement {statement.number} for {month} is attached.\n\n"
        f"Cost centre: {statement.code} {statement.name}\n"
        f"Total: {statement.total:,} {statement.currency}\n\n{statement.issuer_name}\n"
    )
    send_message(
        recipients=[delivery.recipient],
        subject=f"Computing statement {statement.number} for {month}, cost centre {statement.code}",
        body=body,
        attachments=[(pdf.file_name, pdf.content, pdf.content_type)],
    )


def send_message(
    *, recipients: list[str], subject: str, body: str, attachments: Sequence[tuple[str, bytes, str]] = ()
) -> None:
    """Raises `NotSent`, or the `OSError` of the connection or server."""
    if settings.EMAIL_BACKEND.endswith(".smtp.EmailBackend") and not settings.EMAIL_HOST:
        raise NotSent("No mail server is configured. Set HPCREPORT_EMAIL_URL.")
    issuer_email = Issuer.objects.values_list("email", flat=True).first()
    if not (sender := settings.DEFAULT_FROM_EMAIL or issuer_email):
        raise NotSent("There is no sender. Set HPCREPORT_EMAIL_FROM, or the issuer's e-mail address.")
    for recipient in recipients:
        try:
            validate_email(recipient)
        except ValidationError as error:
            raise NotSent(f"{recipient!r} is not one e-mail address.") from error
    connection = get_connection()
    message = EmailMessage(
        # Mail libraries decode "=?…?=" in a header, which could bring a line break back.
        subject=printable(subject).replace("=?", "= ?"),
        body=body,
        from_email=sender,
        to=recipients,
        reply_to=[issuer_email] if issuer_email else [],
        headers={"Auto-Submitted": "auto-generated"},
        attachments=list(attachments),
    )
    try:
        connection.open()
        connection.send_messages([message])
    finally:
        # A failed goodbye doesn't take back a message that the server has accepted.
        with suppress(OSError):
            connection.close()
