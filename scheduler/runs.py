"""The neutral run that each scheduler's `derive` step gives, and the steps that they share."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import StrEnum, auto

import polars as pl

from scheduler.reading import frames
from scheduler.tables import NAME_LENGTH, Kind, Store, all_of

OWNER = all_of(Kind.NAME, "user unix_group account project department queue qos gpu_type default_group")
FACTS = {
    **all_of(Kind.NAME, "mirror job_id name outcome state"),
    **all_of(Kind.TIME, "submitted_at eligible_at started_at ended_at counted_until"),
    **all_of(Kind.INTEGER, "job_number elapsed cores gpus nodes memory billing time_limit peak_memory"),
    **all_of(Kind.NUMBER, "cpu_seconds gpu_share billing_fraction"),
    **all_of(Kind.INTEGER, "gpu_busy_seconds peak_gpu_memory"),
    "hosts": Kind.TEXT,  # as `hosts.ranges` reads them
}
# The parts of GPUs that a run held, as the scheduler counts them. Only their `gpu_share` is stored.
GPU_PARTS = all_of(Kind.INTEGER, "shards mps")
COLUMNS = {**all_of(Kind.INTEGER, "id line"), **OWNER, **FACTS, **GPU_PARTS}
# The clocks of a job's hosts differ a little.
CLOCK_SLACK = 60


class Outcome(StrEnum):
    """How a run ended, in the same words for every scheduler."""

    PENDING = auto()
    RUNNING = auto()
    COMPLETED = auto()
    FAILED = auto()
    CANCELLED = auto()
    TIMEOUT = auto()
    OUT_OF_MEMORY = auto()
    NODE_FAILURE = auto()
    PREEMPTED = auto()
    REQUEUED = auto()
    UNKNOWN = auto()


def gpu_counts(gpu_type: str) -> dict[str, int]:
    """Return the proportion of each type in a run's or node's `gpu_type`."""
    counts = Counter[str]()
    for name, _, count in (part.partition("=") for part in gpu_type.split(",")):
        counts[name] += int(count) if count.isdecimal() else 1
    return dict(counts)


def spell_gpu_types(counts: Mapping[str, int]) -> str:
    """Return the one spelling of GPU types: `a100` alone, or proportions such as `l40=2,t4=1`."""
    if len(counts) < 2:
        return next(iter(counts), "")
    common = math.gcd(*counts.values()) or 1
    return ",".join(f"{name}={count // common}" for name, count in sorted(counts.items()))


def lowercase_gpu_types(types: pl.Series) -> pl.Series:
    """Spell each GPU type in lower case, since a type is the same in any letter case."""
    given = types.drop_nulls().unique()
    return types.replace(
        {each: spell_gpu_types(gpu_counts(each.lower())) for each in given if each != each.lower()}
    )


def neutral(records: pl.DataFrame, **fields: pl.Expr | str) -> pl.DataFrame:
    """Build runs from expressions over native records. A field that is left out is unknown."""
    runs = frames.complete(records.with_columns(**fields).select("id", "line", *fields), COLUMNS)
    return (
        runs.with_columns(lowercase_gpu_types(runs["gpu_type"]))
        .with_columns(
            pl.col(*OWNER, "name", "state").fill_null("").str.head(NAME_LENGTH),
            pl.when(pl.col("started_at").is_not_null()).then("elapsed").fill_null(0).alias("elapsed"),
            pl.col("cores", "gpus").fill_null(0),
            pl.when(pl.col("started_at").is_not_null()).then("hosts").fill_null("").alias("hosts"),
            # Rounded, so that a sum in another order is no change.
            pl.when(pl.col("cpu_seconds") > 0).then(pl.col("cpu_seconds").round(6)),
            counted_until=pl.coalesce("ended_at", "counted_until", "submitted_at"),
        )
        .select(*COLUMNS)
    )


def note_unshown(runs: pl.DataFrame, store: Store) -> pl.DataFrame:
    """Tell the store of each resource for which a run with usage has no figure, and return the runs."""
    ran = runs.filter(pl.col("elapsed") > 0)
    for resource, column in (("memory", "memory"), ("node", "nodes"), ("billing", "billing")):
        if ran[column].has_nulls():
            store.unshown(resource)
    return runs


def nearest_run(pairs: pl.DataFrame) -> pl.DataFrame:
    """Give each step or task to the attempt that it ran in.

    `pairs` joins parts (`part`, `part_start`) with every job of their id (`id`, `run_start`, `run_end`).
    """
    distance = pl.max_horizontal(
        pl.col("run_start") - pl.col("part_start"), pl.col("part_start") - pl.col("run_end"), 0
    )
    return (
        pairs.filter(pl.col("run_start").is_not_null(), distance <= CLOCK_SLACK)
        .sort(distance, -pl.col("run_start"), "id")
        .unique("part", keep="first")
    )


def with_parts(jobs: pl.DataFrame, parts: pl.DataFrame, *, import_id: int, **more: pl.Expr) -> pl.DataFrame:
    """Add `parts_cpu`, `parts_memory` and `more`, from the parts that `nearest_run` attached.

    A run that only a step changes points at that step's line, since its job is not in this file.
    """
    totals = parts.group_by("id").agg(
        parts_cpu=pl.col("cpu").sum(),
        parts_memory=pl.col("memory").max(),
        parts_line=pl.col("line").filter(pl.col("import_id") == import_id).min(),
        **more,
    )
    own_line = pl.when(pl.col("import_id") == import_id).then("line")
    return jobs.join(totals, on="id", how="left", maintain_order="left").with_columns(
        line=pl.coalesce(own_line, "parts_line", "line")
    )


def first_outcome(cases: Iterable[tuple[pl.Expr, Outcome]], otherwise: pl.Expr | None = None) -> pl.Expr:
    words = (pl.when(test).then(pl.lit(word.value)) for test, word in cases)
    return pl.coalesce(*words, pl.lit(Outcome.UNKNOWN.value) if otherwise is None else otherwise)


def trusted_elapsed(reported: pl.Expr, *, span: pl.Expr) -> pl.Expr:
    """Return the scheduler's figure, which leaves out suspension, unless it exceeds the run's span."""
    return pl.when(reported.is_between(0, span + CLOCK_SLACK)).then(reported).otherwise(span)
