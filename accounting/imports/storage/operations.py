"""The one operation that loads reports of storage."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import date, time
from pathlib import Path

from django.db import transaction
from django.db.models import Max, Q

from accounting.common import locks
from accounting.imports import log
from accounting.imports.files import opened
from accounting.imports.models import Import, RejectedLine
from accounting.imports.operations import new_entry
from accounting.imports.options import StorageOptions
from accounting.imports.pseudonyms import Pseudonyms
from accounting.imports.storage import comparing, contents, guards
from accounting.imports.storage.arrivals import Arrival, moment, read
from accounting.storage.holdings import Holdings
from accounting.storage.models import Filesystem, Picture, Rows
from accounting.storage.storing import Storing
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.known_names import misspelt
from scheduler.limits import Refused


def import_reports(*, paths: Iterable[Path], options: StorageOptions) -> list[Import]:
    """Load files together, and return a log entry for each. Raises `Refused` if one was not loaded."""
    arrivals = []
    for path in paths:
        with opened(path) as file:
            arrivals.append(read(entry=new_entry(name=str(path), options=options), file=file))
    load(arrivals)
    if refusals := [f"{each.entry.file_name}: {each.refusal}" for each in arrivals if each.refusal]:
        raise Refused("\n".join(refusals))
    return [arrival.entry for arrival in arrivals]


def load(arrivals: Sequence[Arrival], *, dry_run: bool = False) -> None:
    """Store or refuse each file, the earliest day first, and leave the result in its entry.

    The files of one day add up, so they are judged together, in one transaction.
    """
    with locks.at_most(None), locks.cluster_lock(""), log.undone() if dry_run else nullcontext():
        # Whoever left one running no longer holds the lock.
        Import.of_storage().filter(status=Import.Status.RUNNING).update(status=Import.Status.INTERRUPTED)
        loading = _Loading()
        for together in _by_days(arrivals):
            loading.load([arrival for arrival in together if _is_wanted(arrival.entry)])


def _by_days(arrivals: Sequence[Arrival]) -> list[list[Arrival]]:
    """Join the files whose days overlap. They keep their order, since of two equal times the later wins."""
    joined, until = list[list[int]](), None
    for (first, last), at in sorted((arrival.span, at) for at, arrival in enumerate(arrivals)):
        if until is None or first > until:
            joined.append([])
        joined[-1].append(at)
        until = max(last, until or date.min)
    return [[arrivals[at] for at in sorted(places)] for places in joined]


def _is_wanted(entry: Import) -> bool:
    settled = Q(status__in=(Import.Status.FINISHED, Import.Status.WITHDRAWN))
    if not entry.pk:
        # A source meets a report again when it is touched, copied or compressed.
        same = Import.of_storage().filter(settled | Import.AWAITING, fingerprint=entry.fingerprint)
        return not (entry.brought_by_id and entry.fingerprint and same.exists())
    # An earlier delivery got this far, or staff have meanwhile accepted the import or given it up.
    overtaken = ~Import.AWAITING if entry.can_be_accepted else settled
    if is_overtaken := Import.objects.filter(overtaken, pk=entry.pk).exists():
        entry.refresh_from_db()
    return not is_overtaken


class _Loading:
    def __init__(self) -> None:
        self._storing, self._pseudonyms, self._grouping = Storing(), Pseudonyms(), Grouping.load()

    def load(self, arrivals: list[Arrival]) -> None:
        try:
            with transaction.atomic():
                for arrival in arrivals:
                    self._begin(arrival)
            while arrivals := self._without_refused(arrivals):
                with transaction.atomic():
                    if self._attempt(arrivals):
                        return
                    transaction.set_rollback(True)
                # The owners that it had added are gone.
                self._storing = Storing()
        except BaseException as error:
            for arrival in arrivals:
                log.interrupt(arrival.entry, error)
            raise

    def _begin(self, arrival: Arrival) -> None:
        entry, forgotten = arrival.entry, self._pseudonyms
        entry.status, entry.turn = Import.Status.RUNNING, Import.next_turn()
        entry.save()
        # A refusal that is tried again has logged its bad lines.
        RejectedLine.objects.filter(found_by=entry).delete()
        arrival.rejects = [forgotten.bad_line(reject, None) for reject in arrival.rejects]
        arrival.warnings = list(map(forgotten.mentions.replaced, arrival.warnings))
        arrival.reports = [
            replace(each, figures=forgotten.storage_owners(each.figures, rows=each.rows))
            for each in arrival.reports
        ]

    def _without_refused(self, arrivals: list[Arrival]) -> list[Arrival]:
        for arrival in (each for each in arrivals if each.refusal):
            entry = arrival.entry
            entry.warnings, entry.created_filesystems = arrival.warnings, []
            log.refuse(entry, Refused(arrival.refusal), arrival.rejects)
        return [arrival for arrival in arrivals if not arrival.refusal]

    def _attempt(self, arrivals: list[Arrival]) -> bool:
        """Store the files, and return whether they may stay. If not, some have got a `refusal`."""
        self._storing.next_turn()
        before, pictures, firsts = _counted(), list[Picture](), dict[tuple[str, str], Import]()
        for arrival in arrivals:
            entry = arrival.entry
            entry.warnings, entry.created_filesystems = list(arrival.warnings), []
            entry.new = entry.updated = entry.unchanged = 0
            entry.rejected = len(arrival.rejects)
            entry.continues = entry.same_reports().last() or firsts.get((entry.checksum, entry.fingerprint))
            if not entry.continues:
                firsts[entry.checksum, entry.fingerprint] = entry
                pictures += self._store(arrival)
        if _refuse_doubted(arrivals, guards.doubts(pictures, self._storing)):
            return False
        counted = _counted()
        for arrival in arrivals:
            if earlier := arrival.entry.continues:
                _repeat(arrival, earlier)
                continue
            entry = arrival.entry
            entry.contents = list(
                contents.describe(arrival.reports, counted=counted, grouping=self._grouping)
            )
            entry.warnings += _changes_of_rows(entry, before, counted)
            log.finish(entry, arrival.rejects)
            comparing.note_mended(entry, [each for each in pictures if each.imported_by_id == entry.pk])
        return True

    def _store(self, arrival: Arrival) -> Iterator[Picture]:
        entry, filesystems = arrival.entry, {each.name: each for each in Filesystem.objects.all()}
        for name in sorted({report.filesystem for report in arrival.reports} - filesystems.keys()):
            if meant := misspelt(name, filesystems.keys() - set(entry.created_filesystems)):
                entry.warnings.append(
                    f"The new file system {name} is named much like {meant}. If they are one, it counts "
                    "twice: withdraw this import, and name it with --filesystem."
                )
            filesystems[name] = Filesystem.objects.create(name=name)
            entry.created_filesystems.append(name)
        for report in arrival.reports:
            filesystem, at = filesystems[report.filesystem], moment(report)
            if at.time() == time.min:
                # A bare date is no time of day. It must not put a correction before what it corrects.
                day = Picture.standing().filter(filesystem=filesystem, rows=report.rows, date=at.date())
                at = day.aggregate(last=Max("observed_at"))["last"] or at
            picture = self._storing.add(
                report, filesystem=filesystem, at=at, import_id=entry.pk, is_damaged=bool(arrival.rejects)
            )
            comparing.count(entry, picture)
            if picture.date >= (filesystem.retired_on or date.max):
                entry.warnings.append(
                    f"{filesystem} is retired since {filesystem.retired_on}, so from that day on its "
                    "pictures don't count."
                )
            yield picture
        entry.warnings = list(dict.fromkeys(entry.warnings))


def _refuse_doubted(arrivals: list[Arrival], doubts: list[guards.Doubt]) -> bool:
    """Refuse the files of the first doubtful day. Later days were compared with it, and must wait."""
    by_import, day = {arrival.entry.pk: arrival for arrival in arrivals}, None
    for doubt in doubts:
        for arrival in (by_import[pk] for pk in doubt.imports):
            if arrival.options.force:
                arrival.entry.warnings.append(f"It was forced. {doubt.text}")
            elif day in (None, doubt.day):
                way = f"{doubt.advice} If it is right, give --force."
                if arrival.entry.brought_by_id:
                    way = "If that is right, accept this import. If not, withdraw it or correct its source."
                arrival.refusal, arrival.is_doubted, day = f"{doubt.text} {way}", True, doubt.day
    return day is not None


def _repeat(arrival: Arrival, earlier: Import) -> None:
    entry = arrival.entry
    entry.unchanged, entry.contents = earlier.records - earlier.rejected, earlier.contents
    stored = set(earlier.pictures.values_list("rows", "is_whole"))
    if stored != {(report.rows, report.is_whole) for report in arrival.reports}:
        entry.warnings.append(
            f"Import {earlier.pk} read this file with another --rows or --partial, and that stands. "
            "To change it, withdraw that import and load the file again."
        )
    log.finish(entry, [])


def _counted() -> dict[str, str]:
    """Return the kind of rows that counts on each file system that has pictures."""
    holdings = Holdings()
    return {each.name: holdings.counted(each) for each in Filesystem.objects.all() if holdings.kinds(each)}


def _changes_of_rows(entry: Import, before: dict[str, str], now: dict[str, str]) -> Iterator[str]:
    for name in (each["filesystem"] for each in entry.contents if each["counts"]):
        if before.get(name, now[name]) != now[name]:
            yield (
                f"On {name}, {Rows(now[name]).label} now count in place of {Rows(before[name]).label}, for "
                "earlier days too. To keep it as it was, set whose rows count on the file system's page."
            )
