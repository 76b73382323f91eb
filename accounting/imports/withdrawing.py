"""The withdrawal of an import, whether it finished or not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from django.db import transaction
from django.db.models import Max, QuerySet
from django.template.defaultfilters import pluralize
from django.utils import timezone

from accounting.backfill.models import Snapshot
from accounting.backfill.operations import forget_snapshot
from accounting.common import bulk
from accounting.common.tables import Column, Table, some
from accounting.imports import repeats, sharing
from accounting.imports.history import History
from accounting.imports.log import lock_of
from accounting.imports.models import Import, RejectedLine
from accounting.imports.options import parse_instant
from accounting.imports.rebuilding import require_rollup_zone
from accounting.imports.records import mirror
from accounting.imports.replaying import RunChanges, replay
from accounting.imports.sources.models import Source, sources_of
from accounting.imports.storage.withdrawing import NO_CHANGE, take_pictures_back
from scheduler import facts
from scheduler.limits import Refused
from scheduler.models import Cluster
from scheduler.registry import FORMATS, SCHEDULERS
from scheduler.schedulers import Scheduler

_MOST_NAMED = 10
_NEVER = datetime(2999, 1, 1, tzinfo=UTC)
_FACTS = {
    facts.NODES: ("nodes", "capacity", "downtime"),
    facts.OUTAGES: ("capacity", "downtime"),
    facts.ACCOUNTS: ("accounts",),
}


class CannotWithdraw(Exception):
    pass


@dataclass
class Withdrawal:
    """The result of withdrawing an import, in words that also serve as its preview."""

    imports: list[int]
    runs: RunChanges = field(default_factory=RunChanges)
    notes: list[str] = field(default_factory=list)
    storage: Table = field(default_factory=lambda: NO_CHANGE)
    is_storage: bool = False

    def sentences(self) -> list[str]:
        if self.is_storage:
            return self.notes
        runs = self.runs
        counts = (
            f"Runs removed: {runs.removed:,}. Restored to what other files say: {runs.restored:,}. "
            f"Kept, because other files say the same: {runs.kept:,}."
        )
        return [counts if runs.removed or runs.restored or runs.kept else "No run changes.", *self.notes]

    def usage(self) -> Table:
        months = sorted(self.runs.core_seconds.items())
        return Table(
            "Change in usage",
            [Column("month", "Month"), Column("core_seconds", "Core-hours", places=2, per=3600)],
            [{"month": f"{month:%Y-%m}", "core_seconds": seconds} for month, seconds in months if seconds],
        )


def withdraw(*, entry: Import, user: object = None) -> Withdrawal:
    """Leave the site as if it had loaded its other files only, or raise `CannotWithdraw`."""
    with lock_of(entry):
        upload = Import.objects.get(pk=entry.pk).upload
        result = take_back(entry=entry, user=user)
    entry.refresh_from_db()
    if upload.name:
        upload.storage.delete(upload.name)
    return result


@transaction.atomic
def take_back(*, entry: Import, user: object = None) -> Withdrawal:
    """Do the part of `withdraw` that a transaction can undo. The caller holds the cluster's lock."""
    locked_cluster, entry = entry.cluster_id, Import.objects.select_for_update().get(pk=entry.pk)
    if entry.cluster_id != locked_cluster:
        raise CannotWithdraw(f"A worker has just started import {entry.pk}. Try again.")
    if entry.is_withdrawal:
        raise CannotWithdraw(f"Entry {entry.pk} records a withdrawal. To undo that, load the file again.")
    if not entry.can_be_withdrawn:
        raise CannotWithdraw(f"Import {entry.pk} is {entry.status}, so nothing of it is stored.")
    if entry.cluster and entry.status == Import.Status.FINISHED:
        result = _undo(entry, entry.cluster, user)
    elif entry.is_storage and entry.status == Import.Status.FINISHED:
        result = _undo_storage(entry)
    else:
        result = Withdrawal(
            [entry.pk], notes=["Nothing of the import is stored."], is_storage=entry.is_storage
        )
    Source.objects.filter(pk=entry.brought_by_id or 0, failures__gt=0).update(due_at=None)
    Import.objects.filter(pk__in=result.imports).update(
        upload="",
        status=Import.Status.WITHDRAWN,
        withdrawn_at=timezone.now(),
        withdrawn_by=getattr(user, "pk", None),
        withdrawal_summary="\n".join(result.sentences()),
    )
    return result


def _undo_storage(entry: Import) -> Withdrawal:
    going = entry.same_reports().order_by("pk")
    ids = [each.pk for each in going]
    change, notes = take_pictures_back(ids)
    notes += _same_bytes(entry, ids)
    notes += [
        f"The source {source} does not bring this report again. To have it back, load it by hand."
        for source in Source.objects.defer("marks").filter(pk__in=going.values("brought_by"))
    ]
    return Withdrawal(ids, notes=notes, storage=change, is_storage=True)


def _undo(entry: Import, cluster: Cluster, user: object) -> Withdrawal:
    try:
        require_rollup_zone()
    except Refused as error:
        raise CannotWithdraw(str(error)) from error
    going = repeats.with_repeats(entry)
    ids = [each.pk for each in going]
    # It has a turn of its own, so that an earlier closing still finds the runs as they stood.
    withdrawal = Import.objects.create(
        cluster=cluster,
        file_name=f"Withdrawal of import {entry.pk}",
        status=Import.Status.FINISHED,
        requested_by_id=getattr(user, "pk", None),
        turn=Import.next_turn(),
        finished_at=timezone.now(),
    )
    history = History(cluster_id=cluster.pk, without=ids)
    void = {each for pk in ids for each in history.read_by(pk)}
    scheduler = FORMATS[entry.format][0] if entry.format in FORMATS else SCHEDULERS[0]
    try:
        runs = replay(
            cluster=cluster, scheduler=scheduler, history=history, void=void, withdrawal_id=withdrawal.pk
        )
    except Refused as error:
        raise CannotWithdraw(
            f"Without import {entry.pk}, a later file would be refused, so withdraw that first. {error}"
        ) from error
    sharing.forget_gone(entry=withdrawal)
    others = Import.standing(cluster.pk).exclude(pk__in=ids)
    notes = [
        *_same_bytes(entry, ids),
        *_hand_on(history, void),
        *_take_snapshot_back(entry, cluster, scheduler, others),
        *_facts_that_stay(entry),
        *_settle_sources(cluster, ids),
        *(_unrecorded_imports(cluster, going[0], others) if runs.removed or runs.restored else ()),
    ]
    return Withdrawal(ids, runs, notes)


def _same_bytes(entry: Import, going: list[int]) -> Iterator[str]:
    if repeated := [pk for pk in going if pk != entry.pk]:
        yield f"The same file goes each time it was loaded: also {_named(repeated)}."
    same = Import.objects.filter(status=Import.Status.FINISHED, checksum=entry.checksum, has_runs=True)
    same = same.exclude(pk__in=going).order_by("pk")
    if otherwise := list(same.filter(cluster=entry.cluster).values_list("pk", flat=True)):
        yield f"The same file, as read with another zone, time or release, stays: {_named(otherwise)}."
    if elsewhere := list(same.exclude(cluster=entry.cluster).values_list("pk", flat=True)):
        yield f"What the same file gave other clusters stays: {_named(elsewhere)}."


def _hand_on(history: History, void: set[int]) -> Iterator[str]:
    """Pass the bad lines on to a longer file that began with the withdrawn one, and so holds them too."""
    heirs = set()
    for pk in void:
        if found := history.heirs(pk):
            RejectedLine.objects.filter(found_by=pk).update(found_by=found[0])
            heirs.update(found)
    if heirs:
        yield (
            f"This file is the start of a longer one, so its records stay with {_named(sorted(heirs))}. "
            "To remove them, withdraw that too."
        )


def _take_snapshot_back(
    entry: Import, cluster: Cluster, scheduler: Scheduler, others: QuerySet[Import]
) -> Iterator[str]:
    snapshots, at = Snapshot.objects.filter(cluster=cluster), _snapshot_time(entry, cluster)
    if not (at and (snapshot := snapshots.filter(observed_at=at).first())):
        if not (entry.has_sightings or entry.has_runs):
            yield "If it was a snapshot of the queue, its time was not recorded, and its plans stay."
        return
    shown = f"{timezone.localtime(at):%Y-%m-%d %H:%M:%S %Z}"
    if also := list(others.filter(snapshot_at=at).values_list("pk", flat=True)):
        yield f"The plans of {shown} stay, since the queue at that time is also in {_named(also)}."
        return
    with bulk.Bulk() as io:
        forget_snapshot(io=io, snapshot=snapshot)
    # A record that still bore a time in the future would outrank every snapshot until then.
    previous = snapshots.filter(observed_at__lt=at).aggregate(last=Max("observed_at"))["last"]
    if previous and at > entry.created_at:
        for table in scheduler.tables:
            if "observed_at" in table.columns:
                rows = mirror(table)._default_manager.filter(cluster=cluster, observed_at=at)
                rows.update(observed_at=min(previous, entry.created_at))
    yield f"The snapshot of {shown} leaves the history of plans."


def _snapshot_time(entry: Import, cluster: Cluster) -> datetime | None:
    if entry.has_sightings or entry.has_runs:
        return entry.snapshot_at
    given, zone = entry.options.get("observed_at"), entry.options.get("timezone")
    is_queue = entry.format in FORMATS and FORMATS[entry.format][1].momentary
    seconds = (
        parse_instant(given, ZoneInfo(zone) if zone else cluster.zone) if given else entry.file_modified_at
    )
    return datetime.fromtimestamp(seconds, UTC) if seconds and is_queue else None


def _facts_that_stay(entry: Import) -> Iterator[str]:
    kinds = dict.fromkeys(
        kind for name in (entry.facts if entry.has_sightings else _FACTS) for kind in _FACTS[name]
    )
    if kinds:
        yield f"Whatever it set of these stays: {', '.join(kinds)}. Load a correct file, or edit them."


def _settle_sources(cluster: Cluster, going: list[int]) -> Iterator[str]:
    for source in sources_of(Import.objects.filter(pk__in=going), cluster=cluster):
        if source.collector is None:
            yield (
                f"The source {source} does not read this again unless the file is rewritten. "
                "Load any lines of it that were right by hand."
            )
        elif source.carries_accounting:
            # Its windows overlap, so it would bring the same records back within minutes.
            # It stays enabled, so that no month is closed without the data that was right.
            note = (
                f"The source {source} waits, so that it doesn't fetch the same records again. Correct it or "
                "the scheduler's data, then save or run it: it starts again from its first day."
            )
            waiting = {"due_at": _NEVER, "error": note, "failed_at": timezone.now(), "failures": 1}
            Source.objects.filter(pk=source.pk).update(reported_until=None, swept_at=None, **waiting)
            yield note


def _unrecorded_imports(cluster: Cluster, first: Import, others: QuerySet[Import]) -> Iterator[str]:
    later = others.filter(has_sightings=False, has_runs=True, turn__gt=first.turn or 0).order_by("turn")
    later = later.exclude(updated=0, unchanged=0)
    if not (unsure := list(later.values_list("pk", flat=True))):
        return
    yield (
        f"It is not recorded which stored records these files repeated: {_named(unsure)}. "
        "Load them again, so that none of their runs is missing."
    )
    for source in sources_of(later, cluster=cluster):
        if source.carries_accounting:
            Source.objects.filter(pk=source.pk).update(marks=[], reported_until=None, swept_at=None)
            yield f"For that, the source {source} starts again, and fetches all that it can still reach."


def _named(ids: Sequence[int]) -> str:
    return f"import{pluralize(len(ids))} {some(ids, _MOST_NAMED)}"
