from scheduler.gridengine.fields import COLUMNS
from scheduler.tables import Table


class _Jobs(Table):
    model = "GEJob"
    columns = COLUMNS
    key: tuple[str, ...] = ("ge_job_number", "ge_task_number", "ge_submission_time", "ge_start_time")
    start, end = "ge_start_time", "ge_end_time"


class _Tasks(_Jobs):
    model = "GETask"
    key = (*_Jobs.key, "ge_pe_taskid")


JOBS, TASKS = _Jobs(), _Tasks()
