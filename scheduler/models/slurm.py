from django.db import models

from scheduler.models.mirror import Mirror, with_columns
from scheduler.slurm.fields import JOB, STEP


@with_columns(JOB)
class SlurmJob(Mirror):
    """One allocation: an array task, a component or an attempt."""

    job_id: int | None
    printed_id: str | None

    class Meta:
        db_table = "slurm_jobs"
        verbose_name = "Slurm job"
        indexes = [
            models.Index(fields=["cluster", "job_id"], name="slurm_jobs_raw_id"),
            models.Index(fields=["cluster", "job_number"], name="slurm_jobs_number"),
            models.Index(fields=["cluster", "submit_time"], name="slurm_jobs_submit"),
            models.Index(fields=["cluster", "other_submit_time"], name="slurm_jobs_other_submit"),
        ]

    def __str__(self) -> str:
        return self.printed_id or str(self.job_id)


@with_columns(STEP)
class SlurmStep(Mirror):
    job_id: int | None
    printed_id: str | None
    step_id: str

    class Meta:
        db_table = "slurm_steps"
        verbose_name = "Slurm step"
        indexes = [
            models.Index(fields=["cluster", "job_id"], name="slurm_steps_raw_id"),
            models.Index(fields=["cluster", "job_number"], name="slurm_steps_number"),
        ]

    def __str__(self) -> str:
        return f"{self.printed_id or self.job_id}.{self.step_id}"
