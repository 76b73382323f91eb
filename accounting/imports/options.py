"""The options of an import, checked alike for the command, the admin and the API."""

from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from django import forms

from accounting.storage.models import Rows
from scheduler import limits
from scheduler.models.cluster import Cluster, validate_zone
from scheduler.reading.batches import ReadOptions
from scheduler.registry import FORMATS
from scheduler.tables import CLUSTER_LENGTH

FILESYSTEM_LENGTH = 100


@dataclass(frozen=True)
class ImportOptions:
    cluster: str = ""
    format: str = "auto"
    timezone: str = ""
    observed_at: str = ""
    columns: str = ""
    strict: bool = False
    force: bool = False

    def reading(self, cluster: Cluster, *, modified_at: int) -> ReadOptions:
        zone = ZoneInfo(self.timezone) if self.timezone else cluster.zone
        return ReadOptions(
            zone=zone,
            settings=cluster.settings,
            zone_chosen=bool(self.timezone),
            modified_at=modified_at,
            observed_at=parse_instant(self.observed_at, zone) if self.observed_at else None,
            # sacct's own list of fields may give widths: JobName%30.
            columns=tuple(name.partition("%")[0].strip() for name in self.columns.split(",") if self.columns),
        )


@dataclass(frozen=True)
class StorageOptions:
    filesystem: str = ""
    observed_at: str = ""
    rows: str = ""
    partial: bool = False
    force: bool = False


def parse_instant(text: str, zone: ZoneInfo) -> int:
    """Parse Unix seconds or an ISO time, which is in `zone` unless it has an offset, into Unix seconds."""
    moment = datetime.fromtimestamp(int(text), UTC) if text.isdigit() else datetime.fromisoformat(text)
    seconds = int(moment.replace(tzinfo=moment.tzinfo or zone).timestamp())
    if not limits.FIRST_TIME <= seconds <= limits.LAST_TIME:
        raise ValueError(text)
    return seconds


def _check_instant(text: str) -> None:
    try:
        parse_instant(text, ZoneInfo("UTC"))
    except (ValueError, OverflowError, OSError) as error:
        raise forms.ValidationError(
            f"{text!r} is not a time such as 2026-03-01T12:00:00+01:00 or Unix seconds."
        ) from error


class ImportOptionsForm(forms.Form):
    cluster = forms.CharField(
        required=False,
        max_length=CLUSTER_LENGTH,
        help_text="Overrides the file's own name. With neither it is “default”.",
    )
    format = forms.ChoiceField(required=False, initial="auto", choices=[(n, n) for n in ("auto", *FORMATS)])
    timezone = forms.CharField(
        label="Time zone",
        required=False,
        validators=[validate_zone],
        help_text="The zone of times without an offset, if it is not the cluster's.",
    )
    observed_at = forms.CharField(
        required=False,
        validators=[_check_instant],
        help_text="When the file was made, in the time zone above. By default, the time of its newest event.",
    )
    columns = forms.CharField(
        required=False, max_length=4000, help_text="The columns of a dump with no header: JobID,User,…"
    )
    strict = forms.BooleanField(required=False, help_text="Refuse the whole file for one bad line.")
    force = forms.BooleanField(
        required=False,
        help_text="Load it even if another cluster has its runs, or several clusters would go into one.",
    )

    def options(self) -> ImportOptions:
        given = self.cleaned_data
        return ImportOptions(**{name: given[name] for name in ImportOptionsForm.base_fields if given[name]})


class StorageOptionsForm(forms.Form):
    filesystem = forms.CharField(
        label="File system",
        required=False,
        max_length=FILESYSTEM_LENGTH,
        help_text="Names the file's only file system, in place of any name in the file.",
    )
    observed_at = forms.CharField(
        required=False,
        validators=[_check_instant],
        help_text="When it was made, if it doesn't say, such as 2026-03-01. By default, now.",
    )
    rows = forms.ChoiceField(
        required=False,
        choices=[("", "as the file says"), *Rows.choices],
        help_text="Whose rows it has, if it doesn't say. By default, those that count on its file system.",
    )
    partial = forms.BooleanField(
        required=False, help_text="It lists only some owners, and says nothing of the others."
    )
    force = forms.BooleanField(
        required=False, help_text="Load it even if it drops most owners, or the same bytes would count twice."
    )

    def options(self) -> StorageOptions:
        return StorageOptions(**{name: self.cleaned_data[name] for name in StorageOptionsForm.base_fields})
