"""Scheduled sources, and the queries that find them and their imports."""

from datetime import date, datetime, timedelta
from typing import cast

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounting.imports.models import Import
from accounting.imports.options import FILESYSTEM_LENGTH
from accounting.imports.sources import allowed
from accounting.imports.sources.encryption import EncryptedTextField
from accounting.imports.sources.output import NotAllowed
from accounting.storage.models import Rows
from scheduler.collecting import Collector, Program
from scheduler.models import Cluster
from scheduler.models.fields import FreeTextField, NameField
from scheduler.registry import COLLECTORS

FILES, STORAGE = "files", "storage"
# After a change to one of these, what was collected says nothing of what the source now stands for.
SCOPE = ("first_date", "cluster_name", "url", "program", "path")
DEFAULT_QUEUE = "celery"
_QUEUE_SHAPE = "Give one name of small letters, digits, - and _, such as orion. It can't start with unacked."
_MINUTES_FOR_FILES = 5


def kinds() -> list[tuple[str, str]]:
    collected = ((name, kind.label) for name, kind in COLLECTORS.items())
    return [(FILES, "A file or folder"), *collected, (STORAGE, "Storage: a file or folder of reports")]


def first_of_month() -> date:
    return timezone.localdate().replace(day=1)


class Source(models.Model):
    """A place that a cluster's data or reports of storage come from, and how far it has been collected."""

    name = models.SlugField(max_length=100, unique=True, help_text="Such as orion-sacct.")
    cluster = models.ForeignKey(Cluster, models.PROTECT, null=True, blank=True, related_name="sources")
    kind = models.CharField(max_length=32, choices=kinds)
    enabled = models.BooleanField(default=True)
    minutes = models.PositiveIntegerField(
        "minutes between runs",
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(7 * 1440)],
        help_text="Empty means what is usual for the kind.",
    )
    queue = models.CharField(
        "workers' queue",
        max_length=50,
        blank=True,
        # Celery keeps keys of its own in Redis, whose names start with "unacked".
        validators=[RegexValidator(r"\A(?!unacked)[a-z0-9][a-z0-9_-]*\Z", _QUEUE_SHAPE)],
        help_text="Only a worker or cron job with this in its --queues collects it. Empty means celery.",
    )
    first_date = models.DateField(
        "collect from",
        default=first_of_month,
        validators=[MinValueValidator(date(1980, 1, 2))],
        help_text="After a change, collection starts again from this day.",
    )
    path = FreeTextField(blank=True, help_text="A file, with its rotated copies beside it, or a folder.")
    filesystem = NameField(
        "file system",
        max_length=FILESYSTEM_LENGTH,
        blank=True,
        help_text="Names each file's only file system. Empty means the names in the files.",
    )
    rows = models.CharField(
        max_length=8, choices=Rows, blank=True, help_text="Whose, if the files don't say."
    )
    partial = models.BooleanField(default=False, help_text="The files list only some owners.")
    program = FreeTextField(blank=True, help_text="Needed only where two allowed programs have one name.")
    cluster_name = models.CharField(
        "scheduler's name for the cluster",
        max_length=100,
        blank=True,
        help_text="Slurm's ClusterName. Where it is optional, empty means the local cluster.",
    )
    url = models.CharField(
        "URL", max_length=255, blank=True, help_text="Such as https://slurm.example.org:6820."
    )
    api_version = models.CharField(
        "API version",
        max_length=16,
        blank=True,
        default="v0.0.41",
        help_text="If it is empty, or the server lacks it, the server's newest takes its place.",
    )
    user_name = models.CharField(max_length=100, blank=True, help_text="The user whom the token is for.")
    token_file = FreeTextField(blank=True, help_text="Read at each run, so the token can be renewed.")
    token = EncryptedTextField(blank=True, editable=False)
    # The address for which the token was entered. It is sent to no other.
    token_address = models.CharField(max_length=300, blank=True, editable=False)

    created_at = models.DateTimeField(default=timezone.now, editable=False)
    reported_until = models.DateTimeField(null=True, editable=False)
    swept_at = models.DateTimeField(null=True, editable=False)
    marks = models.JSONField(default=list, editable=False)
    succeeded_at = models.DateTimeField("last success", null=True, editable=False)
    delivered_at = models.DateTimeField("last records", null=True, editable=False)
    failed_at = models.DateTimeField("last failure", null=True, editable=False)
    error = FreeTextField("last error", blank=True, editable=False)
    failures = models.PositiveIntegerField("failures in a row", default=0, editable=False)
    due_at = models.DateTimeField("next run", null=True, editable=False)
    # Since when the source has waited in its named queue for a worker.
    queued_at = models.DateTimeField(null=True, editable=False)
    last_import = models.ForeignKey(Import, models.SET_NULL, null=True, editable=False, related_name="+")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def collector(self) -> Collector | None:
        """Return the collector of the source's kind, or None for files."""
        return None if self.kind in (FILES, STORAGE) else COLLECTORS[self.kind]

    @property
    def own_cluster(self) -> Cluster:
        """Return the cluster, which every kind of source has but storage."""
        return cast(Cluster, self.cluster)

    @property
    def queue_name(self) -> str:
        return self.queue or DEFAULT_QUEUE

    @property
    def carries_accounting(self) -> bool:
        """Return whether a month is incomplete until `reported_until` has passed its end."""
        return self.collector is None or self.collector.accounting

    @property
    def is_unconfirmed(self) -> bool:
        """Return whether the source names a cluster that has yet to bring a job, as a misspelt one does."""
        return bool(
            self.collector and self.collector.accounting and self.cluster_name and not self.delivered_at
        )

    @property
    def has_lost_token(self) -> bool:
        """Return whether a token is stored that this installation's secret key cannot decrypt."""
        return bool(self.token_address and not self.token)

    @property
    def interval(self) -> timedelta:
        usual = self.collector.minutes if self.collector else _MINUTES_FOR_FILES
        return timedelta(minutes=usual if self.minutes is None else self.minutes)

    def is_due(self, now: datetime) -> bool:
        return self.enabled and (self.due_at is None or self.due_at <= now)

    def is_stale(self, now: datetime) -> bool:
        patience = max(3 * self.interval, timedelta(minutes=15))
        return self.enabled and now - (self.succeeded_at or self.created_at) > patience

    def record(self, **values: object) -> None:
        """Store a run's progress, unless staff have meanwhile changed what the source stands for."""
        Source.objects.filter(pk=self.pk, **{name: getattr(self, name) for name in SCOPE}).update(**values)
        for name, value in values.items():
            setattr(self, name, value)

    def awaiting(self) -> "models.QuerySet[Import]":
        """Return the refused reports that wait for staff to accept or withdraw them, the oldest first."""
        return Import.objects.filter(Import.AWAITING, brought_by=self).order_by("pk")

    def check_allowed(self) -> None:
        """Raise `NotAllowed` if the settings forbid this source. They and links change, so each run asks."""
        if self.collector is None:
            allowed.path(self.path)
            return
        if self.cluster_name or self.collector.needs_cluster:
            # To Slurm, "all" is every cluster.
            allowed.word(
                self.cluster_name, field="cluster_name", shape=r"(?!(?i:all)$)\w[\w.-]*", example="orion"
            )
        if isinstance(self.collector.asks, Program):
            allowed.program(self.collector.asks.name, self.program)
            return
        allowed.address(self.url)
        if self.api_version:
            allowed.word(self.api_version, field="api_version", shape=r"v\d+\.\d+\.\d+", example="v0.0.41")
        if self.user_name:
            allowed.word(self.user_name, field="user_name", shape=r"\w[\w.@-]*", example="slurm")
        if self.token_file:
            allowed.path(self.token_file, field="token_file")

    def clean(self) -> None:
        if self.kind == STORAGE:
            self.cluster = None
        elif not self.cluster_id:
            raise ValidationError({"cluster": "This kind of source needs a cluster."})
        # A source that is no longer allowed can still be switched off.
        if self.enabled and self.kind in dict(kinds()):
            try:
                self.check_allowed()
            except NotAllowed as error:
                raise ValidationError({error.field: str(error)}) from error


def fields_of(kind: str) -> list[str]:
    """Return the fields that a kind of source uses, beyond those that all kinds have."""
    if kind == STORAGE:
        return ["path", "filesystem", "rows", "partial"]
    if kind not in COLLECTORS:
        return ["path"]
    collector = COLLECTORS[kind]
    names = ["first_date"] if collector.windows else []
    if collector.takes_cluster:
        names.append("cluster_name")
    if isinstance(collector.asks, Program):
        return [*names, "program"]
    return [*names, "url", "api_version", "user_name", "token_file", "new_token"]


def due_sources(*, now: datetime) -> list[Source]:
    return [source for source in Source.objects.defer("marks") if source.is_due(now)]


def stale_sources(*, now: datetime) -> list[Source]:
    return [source for source in Source.objects.defer("marks") if source.is_stale(now)]


def sources_behind(*, moment: datetime) -> list[Source]:
    """Return the enabled accounting sources that have yet to report up to the moment."""
    return [
        source
        for source in Source.objects.defer("marks").filter(enabled=True)
        if source.carries_accounting
        and (source.is_unconfirmed or source.reported_until is None or source.reported_until < moment)
    ]


def sources_with_lost_tokens() -> list[Source]:
    return [source for source in Source.objects.defer("marks") if source.has_lost_token]


def collected_by(source: Source) -> Q:
    """Select the imports that a source made: they are named after its file, or its own name and window."""
    if source.kind == STORAGE:
        return Q(brought_by=source)
    if source.collector:
        named = Q(file_name=source.name) | Q(file_name__startswith=f"{source.name}, ")
    else:
        named = Q(file_name__startswith=source.path.rstrip("/"))
    return named & Q(cluster=source.cluster_id, requested_by=None)


def sources_of(imports: models.QuerySet[Import], *, cluster: Cluster) -> list[Source]:
    sources = cluster.sources.defer("marks")
    return [source for source in sources if imports.filter(collected_by(source)).exists()]
