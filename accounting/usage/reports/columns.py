"""The dimensions and measures of a usage report. Each is declared here and nowhere else."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from decimal import ROUND_HALF_UP, Decimal
from enum import StrEnum, auto
from fractions import Fraction
from typing import Any

from accounting.common.tables import Column, plain
from accounting.usage.groups.organization import LEVELS, level_names
from accounting.usage.reports.idling import GPU_SUMS, UNPRICED_GPUS, UNWEIGHED_GPUS, WASTE_SUMS, WASTED_UNITS
from accounting.usage.reports.utilization import percent
from accounting.usage.resources import COLUMNS, Resource

# The value of a measure, or None where it is unknown.
Figure = int | Decimal | None
Sums = Mapping[str, int | None]


class Basis(StrEnum):
    RUN = auto()
    SUBMISSION = auto()

    def field(self, name: str) -> str:
        return name if self is Basis.RUN else f"submitted_{name}"


# Dimensions that are the Owner field of the same name.
OWNER_DIMENSIONS = {
    "user": "User",
    "unix_group": "Unix group",
    "account": "Account",
    "project": "Project",
    "department": "Department",
    "queue": "Queue",
    "qos": "QOS",
}
TREE_DIMENSIONS = {"top_account": "Top account", "parent_account": "Parent account"}
# The dimensions by which a single run can be selected.
RUN_DIMENSIONS = {
    "cluster": "Cluster",
    "group": "Group",
    **OWNER_DIMENSIONS,
    "outcome": "Outcome",
    "size": "Job size (cores)",
    "length": "Run length",
    **TREE_DIMENSIONS,
    **LEVELS,
    "gpu_type": "GPU type",
    "node": "Node",
}
DIMENSIONS = {**RUN_DIMENSIONS, "cost_centre": "Cost centre"}


@dataclass(slots=True)
class Cell:
    """All that is known of one row, or of one period's total."""

    sums: Counter[str] = field(default_factory=Counter)
    users: set[str] = field(default_factory=set)
    # By class, the runs and their seconds of waiting.
    waits: dict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    # A cost is absent while nothing in the row has a price.
    costs: dict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    money_places: int = 2


@dataclass(frozen=True, kw_only=True)
class Measure(Column):
    value: Callable[[Cell], Figure]
    sums: tuple[str, ...] = ()  # the stored fields that it needs
    # For a utilization, the basic measure and the resource whose available time divides it. That time grows
    # with the clock, so the report fills in the value.
    share_of: tuple[str, str] | None = None
    additive: bool = False  # rows add up to the total, so a chart may stack them
    by_submission: bool = False  # it has a meaning on that basis too
    needs_waits: bool = False
    is_money: bool = False
    of_nodes: bool = False  # it counts a run once for each of its nodes
    is_decimal: bool = False  # like money, a string in JSON
    # Whether a row's sums show that a total of zero was measured, and is not just the sum of no values.
    zero_is_known: Callable[[Sums], bool] | None = None

    def known(self, value: Figure, sums: Sums) -> Figure:
        """Return the value, or None if it is a zero that only stands for unknown values."""
        return value if value or self.zero_is_known is None or self.zero_is_known(sums) else None

    @property
    def needs_idling(self) -> bool:
        return any(name in GPU_SUMS for name in self.sums)

    @property
    def may_be_unknown(self) -> bool:
        return self.is_money or not self.additive or self.zero_is_known is not None


def _sum(key: str, heading: str, *, places: int = 1, per: int = 3600, **more: Any) -> Measure:
    return Measure(
        key, heading, places, per, value=lambda cell: cell.sums[key], sums=(key,), additive=True, **more
    )


def _memory(key: str, heading: str, column: str) -> Measure:
    return replace(_sum(column, heading, per=Resource.MEMORY.per_hour), key=key)


def _units(key: str, heading: str, column: str, sums: tuple[str, ...]) -> Measure:
    measure = _sum(key, heading, per=1, is_decimal=True)
    return replace(measure, value=lambda cell: service_units(cell.sums[column]), sums=sums)


def _difference(key: str, heading: str, whole: str, part: str) -> Measure:
    return replace(
        _sum(key, heading), value=lambda cell: cell.sums[whole] - cell.sums[part], sums=(whole, part)
    )


def _ratio(key: str, heading: str, part: str, whole: str, *, scale: int = 1, **more: Any) -> Measure:
    def value(cell: Cell) -> Decimal | None:
        return percent(cell.sums[part], Fraction(cell.sums[whole] * scale))

    return Measure(key, heading, 2, value=value, sums=(part, whole), **more)


def _utilization(key: str, heading: str, used: str, resource: str) -> Measure:
    return Measure(key, heading, 2, value=lambda cell: None, share_of=(used, resource), by_submission=True)


def _mean_wait(cell: Cell) -> int | None:
    return round(cell.sums["wait_seconds"] / cell.sums["waited_runs"]) if cell.sums["waited_runs"] else None


def _wait_percentile(key: str, heading: str, share: Fraction) -> Measure:
    def value(cell: Cell) -> int | None:
        """Return the mean wait of the class in which that rank lies."""
        left = share * sum(waits["waited_runs"] for waits in cell.waits.values())
        for _, waits in sorted(cell.waits.items()):
            left -= waits["waited_runs"]
            if left <= 0 and waits["waited_runs"]:
                return round(waits["wait_seconds"] / waits["waited_runs"])
        return None

    return Measure(key, heading, 1, 60, value=value, needs_waits=True)


def _expansion(cell: Cell) -> Decimal | None:
    elapsed = cell.sums["waited_elapsed"]
    return round(Decimal(cell.sums["wait_seconds"] + elapsed) / elapsed, 2) if elapsed else None


def service_units(stored: int | Fraction) -> Decimal:
    """Convert the stored column to service units, to six places and without trailing zeros."""
    millionths = round(Fraction(stored * 10**6, Resource.UNIT.per_hour))
    return Decimal(plain(Decimal(millionths).scaleb(-6)))


def _money(key: str, heading: str, sums: tuple[str, ...]) -> Measure:
    def value(cell: Cell) -> Decimal | None:
        unit = Decimal(1).scaleb(-cell.money_places)
        # Waived runs are subtracted again, which can leave a last digit's worth below zero.
        return abs(cell.costs[key]).quantize(unit, ROUND_HALF_UP) if key in cell.costs else None

    return Measure(key, heading, 2, value=value, sums=sums, additive=True, is_money=True, is_decimal=True)


def _ran_nothing(sums: Sums) -> bool:
    return not (sums.get("runs") or sums.get("core_seconds") or sums.get("gpu_seconds"))


def _has_cpu_time(sums: Sums) -> bool:
    return bool(sums["cpu_core_seconds"]) or _ran_nothing(sums)


def _has_gpu_figures(sums: Sums) -> bool:
    return bool(sums["measured_gpu_seconds"]) or not sums.get("gpu_seconds")


def _known_if(is_known: Callable[[Sums], bool], *needs: str) -> Callable[[Measure], Measure]:
    """Make a sum unknown where it has left out every run, as it leaves out those with unknown values."""

    def change(measure: Measure) -> Measure:
        def value(cell: Cell) -> Figure:
            return changed.known(measure.value(cell), cell.sums)

        changed = replace(measure, value=value, sums=(*measure.sums, *needs), zero_is_known=is_known)
        return changed

    return change


# Every run holds some of these, so none at all means that the records don't tell.
_if_recorded = _known_if(lambda sums: not sums["core_seconds"])
_if_cpu_measured = _known_if(_has_cpu_time, "cpu_core_seconds")
_if_gpus_measured = _known_if(_has_gpu_figures)
_if_memory_measured = _known_if(
    lambda sums: bool(sums["node_memory_seconds"]) or _ran_nothing(sums), "node_memory_seconds"
)
_if_waste_measured = _known_if(
    lambda sums: _has_cpu_time(sums) and _has_gpu_figures(sums), "cpu_core_seconds"
)
_if_waits_recorded = _known_if(lambda sums: bool(sums["waited_runs"]) or not sums["runs"], "waited_runs")

CORE_SECONDS = _sum("core_seconds", "Core-hours", by_submission=True)
UTILIZATION = _utilization("utilization_percent", "Utilization %", "core_seconds", "cores")
# Every report has these.
BASIC = (
    _sum("runs", "Runs", places=0, per=1, by_submission=True),
    CORE_SECONDS,
    _sum("gpu_seconds", "GPU-hours", by_submission=True),
    UTILIZATION,
)
_OPTIONAL = (
    _if_recorded(_sum("node_seconds", "Node-hours")),
    _if_recorded(_memory("memory_mib_seconds", "Memory (GiB-hours)", Resource.MEMORY.column)),
    _if_recorded(_sum("billing_seconds", "Billing-hours")),
    _units("units", "Service units", Resource.UNIT.column, (Resource.UNIT.column,)),
    _utilization("gpu_utilization_percent", "GPU utilization %", "gpu_seconds", "gpus"),
    Measure("active_users", "Active users", 0, value=lambda cell: len(cell.users), by_submission=True),
    Measure(
        "wait_mean_seconds", "Mean wait (min)", 1, 60, value=_mean_wait, sums=("wait_seconds", "waited_runs")
    ),
    _wait_percentile("wait_median_seconds", "Median wait (min)", Fraction(1, 2)),
    _wait_percentile("wait_p90_seconds", "90th percentile wait (min)", Fraction(9, 10)),
    Measure(
        "expansion_factor", "Expansion factor", 2, value=_expansion, sums=("wait_seconds", "waited_elapsed")
    ),
    _ratio("cpu_efficiency_percent", "CPU efficiency %", "cpu_milliseconds", "cpu_core_seconds", scale=1000),
    _ratio("memory_efficiency_percent", "Memory efficiency %", "peak_memory_seconds", "node_memory_seconds"),
    _ratio("time_limit_use_percent", "Time limit used %", "limited_elapsed", "limit_seconds"),
    _ratio("failure_percent", "Failure rate %", "failed_runs", "runs"),
    _if_cpu_measured(_sum("idle_core_seconds", "Idle core-hours")),
    _money("cost", "Cost", COLUMNS),
    _if_cpu_measured(_money("idle_cost", "Cost of idle cores", ("idle_core_seconds",))),
    _ratio("gpu_efficiency_percent", "GPU efficiency %", "busy_gpu_seconds", "measured_gpu_seconds"),
    _if_gpus_measured(_difference("idle_gpu_seconds", "Idle GPU-hours", *GPU_SUMS)),
    _if_memory_measured(_memory("idle_memory_mib_seconds", "Idle GiB-hours", "idle_memory_seconds")),
    _if_cpu_measured(
        _difference("wasted_core_seconds", "Wasted core-hours", "idle_core_seconds", "excused_core_seconds")
    ),
    _if_waste_measured(_units("waste_units", "Waste in units", WASTED_UNITS, WASTE_SUMS)),
    _if_waste_measured(_money("waste_cost", "Cost of waste", WASTE_SUMS)),
    _if_waits_recorded(_sum("queued_core_seconds", "Queued core-hours")),
    _if_waits_recorded(_sum("queued_gpu_seconds", "Queued GPU-hours")),
    _if_waits_recorded(
        _difference(
            "queued_cpu_only_core_seconds",
            "Queued core-hours of runs without GPUs",
            "queued_core_seconds",
            "queued_beside_gpu_seconds",
        )
    ),
    _sum("hosted_runs", "Runs hosted", places=0, per=1, of_nodes=True),
    _sum("hosted_node_failures", "Node failures", places=0, per=1, of_nodes=True),
    _ratio(
        "hosted_failure_percent",
        "Hosted runs that failed %",
        "hosted_failed_runs",
        "hosted_runs",
        of_nodes=True,
    ),
)
MEASURES = {measure.key: measure for measure in (*BASIC, *_OPTIONAL)}
# The idle GPU time that `waste_cost` and `waste_units` count as nothing. Only the waste page asks for it.
UNVALUED = {
    key: replace(_sum(key, f"Idle GPU-hours without a {value}"), sums=WASTE_SUMS)
    for key, value in ((UNPRICED_GPUS, "price"), (UNWEIGHED_GPUS, "weight"))
}
PERIOD = Column("period", "Period")
# Only in reports on queues, whose rows are shares of different things.
SHARE_OF = Column("utilization_of", "Utilization of", in_csv=False)
AVAILABLE_CORES = Column("available_core_seconds", "Available core-hours", places=1, per=3600)
AVAILABLE_GPUS = Column("available_gpu_seconds", "Available GPU-hours", places=1, per=3600)


def dimension_labels() -> dict[str, str]:
    """Return `DIMENSIONS`, with the site's own names for the levels of its organization."""
    return DIMENSIONS | level_names()


def dimension_choices() -> dict[str, str]:
    """Return the labels for a menu, where a scheduler's field must not pass for a level of that name."""
    labels = dimension_labels()
    levels = {labels[level] for level in LEVELS}
    return labels | {
        name: f"{label} (scheduler)" for name, label in OWNER_DIMENSIONS.items() if label in levels
    }
