"""The story at the top of a run's page."""

from datetime import timedelta
from itertools import pairwise
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.billing import money
from accounting.billing.admin.pages import address, shown
from accounting.billing.models import StatementLine, Waiver
from accounting.imports.models import Import
from accounting.pages import parts, run_charges
from accounting.pages.menu import REPORTS_PERMISSION
from accounting.usage.grouping import NO_NAME, Grouping
from accounting.usage.models import Run
from accounting.usage.reports.columns import CORE_SECONDS
from accounting.usage.tables import Column, Table

ATTEMPTS = 20
_EVENTS = {
    "submitted_at": "Submitted",
    "eligible_at": "Eligible",
    "started_at": "Started",
    "ended_at": "Ended",
}


def story(request: HttpRequest, run: Run) -> dict[str, Any]:
    visibility, reports = Visibility.of(request.user), request.user.has_perm(REPORTS_PERMISSION)
    group = Grouping.load().group_of_run(run, zone=timezone.get_default_timezone())
    attempts = Run.objects.filter(job_number=run.job_number, job_id=run.job_id, cluster=run.cluster_id)
    found = {
        "run": run,
        "group": group,
        "group_link": parts.link("group", name=group) if reports else None,
        "user": run.owner.user or NO_NAME,
        "user_link": parts.link("accounting_run_changelist", user=run.owner.user or NO_NAME),
        "figures": _figures(run),
        "timeline": _timeline(run),
        "attempts": parts.runs_table(
            request, "Other runs with this job id", attempts.exclude(pk=run.pk), limit=ATTEMPTS
        ),
        "source": run.imported_by if parts.may_view(request, Import) else None,
    }
    # Beyond the minor unit, since a statement rounds only the sum of many runs.
    places = money.places(settings.CURRENCY) + 2
    if reports:
        columns = [
            *parts.texts(month="Month", group="Group"),
            *parts.measures(("core_seconds", "gpu_seconds")),
        ]
        columns.append(Column("cost", f"Cost today ({settings.CURRENCY})", places))
        rows = [
            vars(month) | {"month": f"{month.first_date:%Y-%m}"}
            for month in run_charges.months(run)
            if visibility.allows(month.group)
        ]
        found["months"] = shown(Table("Usage by month", columns, rows))
    if parts.may_view(request, StatementLine):
        lines = [each for each in run_charges.billed(run) if visibility.allows(each[0].group)]
        found["lines"] = _lines(lines, places)
        found["waiver"] = Waiver.objects.filter(run=run).first()
    elif parts.may_view(request, Waiver):
        found["waiver"] = Waiver.objects.filter(run=run).first()
    return found


def _figures(run: Run) -> list[tuple[str, str]]:
    def share(part: float | None, whole: float | None) -> str:
        return f"{100 * part / whole:,.1f}%" if part is not None and whole else "–"

    per_node = run.memory // run.nodes if run.memory and run.nodes else None
    idle = None if run.cpu_seconds is None else max(0, run.core_seconds - round(run.cpu_seconds))
    count = Column("", "", 0)
    return [
        ("Cores", count.show(run.cores)),
        ("GPUs", count.show(run.gpus)),
        ("Nodes", count.show(run.nodes)),
        ("Memory (GiB)", Column("", "", 1, 1024).show(run.memory)),
        ("Elapsed", str(timedelta(seconds=run.elapsed))),
        ("Core-hours", CORE_SECONDS.show(run.core_seconds)),
        ("CPU efficiency", share(run.cpu_seconds, run.core_seconds)),
        ("Idle core-hours", CORE_SECONDS.show(idle)),
        ("Memory efficiency", share(run.peak_memory, per_node)),
        ("Time limit used", share(run.elapsed, run.time_limit)),
    ]


def _timeline(run: Run) -> parts.Shown:
    events = [(name, getattr(run, field)) for field, name in _EVENTS.items() if getattr(run, field)]
    if run.started_at and not run.ended_at and run.counted_until:
        events.append(("Last seen", run.counted_until))
    gaps = [None, *(later - earlier for (_, earlier), (_, later) in pairwise(events))]
    rows = [
        {"event": name, "at": parts.moment(at), "gap": gap if gap is None or gap.days >= 0 else f"−{-gap}"}
        for (name, at), gap in zip(events, gaps, strict=False)
    ]
    return shown(Table("Timeline", parts.texts(event="Event", at="Time", gap="After"), rows))


def _lines(billed: list[tuple[StatementLine, Any]], places: int) -> parts.Shown:
    columns = parts.texts(line="Line", kind="Kind", month="Month", centre="Cost centre", description="For")
    columns += [Column("part", "This run’s part", places), Column("currency", "Currency")]
    rows = [
        vars(line)
        | {"line": f"{line.statement.number}/{line.position}", "month": f"{line.usage_month:%Y-%m}"}
        | {"centre": line.statement.code, "part": part}
        for line, part in billed
    ]
    links = [{"line": address("statementline", line.pk)} for line, _ in billed]
    return shown(Table("Statement lines that billed it", columns, rows), links)
