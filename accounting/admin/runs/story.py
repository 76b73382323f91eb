"""The story at the top of a run's page."""

from datetime import timedelta
from decimal import Decimal
from itertools import pairwise

from django.http import HttpRequest
from django.utils import timezone
from django.utils.text import Truncator

from accounting.access.visibility import VIEW_REPORTS, Visibility
from accounting.admin.base import address, link, may_view
from accounting.admin.tables import Shown, latest_runs, local_time, runs_table, shown, texts
from accounting.billing import money
from accounting.billing.currency import site_currency
from accounting.billing.models import StatementLine, Waiver
from accounting.common.tables import Column, Table
from accounting.imports.models import Import
from accounting.operating.stated_ends import can_be_ended
from accounting.reporting import run_charges
from accounting.reporting.run_units import units_table
from accounting.reporting.summaries import measure_columns, unit_measures
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.organization import FullNames
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.models import Run
from accounting.usage.reports.columns import CORE_SECONDS
from accounting.usage.reports.single_runs import measures_of
from scheduler.models import SlurmJob

ATTEMPTS = 20
_SHARES = ("cpu_efficiency_percent", "memory_efficiency_percent", "time_limit_use_percent")
_EVENTS = {
    "submitted_at": "Submitted",
    "eligible_at": "Eligible",
    "started_at": "Started",
    "ended_at": "Ended",
}


def story(request: HttpRequest, run: Run) -> dict[str, object]:
    visibility, reports = Visibility.of(request.user), request.user.has_perm(VIEW_REPORTS)
    group = Grouping.load().group_of_run(run, zone=timezone.get_default_timezone())
    attempts = Run.objects.filter(job_number=run.job_number, job_id=run.job_id, cluster=run.cluster_id)
    names = FullNames([group, run.owner.user])
    found: dict[str, object] = {
        "run": run,
        "group": names.beside("group", group),
        "group_link": link("group", name=group) if reports else None,
        "user_name": names.beside("user", run.owner.user or NO_NAME),
        "user_link": link("accounting_run_changelist", user=run.owner.user or NO_NAME),
        "figures": _figures(run),
        "timeline": _timeline(run),
        "attempts": runs_table(
            "Other runs with this job id", latest_runs(request, attempts.exclude(pk=run.pk), limit=ATTEMPTS)
        ),
        "source": run.imported_by if may_view(request, Import) else None,
        "can_be_ended": can_be_ended(run),
        "may_have_plans": run.mirror == SlurmJob.__name__,
    }
    # Beyond the minor unit, since a statement rounds only the sum of many runs.
    places = money.places(site_currency()) + 2
    if units := unit_measures() if run.started_at else ():
        found["units"] = shown(units_table(run))
    if reports:
        columns = texts(month="Month", group="Group")
        columns += measure_columns(("core_seconds", "gpu_seconds", *units))
        columns.append(Column("cost", f"Cost today ({site_currency()})", places))
        rows = [
            vars(month) | {"month": f"{month.first_date:%Y-%m}"}
            for month in run_charges.months(run)
            if visibility.allows(month.group)
        ]
        found["months"] = shown(Table("Usage by month", columns, rows))
        found["has_tiers"] = any(row["has_tiers"] for row in rows)
    if may_view(request, StatementLine):
        found["lines"] = _lines(run_charges.billed(run, visibility), places)
    if may_view(request, StatementLine) or may_view(request, Waiver):
        found["waiver"] = Waiver.objects.filter(run=run).first()
    return found


def _figures(run: Run) -> list[tuple[str, str]]:
    shares = (*_SHARES, "gpu_efficiency_percent") if run.gpus else _SHARES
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


def _timeline(run: Run) -> Shown:
    events = [(name, getattr(run, field)) for field, name in _EVENTS.items() if getattr(run, field)]
    if run.started_at and not run.ended_at and run.counted_until:
        events.append(("Last seen", run.counted_until))
    gaps = [None, *(later - earlier for (_, earlier), (_, later) in pairwise(events))]
    rows = [
        {"event": name, "at": local_time(at), "gap": gap if gap is None or gap.days >= 0 else f"−{-gap}"}
        for (name, at), gap in zip(events, gaps, strict=False)
    ]
    return shown(Table("Timeline", texts(event="Event", at="Time", gap="After"), rows))


def _lines(billed: list[tuple[StatementLine, Decimal]], places: int) -> Shown:
    columns = texts(line="Line", kind="Kind", month="Month", centre="Cost centre", description="For")
    columns += [Column("part", "This run’s part", places), Column("currency", "Currency")]
    rows = [
        vars(line)
        | {"line": f"{line.statement.number}/{line.position}", "month": f"{line.usage_month:%Y-%m}"}
        | {"centre": line.statement.code, "part": part}
        for line, part in billed
    ]
    links = [{"line": address("statementline", line.pk)} for line, _ in billed]
    return shown(Table("Statement lines that billed it", columns, rows), links)
