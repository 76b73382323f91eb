"""Grid Engine's mirrors. Their columns are a record's fields in the file's order, named `ge_<field>`."""

from scheduler.tables import Kind, Table, all_of

# Fields 1 to 39 hold no colon, so their positions are certain.
HEAD = {
    **all_of(Kind.NAME, "qname hostname group owner"),
    "job_name": Kind.TEXT,
    "job_number": Kind.INTEGER,
    "account": Kind.NAME,
    "account_prio": Kind.INTEGER,
    **all_of(Kind.TIME, "submission_time start_time end_time"),
    **all_of(Kind.INTEGER, "failed exit_status"),
    **all_of(Kind.NUMBER, "ru_wallclock ru_utime ru_stime"),
    **all_of(
        Kind.INTEGER,
        """ru_maxrss ru_ixrss ru_ismrss ru_idrss ru_isrss ru_minflt ru_majflt ru_nswap ru_inblock
        ru_oublock ru_msgsnd ru_msgrcv ru_nsignals ru_nvcsw ru_nivcsw""",
    ),
    **all_of(Kind.NAME, "project department granted_pe"),
    **all_of(Kind.INTEGER, "slots task_number"),
    **all_of(Kind.NUMBER, "cpu mem io"),
}
# Fields 40 to 45. Versions before 6.2 lack the last two.
TAIL = {
    "category": Kind.TEXT,
    "iow": Kind.NUMBER,
    "pe_taskid": Kind.NAME,
    **all_of(Kind.INTEGER, "maxvmem arid"),
    "ar_submission_time": Kind.TIME,
}
# Univa and Altair add these; Cluster Scheduler's JSON has some of them.
EXTRA = {
    **all_of(Kind.TEXT, "job_class qdel_info"),
    **all_of(Kind.INTEGER, "maxrss maxpss"),
    **all_of(Kind.TEXT, "submit_host cwd submit_cmd"),
    "wallclock": Kind.NUMBER,
    "ioops": Kind.INTEGER,
}
FIELDS = HEAD | TAIL | EXTRA
COLUMNS = {f"ge_{name}": kind for name, kind in FIELDS.items()}


class _Jobs(Table):
    model = "GEJob"
    columns = COLUMNS
    key: tuple[str, ...] = ("ge_job_number", "ge_task_number", "ge_submission_time", "ge_start_time")
    start, end = "ge_start_time", "ge_end_time"


class _Tasks(_Jobs):
    model = "GETask"
    key = (*_Jobs.key, "ge_pe_taskid")


JOBS, TASKS = _Jobs(), _Tasks()
