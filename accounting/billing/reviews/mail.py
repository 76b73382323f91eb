"""Tells each group's leaders of their draft and its last day, once."""

from datetime import date, datetime
from smtplib import SMTPConnectError, SMTPServerDisconnected
from socket import gaierror

from celery import current_app
from django.conf import settings
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from kombu.exceptions import OperationalError

from accounting.access import addresses
from accounting.billing.budgets.once import send_once
from accounting.billing.closing import reviewed
from accounting.billing.models import DraftMail, GroupDraft
from accounting.billing.models.reviews import title_of
from accounting.common.tables import printable

TASK = "accounting.tasks.send_review_mails"
_SERVER_DOWN = (TimeoutError, ConnectionError, gaierror, SMTPConnectError, SMTPServerDisconnected)


def start(month: date) -> None:
    """Have a worker send what is owed. With no broker, it is sent now."""
    owed = _owed(timezone.now()).filter(review__month=month)
    _note(owed, "")
    try:
        current_app.tasks[TASK].delay()
    except OperationalError as error:
        _note(owed, f"The task broker cannot be reached: {error}")


def send_owed(*, now: datetime) -> list[str]:
    """Send the e-mails of open reviews that have not gone out, and return the failures."""
    failures = []
    for pk in list(_owed(now).order_by("pk").values_list("pk", flat=True)):
        # Read at its turn, since Finance may have replaced it or moved its day meanwhile.
        draft = reviewed.drafts().get(pk=pk)
        if not draft.is_open(now):
            continue
        own, recipients = GroupDraft.objects.filter(pk=pk), addresses.of_leaders(draft.group)
        try:
            send_once(
                DraftMail.objects,
                {"draft": draft, "review": draft.notice},
                {"sent_at": now},
                recipients=recipients,
                subject=f"Draft computing bill of {draft.group} for {draft.notice.month:%B %Y}: "
                f"review it by {draft.notice.last_date}",
                body=_body(draft),
            )
        except OSError as error:
            # A group without an address is listed in the preview, and is no fault of the hour's upkeep.
            failures += [printable(f"{draft}: {error}")] if recipients else []
            # Each further attempt could take the whole time limit.
            if isinstance(error, _SERVER_DOWN):
                _note(_owed(now), f"The mail server cannot be reached: {error}")
                break
            _note(own, str(error))
        else:
            own.filter(mails__review=draft.notice, mails__confirmed=True).update(mail_error="")
    return failures


def _owed(now: datetime) -> QuerySet[GroupDraft]:
    drafts = GroupDraft.objects.filter(is_replaced=False, notice__last_date__gte=timezone.localdate(now))
    return drafts.exclude(pk__in=reviewed.notices_sent().values("draft"))


def _note(drafts: QuerySet[GroupDraft], error: str) -> None:
    # MySQL updates no table that the statement's subquery reads.
    GroupDraft.objects.filter(pk__in=list(drafts.values_list("pk", flat=True))).update(
        mail_error=printable(error)
    )


def _body(draft: GroupDraft) -> str:
    month, last_date = draft.notice.month, draft.notice.last_date
    opening = f"This is the draft of the computing bill of {draft.group} for {month:%B %Y}. It is no invoice."
    if draft.notice_id != draft.review_id:
        opening += f" The last day of its review has moved to {last_date}."
    elif GroupDraft.objects.filter(review__month=month, group=draft.group, is_replaced=True).exists():
        opening += " It replaces an earlier draft."
    lines = (
        printable(
            f"{line.position}. {title_of(line)} "
            f"({line.kind}, {line.usage_month:%Y-%m}), for {line.statement.code}: {line.amount:,}"
        )
        for line in draft.rows
    )
    where = "your group's page in hpcreport"
    if settings.PUBLIC_URL:
        where = settings.PUBLIC_URL + reverse("admin:accounting_groupdraft_change", args=[draft.pk])
    parts = (
        opening,
        "\n".join([*lines, f"Total: {draft.total:,} {draft.currency}"]),
        f"If it is right, you need do nothing. You can dispute a line until the end of {last_date} "
        f"({timezone.get_default_timezone()}). To do so, or to see the runs behind a line, open {where}",
    )
    return "\n\n".join(parts) + "\n"
