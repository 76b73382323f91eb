"""The columns of Slurm's mirrors, named as in its `job_info`, and how a job's four times fill them."""

import polars as pl

from scheduler.reading import frames, localtime
from scheduler.tables import Kind, all_of

IDS = {
    "job_id": Kind.INTEGER,  # the raw id, which each array task and component has for itself
    "printed_id": Kind.NAME,  # 12, 12_3, 12_[4-9%2] or 12+1
    "job_number": Kind.INTEGER,  # the number that the printed id starts with
}
JOB = {
    **IDS,
    **all_of(Kind.INTEGER, "array_job_id array_task_id het_job_id het_job_offset user_id group_id"),
    **all_of(Kind.TEXT, "array_task_str name"),
    **all_of(Kind.NAME, "user_name group_name account partition qos wckey job_state"),
    "state_reason": Kind.TEXT,
    **all_of(Kind.TIME, "submit_time eligible_time start_time end_time"),
    **all_of(Kind.INTEGER, "elapsed suspended"),  # seconds
    "time_limit": Kind.INTEGER,  # minutes
    **all_of(Kind.INTEGER, "num_cpus num_nodes num_tasks req_cpus priority nice restart_cnt"),
    **all_of(Kind.TEXT, "nodes sched_nodes req_nodes exc_nodes tres_alloc_str tres_req_str"),
    **all_of(Kind.TEXT, "gres_alloc gres_req"),  # before 20.11
    **all_of(Kind.NAME, "req_mem exit_code derived_ec resv_name batch_host alloc_node"),
    "total_cpu": Kind.NUMBER,  # seconds
    **all_of(
        Kind.TEXT,
        """flags comment admin_comment features dependency licenses network work_dir command submit_line
        std_in std_out std_err""",
    ),
    "accounted": Kind.FLAG,  # seen in accounting, and not only in the queue
    "observed_at": Kind.TIME,  # the queue snapshot that last changed it
    "local_times": Kind.FLAG,  # the times were printed without an offset
    "guessed_times": Kind.INTEGER,  # a bit for each time whose reading in the repeated hour is a guess
    "other_submit_time": Kind.TIME,  # the second reading of a submit time in the repeated hour
}
STEP = {
    **IDS,
    "step_id": Kind.NAME,  # batch, extern, interactive or a number
    "name": Kind.TEXT,
    **all_of(Kind.NAME, "state exit_code"),
    **all_of(Kind.TIME, "start_time end_time"),
    **all_of(Kind.INTEGER, "elapsed num_cpus num_nodes num_tasks"),
    **all_of(Kind.NUMBER, "total_cpu user_cpu system_cpu"),  # seconds
    **all_of(Kind.INTEGER, "max_rss max_vmsize"),  # bytes
    **all_of(Kind.TEXT, "nodes tres_alloc_str tres_usage_in_tot tres_usage_in_ave tres_usage_in_max"),
}
# In their natural order. Each has a bit in `guessed_times`.
TIMES = ("submit_time", "eligible_time", "start_time", "end_time")
# No piece of a printed time has this shape.
WHOLE_TIME = r"\d{10}|.*\d:\d\d:\d\d|Unknown|None|N/A"


def settle_times(rows: pl.DataFrame) -> pl.DataFrame:
    """Settle the times that `localtime.read_times` has read, and keep a submit time's other reading."""
    rows = frames.complete(rows, all_of(Kind.INTEGER, "elapsed suspended"))
    rows = localtime.settle(rows.with_columns(_first_submit="submit_time"), TIMES)
    first, last = pl.col("_first_submit"), pl.col("submit_time_last")
    return rows.with_columns(
        local_times="submit_time_local",
        other_submit_time=pl.when(first != last).then(first + last - pl.col("submit_time")),
    )
