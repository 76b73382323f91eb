"""Reads one file, and settles the file system, the time and the kind of rows of each report in it."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta

import polars as pl
from django.utils import timezone

from accounting.common.tables import some
from accounting.imports.files import SourceFile
from accounting.imports.models import Import
from accounting.imports.options import FILESYSTEM_LENGTH, StorageOptions, parse_instant
from accounting.storage import readers
from accounting.storage.models import Filesystem, Rows
from accounting.storage.readers import lustre
from accounting.storage.readers.reports import Reading, Report
from accounting.storage.storing import MOST_FIGURES
from scheduler import limits, registry
from scheduler.limits import Refused
from scheduler.reading.batches import ReadOptions, Reject

# The clock of a file server may be a little ahead of ours.
_AHEAD = timedelta(minutes=5)
_NAMED_DAY = re.compile(r"(?<!\d)20\d\d(-?)\d\d\1\d\d(?!\d)[^/]*$")


@dataclass
class Arrival:
    """A file that has been read, and is yet to be stored."""

    entry: Import
    options: StorageOptions
    reports: list[Report] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    refusal: str = ""
    # Only a guard refuses it, so forcing would load it.
    is_doubted: bool = False

    @property
    def span(self) -> tuple[date, date]:
        """Return its first and its last day."""
        days = [moment(report).date() for report in self.reports] or [date.min]
        return min(days), max(days)


def moment(report: Report) -> datetime:
    return datetime.fromtimestamp(report.observed_at or 0, timezone.get_default_timezone())


def read(*, entry: Import, file: SourceFile) -> Arrival:
    """Read the file that `entry` describes. It takes no lock, and stores nothing."""
    arrival = Arrival(entry, options := StorageOptions(**entry.options))
    entry.size, entry.checksum = file.size, file.checksums([])[file.size]
    entry.file_modified_at = file.modified_at
    try:
        reading = _reading(file)
        entry.format, arrival.rejects, arrival.warnings = reading.format, reading.rejects, reading.warnings
        arrival.warnings += _doubts_of_time(reading, entry, options)
        # A picture of bad lines alone would cover its days, and say that nothing is held.
        reports = [report for report in reading.reports if len(report.figures) or not reading.rejects]
        if not (reports or reading.rejects):
            raise Refused("It has no figures.")
        if options.filesystem and reading.format == lustre.LfsQuota.format:
            reports = _without_paths(reports)
        reports = [_dated(each, options, file.modified_at) for each in _named(reports, options.filesystem)]
        entry.fingerprint = _fingerprint(reports, reading.rejects)
        arrival.reports = [_completed(report, options) for report in reports]
    except Refused as error:
        arrival.refusal = str(error)
    return arrival


def refuse_if_storage(file: SourceFile) -> None:
    """Name the right command for a report of storage that was given as a scheduler's accounting."""
    file.stream.seek(0)
    try:
        readers.read(file.stream, zone=timezone.get_default_timezone())
    except Refused:
        return
    raise Refused("It is a report of storage. Load it with `hpcreport loadstorage`, or upload it as storage.")


def _reading(file: SourceFile) -> Reading:
    zone = timezone.get_default_timezone()
    file.stream.seek(0)
    try:
        return readers.read(file.stream, zone=zone)
    except Refused as error:
        format = ""
        with suppress(Refused):
            format = registry.choose("auto", file.text().head, ReadOptions(zone, file.modified_at))[1].name
        if format not in registry.FORMATS:
            raise
        raise Refused(
            f"It is a scheduler's file ({format}). Load it with `hpcreport loadaccounting`, "
            "or upload it as accounting."
        ) from error


def _doubts_of_time(reading: Reading, entry: Import, options: StorageOptions) -> Iterator[str]:
    if any(report.observed_at for report in reading.reports):
        if options.observed_at:
            yield "The file says when it was made, so --observed-at does not date it."
    elif not options.observed_at and (named := _NAMED_DAY.search(entry.file_name)):
        taken = datetime.fromtimestamp(entry.file_modified_at or 0, timezone.get_default_timezone()).date()
        with suppress(ValueError):
            # A job that starts before midnight can end after it.
            if abs(taken - (day := date.fromisoformat(named[0][: 10 if named[1] else 8]))).days > 1:
                yield (
                    f"Its name says {day}, but it counts for {taken}, when it was written or uploaded. "
                    "If that is wrong, withdraw it, and load it with --observed-at."
                )


def _without_paths(reports: list[Report]) -> list[Report]:
    """Take the paths that `lfs quota` was given for one file system, unless an owner differs by path."""
    kinds, joined = defaultdict(list), []
    for report in reports:
        kinds[report.rows].append(report)
    for own in kinds.values():
        figures = pl.concat(each.figures for each in own).unique(
            ["name", "part", "used"], keep="last", maintain_order=True
        )
        if figures.select("name", "part").is_duplicated().any():
            return reports
        joined.append(Report("", own[0].rows, figures, is_whole=any(each.is_whole for each in own)))
    return joined


def _named(reports: list[Report], given: str) -> list[Report]:
    names = {report.filesystem for report in reports}
    if given and len(own := sorted(names - {""})) > 1:
        raise Refused(f"It holds several file systems ({some(own)}), so --filesystem can't name it.")
    if "" in names and not given:
        raise Refused("It doesn't name its file system. Give the name with --filesystem.")
    if given and len(names) == 1:
        return [replace(report, filesystem=given) for report in reports]
    if len(longest := max(names, key=len, default="")) > FILESYSTEM_LENGTH:
        raise Refused(
            f"The file system's name '{longest[:30]}…' is past the limit of {FILESYSTEM_LENGTH} characters. "
            "Give a shorter one with --filesystem."
        )
    return [replace(report, filesystem=report.filesystem or given) for report in reports]


def _dated(report: Report, options: StorageOptions, modified_at: int) -> Report:
    given = options.observed_at and parse_instant(options.observed_at, timezone.get_default_timezone())
    report = replace(report, observed_at=(seconds := report.observed_at or given or modified_at))
    if seconds < limits.FIRST_TIME:
        raise Refused("Its time is before 1980. Say when it was made with --observed-at.")
    if moment(report) > datetime.now(UTC) + _AHEAD:
        raise Refused(f"Its time, {moment(report):%Y-%m-%d %H:%M %Z}, is in the future.")
    return report


def _completed(report: Report, options: StorageOptions) -> Report:
    if len(report.figures) > MOST_FIGURES:
        raise Refused(
            f"It has {len(report.figures):,} figures of {report.filesystem} for one day, past the limit of "
            f"{MOST_FIGURES:,} in one file. Split it, and load the parts together: they add up."
        )
    if options.rows and report.rows not in ("", options.rows):
        raise Refused(f"It has rows of {Rows(report.rows).label}, so --rows can't make them {options.rows}.")
    if not report.rows:
        counts = Filesystem.objects.filter(name=report.filesystem).values_list("counts", flat=True)
        if not (rows := options.rows or counts.first()):
            raise Refused("It doesn't say if its rows are groups, projects or users. Say which with --rows.")
        figures = report.figures.with_columns(user=pl.col("name")) if rows == Rows.USERS else report.figures
        report = replace(report, rows=rows, figures=figures)
    return replace(report, is_whole=report.is_whole and not options.partial)


def _fingerprint(reports: list[Report], rejects: list[Reject]) -> str:
    """Hash what was read, and for which file systems and days. Compressing the file doesn't change it."""
    digest = hashlib.sha256(repr([reject.text for reject in rejects]).encode())
    for report in reports:
        digest.update(repr((report.filesystem, report.mountpoint, str(moment(report).date()))).encode())
        digest.update(report.figures.write_csv().encode())
    return digest.hexdigest()
