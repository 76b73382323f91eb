"""What was used and what was waited for, against what there is: of cores, of GPUs, and of each type."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import dropwhile

import pygal

from accounting.common import charts
from accounting.common.periods import Interval, Period
from accounting.common.tables import Column, Table, some
from accounting.usage.capacity.node_sizes import Hardware
from accounting.usage.capacity.shortage import queued_while_full
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.reports.columns import AVAILABLE_CORES, AVAILABLE_GPUS, MEASURES, PERIOD
from accounting.usage.reports.query import Row, UsageQuery, usage_report
from accounting.usage.reports.utilization import percent
from accounting.usage.resources import UNSIZED_SHARDS
from scheduler.models import Cluster

# Used, queued and available. The cores that wait along with GPUs would not start on more cores.
_KEYS = {
    "cores": ("core_seconds", "queued_cpu_only_core_seconds", AVAILABLE_CORES.key),
    "GPUs": ("gpu_seconds", "queued_gpu_seconds", AVAILABLE_GPUS.key),
}
_RESOURCES: dict[Hardware, str] = {"cores": "cores", "gpus": "GPUs"}
_MEASURES = ("queued_cpu_only_core_seconds", "queued_gpu_seconds", "gpu_utilization_percent")
# Less than so much queued while a part was full, as a percentage of its capacity, is no shortage.
_SHORT_PERCENT = 5
_MOST_NAMED = 3
COLUMNS = (
    *(Column(key, key.capitalize()) for key in ("cluster", "part", "resource")),
    Column("used_percent", "Used %", 1),
    Column("queued_percent", "Queued %", 1),
    Column("short_percent", "Queued while full %", 1),
    Column("trend", "Trend of queued (points)", 1),
    Column("used_seconds", "Used hours", 0, 3600),
    Column("queued_seconds", "Queued hours", 0, 3600),
    Column("available_seconds", "Available hours", 0, 3600),
)


@dataclass(frozen=True)
class Demand:
    """The demand for one resource of a cluster, or of one of its queues or GPU types."""

    cluster: str
    dimension: str  # empty for the whole cluster
    name: str
    resource: str
    periods: list[Row]
    # By period, the seconds that were queued on days on which it was full.
    while_full: Mapping[str, int]
    only_in: str = ""  # a period, if it is about no other

    @property
    def part(self) -> str:
        return {"": "all", "queue": f"queue {self.name}", "gpu_type": f"type {self.name}"}[self.dimension]

    @property
    def what(self) -> str:
        return f"{self.name} {self.resource} on {self.cluster}".strip()

    @property
    def place(self) -> str:
        where = f"of {self.part} on {self.cluster}" if self.dimension else f"on {self.cluster}"
        return f"{where}, in {self.only_in}" if self.only_in else where

    def lately(self) -> "Demand":
        """Keep only the last period with usage, since a long calm hides a shortage in the average."""
        last = [row for row in self.periods if row[_KEYS[self.resource][0]]][-1:]
        return replace(self, periods=last, only_in="".join(row[PERIOD.key] for row in last))

    @cached_property
    def row(self) -> Row:
        """Return the row of `COLUMNS`. The trend is the last quarter of the periods less the ones before."""
        used, queued, available = (sum(row[key] or 0 for row in self.periods) for key in _KEYS[self.resource])
        if not queued and any(row[_KEYS[self.resource][1]] is None for row in self.periods):
            queued = None
        last = max(len(self.periods) // 4, 1)
        earlier, later = self._share(1, self.periods[:-last]), self._share(1, self.periods[-last:])
        short = sum(self.while_full.get(row[PERIOD.key], 0) for row in self._known(1, self.periods))
        waiting = (
            self._share(1, self.periods),
            percent(short, self._available(self._known(1, self.periods))),
            None if earlier is None or later is None else later - earlier,
        )
        values = (
            *(self.cluster, self.part, self.resource, self._share(0, self.periods)),
            *((None, None, None) if queued is None else waiting),
            *(used, queued, available or None),
        )
        return {column.key: value for column, value in zip(COLUMNS, values, strict=True)} | {"demand": self}

    def chart(self, look: charts.Look) -> charts.Chart | None:
        if len(self.periods) > charts.MAX_BARS:
            return None
        keys = _KEYS[self.resource]
        periods = list(dropwhile(lambda row: not any(row[key] for key in keys), self.periods))
        used, queued, available = ([row[key] for row in periods] for key in keys)
        lines = charts.over_time(pygal.Line, [row[PERIOD.key] for row in periods], look=look)
        both = [None if b is None else a + b for a, b in zip(used, queued, strict=True)]
        for name, values in (("Used", used), ("Used and queued", both), ("Capacity", available)):
            lines.add(name, [None if value is None else value / 3600 for value in values])
        return charts.finished(f"Hours of {self.what}", lines, height=240, look=look)

    def _share(self, which: int, periods: list[Row]) -> Decimal | None:
        known = self._known(which, periods)
        return percent(sum(row[_KEYS[self.resource][which]] for row in known), self._available(known))

    def _known(self, which: int, periods: list[Row]) -> list[Row]:
        keys = _KEYS[self.resource]
        return [row for row in periods if row[keys[2]] and row[keys[which]] is not None]

    def _available(self, periods: list[Row]) -> Fraction:
        return Fraction(sum(row[_KEYS[self.resource][2]] for row in periods))


def demands(query: UsageQuery, *, now: datetime) -> tuple[list[Demand], list[str]]:
    """Return the demand for each part with usage or a capacity, and the hints.

    A filter on queue or GPU type leaves only such parts.
    """
    found, hints, while_full = [], [], _while_full(query, now)
    query = replace(query, measures=_MEASURES, with_capacity=True, queues_borrow=False)
    chosen = [name for name in ("queue", "gpu_type") if name in query.filters]
    for dimension in chosen or ["", "gpu_type", "queue"]:
        by = ("cluster", dimension) if dimension else ("cluster",)
        report = usage_report(query=replace(query, by=by), now=now)
        hints += report.hints
        parts = defaultdict(list)
        for row in report.rows:
            parts[row["cluster"], row.get(dimension, "")].append(row)
        found += [
            Demand(cluster, dimension, name, resource, rows, while_full[cluster, dimension, name, resource])
            for (cluster, name), rows in parts.items()
            for resource in (["GPUs"] if dimension == "gpu_type" or "gpu_type" in chosen else _KEYS)
            if name not in (NO_NAME, UNSIZED_SHARDS)
            and any(row[key] for row in rows for key in _KEYS[resource])
        ]
    found.sort(key=lambda each: each.cluster)
    return found, list(dict.fromkeys(hints))


def _while_full(query: UsageQuery, now: datetime) -> dict[tuple[str, ...], Counter[str]]:
    assert query.first_date and query.end_date
    span, clusters = Period(query.first_date, query.end_date), dict(Cluster.objects.values_list("pk", "name"))
    found: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for (part, day), seconds in queued_while_full(span, filters=query.filters, now=now).items():
        key = clusters[part.cluster_id], part.dimension, part.name, _RESOURCES[part.resource]
        found[key][query.interval.label(day)] += seconds
    return found


def verdict(found: list[Demand]) -> str:
    """Say what is short, the scarcest first. Each part is judged alone: it can't use another's room."""
    if not any(each.row["used_seconds"] or each.row["queued_seconds"] for each in found):
        return ""
    alike = defaultdict(list)
    for each in found:
        alike[each.cluster, each.resource].append(each)
    short, beside_free, unknown = list[Demand](), list[Demand](), list[Demand]()
    for parts in alike.values():
        lately = (each.lately() for each in parts)
        if own := _above(parts, "short_percent") or _above(lately, "short_percent"):
            short += own
            continue
        beside_free += _above(parts, "queued_percent")
        # The whole cluster answers for the queues that have no capacity of their own.
        unknown += filter(_is_unknown, [each for each in parts if each.dimension != "queue"] or parts)
    short.sort(key=lambda each: -each.row["short_percent"])
    sentences = [
        f"More {each.resource} {each.place}: on average, runs that waited while these were full asked for "
        f"{each.row['short_percent']:,.1f}% of them."
        for each in short[:_MOST_NAMED]
    ]
    if short[_MOST_NAMED:]:
        sentences.append(f"Also short: {_named(short[_MOST_NAMED:])}.")
    if untimed := [each for each in unknown if each.row["queued_seconds"] is None]:
        sentences.append(
            f"Whether {_named(untimed)} are short is unknown, as no run has a time of submission."
        )
    if unsized := [each for each in unknown if each.row["queued_seconds"] is not None]:
        sentences.append(f"Whether {_named(unsized)} are short is unknown until they have a capacity.")
    if not sentences:
        sentences.append(
            f"Nothing is short: runs that waited while cores or GPUs were full asked for less than "
            f"{_SHORT_PERCENT}% of them."
        )
    if beside_free:
        sentences.append(
            f"Runs waited for {_named(beside_free)} on days when some were free, which points at limits, "
            "large jobs or brief peaks."
        )
    return " ".join(sentences)


def _above(parts: Iterable[Demand], key: str) -> list[Demand]:
    """Return the parts in which this figure is high.

    Types say most about what to buy. Queues are named where the cluster as a whole has room.
    """
    high = [each for each in parts if (each.row[key] or 0) >= _SHORT_PERCENT]
    kinds = ([each for each in high if each.dimension == name] for name in ("gpu_type", "", "queue"))
    return next(filter(None, kinds), [])


def _is_unknown(demand: Demand) -> bool:
    """Tell whether it can't be known if this part is short.

    A capacity is at least what was used, so a queue that is small beside that is no shortage.
    """
    used, queued = demand.row["used_seconds"], demand.row["queued_seconds"]
    if queued is None:
        return bool(used)
    return demand.row["short_percent"] is None and 0 < queued * 100 >= used * _SHORT_PERCENT


def _named(parts: list[Demand]) -> str:
    return some([f"{each.resource} {each.place}" for each in parts], _MOST_NAMED)


def waits_table(query: UsageQuery, *, now: datetime) -> Table:
    keys = ("wait_mean_seconds", "queued_core_seconds", "queued_gpu_seconds")
    query = replace(query, by=("cluster", "size"), interval=Interval.TOTAL, measures=keys)
    columns = [Column("cluster", "Cluster"), Column("size", "Cores")]
    columns += (MEASURES[key] for key in ("runs", *keys))
    return Table("Waits by job size", columns, usage_report(query=query, now=now).rows)
