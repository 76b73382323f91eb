"""File systems, their owners, and the pictures of what those held."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from simple_history.models import HistoricalRecords

from accounting.storage import sizes
from accounting.storage.fields import SizeField
from scheduler.models.fields import NameField

SIZE = [MinValueValidator(0), MaxValueValidator(sizes.MOST_BYTES)]


class Rows(models.TextChoices):
    """Whose rows a report has. All describe the same bytes, so only one counts: by default the first."""

    GROUPS = "groups", "groups"
    PROJECTS = "projects", "filesets or projects"
    USERS = "users", "users"


class Filesystem(models.Model):
    """A file system. Loading its first picture creates it."""

    name = NameField(max_length=100, unique=True)
    counts = models.CharField(
        "whose rows count",
        max_length=8,
        choices=Rows,
        blank=True,
        help_text="Empty means groups if it has such rows, else filesets or projects, else users.",
    )
    size = SizeField(
        null=True, blank=True, validators=SIZE, help_text="With it, reports say when it will be full."
    )
    retired_on = models.DateField(
        null=True, blank=True, help_text="From this day on it holds nothing, and needs no pictures."
    )
    history = HistoricalRecords()

    class Meta:
        verbose_name = "file system"
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        renamed = Filesystem.objects.filter(pk=self.pk, pictures__isnull=False).exclude(name=self.name)
        if stored := renamed.first():
            reason = "Reports, rates and allocations find it by that name."
            raise ValidationError({"name": f"{stored.name!r} has pictures, so it keeps its name. {reason}"})


@dataclass(frozen=True)
class FilesystemValue:
    pk: int
    name: str
    counts: str
    retired_on: date | None


def protect_standing(collector: Any, field: Any, pictures: Any, using: str) -> None:
    """Let a file system go once its pictures are withdrawn. They stay, as closings read them by its id."""
    if standing := pictures.filter(withdrawn_turn=None).defer("packed")[:10]:
        models.PROTECT(collector, field, standing, using)


# Otherwise Django reads all their figures first.
vars(protect_standing)["lazy_sub_objs"] = True


class StorageOwner(models.Model):
    """One combination of the names that a figure is for, as its report gives them. An unset name is empty."""

    filesystem = models.ForeignKey(Filesystem, models.DO_NOTHING, db_constraint=False, related_name="+")
    mountpoint = NameField("mount point", blank=True)
    rows = models.CharField(max_length=8, choices=Rows)
    name = NameField(help_text="Of the group, fileset, project or user; or its number.")
    user = NameField(blank=True, help_text="In users' rows, the name again.")
    part = NameField(blank=True, help_text="A target, fileset or pool.")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name


class Picture(models.Model):
    """What one file says of one file system, mount point, day and kind of rows. Its figures never change."""

    imported_by = models.ForeignKey("accounting.Import", models.PROTECT, related_name="pictures")
    filesystem = models.ForeignKey(Filesystem, protect_standing, db_constraint=False, related_name="pictures")
    mountpoint = NameField("mount point", blank=True)
    rows = models.CharField(max_length=8, choices=Rows)
    date = models.DateField(help_text="The site's day.")
    observed_at = models.DateTimeField(help_text="Of one day's pictures, the later one is the later figure.")
    is_whole = models.BooleanField(
        help_text="Its report lists everyone, so whoever is missing holds nothing."
    )
    is_damaged = models.BooleanField(
        default=False, help_text="Its file has bad lines, which may hide owners."
    )
    # Loads and withdrawals take turns, so that a closing can name by one number the pictures that it saw.
    turn = models.IntegerField(db_index=True)
    withdrawn_turn = models.IntegerField(null=True, db_index=True)
    # It is random. The sum of these tells two sets of pictures apart, even after a restore.
    mark = models.BigIntegerField()
    # A year has millions of figures, and rows of their own would take ten times as long to write and read.
    packed = models.TextField(help_text="Its figures, as `accounting.storage.figures` writes them.")

    class Meta:
        default_permissions = ()
        # It has all that stamps need, so that they don't read the figures.
        indexes = [
            models.Index(
                fields=["filesystem", "rows", "date", "turn", "withdrawn_turn", "mark"], name="picture_day"
            )
        ]

    def __str__(self) -> str:
        return f"{self.filesystem} on {self.date}"

    @classmethod
    def last_turn(cls) -> int:
        """Return the turn of the last load or withdrawal."""
        # Apart, each is one step in its index.
        turns = (cls.objects.aggregate(last=models.Max(name))["last"] for name in ("turn", "withdrawn_turn"))
        return max(turn or 0 for turn in turns)

    @classmethod
    def standing(cls, turn: int | None = None) -> "models.QuerySet[Picture]":
        """Return the pictures that are loaded and not withdrawn: today, or after that turn."""
        if turn is None:
            return cls.objects.filter(withdrawn_turn=None)
        return cls.objects.filter(turn__lte=turn).exclude(withdrawn_turn__lte=turn)
