from datetime import datetime, timedelta

from django.db import models

from scheduler.loadleveler import values
from scheduler.loadleveler.fields import JOB, NODE, STEP
from scheduler.loadleveler.tables import JOB_SPAN
from scheduler.models.mirror import Mirror, with_columns


@with_columns(JOB)
class LLJob(Mirror):
    job_number: int
    from_host: str
    q_date: datetime

    class Meta:
        db_table = "ll_jobs"
        verbose_name = "LoadLeveler job"
        indexes = [models.Index(fields=["cluster", "job_number"], name="ll_jobs_number")]

    def __str__(self) -> str:
        return f"{self.from_host}.{self.job_number}"

    def steps(self) -> list["LLStep"]:
        span = timedelta(seconds=JOB_SPAN)
        same = {"job_number": self.job_number, "q_date__range": (self.q_date - span, self.q_date + span)}
        steps = LLStep.objects.filter(cluster=self.cluster, **same).order_by("proc", "pk")
        host = values.short_name(self.from_host)
        return [step for step in steps if values.short_name(step.from_host) == host]


@with_columns(STEP)
class LLStep(Mirror):
    """One dispatch of a job step."""

    job_number: int
    proc: int
    from_host: str

    class Meta:
        db_table = "ll_steps"
        verbose_name = "LoadLeveler step"
        indexes = [
            models.Index(fields=["cluster", "job_number"], name="ll_steps_number"),
            models.Index(fields=["cluster", "whole_nodes"], name="ll_steps_whole_nodes"),
        ]

    def __str__(self) -> str:
        return f"{self.from_host}.{self.job_number}.{self.proc}"


@with_columns(NODE)
class LLNode(Mirror):
    """A machine as it was last seen."""

    nodename: str
    job_class: dict[str, int] | None
    initiators: dict[str, int] | None
    steplist: list[str] | None

    class Meta:
        db_table = "ll_nodes"
        verbose_name = "LoadLeveler node"
        indexes = [models.Index(fields=["cluster", "name_key"], name="ll_nodes_name")]

    def __str__(self) -> str:
        return self.nodename
