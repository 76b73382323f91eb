"""Signs that a dump was made in a way that loses usage."""

import polars as pl

from scheduler.slurm import states
from scheduler.slurm.versions import EDGE


def unknown_states(jobs: pl.DataFrame) -> list[str]:
    names = jobs.filter(pl.col("outcome") == "unknown").select(states.base(pl.col("job_state"))).to_series()
    return [
        f"The state {name} is not known. Its runs count, with the outcome 'unknown'."
        for name in names.drop_nulls().unique().sort().head(5)
    ]


def truncation(jobs: pl.DataFrame) -> list[str]:
    """Warn if several runs were cut at the same quarter of an hour, with nothing beyond it."""
    ran = jobs.filter(pl.col("elapsed") > 0)
    start, end = pl.col("start_time"), pl.col("end_time")
    for at_edge in (
        (start == start.min()) & (start % EDGE == 0) & (pl.col("submit_time") < start),
        (end == end.max()) & (end % EDGE == 0) & (start % 60 != 0),
    ):
        if len(ran.filter(at_edge & (pl.col("submit_time") % 60 != 0))) > 2:
            return [
                "This looks like the output of sacct --truncate (-T). Runs that cross the edge of its window "
                "are whole only once the next window, or a dump without -T, is loaded."
            ]
    return []


class MissingDuplicates:
    """A watch for dumps made without -D, in which a requeued or resized job has only its last record.

    Ids are given out in order of submission, and a requeue resets the submit time. So a job that was
    submitted after a higher id has an earlier record, which a dump made with -D would show.
    """

    def __init__(self) -> None:
        self._suspects: list[int] = []
        self._with_earlier_record: set[int] = set()

    def see(self, jobs: pl.DataFrame) -> None:
        submit = pl.col("submit_time")
        ran_again = states.base(pl.col("job_state")).is_in(["REQUEUED", "RESIZING", "NODE_FAIL", "PREEMPTED"])
        self._with_earlier_record.update(jobs.filter(ran_again)["job_id"].drop_nulls())
        plain = jobs.filter(pl.col("printed_id") == pl.col("job_id").cast(pl.String)).sort("job_id")
        late = (submit > submit.cum_min(reverse=True) + 5) & pl.col("other_submit_time").is_null()
        out_of_order = plain.filter(late)["job_id"]
        # Where ids have wrapped, a large part is out of order.
        if len(out_of_order) * 4 < len(plain):
            self._suspects += out_of_order.head(3).to_list()
        self._suspects += jobs.filter(pl.col("restart_cnt") > 0)["job_id"].drop_nulls().head(3).to_list()

    def warnings(self) -> list[str]:
        if not self._suspects or self._with_earlier_record.intersection(self._suspects):
            return []
        return [
            f"Job {self._suspects[0]} seems to have been requeued or resized, but has no earlier record. "
            "If the dump was made without sacct -D (--duplicates), such runs are lost."
        ]
