"""What a job held besides CPUs, from whichever columns give it."""

import polars as pl

from scheduler.reading import frames
from scheduler.reading.batches import FILE, Batch
from scheduler.slurm import tres

_WORDS = {"gpu": "GPUs", "memory": "memory", "node": "nodes", "billing": "billing units"}
# Old records mark a request per CPU with this bit, which later versions print as part of a size per node.
_PER_CPU = 2**31


def with_held(jobs: pl.DataFrame) -> pl.DataFrame:
    """Add the GPUs, GPU parts, nodes and memory (MiB) as `held_` columns, to jobs with `tres_` amounts."""
    generic = tres.with_amounts(tres.each_as_tres(jobs["gres_alloc"]).to_frame(), "gres_alloc")
    counted = ("gpu", *tres.SHARING)
    tracked = pl.any_horizontal(pl.col(f"tres_{name}") > 0 for name in counted)
    jobs = jobs.with_columns(
        **{
            f"held_{name}": pl.when(tracked)
            .then(f"tres_{name}")
            .otherwise(generic[f"tres_{name}"].fill_null(0))
            for name in counted
        },
        held_gpu_type=pl.when(tracked).then("tres_gpu_type").otherwise(generic["tres_gpu_type"]),
        held_node=pl.coalesce("tres_node", pl.col("num_nodes").clip(0, 2**24)),
    )
    requested = _requested_memory() if jobs["tres_mem"].has_nulls() else None
    return jobs.with_columns(held_memory=pl.coalesce("tres_mem", requested))


def _requested_memory() -> pl.Expr:
    """Return the MiB that a job asked for.

    Before 21.08 a request ends in `c`, per CPU, or `n`, per node. Zero asks for all that a node has.
    """
    text = pl.col("req_mem")
    each = frames.size(text.str.strip_chars_end("cn"), unit=2**20) / 2**20
    total = frames.whole(
        pl.when(text.str.ends_with("n") & (each >= _PER_CPU))
        .then((each - _PER_CPU) * pl.col("num_cpus"))
        .when(text.str.ends_with("n"))
        .then(each * pl.col("held_node"))
        .when(text.str.ends_with("c"))
        .then(each * pl.col("num_cpus"))
        .otherwise(each)
    )
    return pl.when(total.is_between(1, tres.MOST_MEMORY)).then(total)


def note_unshown(jobs: pl.DataFrame, given: set[str], batch: Batch) -> None:
    """Tell the batch which resources of its jobs count as none because the dump doesn't give them."""
    ran = jobs.filter(pl.col("start_time").is_not_null(), pl.col("elapsed").ne_missing(0))
    if ran.is_empty():
        return
    ran = with_held(ran).with_columns(generic=tres.each_as_tres(ran["gres_alloc"]))
    no_tres = pl.col("tres_alloc_str").is_null()
    unreadable = pl.col("gres_alloc").is_not_null() & pl.col("generic").is_null()
    asked = pl.col("gres_req").str.contains(tres.NAMES_GPUS)
    tests = {
        "gpu": (pl.col("held_gpu") == 0) & (unreadable if "gres_alloc" in given else no_tres | asked),
        "memory": pl.col("held_memory").is_null(),
        "node": pl.col("held_node").is_null(),
        "billing": pl.col("tres_billing").is_null(),
    }
    lists = pl.col("gres_alloc").filter(unreadable, pl.col("held_gpu") == 0)
    files = ran.with_columns(FILE, no_tres=no_tres, **tests).group_by("file")
    for found in files.agg(pl.col("no_tres", *tests).any(), unread=lists.first()).iter_rows(named=True):
        own, unshown = batch.of(found["file"]), [name for name in tests if found[name]]
        own.unshown |= frozenset(unshown)
        # Slurm had no billing units before 17.11, so no other dump of those jobs would do better.
        if words := [_WORDS[name] for name in unshown if name != "billing" or found["no_tres"]]:
            listed = " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
            own.warnings.append(
                f"The dump can't show the {listed} of some or all jobs. They count as none until a dump "
                "gives them in AllocTRES or, where Slurm doesn't track them, in AllocGRES and ReqMem."
            )
        if found["unread"]:
            own.warnings.append(f"The GPUs in AllocGRES '{found['unread'][:60]}' cannot be read.")
