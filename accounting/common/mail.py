"""Django's SMTP backend, which also tells when a message may have gone out, or has gone to only some."""

import smtplib
from typing import Any

from django.core.mail.backends import smtp

_SEND_THE_BODY = 354


class OutcomeUnknown(OSError):
    """The server has the whole message and did not answer. Sending it again may deliver it twice."""


class PartlySent(OSError):
    """The server took the message for the `accepted` recipients, and refused the others."""

    def __init__(self, text: str, *, accepted: list[str]) -> None:
        super().__init__(text)
        self.accepted = accepted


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


class EmailBackend(smtp.EmailBackend):
    connection: Any

    @property
    def connection_class(self) -> type[smtplib.SMTP]:
        return _SslClient if self.use_ssl else _Client

    def _send(self, email_message: Any) -> bool:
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
