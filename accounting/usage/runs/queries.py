"""Ways to select and sort runs, which stay on an index wherever there is one."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from zoneinfo import ZoneInfo

import polars as pl
from django.db.models import DurationField, ExpressionWrapper, F, FloatField, OrderBy, Q, QuerySet
from django.db.models.functions import Coalesce, NullIf
from django.utils import timezone

from accounting.common import bulk
from accounting.common.periods import Period
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.owners import stored_names
from accounting.usage.groups.renames import Renames
from accounting.usage.models import Owner, Run
from accounting.usage.runs import blocks
from scheduler.models import Cluster
from scheduler.reading import hosts
from scheduler.runs import gpu_counts

PAGE_ROWS, _PROBED = 5_000, 20_000
_JOB_ID = re.compile(r"(?P<number>\d{1,18})(?P<task>[._+][\[\]\d,%:-]+)?", re.ASCII)
_SLURM_STEP = re.compile(r"(?P<job>\d{1,18}([_+]\d+)?)\.(\d+|batch|extern|interactive)", re.ASCII)
# LSF's 46[1], and PBS's 46.server and 46[1].server.
_WITH_SERVER = re.compile(
    r"(?P<number>\d{1,18})(?P<task>\[\d+\])?(?P<server>\.[a-zA-Z\[][\w.\[\]-]*)?", re.ASCII
)
# LoadLeveler's host.46 and host.46.0. The host may come with its domain, or as an address.
_WITH_HOST = re.compile(
    r"(?:(?P<address>\d+(\.\d+){3})|(?P<host>(?=\d*[a-z_-])[\w-]{1,63})(\.[\w-]{1,63}){0,9}?)"
    r"[. ](?P<number>\d{1,18})(?P<step>\.\d+)?",
    re.ASCII | re.IGNORECASE,
)
# An index for each order would slow every load, so a sort reads all that it covers.
MOST_SORTED = 1_000_000
_USAGE = F("elapsed") * F("cores")
_WAIT = ExpressionWrapper(F("started_at") - Coalesce("eligible_at", "submitted_at"), DurationField())
_EFFICIENCY = ExpressionWrapper(F("cpu_seconds") / NullIf(_USAGE, 0), FloatField())
# By name, a label and the order.
SORTS: dict[str, tuple[str, OrderBy]] = {
    "size": ("largest", F("cores").desc()),
    "usage": ("heaviest", _USAGE.desc()),
    "wait": ("longest waiting", _WAIT.desc(nulls_last=True)),
    "efficiency": ("least efficient", _EFFICIENCY.asc(nulls_last=True)),
}


def runs_with_ids(ids: Iterable[int]) -> list[Run]:
    """Return the runs with these ids, in the same order.

    Pages sort ids alone, which stays inside an index. Sorting runs would read each one that matches.
    """
    order = list(ids)
    runs = Run.objects.prefetch_related("cluster", "owner").in_bulk(order)
    return [runs[pk] for pk in order if pk in runs]


def latest_ids(runs: QuerySet[Run], count: int) -> list[int]:
    """Return the ids of the latest of these runs.

    No index holds a filter's runs in this order, so the site's latest runs are searched first.
    """
    ids = runs.order_by("-counted_until", "-pk").values_list("pk", flat=True)
    times = Run.objects.order_by("-counted_until").values_list("counted_until", flat=True)
    edge = next(iter(times[_PROBED : _PROBED + 1]), None)
    if edge and len(found := list(ids.filter(counted_until__gte=edge)[:count])) == count:
        return found
    return list(ids[:count])


def next_ids(runs: QuerySet[Run], count: int, *, after: int, starts: Sequence[int] | None) -> list[int]:
    """Return the next ids above `after`, searching just past it first.

    If `runs` is filtered by a range of times, `starts` has the blocks of ids that may hold them.
    """
    ids = runs.filter(pk__gt=after).order_by("pk").values_list("pk", flat=True)
    if starts is None:
        first = Run.objects.filter(pk__gt=after).order_by("pk").values_list("pk", flat=True).first() or 0
        found = list(ids.filter(pk__lt=first + _PROBED)[:count])
        return found if len(found) == count else list(ids[:count])
    size = blocks.IDS_PER_BLOCK
    ahead, most = [start for start in starts if start + size > after], _PROBED // size + 1
    near = (Q(pk__gte=start, pk__lt=start + size) for start in ahead[:most])
    found = list(ids.filter(Q(*near, _connector=Q.OR))[:count])
    if len(found) == count or len(ahead) <= most:
        return found
    # Ordered by the bare key, the database would walk through all earlier runs instead of using the times.
    return list(ids.order_by(F("pk") + 0)[:count])


def in_pages(runs: QuerySet[Run]) -> Iterator[list[Run]]:
    """Yield any number of runs in order of id, with a short query for each page."""
    ids, last = runs.order_by("pk").values_list("pk", flat=True), 0
    while page := list(ids.filter(pk__gt=last)[:PAGE_ROWS]):
        yield runs_with_ids(page)
        last = page[-1]


def job_condition(job_id: str) -> Q:
    """Select the runs that any scheduler would print with this id. A Slurm step's id finds its job."""
    ways = []
    if match := _JOB_ID.fullmatch(job_id):
        exact = Q(job_id=job_id) | Q(job_id__endswith=f".{job_id}") if match["task"] else Q()
        ways.append(Q(job_number=int(match["number"])) & exact)
    if match := _SLURM_STEP.fullmatch(job_id):
        ways.append(job_condition(match["job"]) & Q(mirror="SlurmJob"))
    if match := _WITH_HOST.fullmatch(job_id):
        host = Q(job_id__istartswith=f"{match['address'] or match['host']}.")
        step = Q(job_id__endswith=match["step"]) if match["step"] else Q()
        ways.append(Q(job_number=int(match["number"])) & host & step)
    if (match := _WITH_SERVER.fullmatch(job_id)) and (match["task"] or match["server"]):
        start = Q(job_id__startswith=match["number"] + (match["task"] or ""))
        server = Q(job_id__icontains=match["server"]) if match["server"] else Q()
        ways.append(Q(job_number=int(match["number"])) & start & server)
    if not ways:
        raise ValueError(f"{job_id!r} is not a job id such as 46, 46_1, 46.1, 46[1] or host.46.0.")
    return Q(*ways, _connector=Q.OR)


def run_named(job_id: str, *, cluster: Cluster | None = None, among: QuerySet[Run] | None = None) -> Run:
    """Return the one run with this job id. Raise ValueError if there is none, or several."""
    runs = (Run.objects if among is None else among).filter(job_condition(job_id)).prefetch_related("cluster")
    runs = runs.filter(cluster=cluster) if cluster else runs
    found = list(runs.filter(job_id=job_id)[:6] or runs[:6])
    if not found:
        raise ValueError(f"No run has the job id {job_id!r}.")
    if len(found) > 1:
        several = f"Several runs have the job id {job_id!r}: {', '.join(map(str, found[:5]))}."
        if len({run.cluster_id for run in found}) > 1:
            raise ValueError(f"{several} Give its cluster.")
        raise ValueError(f"{several} Pick it in the list of runs, or waive them all.")
    return found[0]


def search_runs(runs: QuerySet[Run], *, text: str) -> QuerySet[Run]:
    """Return the runs of the job with this id, else of the user, else of the group with this exact name."""
    with suppress(ValueError):
        if Run.objects.filter(job := job_condition(text)).exists():
            return runs.filter(job)
    if (owners := Owner.objects.filter(user=text)).exists():
        return runs.filter(owner__in=owners)
    return runs.filter(Grouping.load().runs_of({Renames().today(text)}, zone=timezone.get_default_timezone()))


def with_gpu_types(owners: QuerySet[Owner], shown: Collection[str]) -> QuerySet[Owner]:
    names, stored = stored_names(shown), owners.values_list("gpu_type", flat=True).distinct()
    return owners.filter(gpu_type__in=[each for each in stored if not names.isdisjoint(gpu_counts(each))])


def on_nodes(runs: QuerySet[Run], names: Collection[str]) -> QuerySet[Run]:
    """Keep the runs that used one of these nodes. No index holds nodes, so every run is read."""
    several = runs.filter(Q(hosts__contains=",") | Q(hosts__contains="[")).order_by()
    rows, found = several.values_list("hosts", flat=True).iterator(), set(names)
    while page := set(islice(rows, 20 * PAGE_ROWS)):
        found.update(*(hosts.lists_with(name, pl.Series(list(page))) for name in names))
    return runs.filter(hosts__in=found)


class TooManyToSort(ValueError):
    pass


def check_sortable(runs: QuerySet[Run]) -> None:
    """Raise `TooManyToSort` if a filtered list has too many runs to sort."""
    if list(runs.order_by().values_list("pk")[MOST_SORTED : MOST_SORTED + 1]):
        raise TooManyToSort(
            f"These are over {MOST_SORTED:,} runs, which is too many to sort. "
            "Narrow them to a shorter period, or to a cluster, group, user or queue."
        )


def sorted_runs(runs: QuerySet[Run], name: str) -> QuerySet[Run]:
    return runs.order_by(SORTS[name][1], "-pk")


def of_owners(owners: Collection[int]) -> list[str]:
    """Return SQL conditions with which `bulk` reads these owners' runs."""
    return bulk.among(Run, "owner_id", pl.Series(sorted(owners), dtype=pl.Int64))


def overlapping(days: Period, zone: ZoneInfo) -> str:
    """Return the SQL condition for runs that may have usage on these days."""
    first, end = map(bulk.literal, days.midnights(zone))
    return f"counted_until >= {first} AND started_at < {end}"
