"""LSF's mirror, with its columns in the order of a JOB_FINISH record."""

from scheduler.tables import Kind, Table, all_of

COLUMNS = {
    "version": Kind.NAME,
    "event_time": Kind.TIME,  # the end
    **all_of(Kind.INTEGER, "job_id options num_processors"),
    **all_of(Kind.TIME, "submit_time start_time"),
    **all_of(Kind.NAME, "user_name queue"),
    **all_of(Kind.TEXT, "res_req cwd"),
    "status": Kind.INTEGER,
    "job_name": Kind.TEXT,
    **all_of(Kind.NUMBER, "ru_utime ru_stime"),
    "project_name": Kind.TEXT,
    **all_of(Kind.INTEGER, "exit_status idx max_rmem"),
    "rsv_id": Kind.TEXT,
    # Later versions add these.
    "exit_info": Kind.INTEGER,
    "charged_saap": Kind.TEXT,
    "run_limit": Kind.INTEGER,
    **all_of(Kind.TEXT, "effective_res_req src_cluster dst_cluster"),
    "run_time": Kind.INTEGER,
    # From allocSlots, else execHosts.
    **all_of(Kind.INTEGER, "slots node_count"),
    "hosts": Kind.TEXT,
    "task_hosts": Kind.TEXT,  # execHosts in their order, as `a*1,b*4`; only for a job with GPUs
}


class _Jobs(Table):
    model = "LSFJob"
    columns = COLUMNS
    key = ("job_id", "idx", "submit_time", "start_time")
    start, end = "start_time", "event_time"


JOBS = _Jobs()
