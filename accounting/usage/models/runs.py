"""Runs, their earlier versions, and what staff attach to them."""

from decimal import Decimal

from django.db import models

from accounting.usage.models.owners import Owner
from accounting.usage.resources import UNSIZED_SHARDS
from scheduler.models import Cluster
from scheduler.models.fields import NameField, RecordIdField, bulk_reference
from scheduler.runs import Outcome

OUTCOME_CHOICES = [(outcome.value, outcome.value.replace("_", " ")) for outcome in Outcome]


class RunFields(models.Model):
    cluster: "models.ForeignKey[Cluster, Cluster]" = bulk_reference(Cluster, related_name="+")
    owner: "models.ForeignKey[Owner, Owner]" = bulk_reference(Owner, related_name="+")
    imported_by = bulk_reference("accounting.Import", related_name="+", db_column="import_id")
    line = models.BigIntegerField()
    mirror = models.CharField(max_length=16, help_text="The model that holds the native record.")
    job_id = NameField("job", help_text="As the scheduler prints it.")
    job_number = models.BigIntegerField(help_text="The number that an array's tasks share.")
    name = NameField(blank=True)
    outcome = models.CharField(max_length=16, choices=OUTCOME_CHOICES)
    state = NameField(blank=True, help_text="In the scheduler's words.")
    submitted_at = models.DateTimeField(null=True)
    eligible_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    counted_until = models.DateTimeField(
        null=True, help_text="The end; for an open run, when it was last seen; else the submission."
    )
    elapsed = models.IntegerField(help_text="Seconds that count.")
    cores = models.IntegerField()
    gpus = models.IntegerField("GPUs")
    gpu_share = models.FloatField("shared GPUs", null=True, help_text="Its shards or MPS, as parts of a GPU.")
    nodes = models.IntegerField(null=True)
    memory = models.BigIntegerField(null=True, help_text="Allocated, in MiB.")
    billing = models.BigIntegerField(null=True, help_text="Slurm's billing units.")
    billing_fraction = models.FloatField(null=True, help_text="What the record gives beyond the whole units.")
    time_limit = models.BigIntegerField(null=True, help_text="Seconds.")
    cpu_seconds = models.FloatField("CPU seconds", null=True, help_text="Consumed, with steps and tasks.")
    peak_memory = models.BigIntegerField(null=True, help_text="The largest resident size, in MiB.")
    gpu_busy_seconds = models.BigIntegerField("busy GPU seconds", null=True, help_text="As measured.")
    peak_gpu_memory = models.BigIntegerField("peak GPU memory", null=True, help_text="In MiB.")
    # Null until `rebuildusage` has given a run of an earlier release these last three.
    hosts = models.TextField(null=True, help_text="Its nodes: n[1-4], or with weights a*32,b*8.")  # noqa: DJ001

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.job_id} on {self.cluster}"

    @property
    def core_seconds(self) -> int:
        return self.elapsed * self.cores

    @property
    def gpu_seconds(self) -> int:
        return self.elapsed * self.gpus + round(self.elapsed * (self.gpu_share or 0))

    @property
    def gpus_held(self) -> Decimal | None:
        """Return the run's GPUs with any fraction, or None while the size of its shards is unknown."""
        if self.owner.gpu_type == UNSIZED_SHARDS:
            return None
        return self.gpus + Decimal(str(self.gpu_share or 0))


class Run(RunFields):
    """One allocation, in the same terms for every scheduler. It has the id of its native record."""

    id = RecordIdField(primary_key=True)

    class Meta:
        indexes = [
            models.Index(fields=["job_number"], name="run_job_number"),
            models.Index(fields=["counted_until"], name="run_counted_until"),
            models.Index(fields=["owner", "counted_until"], name="run_owner"),
        ]


class RunBlock(models.Model):
    """Bounds on the `counted_until` of the runs in a block of ids. They only widen, until a rebuild."""

    id = RecordIdField(primary_key=True, help_text="The block's first id.")
    earliest = models.DateTimeField()
    latest = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Runs from {self.id}"


class RunVersion(RunFields):
    """A run as it stood before an import changed it."""

    id = models.BigAutoField(primary_key=True)
    run = models.ForeignKey(Run, models.DO_NOTHING, db_constraint=False, related_name="versions")
    superseded_by = models.ForeignKey("accounting.Import", models.PROTECT, related_name="+")


class RunAttachment(models.Model):
    """Something that staff attach to one run. `attachments.reattach` makes it follow the run's identity."""

    run = models.OneToOneField(Run, models.DO_NOTHING, db_constraint=False, related_name="+")

    class Meta:
        abstract = True

    @property
    def stored_run(self) -> Run | None:
        """Return the run, or None while it is withdrawn."""
        try:
            return self.run
        except Run.DoesNotExist:
            return None
