"""Reads `squeue` with a header: delimited (`-o %all`, or any `-o`), or in columns (`--start`)."""

import re
from collections.abc import Iterator

import polars as pl

from scheduler.limits import Refused
from scheduler.reading.batches import Batch, ReadOptions
from scheduler.reading.delimited.layout import SPACES, Column, Vocabulary
from scheduler.reading.delimited.reader import read_rows
from scheduler.reading.text import Text, plain
from scheduler.slurm.fields import WHOLE_TIME
from scheduler.slurm.queue import snapshot
from scheduler.slurm.queue.fields import FIELDS
from scheduler.slurm.sacct import columns as sacct

# Not kept, but their shapes show where the free text beside them ends.
_OTHERS = {
    Column(shape=r"[\d*]+[KMGT]?|N/A"): """MIN_CPUS MIN_TMP_DISK MIN_MEMORY ARRAY_JOB_ID SOCKETS_PER_NODE
        CORES_PER_SOCKET THREADS_PER_CORE CONTIGUOUS""",
    Column(shape=r"[\d:-]+|[A-Z_]+"): "TIME TIME_LEFT",
    Column(shape=r"[\d*:]+"): "S:C:T",
    Column(shape=r"[A-Z]+"): "OVER_SUBSCRIBE",
    Column(): "TRES_PER_NODE GRES CORE_SPEC ARRAY_TASK_ID",
}
_SHARED_WITH_SACCT = {*map(plain, sacct.VOCABULARY.titles), "name"}
VOCABULARY = Vocabulary(
    titles={title.lower(): column for column, titles in _OTHERS.items() for title in titles.split()}
    | {
        title.lower(): Column(name, field.shape, field.holds, counts=name in ("printed_id", "sched_nodes"))
        for name, field in FIELDS.items()
        for title in field.squeue.split()
    },
    marker=r"(?i)^[^0-9]*\bjob[ _-]?id\b[^0-9]*$",
    suffices=lambda titles: "jobid" in titles and not _SHARED_WITH_SACCT.issuperset(map(plain, titles)),
)
# The widths at which squeue's own formats cut a value without a sign.
_CUT_AT = {"name": 8, "user_name": 8, "partition": 9}
# A plan or its owner would be wrong if one of these were cut.
_PLANNED = {
    *("printed_id", "user_name", "account", "partition", "nodes", "sched_nodes", "num_cpus", "num_nodes"),
    *("submit_time", "start_time", "end_time", "time_limit", "job_state"),
}
_WHOLE = rf"{WHOLE_TIME}|\(null\)|[^,]*\]|PENDING|RUNNING"


def recognises(head: str, options: ReadOptions) -> bool:
    return not options.columns and VOCABULARY.first_header(head) is not None


def read(text: Text, options: ReadOptions) -> Iterator[Batch]:
    header = VOCABULARY.first_header(text.head)
    if header is None:
        raise Refused("There is no header line. Run squeue without -h, and include %i.")
    batch, parts, unterminated = Batch(), [pl.DataFrame(schema=snapshot.SCHEMA)], None
    for rows in read_rows(text, VOCABULARY):
        if rows.open_column in _PLANNED and not re.fullmatch(_WHOLE, rows.frame[rows.open_column][-1]):
            rows.reject_last()
        batch.rejects += rows.rejects
        batch.warnings += rows.warnings
        unterminated = rows.unterminated_line
        frame = _with_repeated_titles(rows.frame)
        if header.delimiter == SPACES:
            frame = frame.with_columns(
                pl.when(pl.col(name).str.len_bytes() != width).then(name)
                for name, width in _CUT_AT.items()
                if name in frame
            )
        parts.append(frame.select(name for name in frame.columns if name in snapshot.SCHEMA))
    snapshot.add(pl.concat(parts, how="diagonal"), options, batch)
    text.hold_back(batch, unterminated)
    yield batch


def _with_repeated_titles(rows: pl.DataFrame) -> pl.DataFrame:
    """Tell apart columns with one title: %i and %A (JOBID), %g and %G (GROUP), %p and %Q (PRIORITY)."""

    def pick(name: str, *, number: bool) -> pl.Expr:
        columns = [pl.col(title).str.strip_chars() for title in (name, f"{name}#2") if title in rows]
        return pl.coalesce(
            pl.when(column.str.contains(r"^\d+$") == number).then(column) for column in columns
        )

    changes = {}
    if "printed_id#2" in rows:
        changes["printed_id"] = pl.coalesce(pick("printed_id", number=False), "printed_id")
        changes["job_id"] = pick("printed_id", number=True)
    if "group_name" in rows:
        changes["group_name"] = pick("group_name", number=False)
        changes["group_id"] = pick("group_name", number=True)
    if "priority" in rows:
        changes["priority"] = pick("priority", number=True)
    return rows.with_columns(**changes)
