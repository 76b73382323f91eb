"""E-mails each saved explorer view once for each month or week."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import F, Max
from django.http import QueryDict
from django.utils import timezone

from accounting.access.visibility import VIEW_REPORTS, Visibility
from accounting.common.files import FILE_TYPES
from accounting.common.mail import NotSent, OutcomeUnknown, PartlySent, missing_settings, send_message
from accounting.common.periods import DAY, Interval, Period
from accounting.common.tables import printable
from accounting.reporting.explorer import Exploration, days, file_name
from accounting.reporting.loaded import coverage
from accounting.reporting.models import ScheduledReport
from accounting.reporting.selection import TIME, Selection, just_ended, parse
from accounting.usage.filters import without_blanks

_UNFINISHED = "Sending began and has not finished. The e-mail may not have gone out."
# After this, a cluster that has been switched off no longer holds back the others' figures.
_PATIENCE = 7 * DAY
# Older periods are not made up for, so that a report that is enabled again brings no flood.
_CATCH_UP = 62 * DAY
# Cron may call only once a day.
_CHECKED_WITHIN = timedelta(hours=26)
_PROGRESS = ("sent_until", "sent_frequency", "partly_sent_to")


@dataclass(frozen=True)
class Outcome:
    sent: int
    failures: list[str]
    waiting: list[str]


class _Waiting(Exception):
    pass


def saved_view(text: str, *, today: date) -> Selection:
    """Read a query string or the explorer's whole address, without its period. Raises `ValidationError`."""
    parameters = without_blanks(QueryDict(re.sub(r"^[^=?]*\?", "", text.strip())))
    if not parameters:
        raise ValidationError("Give an explorer's address, or a query string such as by=group&measure=cost.")
    for name in (*TIME, "format"):
        parameters.pop(name, None)
    return parse(parameters, today=today)


def addresses(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, re.split(r"[,;\s]+", text))))


def sending_problems(*, now: datetime) -> list[str]:
    """List the reasons why no report would go out by itself."""
    last = ScheduledReport.objects.aggregate(last=Max("checked_at"))["last"]
    if last and now - last < _CHECKED_WITHIN:
        return missing_settings()
    since = f"since {timezone.localdate(last)}" if last else "yet"
    remedy = (
        "There is no broker, and so no beat: call `hpcreport sendreports` from cron."
        if settings.CELERY_TASK_ALWAYS_EAGER
        else "If this stays for over an hour, see that Celery's beat and a worker are running."
    )
    return [*missing_settings(), f"Due reports have not been looked for {since}. {remedy}"]


def send_due_reports(*, now: datetime) -> Outcome:
    sent, failures, waiting = 0, [], []
    ScheduledReport.objects.update(checked_at=now)
    ScheduledReport.objects.filter(sent_frequency="").update(sent_frequency=F("frequency"))
    for report in ScheduledReport.objects.filter(enabled=True).select_related("owner"):
        try:
            while due := _due(report, timezone.localdate(now)):
                if not _attempt(report, *due, now=now):
                    break
                sent += 1
        except _Waiting as reason:
            ScheduledReport.objects.filter(pk=report.pk).update(error=str(reason))
            waiting.append(f"{printable(report.name)}: {reason}")
        except NotSent as error:
            failures.append(f"{printable(report.name)}: {error}")
    return Outcome(sent, failures, waiting)


def send_now(*, report: ScheduledReport, now: datetime, shown_at: datetime | None = None) -> Period | None:
    """Send the period just ended to all recipients, loaded or not, and return it. Raises `NotSent`.

    Return None if an attempt was made since `shown_at`, as on a double click.
    """
    if shown_at and report.attempted_at and report.attempted_at >= shown_at:
        return None
    period = just_ended(Interval(report.frequency), timezone.localdate(now))
    return period if _attempt(report, period, [], now=now, by_hand=True) else None


def _due(report: ScheduledReport, today: date) -> tuple[Period, list[str]] | None:
    """Return the earliest period to send, and who has it already."""
    interval = Interval(report.frequency)
    latest = just_ended(interval, today)
    if not report.sent_until:
        return latest, []
    period = interval.around(max(report.sent_until, today - _CATCH_UP))
    if period.end_date <= latest.end_date:
        return period, []
    if report.sent_frequency not in ("", report.frequency):
        return latest, []
    return (latest, addresses(report.partly_sent_to)) if report.partly_sent_to else None


def _attempt(
    report: ScheduledReport, period: Period, reached: list[str], *, now: datetime, by_hand: bool = False
) -> bool:
    """Send one period's report. Raises `NotSent` and `_Waiting`.

    Return False if another sender was first, or nobody is left to send to.
    """
    today = timezone.localdate(now)
    record = ScheduledReport.objects.filter(pk=report.pk)
    try:
        selection = saved_view(report.view, today=today).during(period)
    except ValidationError as error:
        record.update(error=(cause := printable(" ".join(error.messages))))
        raise NotSent(cause) from error
    loaded, missing = coverage(period=period, clusters=selection.query.filters.get("cluster"))
    is_early = bool(missing) and not (loaded and today >= period.end_date + _PATIENCE)
    if is_early and not (by_hand or reached):
        raise _Waiting(printable(f"Waiting for the jobs of {days(period)} on {', '.join(missing)}."))
    before = after = {name: getattr(report, name) for name in _PROGRESS}
    # An early copy, or one out of turn, doesn't stand in for the scheduled one.
    if counts := not by_hand or (not is_early and (_due(report, today) or [period])[0] == period):
        after = {"sent_until": period.end_date, "sent_frequency": report.frequency, "partly_sent_to": ""}
    # The claim is stored before the server is called, so two senders can't both mail one period.
    unclaimed = record.filter(**before, attempted_at=report.attempted_at)
    if not unclaimed.update(**after, attempted_at=now, error=_UNFINISHED):
        return False
    owed, cause = [address for address in addresses(report.recipients) if address not in reached], ""
    try:
        if owed or not reached:
            _send(report, selection, owed, missing, now)
    except Exception as error:
        cause = printable(str(error)) or type(error).__name__
        if isinstance(error, PartlySent) and counts:
            after["partly_sent_to"] = ", ".join(reached + error.accepted)
        elif not isinstance(error, OutcomeUnknown):
            after = before
    record.filter(attempted_at=now).update(**after, error=cause)
    report.refresh_from_db(fields=[*_PROGRESS, "attempted_at"])
    if cause:
        raise NotSent(cause)
    return bool(owed)


def _send(
    report: ScheduledReport, selection: Selection, recipients: list[str], missing: list[str], now: datetime
) -> None:
    owner, period = report.owner, selection.period
    if not (owner.is_active and owner.is_staff and owner.has_perm(VIEW_REPORTS)):
        raise NotSent(f"Its owner, {owner}, may no longer see usage.")
    if not recipients:
        raise NotSent("It has no recipient.")
    found = Exploration(selection=selection, visibility=Visibility.of(owner), now=now)
    total = found.total()
    figures = "".join(f"{c.heading}: {c.show(total[c.key])}\n" for c in found.comparison_columns)
    if caveat := found.caveat():
        figures += f"\n{printable(caveat)}\n"
    if missing:
        figures += f"\nThe figures may be too low: jobs of {', '.join(missing)} have not all been loaded.\n"
    send_message(
        recipients=recipients,
        subject=f"{report.name}, {days(period)}",
        body=f"The report for {found.description()} is attached. It is compared with "
        f"{days(found.before)}.\n\n{figures}\nScheduled by {owner}.\n",
        attachments=[(file_name("usage", period, "xlsx"), found.xlsx(), FILE_TYPES["xlsx"][1])],
    )
