"""The import log, with rejected lines and what a withdrawal needs to undo an import."""

from django.conf import settings
from django.db import models

from accounting.usage.models import Run
from scheduler.models import Cluster
from scheduler.models.fields import FreeTextField, bulk_reference


class Import(models.Model):
    """One load of one file, into one cluster or as storage. All of it is stored, or none."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        FINISHED = "finished"
        REFUSED = "refused"
        INTERRUPTED = "interrupted"
        REPEATED = "repeated", "Interrupted, then loaded again"
        WITHDRAWN = "withdrawn"

    UNFINISHED = (Status.QUEUED, Status.RUNNING, Status.INTERRUPTED)
    # A source has kept the refused file, for staff to accept or withdraw.
    AWAITING = models.Q(status="refused", upload__gt="", brought_by__isnull=False)

    cluster = models.ForeignKey(Cluster, models.PROTECT, null=True, blank=True, related_name="imports")
    file_name = FreeTextField("file")
    upload = models.FileField(
        upload_to="uploads/",
        blank=True,
        editable=False,
        db_index=True,
        help_text="Kept until a worker has read it.",
    )
    size = models.BigIntegerField(default=0, help_text="Bytes.")
    checksum = models.CharField(max_length=64, blank=True, db_index=True, help_text="SHA-256.")
    file_modified_at = models.BigIntegerField(null=True, editable=False)
    deliveries = models.SmallIntegerField(
        default=0, editable=False, help_text="How often a worker took it up."
    )
    format = models.CharField(max_length=32, blank=True)
    options = models.JSONField(default=dict, blank=True)
    fingerprint = models.CharField(max_length=64, blank=True, editable=False)
    other_clusters = models.JSONField(default=list, editable=False)
    part_of = models.ForeignKey(
        "self",
        models.SET_NULL,
        null=True,
        editable=False,
        related_name="parts",
        verbose_name="loaded with",
        help_text="The import of the same file's first cluster.",
    )
    created_cluster = models.BooleanField(default=False, editable=False)
    is_storage = models.BooleanField("storage", default=False, editable=False)
    contents = models.JSONField(default=list, editable=False, help_text="What it says of each file system.")
    created_filesystems = models.JSONField(default=list, editable=False)
    brought_by = models.ForeignKey(
        "accounting.Source",
        models.SET_NULL,
        null=True,
        editable=False,
        related_name="+",
        help_text="The source of a report of storage.",
    )
    requested_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+"
    )
    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED, db_index=True)
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True, blank=True)
    new = models.BigIntegerField(default=0)
    updated = models.BigIntegerField(default=0)
    unchanged = models.BigIntegerField(default=0)
    rejected = models.BigIntegerField(default=0)
    has_runs = models.BooleanField(default=False, editable=False)
    warnings = models.JSONField(default=list, blank=True)
    unshown = models.JSONField(default=list, editable=False, help_text="The resources that it can't show.")
    error = FreeTextField(blank=True)
    continues = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="The import that had already read this file, or the start of it.",
    )
    # A queued import has its id before its turn, so ids don't give the order in which data was written.
    turn = models.IntegerField(null=True, editable=False, db_index=True)
    # The id that the cluster's next new record gets.
    next_id = models.BigIntegerField(null=True, editable=False)
    # Where to read on once the file has grown; null if the format or compression doesn't allow that.
    resume_offset = models.BigIntegerField(null=True, editable=False)
    resume_line = models.BigIntegerField(null=True, editable=False)
    # False for an import that was stored without its `Sighting`s, `facts` and `snapshot_at`.
    has_sightings = models.BooleanField(default=True, editable=False)
    facts = models.JSONField(default=list, editable=False, help_text="What it told besides jobs.")
    snapshot_at = models.DateTimeField("queue seen at", null=True, editable=False)
    withdrawn_at = models.DateTimeField(null=True, editable=False)
    withdrawn_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, editable=False, related_name="+"
    )
    withdrawal_summary = FreeTextField("what that did", blank=True, editable=False)

    class Meta:
        ordering = ["-id"]
        permissions = [("withdraw_import", "Can withdraw an import")]
        # Polling makes half a million imports a year, and each of them asks for its cluster's last id.
        indexes = [models.Index(fields=["cluster", "next_id"], name="import_next_id")]

    def __str__(self) -> str:
        return f"Import {self.pk} of {self.file_name}"

    @classmethod
    def next_turn(cls) -> int:
        return (cls.objects.aggregate(last=models.Max("turn"))["last"] or 0) + 1

    @classmethod
    def standing(cls, cluster_id: int | models.OuterRef | None) -> "models.QuerySet[Import]":
        """Return the cluster's imports that finished, and have not been withdrawn."""
        return cls.objects.filter(cluster=cluster_id, status=cls.Status.FINISHED)

    @classmethod
    def of_storage(cls) -> "models.QuerySet[Import]":
        # The cluster has an index.
        return cls.objects.filter(cluster=None, is_storage=True)

    def same_reports(self) -> "models.QuerySet[Import]":
        """Return the standing imports that read the same bytes for the same file systems and days."""
        return self.standing(None).filter(checksum=self.checksum, fingerprint=self.fingerprint)

    @property
    def records(self) -> int:
        return self.new + self.updated + self.unchanged + self.rejected

    @property
    def is_withdrawal(self) -> bool:
        """Return whether this entry read no file, and only gives a withdrawal its turn."""
        return self.status == self.Status.FINISHED and not self.format

    @property
    def can_be_withdrawn(self) -> bool:
        is_begun = self.status in (*self.UNFINISHED, self.Status.FINISHED)
        return (is_begun and not self.is_withdrawal) or self.can_be_accepted

    @property
    def can_be_accepted(self) -> bool:
        return bool(self.status == self.Status.REFUSED and self.upload and self.brought_by_id)

    def other_imports(self) -> "list[Import]":
        """Return the latest import for each of `other_clusters`, as far as they have been begun."""
        if not self.other_clusters:
            return []
        parts = Import.objects.filter(part_of=self).exclude(status=self.Status.REPEATED)
        return list(parts.select_related("cluster")[: len(self.other_clusters)])[::-1]

    def rejected_lines(self) -> "models.QuerySet[RejectedLine]":
        """Return the file's bad lines, with those that an earlier import of the same bytes found."""
        holders, entry = [], self if self.rejected else None
        while entry is not None and entry.rejected:
            holders.append(entry.pk)
            entry = entry.continues
        return RejectedLine.objects.filter(found_by__in=holders).order_by("line")


class RejectedLine(models.Model):
    found_by = models.ForeignKey(Import, models.CASCADE, related_name="+", verbose_name="import")
    line = models.BigIntegerField()
    reason = FreeTextField()
    text = FreeTextField(blank=True)
    reviewed = models.BooleanField(default=False, help_text="Someone has dealt with it.")
    mended_by = models.ForeignKey(
        Import, models.SET_NULL, null=True, editable=False, related_name="+", help_text="It brought this run."
    )

    class Meta:
        ordering = ["-found_by_id", "line"]

    def __str__(self) -> str:
        return f"{self.found_by.file_name}:{self.line}: {self.reason}"

    @classmethod
    def unreviewed(cls) -> "models.QuerySet[RejectedLine]":
        """Return the lines that still need attention: not mended ones, nor those of a withdrawn import."""
        lines = cls.objects.filter(reviewed=False, found_by__status=Import.Status.FINISHED)
        return lines.exclude(mended_by__status=Import.Status.FINISHED)


class RecordVersion(models.Model):
    """A mirror's row as it stood before an import changed it."""

    id = models.BigAutoField(primary_key=True)
    superseded_by = models.ForeignKey(Import, models.PROTECT, related_name="+")
    mirror = models.CharField(max_length=16)
    record_id = models.BigIntegerField(default=0, db_index=True)
    record = FreeTextField(help_text="The row as JSON, with times in Unix seconds.")

    def __str__(self) -> str:
        return f"{self.mirror} before import {self.superseded_by_id}"


class Sighting(models.Model):
    """Records that were already stored when an import read them, and what its file said of them."""

    id = models.BigAutoField(primary_key=True)
    seen_by = models.ForeignKey(Import, models.CASCADE, related_name="+")
    mirror = models.CharField(max_length=16)
    first_id = models.BigIntegerField()
    last_id = models.BigIntegerField(db_index=True)
    packed = models.TextField(help_text="As `accounting.imports.sightings` writes it.")

    def __str__(self) -> str:
        return f"{self.mirror} in import {self.seen_by_id}"


class SharedRun(models.Model):
    """One run that two clusters have, and that so counts twice. `run` has the lower id."""

    id = models.BigAutoField(primary_key=True)
    run = bulk_reference(Run, related_name="+")
    twin = bulk_reference(Run, related_name="+")

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["run", "twin"], name="shared_run")]

    def __str__(self) -> str:
        return f"Runs {self.run_id} and {self.twin_id}"


class SumsFormat(models.Model):
    """The format in which the tables of sums were last rebuilt. It has one row, or none before that."""

    number = models.IntegerField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Format {self.number}"
