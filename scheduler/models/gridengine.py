from django.db import models

from scheduler.gridengine.fields import COLUMNS
from scheduler.models.mirror import Mirror, with_columns


class GERecord(Mirror):
    ge_job_number: int
    ge_task_number: int
    ge_pe_taskid: str | None

    class Meta:
        abstract = True

    def __str__(self) -> str:
        task = f".{self.ge_task_number}" if self.ge_task_number else ""
        return f"{self.ge_job_number}{task}"


@with_columns(COLUMNS)
class GEJob(GERecord):
    """One attempt of a job or array task."""

    class Meta:
        db_table = "ge_jobs"
        verbose_name = "Grid Engine job"
        indexes = [models.Index(fields=["cluster", "ge_job_number"], name="ge_jobs_number")]


@with_columns(COLUMNS)
class GETask(GERecord):
    """One task of a tightly integrated parallel job. It repeats the whole job's slots."""

    class Meta:
        db_table = "ge_tasks"
        verbose_name = "Grid Engine parallel task"
        indexes = [models.Index(fields=["cluster", "ge_job_number"], name="ge_tasks_number")]

    def __str__(self) -> str:
        return f"{super().__str__()} task {self.ge_pe_taskid}"
