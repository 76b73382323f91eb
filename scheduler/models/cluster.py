from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from simple_history.models import HistoricalRecords

from scheduler.models.fields import NameField
from scheduler.tables import CLUSTER_LENGTH, ClusterSettings


def validate_zone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise ValidationError(f"{name!r} is not a time zone such as Europe/Berlin.") from error


class Cluster(models.Model):
    class GroupField(models.TextChoices):
        DEFAULT = "", "Slurm’s account, LSF’s project, else the Unix group"
        UNIX_GROUP = "unix_group", "Unix group"
        ACCOUNT = "account"
        PROJECT = "project"
        DEPARTMENT = "department"

    name = NameField(max_length=CLUSTER_LENGTH, unique=True)
    description = models.TextField(blank=True)
    time_zone = models.CharField(
        max_length=64,
        blank=True,
        validators=[validate_zone],
        help_text="The zone of times that this cluster prints without an offset. Empty means the site's.",
    )
    group_field = models.CharField(
        max_length=16,
        blank=True,
        choices=GroupField,
        help_text="The field that names the group in reports. A change needs no new import.",
    )
    gpu_consumable = models.CharField(
        "GPU consumable",
        max_length=64,
        blank=True,
        help_text="Grid Engine only: the resource by which jobs ask for GPUs, such as gpu. After a change, "
        "load the accounting file again.",
    )
    gpus_per_slot = models.BooleanField(
        "GPUs are per slot", default=True, help_text="Clear this if the consumable is declared per JOB."
    )
    gpus_per_host = models.BooleanField(
        "GPUs are per host",
        default=False,
        help_text="Tick this if the consumable is declared per HOST. It overrides the box above.",
    )
    shards_per_gpu = models.PositiveIntegerField(
        "shards per GPU",
        null=True,
        blank=True,
        validators=[MinValueValidator(1)],
        help_text="Slurm only: for nodes whose number no list of nodes has given. After a change, load the "
        "accounting file again.",
    )
    keep_environment = models.BooleanField(
        "keep jobs' environment",
        default=False,
        help_text="LoadLeveler only: store each step's environment variables. They can hold users' secrets.",
    )
    logins_sign_in = models.BooleanField(
        "users see their own runs",
        default=False,
        help_text="Tick this only if a person's sign-in name here is their login on this cluster.",
    )

    history = HistoricalRecords()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone or settings.TIME_ZONE)

    @property
    def settings(self) -> ClusterSettings:
        return ClusterSettings(
            self.gpu_consumable,
            self.gpus_per_slot,
            self.keep_environment,
            self.gpus_per_host,
            self.shards_per_gpu,
        )
