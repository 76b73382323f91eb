"""The detection of a file that has been loaded before, whole or up to where it has since grown."""

import hashlib
from dataclasses import asdict

from accounting.imports.files import SourceFile
from accounting.imports.models import Import
from accounting.imports.options import ImportOptions
from scheduler.models import Cluster
from scheduler.registry import FORMATS
from scheduler.schedulers import Format

_RECENT_IMPORTS = 1000
# Raise it when a correction changes what is read from the same bytes, so that they are read again.
_READER_VERSION = 3


def fingerprint(
    *, options: ImportOptions, cluster: Cluster, format: Format, is_first: bool, modified_at: int
) -> str:
    """Hash the options and cluster settings that decide what an import makes of a file's bytes."""
    zone = options.timezone or cluster.zone.key
    moment = options.observed_at or (modified_at if format.momentary else "")
    parts = (_READER_VERSION, bool(options.cluster), is_first, format.name, zone, moment, options.columns)
    return hashlib.sha256(repr((parts, asdict(cluster.settings))).encode()).hexdigest()


def earlier_import(entry: Import, file: SourceFile) -> Import | None:
    """Set the entry's checksum, and return the standing import that read the most of the same bytes."""
    if file.first_line > 1:
        entry.checksum = file.checksums([])[file.size]
        return None
    standing = Import.standing(entry.cluster_id).filter(fingerprint=entry.fingerprint)
    if entry.options["strict"]:
        standing = standing.filter(rejected=0)
    shorter = list(standing.filter(size__lt=file.size, resume_offset__isnull=False)[:_RECENT_IMPORTS])
    checksums = file.checksums(earlier.size for earlier in shorter)
    entry.checksum = checksums[file.size]
    if same := standing.filter(checksum=entry.checksum).last():
        return same
    starts = [earlier for earlier in reversed(shorter) if earlier.checksum == checksums[earlier.size]]
    return max(starts, key=lambda earlier: earlier.size, default=None)


def carry_over(entry: Import, earlier: Import) -> None:
    entry.continues, entry.has_runs = earlier, earlier.has_runs
    entry.unchanged, entry.rejected = earlier.records - earlier.rejected, earlier.rejected
    entry.unshown, entry.facts, entry.snapshot_at = earlier.unshown, earlier.facts, earlier.snapshot_at
    if earlier.size == entry.size:
        entry.warnings, entry.other_clusters = earlier.warnings, earlier.other_clusters


def with_repeats(entry: Import) -> list[Import]:
    """Return this import and the standing ones that read the same records from the same bytes."""
    same = Import.standing(entry.cluster_id).filter(checksum=entry.checksum)
    readings: dict[str, list[Import]] = {}
    previous = None
    for each in same.order_by("turn"):
        # A fingerprint also changes with the release and the cluster's settings.
        alike = previous and not each.new and _is_dated(each) and _moments(each) == _moments(previous)
        readings.setdefault(each.fingerprint, readings[previous.fingerprint] if previous and alike else [])
        readings[each.fingerprint].append(each)
        previous = each
    return readings[entry.fingerprint]


def _is_dated(entry: Import) -> bool:
    """Return whether the file has its own times. A snapshot with the same bytes may be of another moment."""
    return entry.has_runs and not FORMATS[entry.format][1].momentary


def _moments(entry: Import) -> list[str]:
    """Return the options that decide which times are read."""
    return [entry.options.get(name) or "" for name in ("timezone", "observed_at", "columns")]
