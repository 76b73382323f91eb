"""What is kept in order from hour to hour: directories' roles, tokens, idempotency keys, unsent e-mails."""

from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.urls import reverse

from accounting.access import standing
from accounting.access.models import ApiToken, IdempotencyKey
from accounting.access.tokens import ending_soon, expiry_notice
from accounting.billing.requests import mail as request_mail
from accounting.billing.reviews import mail as review_mail
from accounting.common.mail import NotSent, OutcomeUnknown, PartlySent, missing_settings, send_message
from accounting.common.tables import printable

KEYS_KEPT = timedelta(days=30)
_PRUNED_AT_ONCE = 500


def keep_up(*, now: datetime) -> tuple[int, list[str]]:
    """Do the hour's upkeep, and return the number of reminders sent and all failures."""
    # Keys are deleted by their ids, or MySQL would wait for the rows of POSTs that are still running.
    old = IdempotencyKey.objects.filter(created_at__lt=now - KEYS_KEPT).values_list("pk", flat=True)
    while ids := list(old[:_PRUNED_AT_ONCE]):
        IdempotencyKey.objects.filter(pk__in=ids).delete()
    unconfirmed = standing.confirm_all()
    if missing_settings():
        return 0, unconfirmed
    sent, unsent = _remind_of_tokens(now=now)
    return sent, unconfirmed + unsent + request_mail.catch_up(now=now) + review_mail.send_owed(now=now)


def _remind_of_tokens(*, now: datetime) -> tuple[int, list[str]]:
    """E-mail once of each token's end. Return the number sent, and the failures, which are tried again."""
    sent, failures = 0, []
    superusers = User.objects.filter(is_superuser=True, is_active=True).exclude(email="")
    for token in ending_soon(ApiToken.objects.filter(reminded_at=None), now=now):
        # Thousands of users may have a token for their own figures, and no work stops when one ends.
        others = [] if token.own_only else [each.email for each in superusers]
        recipients = [token.user.email] if token.user.email else others
        record = ApiToken.objects.filter(pk=token.pk)
        # The claim is stored before the server is called, so two senders can't both mail it.
        if not (recipients and record.filter(reminded_at=None).update(reminded_at=now)):
            continue
        notice, where = (
            expiry_notice(token),
            f"hpcreport, under {'Your usage' if token.own_only else 'API tokens'}",
        )
        if settings.PUBLIC_URL:
            where = settings.PUBLIC_URL + reverse(
                "admin:own" if token.own_only else "admin:accounting_apitoken_changelist"
            )
        body = f"{notice}\n\nCreate a new one at {where}, and give it to what uses this one.\n"
        try:
            send_message(recipients=recipients, subject=notice.removesuffix("."), body=body)
            sent += 1
        except (NotSent, OSError) as error:
            failures.append(printable(f"The reminder of “{token}” to {', '.join(recipients)}: {error}"))
            if not isinstance(error, OutcomeUnknown | PartlySent):
                record.update(reminded_at=None)
    return sent, failures
