"""The one import operation."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path

from django.db import transaction
from django.db.models import ProtectedError

from accounting.common import locks
from accounting.common.locks import cluster_lock
from accounting.common.threads import read_ahead
from accounting.imports import explaining, log, mending, repeats, sharing, twins
from accounting.imports.files import SourceFile, opened
from accounting.imports.loading import Loading
from accounting.imports.models import Import
from accounting.imports.options import ImportOptions, StorageOptions
from accounting.imports.rebuilding import require_rollup_zone
from accounting.imports.reweighing import reweigh_cluster
from accounting.imports.sources.models import Source
from accounting.imports.storage.arrivals import refuse_if_storage
from accounting.usage.runs.attachments import reattach
from scheduler import registry
from scheduler.limits import Refused
from scheduler.models import Cluster
from scheduler.reading.batches import Batch, ReadOptions, Reject
from scheduler.reading.text import Text
from scheduler.tables import CLUSTER_LENGTH

Progress = Callable[[int], None]
Report = Callable[[Import, list[Reject]], None]
UNNAMED = "default"
_MOST_BATCHES_KEPT = 3
_SETTLED = (Import.Status.FINISHED, Import.Status.WITHDRAWN)


def import_file(*, path: Path, options: ImportOptions) -> list[Import]:
    """Load a file, and return one log entry for each cluster in it, or raise `Refused`."""
    with opened(path) as file:
        return run_import(entry=new_entry(name=str(path), options=options), file=file)


def import_collected(source: Source, *, name: str, file: SourceFile, options: ImportOptions) -> Import:
    """Load what a source has brought, and note the import on the source even if it is refused."""
    entry = new_entry(name=name, options=options)
    try:
        run_import(entry=entry, file=file, collected=True)
    finally:
        if entry.pk:
            source.record(last_import=entry)
    if entry.records:
        source.record(delivered_at=entry.finished_at)
    return entry


def new_entry(*, name: str, options: ImportOptions | StorageOptions) -> Import:
    # A path's bytes need not be UTF-8.
    name = name.encode(errors="replace").decode()
    return Import(file_name=name, options=asdict(options), is_storage=isinstance(options, StorageOptions))


def run_import(
    *,
    entry: Import,
    file: SourceFile,
    dry_run: bool = False,
    progress: Progress = lambda done: None,
    report: Report = lambda entry, rejects: None,
    collected: bool = False,
) -> list[Import]:
    """Load the file that `entry` describes. `report` is given each finished or refused entry's bad lines.

    What a source has `collected` often adds no usage, so that gets no warning.
    """
    options = ImportOptions(**entry.options)
    entry.size = file.size
    try:
        importer = _Importer(file, options, dry_run, progress, report, collected)
    except Refused as error:
        if not dry_run:
            entry.checksum = file.checksums([])[file.size]
            log.refuse(entry, error, [])
        raise
    entries = [importer.run(entry, importer.first_cluster, is_first=True)]
    refusals = []
    for name in entry.other_clusters:
        further = new_entry(name=entry.file_name, options=options)
        further.size, further.requested_by = file.size, entry.requested_by
        further.part_of = None if dry_run else entry
        try:
            entries.append(importer.run(further, name, is_first=False))
        except Refused as error:
            refusals.append(str(error))
    if refusals:
        raise Refused("\n".join(refusals))
    return entries


def rejects_of(entry: Import) -> list[Reject]:
    return [Reject(*row) for row in entry.rejected_lines().values_list(*Reject._fields)]


@dataclass
class _Importer:
    file: SourceFile
    options: ImportOptions
    dry_run: bool
    progress: Progress
    report: Report
    collected: bool

    def __post_init__(self) -> None:
        self._has_rows = False
        reading = self.options.reading(Cluster(), modified_at=self.file.modified_at)
        try:
            self._scheduler, self._format = registry.choose(
                self.options.format, self.file.text().head, reading
            )
        except Refused:
            refuse_if_storage(self.file)
            raise
        # The pass that the search for the cluster has begun, and its place in the file.
        self._begun: tuple[ReadOptions, Text, Iterator[Batch], int] | None = None
        named = self.options.cluster or self._cluster_in(reading)
        self.first_cluster, self._is_named = named or UNNAMED, bool(named)
        self._names_in_file: set[str] = set()
        _check_cluster_name(self.first_cluster)

    def run(self, entry: Import, name: str, *, is_first: bool) -> Import:
        with locks.at_most(None), cluster_lock(name), log.undone() if self.dry_run else nullcontext():
            if entry.pk and Import.objects.filter(pk=entry.pk, status__in=_SETTLED).exists():
                # An earlier delivery got this far, or staff have given the import up.
                entry.refresh_from_db()
                return entry
            cluster, created = Cluster.objects.get_or_create(name=name)
            earlier = self._begin(entry, cluster, is_first)
            loading = Loading(entry=entry, cluster=cluster, scheduler=self._scheduler, is_first=is_first)
            try:
                with ExitStack() as until_committed, transaction.atomic():
                    self._load(entry, cluster, loading, earlier)
                    until_committed.enter_context(sharing.one_at_a_time())
                    is_blank = not (entry.records or self._has_rows or earlier)
                    if created and is_blank and not self.options.cluster:
                        entry.cluster = entry.next_id = None
                    else:
                        self._look_for_twins(entry, cluster, loading, is_new=created)
                    entry.created_cluster = created and entry.cluster is not None
                    log.finish(entry, loading.rejects, is_log=self._format.resumable)
            except Refused as error:
                entry.cluster = None if created else cluster
                refusal = error if is_first else Refused(f"The part for {name} was not loaded. {error}")
                log.refuse(entry, refusal, loading.rejects)
                self.report(entry, loading.rejects)
                if created:
                    _discard(cluster)
                raise refusal from None
            except BaseException as error:
                log.interrupt(entry, error)
                raise
            if entry.cluster is None:
                _discard(cluster)
            self.report(entry, rejects_of(entry))
        return entry

    def _begin(self, entry: Import, cluster: Cluster, is_first: bool) -> Import | None:
        """Log the start, and return the import that has read the same bytes or the first of them."""
        log.begin(entry, cluster)
        entry.format = self._format.name
        entry.fingerprint = repeats.fingerprint(
            options=self.options,
            cluster=cluster,
            format=self._format,
            is_first=is_first,
            modified_at=self.file.modified_at,
        )
        earlier = repeats.earlier_import(entry, self.file)
        entry.save()
        return earlier

    def _load(self, entry: Import, cluster: Cluster, loading: Loading, earlier: Import | None) -> None:
        require_rollup_zone()
        reweigh_cluster(cluster=cluster)
        offset, first_line = 0, self.file.first_line
        if earlier:
            repeats.carry_over(entry, earlier)
            if earlier.size == entry.size:
                return
            offset, first_line = earlier.resume_offset or 0, earlier.resume_line or 1
        reading = self.options.reading(cluster, modified_at=self.file.modified_at)
        text, read = self._open(reading, offset, first_line)
        is_meant = self._is_named or self.options.force
        refusal = None if is_meant else twins.second_scheduler(cluster, self._scheduler)
        with closing(read_ahead(self._batches(read, refusal))) as batches:
            loading.load(batches)
        entry.warnings += self._several_clusters()
        if not self.collected:
            causes = explaining.why_no_usage(entry, loading.tally, self._scheduler, has_rows=self._has_rows)
            entry.warnings = causes + entry.warnings
        if entry.new or entry.updated:
            reattach(cluster_id=cluster.pk)
            mending.note_mended(entry=entry, zone=reading.zone)
        if not earlier and not entry.part_of_id and entry.records > entry.rejected:
            mending.note_read(entry=entry, file=self.file, rejects=loading.rejects)
        can_resume = self.file.first_line == 1 and self._format.resumable and text.seekable
        if can_resume and (text.unterminated_line is None or text.held_back):
            entry.resume_offset = self.file.end_of_last_line()
            entry.resume_line = text.unterminated_line or text.next_line

    def _several_clusters(self) -> list[str]:
        names, force = self._names_in_file, self.options.force
        if not self.options.cluster or len(names) < 2:
            return []
        return [twins.several_clusters(names, force=force, collected=self.collected)]

    def _look_for_twins(self, entry: Import, cluster: Cluster, loading: Loading, *, is_new: bool) -> None:
        if twin := sharing.note_import(entry=entry, cluster=cluster, first_id=loading.first_id):
            found = [twins.shared_run(twin, force=self.options.force, collected=self.collected)]
        else:
            found = [] if self.collected else twins.near_name(cluster=cluster, is_new=is_new)
        entry.warnings = found + [text for text in entry.warnings if not twins.is_warning(text)]

    def _cluster_in(self, reading: ReadOptions) -> str | None:
        """Return the cluster of the first records, whose zone is needed to read the file in earnest."""
        if not self._format.names_cluster:
            return None
        text, batches = self._open(reading, 0, self.file.first_line)
        seen, filled = deque[Batch](maxlen=_MOST_BATCHES_KEPT + 1), []
        for batch in batches:
            seen.append(batch)
            if filled := [records for records in batch.records.values() if len(records)]:
                break
        if len(seen) <= _MOST_BATCHES_KEPT:
            self._begun = reading, text, chain(seen, batches), self.file.stream.tell()
        return next(iter(filled[0]["cluster"].drop_nulls()), None) if filled else None

    def _open(self, reading: ReadOptions, offset: int, first_line: int) -> tuple[Text, Iterator[Batch]]:
        begun, self._begun = self._begun, None
        if begun and begun[0] == reading and not offset:
            self.file.stream.seek(begun[3])
            return begun[1:3]
        text = self.file.text(offset=offset, first_line=first_line)
        return text, self._format.read(text, reading)

    def _batches(self, read: Iterable[Batch], refusal_of_jobs: Refused | None) -> Iterator[Batch]:
        for batch in read:
            if refusal_of_jobs and any(len(batch.records.get(t.model, ())) for t in self._scheduler.tables):
                raise refusal_of_jobs
            for rows in filter(len, batch.records.values()):
                self._has_rows = True
                names = rows["cluster"].drop_nulls().unique() if "cluster" in rows else ()
                self._names_in_file.update(filter(None, names))
                if not self.options.cluster:
                    for name in names:
                        _check_cluster_name(name)
            # A refusal need not wait for the end of the file.
            self._several_clusters()
            yield batch
            self.progress(self.file.stream.tell())


def _check_cluster_name(name: str) -> None:
    if len(name) > CLUSTER_LENGTH:
        raise Refused(
            f"The cluster's name '{name[:30]}…' has {len(name)} characters, past the limit of "
            f"{CLUSTER_LENGTH}. Give a shorter one with --cluster."
        )


def _discard(cluster: Cluster) -> None:
    """Delete the cluster that a load created and left empty, unless something else refers to it by now."""
    with suppress(ProtectedError):
        cluster.delete()
