"""The story at the top of a run's page."""

from datetime import timedelta
from itertools import pairwise
from typing import Any

from django.http import HttpRequest
from django.utils import timezone
from django.utils.text import Truncator

from accounting.access.visibility import Visibility
from accounting.admin import parts
from accounting.admin.base import address
from accounting.admin.menu import REPORTS_PERMISSION
from accounting.admin.tables import shown
from accounting.billing import money
from accounting.billing.changes.checks import units_in_use
from accounting.billing.currency import site_currency
from accounting.billing.models import StatementLine, Waiver
from accounting.common.tables import Column, Table
from accounting.imports.models import Import
from accounting.reporting import run_charges
from accounting.reporting.run_units import units_table
from accounting.usage.grouping import NO_NAME, Grouping
from accounting.usage.models import Run
from accounting.usage.organization import FullNames
from accounting.usage.reports.columns import CORE_SECONDS
from accounting.usage.reports.single_runs import measures_of

ATTEMPTS = 20
_SHARES = ("cpu_efficiency_percent", "memory_efficiency_percent", "time_limit_use_percent")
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
    names = FullNames([group, run.owner.user])
    found = {
        "run": run,
        "group": names.beside("group", group),
        "group_link": parts.link("group", name=group) if reports else None,
        "user": names.beside("user", run.owner.user or NO_NAME),
        "user_link": parts.link("accounting_run_changelist", user=run.owner.user or NO_NAME),
        "figures": _figures(run),
        "timeline": _timeline(run),
        "attempts": parts.runs_table(
            request, "Other runs with this job id", attempts.exclude(pk=run.pk), limit=ATTEMPTS
        ),
        "source": run.imported_by if parts.may_view(request, Import) else None,
    }
    # Beyond the minor unit, since a statement rounds only the sum of many runs.
    places = money.places(site_currency()) + 2
    if units := ("units",) * bool(run.started_at and units_in_use()):
        found["units"] = shown(units_table(run))
    if reports:
        columns = [
            *parts.texts(month="Month", group="Group"),
            *parts.measures(("core_seconds", "gpu_seconds", *units)),
        ]
        columns.append(Column("cost", f"Cost today ({site_currency()})", places))
        rows = [
            vars(month) | {"month": f"{month.first_date:%Y-%m}"}
            for month in run_charges.months(run)
            if visibility.allows(month.group)
        ]
        found["months"] = shown(Table("Usage by month", columns, rows))
    if parts.may_view(request, StatementLine):
        found["lines"] = _lines(run_charges.billed(run, visibility), places)
        found["waiver"] = Waiver.objects.filter(run=run).first()
    elif parts.may_view(request, Waiver):
        found["waiver"] = Waiver.objects.filter(run=run).first()
    return found


def _figures(run: Run) -> list[tuple[str, str]]:
    shares = [*_SHARES, *["gpu_efficiency_percent"] * bool(run.gpus)]
    measured = measures_of([run.pk], [*shares, "idle_core_seconds"])[run.pk]
    cpu, memory, limit, *gpu = ("–" if measured[key] is None else f"{measured[key]:,.1f}%" for key in shares)
    count = Column("", "", 0)
    return [
        ("Cores", count.show(run.cores)),
        ("GPUs", Column("", "", 3 if run.gpu_share else 0).show(run.gpus_held)),
        ("Nodes", count.show(run.nodes)),
        ("Memory (GiB)", Column("", "", 1, 1024).show(run.memory)),
        ("Elapsed", str(timedelta(seconds=run.elapsed))),
        ("Core-hours", CORE_SECONDS.show(run.core_seconds)),
        ("CPU efficiency", cpu),
        ("Idle core-hours", CORE_SECONDS.show(measured["idle_core_seconds"])),
        ("Memory efficiency", memory),
        ("Time limit used", limit),
        *(("GPU efficiency", each) for each in gpu),
        *(("Peak GPU memory (GiB)", Column("", "", 1, 1024).show(run.peak_gpu_memory or None)) for _ in gpu),
        ("Ran on", Truncator(run.hosts or "–").chars(60)),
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
