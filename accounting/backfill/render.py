"""The backfill report as tables and as JSON."""

from django.conf import settings
from django.http import HttpResponse

from accounting.backfill.report import BackfillReport
from accounting.common.files import as_format, file_response
from accounting.common.tables import Column, Table

FORMATS = ("table", "csv", "json")
JOB_COLUMNS = (
    Column("cluster", "Cluster"),
    Column("job_id", "Job"),
    Column("partition", "Partition"),
    Column("group", "Group"),
    Column("planned_nodes", "Planned nodes"),
    Column("planned_start", "Planned start"),
    Column("nodes", "Nodes"),
    Column("start", "Start"),
    Column("start_error_seconds", "Later by (min)", places=1, per=60),
    Column("plan_changes", "Plan changes", places=0),
)
_FIGURES = (
    Column("planned_jobs", "Planned jobs", places=0),
    Column("start_error_median", "Start error, median (min)", places=1, per=60),
    Column("start_error_p90", "90th percentile (min)", places=1, per=60),
    Column("on_planned_nodes_percent", "On planned nodes (%)", places=1),
    Column("backfilled_percent", "Started by backfill (%)", places=1),
    Column("held_idle_core_seconds", "Held idle (core-hours)", places=1, per=3600),
)
_OVERSTATED = (
    Column("cluster", "Cluster"),
    Column("user", "User"),
    Column("group", "Group"),
    Column("runs", "Completed runs", places=0),
    Column("limit_used_percent", "Limit used (%)", places=1),
    Column("overstated_core_seconds", "Asked for, not used (core-hours)", places=1, per=3600),
)


def jobs_table(report: BackfillReport) -> Table:
    return Table("First plans", JOB_COLUMNS, report.rows)


def summary_tables(report: BackfillReport) -> list[Table]:
    place = (Column("period", "Period"), Column("cluster", "Cluster"))
    return [
        Table("By partition", (*place, Column("partition", "Partition"), *_FIGURES), report.partitions),
        Table("By group", (*place, Column("group", "Group"), *_FIGURES), report.groups),
        Table("Most overstated time limits", _OVERSTATED, report.overstated),
    ]


def as_data(report: BackfillReport) -> dict[str, object]:
    return {"time_zone": settings.TIME_ZONE, **vars(report)}


def render(report: BackfillReport, *, format: str) -> str:
    return str(as_format(format, jobs_table(report), *summary_tables(report), data=lambda: as_data(report)))


def download(report: BackfillReport, *, format: str) -> HttpResponse:
    return file_response(render(report, format=format), stem="backfill", format=format)
