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

from accounting.billing.closing.months import Draft
from accounting.billing.exports import export_one
from accounting.billing.models import Delivery, Issuer, Statement
from accounting.billing.models.funding import addresses_in
from accounting.common import mail
from accounting.common.tables import printable

TASK = "accounting.tasks.deliver_statement"


class NotSent(OSError):
    pass


def send_statements(
    *, statements: Iterable[Statement], again: bool = False, shown_at: datetime | None = None
) -> list[Delivery]:
    """Starts a delivery of each statement that has none, and retries failed ones. Returns just those.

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
    """Makes the attempt that follows `attempts`, unless another call has. Raises `NotSent`."""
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
        cause = str(error) if isinstance(error, NotSent) else f"{type(error).__name__}: {error}"
        record.update(status=Delivery.Status.FAILED, error=printable(cause))
        raise NotSent(cause) from error
    record.update(status=Delivery.Status.SENT)


def _unclaimed(delivery_id: int, attempts: int) -> QuerySet[Delivery]:
    gone = (Delivery.Status.SENT, Delivery.Status.UNCONFIRMED, Delivery.Status.PARTLY_SENT)
    return Delivery.objects.filter(pk=delivery_id, attempts=attempts).exclude(status__in=gone)


def _send(delivery: Delivery) -> None:
    statement = delivery.statement
    if not delivery.recipient:
        raise NotSent(f"Cost centre {statement.code} has no e-mail address.")
    pdf = export_one(Draft(statement, list(statement.lines.all())), format="pdf")
    month = f"{statement.month:%B %Y}"
    correcting = f" It is a correction: {statement.correction.reason}" if statement.correction else ""
    body = (
        f"Statement {statement.number} for {month} is attached.{correcting}\n\n"
        f"Cost centre: {statement.code} {statement.name}\n"
        f"Total: {statement.total:,} {statement.currency}\n\n{statement.issuer_name}\n"
    )
    send_message(
        recipients=addresses_in(delivery.recipient),
        subject=f"Computing statement {statement.number} for {month}, cost centre {statement.code}",
        body=body,
        attachments=[(pdf.file_name, pdf.content, pdf.content_type)],
    )


def missing_settings() -> list[str]:
    """Why no e-mail can be sent at all."""
    missing = []
    if _uses_smtp() and not settings.EMAIL_HOST:
        missing.append("No mail server is configured. Set HPCREPORT_EMAIL_URL.")
    if not (settings.DEFAULT_FROM_EMAIL or _issuer_email()):
        missing.append("There is no sender. Set HPCREPORT_EMAIL_FROM, or the issuer's e-mail address.")
    return missing


def _uses_smtp() -> bool:
    return settings.EMAIL_BACKEND.endswith(".smtp.EmailBackend")


def _issuer_email() -> str | None:
    return Issuer.objects.values_list("email", flat=True).first()


def send_message(
    *, recipients: list[str], subject: str, body: str, attachments: Sequence[tuple[str, bytes, str]] = ()
) -> None:
    """Raises `NotSent`, `PartlySent`, `OutcomeUnknown`, or the `OSError` of the connection or server."""
    if missing := missing_settings():
        raise NotSent(missing[0])
    issuer_email = _issuer_email()
    for recipient in recipients:
        try:
            validate_email(recipient)
        except ValidationError as error:
            raise NotSent(f"{recipient!r} is not one e-mail address.") from error
    connection = mail.EmailBackend() if _uses_smtp() else get_connection()
    message = EmailMessage(
        # Mail libraries decode "=?…?=" in a header, which could bring a line break back.
        subject=printable(subject).replace("=?", "= ?"),
        body=body,
        from_email=settings.DEFAULT_FROM_EMAIL or issuer_email,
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
