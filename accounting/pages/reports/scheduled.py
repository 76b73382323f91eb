"""E-mails each saved explorer view once for each month or week."""

import re
from dataclasses import dataclass
from datetime import date, datetime

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.http import QueryDict
from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.billing.mail import NotSent, send_message
from accounting.pages.models import ScheduledReport
from accounting.pages.reports.explorer import Exploration, days, file_name
from accounting.pages.reports.selection import TIME, Selection, just_ended, parse
from accounting.usage.filters import without_blanks
from accounting.usage.periods import Interval, Period
from accounting.usage.reports.download import FILE_TYPES
from accounting.usage.tables import printable

_UNFINISHED = "Sending began and has not finished. The e-mail may not have gone out."


@dataclass(frozen=True)
class Outcome:
    sent: int
    failures: list[str]


def saved_view(text: str, *, today: date) -> Selection:
    """From a query string or the explorer's whole address, without its period. Raises `ValidationError`."""
    parameters = without_blanks(QueryDict(re.sub(r"^[^=?]*\?", "", text.strip())))
    if not parameters:
        raise ValidationError("Give an explorer's address, or a query string such as by=group&measure=cost.")
    for name in (*TIME, "format"):
        parameters.pop(name, None)
    return parse(parameters, today=today)


def addresses(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, re.split(r"[,;\s]+", text))))


def send_due_reports(*, now: datetime) -> Outcome:
    sent, failures = 0, []
    for report in ScheduledReport.objects.filter(enabled=True).select_related("owner"):
        period = just_ended(Interval(report.frequency), timezone.localdate(now))
        record = ScheduledReport.objects.filter(pk=report.pk)
        # The claim is stored before the server is called, so two senders can't both mail one period.
        due = record.filter(Q(sent_until=None) | Q(sent_until__lt=period.end_date))
        if not due.update(sent_until=period.end_date, error=_UNFINISHED):
            continue
        try:
            _send(report, period, now)
        except Exception as error:
            cause = printable(" ".join(error.messages) if isinstance(error, ValidationError) else str(error))
            record.update(sent_until=report.sent_until, error=cause or type(error).__name__)
            failures.append(f"{printable(report.name)}: {cause}")
        else:
            record.update(error="")
            sent += 1
    return Outcome(sent, failures)


def _send(report: ScheduledReport, period: Period, now: datetime) -> None:
    owner = report.owner
    if not (owner.is_active and owner.is_staff and owner.has_perm("accounting.view_dailyusage")):
        raise NotSent(f"Its owner, {owner}, may no longer see usage.")
    if not (recipients := addresses(report.recipients)):
        raise NotSent("It has no recipient.")
    selection = saved_view(report.view, today=timezone.localdate(now)).during(period)
    found = Exploration(selection=selection, visibility=Visibility.of(owner), now=now)
    total = found.total()
    figures = "".join(f"{c.heading}: {c.show(total[c.key])}\n" for c in found.comparison_columns)
    send_message(
        recipients=recipients,
        subject=f"{report.name}, {days(period)}",
        body=f"The report for {days(period)} is attached.\n\n{figures}\nScheduled by {owner}.\n",
        attachments=[(file_name("usage", period, "xlsx"), found.xlsx(), FILE_TYPES["xlsx"][1])],
    )
