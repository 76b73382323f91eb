"""The transaction that short files share, and each one's entry in the log."""

from collections.abc import Sequence
from contextlib import ExitStack

from django.db import DatabaseError, connection, transaction
from django.utils import timezone

from accounting.common import locks
from accounting.imports import explaining, log, mending, repeats, sharing, twins
from accounting.imports.loading import MOST_WARNINGS
from accounting.imports.models import Import
from accounting.imports.operations import new_entry
from accounting.imports.pseudonyms import Pseudonyms
from accounting.imports.rebuilding import require_rollup_zone
from accounting.imports.reweighing import reweigh_cluster
from accounting.imports.together.reading import Reading, ShortFile
from accounting.imports.together.rounds import NotTogether, Rounds
from scheduler.limits import Refused
from scheduler.models import Cluster

_RESULT = "status finished_at new updated unchanged rejected has_runs warnings unshown next_id continues"
_CARRIED = "facts snapshot_at other_clusters"


def import_together(reading: Reading, files: Sequence[ShortFile]) -> list[Import]:
    """Load all of the files and return their entries, or else load none of them and return none."""
    try:
        with locks.at_most(None), locks.cluster_lock(reading.cluster.name):
            return _logged(reading, files)
    except DatabaseError:
        # Each file's own import then tells what has failed.
        return []


def _logged(reading: Reading, files: Sequence[ShortFile]) -> list[Import]:
    cluster = Cluster.objects.filter(pk=reading.cluster.pk, name=reading.cluster.name).first()
    if not cluster or (cluster.zone, cluster.settings) != (reading.cluster.zone, reading.cluster.settings):
        return []
    entries = [new_entry(name=file.name, options=reading.options) for file in files]
    log.begin(first := entries[0], cluster)
    # The time of a file matters only to a snapshot's.
    fingerprint = repeats.fingerprint(
        options=reading.options, cluster=cluster, format=reading.format, is_first=True, modified_at=0
    )
    for turn, (entry, file) in enumerate(zip(entries, files, strict=True), first.turn or 0):
        entry.cluster, entry.status, entry.turn = cluster, first.status, turn
        entry.format, entry.fingerprint = reading.format.name, fingerprint
        entry.size, entry.checksum = file.source.size, file.source.checksums([])[file.source.size]
    # A process that is killed leaves what it would have left in the first of the files.
    first.save()
    try:
        with ExitStack() as until_committed, transaction.atomic():
            require_rollup_zone()
            reweigh_cluster(cluster=cluster)
            until_committed.enter_context(sharing.one_at_a_time())
            _load(reading, cluster, list(zip(files, entries, strict=True)))
    except (NotTogether, Refused):
        first.delete()
        return []
    except BaseException as error:
        log.interrupt(first, error)
        raise
    return entries


def _load(reading: Reading, cluster: Cluster, pairs: list[tuple[ShortFile, Import]]) -> None:
    first, *others = entries = [entry for _, entry in pairs]
    if twins.second_scheduler(cluster, reading.scheduler) or mending.read_otherwise(first).exists():
        raise NotTogether
    Import.objects.bulk_create(others)
    # MySQL does not return the ids of a bulk insert.
    ids = dict(cluster.imports.filter(status=Import.Status.RUNNING).values_list("turn", "pk"))
    standing = Import.standing(cluster.pk).filter(fingerprint=first.fingerprint)
    same = standing.filter(checksum__in=[entry.checksum for entry in entries])
    earliest = {entry.checksum: entry for entry in same.order_by("-pk")}
    if any(entry.rejected for entry in earliest.values()):
        raise NotTogether
    for entry in entries:
        entry.pk = ids[entry.turn]
        earliest.setdefault(entry.checksum, entry)
    fresh = [(file, entry) for file, entry in pairs if earliest[entry.checksum] is entry]
    rounds, mentions = Rounds(reading, cluster, fresh), Pseudonyms().mentions
    if fresh:
        rounds.load()
    near = twins.near_name(cluster=cluster, is_new=False)
    for file, entry in pairs:
        if (earlier := earliest[entry.checksum]) is not entry:
            repeats.carry_over(entry, earlier)
        elif notes := file.notes:
            tally, has_rows = rounds.tallies[file.number], bool(file.clusters)
            entry.warnings = explaining.why_no_usage(entry, tally, reading.scheduler, has_rows=has_rows)
            entry.warnings += list(dict.fromkeys(map(mentions.replaced, notes.warnings)))[:MOST_WARNINGS]
            entry.unshown = sorted(notes.unshown)
        entry.warnings = near + [text for text in entry.warnings if not twins.is_warning(text)]
        entry.status, entry.finished_at = Import.Status.FINISHED, timezone.now()
    # This updates them many times faster than `bulk_update` does.
    key = ["pk"] if connection.features.supports_update_conflicts_with_target else None
    fields = f"{_RESULT} {_CARRIED}".split()
    Import.objects.bulk_create(entries, update_conflicts=True, update_fields=fields, unique_fields=key)
    if cluster.imports.filter(status=Import.Status.INTERRUPTED).exists():
        for entry in entries:
            log.note_repeated(entry)
