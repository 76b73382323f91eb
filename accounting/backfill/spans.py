"""Fits one observation of a job into its history, wherever in time it falls."""

from collections import defaultdict
from collections.abc import Collection
from operator import itemgetter
from typing import Any, NamedTuple

import polars as pl

from scheduler.reading import frames

Span = dict[str, Any]
_FIRST_SEEN = itemgetter("first_seen_at")
_PLAN = ("running", "start_at", "reason")
# They describe the job, so whichever source has them fills them in.
_DETAILS = (
    "submitted_at",
    "user",
    "account",
    "unix_group",
    "partition",
    "cores",
    "node_count",
    "end_at",
    "priority",
)


class Moment(NamedTuple):
    """A snapshot's time, with those of its neighbours."""

    at: int
    before: int | None
    after: int | None
    seen_already: bool


def place_all(
    seen: pl.DataFrame, stored: pl.DataFrame, moment: Moment, *, missing: Collection[str]
) -> pl.DataFrame:
    """Fit a snapshot's jobs into the stored spans. Most are new or have only aged, and need no `place`."""
    at = pl.lit(moment.at, pl.Int64)
    seen = seen.select(pl.col(name).cast(kind) for name, kind in stored.schema.items() if name in seen)
    new = seen.join(stored, on="job_id", how="anti", maintain_order="left")
    latest = stored.sort("last_seen_at").unique("job_id", keep="last").filter(pl.col("last_seen_at") < at)
    same = [name for name in seen.columns if name != "priority"]
    aged = seen.join(latest, on=same, nulls_equal=True, suffix="_before").with_columns(
        priority=pl.coalesce("priority", "priority_before"),
        last_seen_at=at,
        previously_seen_at="last_seen_at",
    )
    others = seen.join(stored, on="job_id", how="semi", maintain_order="left")
    others = others.join(aged, on="job_id", how="anti", maintain_order="left")
    history: dict[str, list[Span]] = defaultdict(list)
    for span in stored.join(others, on="job_id", how="semi").to_dicts():
        history[span["job_id"]].append(span)
    placed = (
        span
        for job in others.to_dicts()
        for span in place(job, history[job["job_id"]], moment, missing=missing)
    )
    parts = [
        stored.join(others, on="job_id", how="anti").join(aged, on="id", how="anti"),
        aged.select(stored.columns),
        frames.from_rows(placed, stored.schema),
        new.with_columns(first_seen_at=at, last_seen_at=at),
    ]
    return pl.concat(parts, how="diagonal")


def place(seen: Span, spans: list[Span], moment: Moment, *, missing: Collection[str]) -> list[Span]:
    """Fit one observation into its job's spans. `missing` names the fields that its source lacks."""
    at = moment.at
    others = [span for span in spans if not _same_attempt(span, seen)]
    spans = sorted((span for span in spans if _same_attempt(span, seen)), key=_FIRST_SEEN)
    earlier = [span for span in spans if span["last_seen_at"] < at]
    later = [span for span in spans if span["first_seen_at"] > at]
    cover = next((span for span in spans if span["first_seen_at"] <= at <= span["last_seen_at"]), None)

    known = cover or (earlier[-1] if earlier else None)
    seen = seen | {"id": None, "first_seen_at": at, "last_seen_at": at, "previously_seen_at": None}
    if known and known["running"] == seen["running"]:
        seen |= {name: known[name] for name in missing}
    if cover:
        tells_less = moment.seen_already and seen["nodes"] is None and cover["nodes"] is not None
        if tells_less or _continues(cover, seen):
            is_last = at == cover["last_seen_at"] and not tells_less
            if (cover["previously_seen_at"] or 0) < at < cover["last_seen_at"]:
                cover = cover | {"previously_seen_at": at}
            details = _details(cover, seen) if is_last else _details(seen, cover)
            return [*others, *earlier, cover | details, *later]
        seen |= _details(cover, seen)
        if cover["first_seen_at"] < at:
            earlier.append(cover | {"last_seen_at": max(cover["first_seen_at"], moment.before or 0)})
        if cover["last_seen_at"] > at:
            resumes = min(cover["last_seen_at"], moment.after or cover["last_seen_at"])
            later.insert(0, cover | {"id": None, "first_seen_at": resumes})
    if earlier and _continues(earlier[-1], seen):
        seen = _joined(earlier.pop(), seen)
    while later and _continues(seen, later[0]):
        seen = _joined(seen, later.pop(0))
    return [*others, *earlier, seen, *later]


def remove(spans: list[Span], moment: Moment) -> list[Span]:
    """Take the observation at that moment out of one job's spans."""
    left: list[Span] = []
    for span in sorted(spans, key=_FIRST_SEEN):
        first, last, previous = span["first_seen_at"], span["last_seen_at"], span["previously_seen_at"] or 0
        if first == last == moment.at:
            continue
        if previous == moment.at:
            span = span | {"previously_seen_at": None}
        if first == moment.at:
            span = span | {"first_seen_at": min(last, moment.after or last)}
        if last == moment.at:
            last = previous if first <= previous < last else max(first, moment.before or 0)
            span = span | {"last_seen_at": last, "previously_seen_at": None}
        left.append(_joined(left.pop(), span) if left and _continues(left[-1], span) else span)
    return left


def _same_attempt(one: Span, other: Span) -> bool:
    submits = one["submitted_at"], other["submitted_at"]
    return None in submits or submits[0] == submits[1]


def _continues(first: Span, second: Span) -> bool:
    """Tell whether two spans show one plan. A source that omits the nodes is no sign of a dropped plan."""
    same = all(first[name] == second[name] for name in _PLAN) and _same_attempt(first, second)
    return same and second["nodes"] in (None, first["nodes"])


def _joined(first: Span, second: Span) -> Span:
    is_single = second["first_seen_at"] == second["last_seen_at"]
    return (
        first
        | _details(first, second)
        | {"id": first["id"] or second["id"], "last_seen_at": second["last_seen_at"]}
        | {"previously_seen_at": first["last_seen_at"] if is_single else second["previously_seen_at"]}
    )


def _details(older: Span, newer: Span) -> Span:
    return {name: older[name] if newer[name] in (None, "") else newer[name] for name in _DETAILS}
