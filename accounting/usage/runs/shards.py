"""The part of a GPU that a run's shards or MPS were, according to the lists of its nodes."""

import json
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from fractions import Fraction
from math import lcm

import polars as pl

from accounting.common import bulk
from accounting.common.periods import Period
from accounting.usage.models import MonthlyUsage, Owner, Run, SharedGpus
from accounting.usage.resources import UNSIZED_SHARDS
from accounting.usage.runs.queries import of_owners
from scheduler.models import Cluster
from scheduler.reading import hosts
from scheduler.runs import GPU_PARTS, gpu_counts, spell_gpu_types
from scheduler.tables import NAME_LENGTH

# By GPU type: so many parts, on so many GPUs.
Division = dict[str, list[int]]
_RUNS_AT_ONCE = 20_000
_CASE = {"hosts": pl.String, "kind": pl.String, "gpu_type": pl.String, "era": pl.Int64}


def unsized_message(cluster: object) -> str:
    return (
        f"Runs on {cluster} held shards, and nothing says how many make a GPU. Their GPU time is unknown "
        "and left out, and they are unpriced where GPUs have a price. Load the output of scontrol show node, "
        "or set “Shards per GPU” on the cluster's page and load their file again."
    )


def unsized_hints(cluster_ids: Collection[int], days: Period | None = None) -> list[str]:
    """Warn of each cluster that has runs with shards of unknown size, on these days or on any."""
    owners = Owner.objects.filter(cluster__in=cluster_ids, gpu_type=UNSIZED_SHARDS)
    if not (names := dict(owners.values_list("pk", "cluster__name"))):
        return []
    used = MonthlyUsage.objects.filter(owner__in=owners, core_seconds__gt=0)
    if days:
        used = used.filter(date__range=(days.first_date.replace(day=1), days.last_date))
    clusters = {names[pk] for pk in used.values_list("owner_id", flat=True)}
    return [unsized_message(name) for name in sorted(clusters)]


def store_divisions(cluster: Cluster, nodes: pl.DataFrame) -> bool:
    """Store what a list of nodes says of shared GPUs, and return whether any of it is new."""
    if not len(listed := nodes.drop_nulls("gpu_parts")):
        return False
    observed = datetime.fromtimestamp(nodes["observed_at"][0], UTC)
    earlier = SharedGpus.objects.filter(cluster=cluster, observed_at__lte=observed)
    held = dict(earlier.order_by("observed_at", "pk").values_list("node", "parts"))
    news = [
        SharedGpus(cluster=cluster, node=name, observed_at=observed, parts=parts)
        for name, text in listed.select("name", "gpu_parts").iter_rows()
        if (parts := json.loads(text)) != held.get(name)
    ]
    SharedGpus.objects.bulk_create(news, 500)
    return bool(news)


def runs_to_recount(io: bulk.Bulk, cluster: Cluster, *, after_news: bool) -> Iterator[pl.Series]:
    """Yield the ids of the stored runs whose share of a GPU may have changed.

    `after_news` says that a list of nodes has just brought new divisions.
    """
    conditions = [f"cluster_id = {cluster.pk} AND gpu_share IS NOT NULL"] if after_news else []
    if after_news or cluster.shards_per_gpu:
        unsized = f"cluster_id = {cluster.pk} AND gpu_type = {bulk.text(UNSIZED_SHARDS)}"
        conditions += of_owners(io.read(Owner, [unsized], ["id"])["id"].to_list())
    for condition in conditions:
        for page in io.pages(Run, condition, ["id"]):
            yield from (lot["id"] for lot in page.iter_slices(_RUNS_AT_ONCE))


def sized(runs: pl.DataFrame, io: bulk.Bulk, cluster_id: int) -> pl.DataFrame:
    """Replace the runs' counts of shards or MPS with the share and type of GPU that their nodes give."""
    kind = pl.coalesce(pl.when(pl.col(name) > 0).then(pl.lit(name)) for name in GPU_PARTS)
    runs = runs.with_columns(kind=kind, parts=pl.coalesce(pl.when(pl.col(n) > 0).then(n) for n in GPU_PARTS))
    if runs["kind"].count():
        nodes = _Nodes(io, cluster_id)
        era = pl.Series(nodes.changes, dtype=pl.Int64).search_sorted(runs["started_at"].fill_null(0), "right")
        runs = runs.with_columns(era=era.cast(pl.Int64))
        cases = runs.drop_nulls("kind").select(*_CASE).unique()
        names = _names(cases["hosts"].unique())
        rows = [(*case, *part) for case in cases.rows() if (part := nodes.part(names[case[0]], *case[1:]))]
        listed = pl.DataFrame(rows, _CASE | {"each": pl.Float64, "listed_type": pl.String}, orient="row")
        runs = runs.join(listed, on=list(_CASE), how="left", maintain_order="left")
        share = pl.coalesce((pl.col("parts") * pl.col("each")).round(9), "gpu_share")
        is_unsized = pl.col("kind").is_not_null() & share.is_null() & pl.col("started_at").is_not_null()
        named = pl.when(pl.col("gpu_type") == "").then("listed_type")
        runs = runs.with_columns(
            gpu_share=share,
            gpu_type=pl.coalesce(pl.when(is_unsized).then(pl.lit(UNSIZED_SHARDS)), named, "gpu_type"),
        ).drop("era", "each", "listed_type")
    return runs.drop("kind", "parts", *GPU_PARTS)


def _names(lists: pl.Series) -> dict[str, list[str]]:
    """Return the nodes in each of these distinct host lists."""
    each = hosts.ranges(lists).with_columns(place=pl.int_ranges("count")).explode("place")
    named = each.group_by("list").agg(name=hosts.name(pl.col("first") + pl.col("place")))
    return {lists[place]: names for place, names in named.iter_rows()}


class _Nodes:
    """A cluster's divisions of GPUs over time. An era lies between two of its `changes`."""

    def __init__(self, io: bulk.Bulk, cluster_id: int) -> None:
        rows = io.read(SharedGpus, [f"cluster_id = {cluster_id}"]).sort("observed_at", "id")
        self.changes: list[int] = rows["observed_at"].unique(maintain_order=True).to_list()
        self._entries: dict[tuple[str, str], list[tuple[int, Division]]] = defaultdict(list)
        for node, observed, text in rows.select("node", "observed_at", "parts").iter_rows():
            for kind, division in json.loads(text).items():
                self._entries[node, kind].append((bisect_right(self.changes, observed), division))

    def part(self, names: list[str], kind: str, gpu_type: str, era: int) -> tuple[float, str] | None:
        """Return how many GPUs one part is, and their type.

        Slurm gives a job the same number of parts on each of its nodes.
        """
        gpus = defaultdict[str, Fraction](Fraction)
        for name in names:
            if not (entries := self._entries.get((name, kind))):
                return None
            division = next((each for first, each in reversed(entries) if first <= era), entries[0][1])
            division = {gpu_type: division[gpu_type]} if gpu_type in division else division
            parts = sum(count for count, _ in division.values())
            for types, (_, count) in division.items():
                counts = gpu_counts(types)
                for each, number in counts.items():
                    gpus[each] += Fraction(count * number, sum(counts.values()) * parts * len(names))
        whole = lcm(*(share.denominator for share in gpus.values()))
        spelt = spell_gpu_types(Counter({each: int(share * whole) for each, share in gpus.items()}))
        return float(sum(gpus.values())), spelt[:NAME_LENGTH]
