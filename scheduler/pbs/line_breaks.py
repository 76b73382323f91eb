"""Puts together a record that a line break in an account, project, name or resource has torn apart.

What follows the break is the user's text, however much it looks like a record. It ends in the line that
carries the rest of the torn record, whose own time is that record's stamp.
"""

from bisect import bisect_right

import polars as pl

from scheduler.pbs import events
from scheduler.reading.batches import Reject
from scheduler.reading.frames import Row

_MOST_LINES = 1000
_MOST_LINES_IN_QUOTES = _MOST_ENDS = 50
_TYPED = " (?:account|project|jobname)="
# As much of a line as a stamp, a type and the start of an id take.
_HEADER = 24


def joined(block: pl.DataFrame, rejects: list[Reject]) -> pl.DataFrame:
    """Put each torn record on one line. Records that were typed into one join `rejects`."""
    lines = _marked(block)
    if not (lines["is_torn"] | lines["is_fragment"]).any():
        return block
    lines = _described(lines)
    texts: list[str | None] = block["text"].to_list()
    spans = _spans(lines)
    for first, last in sorted((_repeats(spans, lines) | spans).items()):
        if texts[first] is None or last >= len(texts):
            continue
        inside = lines.slice(first + 1, last - first)
        job, number = lines["job_id"][first][:60], lines["line"][first]
        reason = (
            f"a user typed it into a field of job {job} (line {number}), "
            "so check the lines after that job's other records too"
        )
        typed = inside.drop_nulls("job_id")
        rejects += [Reject(line, reason, text) for line, text in typed.select("line", "text").iter_rows()]
        kept = inside.filter(pl.col("job_id").is_null() | (pl.col("at") == last))["text"]
        texts[first : last + 1] = [" ".join([lines["text"][first], *kept]), *[None] * (last - first)]
    return block.with_columns(text=pl.Series(texts, dtype=pl.String)).drop_nulls("text")


def _marked(block: pl.DataFrame) -> pl.DataFrame:
    """Mark a line `is_torn` if it stops inside a value, or has the keys of another type of record."""
    has, in_tail = pl.col("text").str.contains, pl.col("tail").str.contains
    has_end, should_end = pl.col("has_end"), pl.col("should_end")
    misfits = (
        ~has(" ctime=", literal=True)
        | (should_end & ~has_end & has(" Resource_List.", literal=True))
        | (has_end & ~should_end)
        | (~has("^[^;]*;[SERusce];") & in_tail(" start=", literal=True))
    )
    return (
        # A name can hold any pair, so only those after the last times tell.
        block.with_columns(tail=pl.col("text").str.split(" ctime=").list.last())
        .with_columns(has_end=in_tail(" end=", literal=True), should_end=has("^[^;]*;[ER];"))
        .select(
            *block.columns,
            is_torn=in_tail('="[^"]*$') | (has(";user=| etime=") & misfits),
            is_fragment=~has(f"^(?:{events.STAMP};.;|#|;*$)"),
        )
    )


def _described(block: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("text")
    header = text.str.extract_groups(f"^({events.STAMP});.;([^;]*);").struct
    own_time = text.str.extract("^.* (?:qtime|start|end)=([0-9]{1,10})(?: |$)").cast(pl.Int64, strict=False)
    ahead = pl.col("stamp") - pl.col("own_time")
    return (
        block.with_row_index("at")
        .with_columns(stamp=events.stamp_seconds(header[0]), job_id=header[1], own_time=own_time)
        .with_columns(
            is_off_time=text.str.head(30).str.contains(";[QSER];")
            & ahead.is_not_null()
            & events.zone_offset(ahead).is_null(),
            has_typed=text.str.contains(f'{_TYPED}|="'),
            has_quote=text.str.contains('"', literal=True),
            in_quotes=text.str.contains('="[^"]*$'),
        )
    )


def _spans(lines: pl.DataFrame) -> dict[int, int]:
    """Map the place of each torn record's first line to that of its last."""
    suspects = (
        lines.filter(pl.any_horizontal("is_torn", "is_fragment", "is_off_time")).drop("text").to_dicts()
    )
    ends = [each for each in suspects if each["own_time"] or (each["is_fragment"] and each["has_quote"])]
    spans, done, places = {}, -1, [each["at"] for each in ends]
    for first in suspects:
        if first["at"] > done and first["stamp"] is not None and first["has_typed"]:
            place = bisect_right(places, first["at"])
            later = ends[place : place + _MOST_ENDS]
            if last := next((each for each in later if _closes(first, each)), None):
                spans[first["at"]] = done = last["at"]
    return spans


def _closes(first: Row, line: Row) -> bool:
    """Tell whether the line ends a torn record. An honest one after a cut has its own time and type."""
    if line["own_time"] is None:
        is_near = line["at"] - first["at"] <= _MOST_LINES_IN_QUOTES
        return is_near and first["in_quotes"] and line["is_fragment"] and line["has_quote"]
    return (
        line["at"] - first["at"] <= _MOST_LINES
        and (first["is_torn"] or line["is_torn"] or line["is_fragment"])
        and events.is_same_moment(first["stamp"], line["own_time"])
    )


def _repeats(spans: dict[int, int], lines: pl.DataFrame) -> dict[int, int]:
    """Find torn text again in its job's other records, one of which it may be made to fit perfectly."""
    marked = lines.select("at", "job_id", following=pl.col("text").str.head(_HEADER).shift(-1))
    known = marked[list(spans)].with_columns(
        length=pl.Series([b - a for a, b in spans.items()], dtype=pl.Int64)
    )
    again = marked.join(known.drop("at").unique(["job_id", "following"]), on=["job_id", "following"])
    return {at: at + length for at, length in again.select("at", "length").iter_rows()}
