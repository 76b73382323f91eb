from django.db import models

from scheduler.models.mirror import Mirror, with_columns
from scheduler.pbs.fields import COLUMNS


@with_columns(COLUMNS)
class PBSJob(Mirror):
    """One attempt of a job or array task, merged from its records; or one event of a job."""

    job_id: str

    class Meta:
        db_table = "pbs_jobs"
        verbose_name = "PBS job"
        indexes = [
            models.Index(fields=["cluster", "job_number"], name="pbs_jobs_number"),
            models.Index(fields=["cluster", "known_until"], name="pbs_jobs_known"),
            models.Index(fields=["cluster", "open_until"], name="pbs_jobs_open"),
        ]

    def __str__(self) -> str:
        return self.job_id
