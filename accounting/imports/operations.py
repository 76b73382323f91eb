"""The one import operation."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from zoneinfo import ZoneInfo

from django.db import Error, transaction
from django.db.models import ProtectedError, Q
from django.utils import timezone

from accounting.imports import repeats
from accounting.imports.files import SourceFile, opened
from accounting.imports.loading import Loading
from accounting.imports.locks import cluster_lock
from accounting.imports.models import Import, RejectedLine
from accounting.imports.options import ImportOptions, parse_instant
from accounting.imports.rebuilding import require_rollup_zone
from accounting.pipeline import read_ahead
from scheduler import registry
from scheduler.errors import Refused
from scheduler.models import Cluster
from scheduler.reading import Batch, Format, ReadOptions, Reject
from scheduler.text import Text

Progress = Callable[[int], None]
Report = Callable[[Import, list[Reject]], None]
_SETTLED = (Import.Status.FINISHED, Import.Status.WITHDRAWN)


def import_file(*, path: Path, options: ImportOptions) -> list[Import]:
    """Loads a file, and gives one log entry for each cluster in it. Raises `Refused`."""
    with opened(path) as file:
        return run_import(entry=new_entry(name=str(path), options=options), file=file)


def new_entry(*, name: str, options: ImportOptions) -> Import:
    # A path's bytes need not be UTF-8.
    return Import(file_name=name.encode(errors="replace").decode(), options=asdict(options))


def run_import(
    *,
    entry: Import,
    file: SourceFile,
    dry_run: bool = False,
    progress: Progress = lambda done: None,
    report: Report = lambda entry, rejects: None,
) -> list[Import]:
    """Loads the file that `entry` describes. `report` is given each finished or refused entry's bad lines."""
    options = ImportOptions(**entry.options)
    entry.size = file.size
    try:
        importer = _Importer(file, options, dry_run, progress, report)
    except Refused as error:
        if not dry_run:
            entry.checksum = file.checksums([])[file.size]
            _end(entry, Import.Status.REFUSED, error=str(error))
        raise
    entries = [importer.run(entry, importer.first_cluster, is_first=True)]
    for name in entry.other_clusters:
        further = new_entry(name=entry.file_name, options=options)
        further.size, further.requested_by = file.size, entry.requested_by
        entries.append(importer.run(further, name, is_first=False))
    return entries


def rejects_of(entry: Import) -> list[Reject]:
    return [Reject(*row) for row in entry.rejected_lines().values_list(*Reject._fields)]


class _Importer:
    def __init__(
        self, file: SourceFile, options: ImportOptions, dry_run: bool, progress: Progress, report: Report
    ) -> None:
        self._file, self._options, self._dry_run = file, options, dry_run
        self._progress, self._report = progress, report
        reading = self._read_options(Cluster())
        self._scheduler, self._format = registry.choose(options.format, file.text().head, reading)
        self.first_cluster = options.cluster or _cluster_in(file, self._format, reading) or "default"

    def run(self, entry: Import, name: str, *, is_first: bool) -> Import:
        with cluster_lock(name), _undone() if self._dry_run else nullcontext():
            if entry.pk and Import.objects.filter(pk=entry.pk, status__in=_SETTLED).exists():
                # An earlier delivery got this far, or staff have given the import up.
                entry.refresh_from_db()
                return entry
            cluster, created = Cluster.objects.get_or_create(name=name[:100])
            earlier = self._begin(entry, cluster, is_first)
            loading = Loading(entry=entry, cluster=cluster, scheduler=self._scheduler, is_first=is_first)
            try:
                with transaction.atomic():
                    self._load(entry, cluster, loading, earlier)
                    _end(entry, Import.Status.FINISHED, rejects=loading.rejects)
                    again = Q(checksum=entry.checksum) | Q(file_name=entry.file_name, size__lte=entry.size)
                    cluster.imports.filter(again, status=Import.Status.INTERRUPTED).update(
                        status=Import.Status.REPEATED
                    )
            except Refused as error:
                entry.cluster = None if created else cluster
                _end(entry, Import.Status.REFUSED, error=str(error), rejects=loading.rejects)
                self._report(entry, loading.rejects)
                if created:
                    with suppress(ProtectedError):
                        cluster.delete()
                raise
            except BaseException as error:
                # Only the answer to the commit may have been lost, and then the import stands.
                unfinished = Import.objects.filter(pk=entry.pk, turn=entry.turn, status=Import.Status.RUNNING)
                with suppress(Error):
                    unfinished.update(
                        status=Import.Status.INTERRUPTED,
                        error=f"{type(error).__name__}: {error}",
                        finished_at=timezone.now(),
                    )
                raise
            self._report(entry, rejects_of(entry))
        return entry

    def _begin(self, entry: Import, cluster: Cluster, is_first: bool) -> Import | None:
        """Logs the start, and gives the import that has read the same bytes or the first of them."""
        # Whoever left an import of this cluster running no longer holds the lock.
        cluster.imports.filter(status=Import.Status.RUNNING).update(status=Import.Status.INTERRUPTED)
        entry.cluster, entry.format, entry.status = cluster, self._format.name, Import.Status.RUNNING
        entry.turn = Import.next_turn()
        entry.fingerprint = repeats.fingerprint(
            options=self._options,
            cluster=cluster,
            format=self._format,
            is_first=is_first,
            modified_at=self._file.modified_at,
        )
        earlier = None
        if self._file.first_line == 1:
            earlier = repeats.earlier_import(entry, self._file)
        else:
            entry.checksum = self._file.checksums([])[entry.size]
        entry.save()
        return earlier

    def _load(self, entry: Import, cluster: Cluster, loading: Loading, earlier: Import | None) -> None:
        require_rollup_zone()
        offset, first_line = 0, self._file.first_line
        is_whole = first_line == 1
        if earlier:
            repeats.carry_over(entry, earlier)
            if earlier.size == entry.size:
                return
            offset, first_line = earlier.resume_offset or 0, earlier.resume_line or 1
        text = self._file.text(offset=offset, first_line=first_line)
        with closing(read_ahead(self._batches(text, self._read_options(cluster)))) as batches:
            loading.load(batches)
        if (
            is_whole
            and self._format.resumable
            and text.seekable
            and (text.unterminated_line is None or text.held_back)
        ):
            entry.resume_offset = self._file.end_of_last_line()
            entry.resume_line = text.unterminated_line or text.next_line

    def _batches(self, text: Text, reading: ReadOptions) -> Iterator[Batch]:
        for batch in self._format.read(text, reading):
            yield batch
            self._progress(self._file.position())

    def _read_options(self, cluster: Cluster) -> ReadOptions:
        options = self._options
        zone = ZoneInfo(options.timezone) if options.timezone else cluster.zone
        return ReadOptions(
            zone=zone,
            settings=cluster.settings,
            zone_chosen=bool(options.timezone),
            modified_at=self._file.modified_at,
            observed_at=parse_instant(options.observed_at, zone) if options.observed_at else None,
            # sacct's own list of fields may give widths: JobName%30.
            columns=tuple(
                name.partition("%")[0].strip() for name in options.columns.split(",") if options.columns
            ),
        )


def _cluster_in(file: SourceFile, format: Format, reading: ReadOptions) -> str | None:
    """The cluster of the first records. Its zone is needed before the file can be read in earnest."""
    if format.names_cluster:
        for batch in format.read(file.text(), reading):
            if filled := [records for records in batch.records.values() if len(records)]:
                return next(iter(filled[0]["cluster"].drop_nulls()), None)
    return None


@contextmanager
def _undone() -> Iterator[None]:
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def _end(
    entry: Import, status: Import.Status, *, error: str = "", rejects: list[Reject] | None = None
) -> None:
    if status != Import.Status.FINISHED:
        entry.new = entry.updated = entry.unchanged = 0
        entry.rejected, entry.continues, entry.next_id = len(rejects or []), None, None
    entry.status, entry.error, entry.finished_at = status, error, timezone.now()
    entry.save()
    RejectedLine.objects.bulk_create(
        (RejectedLine(found_by=entry, **reject._asdict()) for reject in rejects or []), batch_size=200
    )
