"""Reads the text of `sacct`: delimited or in columns, with a header or without."""

import re
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from scheduler.limits import Refused
from scheduler.reading.batches import FILE, LINES_PER_FILE, Batch, ReadOptions, Reject
from scheduler.reading.delimited.layout import Layout
from scheduler.reading.delimited.reader import Rows, read_plain_tables, read_rows
from scheduler.reading.text import Text
from scheduler.slurm.accounting import Accounting
from scheduler.slurm.sacct import fixed_width, values
from scheduler.slurm.sacct.columns import VOCABULARY, check_columns, may_be_cut
from scheduler.slurm.sacct.forgeries import OWNER, ForgeryFilter
from scheduler.slurm.versions import EDGE

_XDMOD_COLUMNS = """jobid jobidraw cluster partition qos account group gid user uid submit eligible
    start end elapsed exitcode state nnodes ncpus reqcpus reqmem reqtres alloctres
    timelimit nodelist jobname"""
_XDMOD_RECORD = re.compile(
    r"^\d[^|\n]*\|\d+(?:\|[^|\n]*){5}\|\d*\|[^|\n]*\|\d*\|\d[^|\n]*(?:\|[^|\n]*){4}\|[\d:]*\|[A-Z]",
    re.MULTILINE,
)
_JOB = pl.coalesce("JobIDRaw", "JobID")


def recognises(head: str, options: ReadOptions) -> bool:
    return bool(options.columns or VOCABULARY.first_header(head))


def recognises_xdmod(head: str, options: ReadOptions) -> bool:
    return bool(_XDMOD_RECORD.search(head[:8192]))


def read(text: Text, options: ReadOptions) -> Iterator[Batch]:
    if fixed_width.recognises(text.head):
        return _batches(text, fixed_width.read_rows(text), options)
    if not options.columns:
        return _delimited(text, None, options)
    layout = VOCABULARY.headerless(options.columns, text.head)
    if len(layout.columns) < 2:
        raise Refused("--columns takes sacct's field names, separated by commas.")
    return _delimited(text, layout, options)


def read_together(texts: Mapping[int, str], options: ReadOptions) -> Iterator[Batch]:
    """Read short dumps in shared frames. A batch's `files` are those that `read` would make the same of."""
    for rows in read_plain_tables({} if options.columns else texts, VOCABULARY):
        try:
            warnings = check_columns(rows.frame.columns)
        except Refused:
            continue
        files = rows.frame.select(FILE).to_series().unique()
        batch = Batch(files={file: Batch(warnings=[*warnings]) for file in files})
        typed = values.typed(rows.frame, options.zone, batch).with_columns(dump=FILE)
        if rows.forgeable:
            typed = ForgeryFilter().sift(typed, batch.rejects, goes_on=False)
        accounting = Accounting(options)
        accounting.add(typed, batch)
        *unmeasured, last = accounting.finish()
        for file, own in last.files.items():
            batch.of(file).warnings += own.warnings
        apart = [
            *_later_pieces(typed),
            *(reject.line for each in (batch, *unmeasured) for reject in each.rejects),
        ]
        apart += [line for each in unmeasured for jobs in each.records.values() for line in jobs["line"]]
        for line in apart:
            batch.files.pop(line // LINES_PER_FILE, None)
        yield batch


def read_xdmod(text: Text, options: ReadOptions) -> Iterator[Batch]:
    if not options.zone_chosen and options.zone.key not in ("UTC", "Etc/UTC"):
        yield Batch(
            warnings=[
                f"Open XDMoD runs sacct in UTC, but this file is read in {options.zone.key}. "
                "If it came from Open XDMoD, it needs --timezone UTC."
            ]
        )
    layout = VOCABULARY.headerless(_XDMOD_COLUMNS.split(), text.head)
    yield from _delimited(text, layout, options)


def _delimited(text: Text, layout: Layout | None, options: ReadOptions) -> Iterator[Batch]:
    headers: list[int] = []
    return _batches(text, read_rows(text, VOCABULARY, layout, headers=headers), options, headers)


def _batches(
    text: Text, tables: Iterator[Rows], options: ReadOptions, headers: Sequence[int] = ()
) -> Iterator[Batch]:
    accounting, forgeries = Accounting(options), ForgeryFilter()
    for rows in tables:
        if may_be_cut(rows.open_column, rows.frame):
            rows.reject_last()
        batch = Batch(rejects=rows.rejects, warnings=rows.warnings + check_columns(rows.frame.columns))
        forged: list[Reject] = []
        if len(rows.frame) or forgeries.waiting:
            typed = values.typed(rows.frame, options.zone, batch)
            typed = typed.with_columns(dump=pl.Series(headers, dtype=pl.Int64).search_sorted(typed["line"]))
            if rows.forgeable:
                typed = forgeries.sift(typed, forged, goes_on=rows.goes_on)
            *earlier, last = _rounds(typed)
            for part in earlier:
                early = Batch()
                accounting.add(part, early)
                text.hold_back(early, rows.unterminated_line)
                yield early
            accounting.add(last, batch)
        text.hold_back(batch, rows.unterminated_line)
        # These are whole, even with no newline.
        batch.rejects += forged
        yield batch
    yield from accounting.finish()


def _rounds(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """Split joined dumps into rounds, so that a job's later record merges with its earlier one.

    The pieces of `--truncate` need that too, where no header parts them.
    """
    later = _later_pieces(rows)
    if rows["dump"].min() == rows["dump"].max() and later.is_empty():
        return [rows]
    piece = pl.when(pl.col("line").is_in(later.implode())).then("start_time").otherwise(0)
    rounds = rows.with_columns(piece=piece).with_columns(
        round=pl.struct("dump", "piece").rank("dense").over(_JOB)
    )
    return rounds.sort("round", "line").partition_by("round")


def _later_pieces(rows: pl.DataFrame) -> pl.Series:
    """Return the lines of the pieces that follow another of the same job in their dump."""
    start = pl.col("start_time")
    on_edge = pl.col("step_id").is_null() & (start % EDGE == 0) & (start > pl.col("submit_time"))
    alike = [_JOB, "submit_time", *(name for name in (*OWNER, "cluster", "num_cpus") if name in rows)]
    suspects = rows.filter(_JOB.is_in(_JOB.filter(on_edge).implode()))
    return suspects.filter(on_edge & (start > start.min().over("dump", *alike)))["line"]
