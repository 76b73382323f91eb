"""Sorts Slurm's records into families, which matching, merging and `derive` never look beyond.

Records are kin if they share a raw id or the number of a printed one, even by way of stored records. A job
that lacks one of the two can be matched by its submit time alone, so it is kin to the like of that second.
"""

from collections.abc import Mapping

import polars as pl

from scheduler.limits import Refused
from scheduler.slurm.fields import IDS
from scheduler.slurm.tables import JOBS, STEPS
from scheduler.tables import Store

_SUBMITS = ("submit_time", "other_submit_time")
_MOST_RECORDS = 1_000_000
_LACKS_AN_ID = pl.col("job_id").is_null() | pl.col("printed_id").is_null()


def families(batch: Mapping[str, pl.DataFrame], store: Store) -> pl.DataFrame:
    found = [_with_marks(rows) for rows in batch.values()]
    asked = pl.Series(dtype=pl.Int64)
    while True:
        marks = pl.concat(rows["marks"] for rows in found).explode().drop_nulls().unique()
        if (wanted := marks.filter(~marks.is_in(asked.implode()))).is_empty():
            break
        if sum(map(len, found)) > _MOST_RECORDS:
            raise Refused("Ids that were reused link too many records.")
        asked, numbers, times = marks, wanted.filter(wanted >= 0), -wanted.filter(wanted < 0)
        for name in ("job_id", "job_number"):
            found.append(_with_marks(store.find(JOBS, name, numbers, only=(*IDS, *_SUBMITS))))
            found.append(_with_marks(store.find(STEPS, name, numbers, only=(*IDS,))))
        for name in _SUBMITS:
            jobs = store.find(JOBS, name, times, only=(*IDS, *_SUBMITS))
            found.append(_with_marks(jobs.filter(_LACKS_AN_ID)))
    records = pl.concat(found)
    heads = _heads(records["marks"].filter(records["marks"].list.n_unique() > 1).to_list())
    return records.select("line", "job_number", family=pl.col("marks").list.first().replace(heads))


def _heads(links: list[list[int]]) -> dict[int, int]:
    """Map all marks that are linked, directly or not, to one of them."""
    parents: dict[int, int] = {}

    def head(mark: int) -> int:
        while (parent := parents.setdefault(mark, mark)) != mark:
            parents[mark] = mark = parents[parent]
        return mark

    for first, *others in links:
        for other in others:
            parents[head(other)] = head(first)
    return {mark: head(mark) for mark in parents}


def _with_marks(rows: pl.DataFrame) -> pl.DataFrame:
    """List what links each record to others: its ids and, as negative numbers, any submit times."""
    times = [pl.when(_LACKS_AN_ID).then(-pl.col(name)) for name in _SUBMITS if name in rows]
    return rows.select(
        line="line" if "line" in rows else pl.lit(None, pl.Int64),
        job_number=pl.coalesce("job_number", "job_id"),
        marks=pl.concat_list("job_number", "job_id", *times).list.drop_nulls(),
    )
