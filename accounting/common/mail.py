"""Sends e-mail, and tells when a message may have gone out, or has gone to only some."""

import smtplib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage, get_connection
from django.core.mail.backends import smtp
from django.core.validators import validate_email

from accounting.common.tables import printable

_SEND_THE_BODY = 354


class NotSent(OSError):
    """The message has certainly not gone out."""


class OutcomeUnknown(OSError):
    """The server has the whole message and did not answer. Sending it again may deliver it twice."""


class PartlySent(OSError):
    """The server took the message for the `accepted` recipients, and refused the others."""

    def __init__(self, text: str, *, accepted: list[str]) -> None:
        super().__init__(text)
        self.accepted = accepted


def missing_settings() -> list[str]:
    """Return the reasons why no e-mail can be sent at all."""
    missing = []
    if _uses_smtp() and not settings.EMAIL_HOST:
        missing.append("No mail server is configured. Set HPCREPORT_EMAIL_URL.")
    if not (settings.DEFAULT_FROM_EMAIL or _issuer_email()):
        missing.append("There is no sender. Set HPCREPORT_EMAIL_FROM, or the issuer's e-mail address.")
    return missing


def _uses_smtp() -> bool:
    return settings.EMAIL_BACKEND.endswith(".smtp.EmailBackend")


def _issuer_email() -> str | None:
    # Billing owns the issuer, but every e-mail of the site comes from its address.
    return apps.get_model("accounting", "Issuer").objects.values_list("email", flat=True).first()


def send_message(
    *, recipients: list[str], subject: str, body: str, attachments: Sequence[tuple[str, bytes, str]] = ()
) -> None:
    """Send one e-mail, or raise `NotSent`, `PartlySent`, `OutcomeUnknown` or the connection's `OSError`."""
    if missing := missing_settings():
        raise NotSent(missing[0])
    issuer_email = _issuer_email()
    for recipient in recipients:
        try:
            validate_email(recipient)
        except ValidationError as error:
            raise NotSent(f"{recipient!r} is not one e-mail address.") from error
    connection = _Backend() if _uses_smtp() else get_connection()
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


class _Client(smtplib.SMTP):
    _last_code = 0

    def getreply(self) -> tuple[int, bytes]:
        previous, self._last_code = self._last_code, 0
        try:
            self._last_code, text = super().getreply()
        except smtplib.SMTPServerDisconnected as error:
            if previous != _SEND_THE_BODY:
                raise
            raise OutcomeUnknown(
                f"The mail server did not confirm the e-mail, which may have gone out. {error}."
            ) from error
        return self._last_code, text

    def sendmail(self, from_addr: str, to_addrs: Any, *args: Any, **kwargs: Any) -> Any:
        refused = super().sendmail(from_addr, to_addrs, *args, **kwargs)
        self.refusals = [refused.get(address) for address in to_addrs]
        return refused


class _SslClient(_Client, smtplib.SMTP_SSL):
    pass


class _Backend(smtp.EmailBackend):
    connection: Any

    @property
    def connection_class(self) -> type[smtplib.SMTP]:
        return _SslClient if self.use_ssl else _Client

    def _send(self, email_message: EmailMessage) -> bool:
        sent: bool = super()._send(email_message)  # type: ignore[misc]
        # By position, since the server is given another spelling of an international domain.
        answers = dict(zip(email_message.recipients(), self.connection.refusals, strict=True))
        if refused := [
            f"{address} ({answer[0]} {answer[1].decode(errors='replace')})"
            for address, answer in answers.items()
            if answer
        ]:
            raise PartlySent(
                f"The mail server refused {', '.join(refused)}.",
                accepted=[address for address, answer in answers.items() if not answer],
            )
        return sent
