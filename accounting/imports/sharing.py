"""The runs that two clusters share, as they do when one machine is loaded under two names.

A load compares what it brings, and a rebuild compares everything. What they find is kept as `SharedRun`s, so
a closing reads no runs.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import UTC, datetime

import polars as pl
from django.db.models import Count, Exists, F, Max, Min, OuterRef, QuerySet
from django.db.models.functions import Floor
from django.template.defaultfilters import pluralize

from accounting.common import bulk
from accounting.common.locks import one_writer
from accounting.imports.models import Import, SharedRun
from accounting.usage.models import Owner, Run, RunVersion
from scheduler.models import Cluster
from scheduler.models.mirror import IDS_PER_CLUSTER
from scheduler.reading.localtime import WIDEST_ZONE_GAP, ZONE_STEP

_IDS_AT_ONCE = 50_000
_TIMES = ("submitted_at", "started_at", "ended_at", "counted_until")
_COLUMNS = ("id", "job_id", "owner_id", "import_id", "cores", *_TIMES)


def shared_runs() -> Iterator[str]:
    """Yield a reason to close no month for each two clusters that share runs."""
    clusters = (Floor(F(side) / IDS_PER_CLUSTER) for side in ("run_id", "twin_id"))
    counts = SharedRun.objects.values_list(*clusters).annotate(
        count=Count("run", distinct=True), first=Min("pk")
    )
    for *_, count, first in counts.order_by("first"):
        pair = SharedRun.objects.get(pk=first)
        one, other = pair.run, pair.twin
        yield (
            f"The clusters {one.cluster} and {other.cluster} share {count:,} run{pluralize(count)}, which "
            f"would be billed twice, such as job {one.job_id} of imports {one.imported_by_id} and "
            f"{other.imported_by_id}. Withdraw the imports under the wrong name."
        )


def one_at_a_time() -> AbstractContextManager[object]:
    """Return the lock that an import holds from comparing to committing.

    Two imports at once would miss each other's runs. Even a task waits for it, as giving way would undo
    its whole load.
    """
    return one_writer("comparing")


def note_import(*, entry: Import, cluster: Cluster, first_id: int) -> Run | None:
    """Record what the import's new and changed runs share, and return another cluster's copy of one."""
    if not (entry.has_runs and entry.new + entry.updated) or Cluster.objects.count() < 2:
        return None
    if before := SharedRun.objects.aggregate(last=Max("pk"))["last"] or 0:
        forget_gone(entry=entry)
    own = bulk.among(Run, "id", pl.Series(_changed_by(entry).iterator(), dtype=pl.Int64).sort())
    own += _stretches(first_id, entry.next_id or 0)
    with bulk.Bulk() as io:
        for condition in own:
            _note(io, cluster.pk, condition)
    pair = SharedRun.objects.filter(pk__gt=before).order_by("pk").first()
    if pair is None:
        return None
    twin: Run = pair.twin if pair.run.cluster_id == cluster.pk else pair.run
    return twin


def note_runs(io: bulk.Bulk, cluster_id: int, ids: pl.Series) -> None:
    for condition in bulk.among(Run, "id", ids.sort()):
        _note(io, cluster_id, condition)


def note_all(io: bulk.Bulk, cluster_ids: set[int]) -> None:
    io.delete(SharedRun, ["1 = 1"])
    # The last cluster has by then been compared with every other.
    for pk in sorted(cluster_ids)[:-1]:
        first = pk * IDS_PER_CLUSTER
        last = io.highest(Run, "id", f"id BETWEEN {first} AND {first + IDS_PER_CLUSTER - 1}") or 0
        for condition in _stretches(first, last + 1):
            _note(io, pk, condition)


def forget_gone(*, entry: Import) -> None:
    """Drop the pairs of the runs that this import or withdrawal has removed, or left with no usage."""
    for side in ("run_id", "twin_id"):
        pairs = SharedRun.objects.filter(**{f"{side}__in": _changed_by(entry)})
        pairs.exclude(Exists(Run.objects.filter(pk=OuterRef(side), elapsed__gt=0))).delete()


def _changed_by(entry: Import) -> "QuerySet[RunVersion, int]":
    return RunVersion.objects.filter(superseded_by=entry).values_list("run_id", flat=True)


def _stretches(first: int, end: int) -> list[str]:
    return [
        f"id BETWEEN {at} AND {min(at + _IDS_AT_ONCE, end) - 1}" for at in range(first, end, _IDS_AT_ONCE)
    ]


def _note(io: bulk.Bulk, cluster_id: int, condition: str) -> None:
    # A run with no usage can't be billed twice, and the clusters of a federation have such runs in common.
    condition += " AND elapsed > 0"
    if (theirs := _namesakes(io, cluster_id, condition)).is_empty():
        return
    ids = io.read(Run, [condition], ("id", "job_number")).join(theirs, on="job_number", how="semi")["id"]
    ours = _described(io, io.read(Run, bulk.among(Run, "id", ids), _COLUMNS))
    pairs = ours.join(_described(io, theirs), on=["job_id", "cores"], suffix="_twin").filter(_is_same())
    pairs = pairs.select(
        run_id=pl.min_horizontal("id", "id_twin"), twin_id=pl.max_horizontal("id", "id_twin")
    )
    known = io.read(SharedRun, bulk.among(SharedRun, "run_id", pairs["run_id"]), pairs.columns)
    io.write(SharedRun, pairs.join(known, on=pairs.columns, how="anti").sort("run_id"))


def _namesakes(io: bulk.Bulk, cluster_id: int, condition: str) -> pl.DataFrame:
    """Read the other clusters' runs that have the same job numbers, from about the same time."""
    numbers = io.read(Run, [condition], ("job_number",))["job_number"].sort()
    if numbers.is_empty():
        return pl.DataFrame()
    start, end = io.span(Run, "started_at", "counted_until", condition)
    first, last = (
        bulk.literal(datetime.fromtimestamp(each, UTC))
        for each in (start - WIDEST_ZONE_GAP, end + WIDEST_ZONE_GAP)
    )
    # As expressions, the id and the end don't tempt the database away from the index of job numbers.
    near = (
        f"id - {cluster_id * IDS_PER_CLUSTER} NOT BETWEEN 0 AND {IDS_PER_CLUSTER - 1} AND elapsed > 0 "
        f"AND COALESCE(counted_until, started_at) >= {first} AND started_at <= {last}"
    )
    # Numbers mostly follow each other, and one walk along the index beats a search for each.
    if numbers[-1] - numbers[0] < 2 * len(numbers):
        parts = [f"job_number BETWEEN {numbers[0]} AND {numbers[-1]}"]
    else:
        parts = bulk.among(Run, "job_number", numbers.unique(maintain_order=True))
    return io.read(Run, [f"{part} AND {near}" for part in parts], (*_COLUMNS, "job_number"))


def _described(io: bulk.Bulk, runs: pl.DataFrame) -> pl.DataFrame:
    """Add each run's `user`, and the checksum of its `file` if the cluster was left to that."""
    imports = io.read(
        Import, bulk.among(Import, "id", runs["import_id"].unique()), ("id", "checksum", "options")
    )
    is_own_name = pl.col("options").str.json_path_match("$.cluster") == ""
    files = imports.select(import_id="id", file=pl.when(is_own_name).then("checksum"))
    owners = io.read(Owner, bulk.among(Owner, "id", runs["owner_id"].unique()), ("id", "user"))
    return runs.join(owners, left_on="owner_id", right_on="id").join(files, on="import_id", how="left")


def _is_same() -> pl.Expr:
    """Test whether two runs of one job id and size are one. Either may be open, or cut to a window."""
    submit, start, end, _ = (pl.col(f"{name}_twin") - pl.col(name) for name in _TIMES)
    overlap = pl.min_horizontal("counted_until", "counted_until_twin") - pl.max_horizontal(
        "started_at", "started_at_twin"
    )
    # A cluster made by a slip of the keys has the site's zone, so its local times may lie some hours off.
    is_zone = (start % ZONE_STEP == 0) & (start.abs() <= WIDEST_ZONE_GAP)
    is_shifted = is_zone & (submit.fill_null(start) == start) & (end.fill_null(start) == start)
    user, twin = pl.col("user"), pl.col("user_twin")
    # Where one file puts them into two clusters, the scheduler itself says that they are two.
    are_two = (pl.col("file") == pl.col("file_twin")).fill_null(False)
    is_users = (user == twin) | (user == "") | (twin == "")
    return is_users & ~are_two & ((start == 0) | ((submit == 0) & (overlap > 0)) | is_shifted)
