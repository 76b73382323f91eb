"""Spots a file that has been loaded before, whole or up to where it has since grown."""

import hashlib
from dataclasses import asdict

from accounting.imports.files import SourceFile
from accounting.imports.models import Import
from accounting.imports.options import ImportOptions
from scheduler.models import Cluster
from scheduler.reading import Format

_RECENT_IMPORTS = 1000


def fingerprint(
    *, options: ImportOptions, cluster: Cluster, format: Format, is_first: bool, modified_at: int
) -> str:
    """All that decides, besides the bytes, what an import stores."""
    zone = options.timezone or cluster.zone.key
    moment = options.observed_at or (modified_at if format.momentary else "")
    parts = (bool(options.cluster), is_first, format.name, zone, moment, options.columns)
    return hashlib.sha256(repr((parts, asdict(cluster.settings))).encode()).hexdigest()


def earlier_import(entry: Import, file: SourceFile) -> Import | None:
    """Sets the entry's checksum, and gives the standing import that read the most of the same bytes."""
    standing = Import.objects.filter(
        cluster=entry.cluster, status=Import.Status.FINISHED, fingerprint=entry.fingerprint
    )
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
    if earlier.size == entry.size:
        entry.warnings, entry.other_clusters = earlier.warnings, earlier.other_clusters
