"""What a job held: from its lists of hosts and vnodes, or from its request."""

import re

import polars as pl

from scheduler.pbs.fields import OTHER_COUNTS
from scheduler.reading import frames
from scheduler.runs import gpu_counts, spell_gpu_types


def size(text: pl.Expr) -> pl.Expr:
    """Parse a size as bytes. A word has eight."""
    word = pl.when(text.str.ends_with("w")).then(8).otherwise(1)
    return frames.size(text.str.strip_chars_end("bBw")) * word


def host_of(vnode: str) -> str:
    return re.sub(r"\[\d+\]$", "", vnode)


def with_held(jobs: pl.DataFrame) -> pl.DataFrame:
    """Add `cores`, `gpus`, `memory`, `node_count`, `hosts`, `req_cores`, `req_gpus` and `gpu_type`.

    Each is null if it is not given. A list that can't be read gives cores below zero.
    """
    for column, totals in (
        ("exec_host", _sum_hosts),
        ("exec_vnode", _sum_vnodes),
        ("req_select", _sum_select),
        ("req_nodes", _sum_nodes),
    ):
        parts = jobs.lazy().select(pl.col(column).drop_nulls().unique())
        parts = parts.with_columns(part=pl.col(column).str.split("+")).explode("part")
        jobs = jobs.join(totals(parts).collect(), on=column, how="left", maintain_order="left")
    counts = [f"asked_{name}" for name in OTHER_COUNTS]
    jobs = jobs.with_columns(_number(pl.col(name).str.extract("^([0-9]{1,7})(?::|$)")) for name in counts)
    listed = pl.coalesce(
        pl.when(pl.col("vnode_cores") != 0).then("vnode_cores"),
        # Vnodes that name no cores leave one slot, or none, in exec_host.
        pl.when(
            pl.col("exec_vnode").is_not_null(), pl.col("slots").is_between(0, pl.col("asked_ncpus"))
        ).then("asked_ncpus"),
        "slots",
    )
    # On a Cray the lists name only the login node that launched the job.
    width = pl.col("asked_mppwidth")
    wide = width * pl.col("asked_mppdepth").fill_null(1).clip(1)
    is_cray = (listed >= 0) & (wide > listed)
    cray_nodes = pl.coalesce("asked_mppnodect", (width - 1) // pl.col("asked_mppnppn").clip(1) + 1, 0)
    jobs = jobs.with_columns(
        cores=pl.when(is_cray).then(wide).otherwise(listed),
        node_count=pl.when(is_cray).then(cray_nodes).otherwise("node_count"),
        hosts=pl.when(is_cray).then(pl.lit("")).otherwise("hosts"),
        req_cores=pl.coalesce(wide, "select_cores", "nodes_cores", "asked_procs", "asked_ncpus"),
    )
    counted = jobs["select_types"]
    spelt = {each: spell_gpu_types(gpu_counts(each)) for each in counted.drop_nulls().unique()}
    # Where no chunk names a type, the spelling is empty.
    types = counted.replace(spelt).replace("", None)
    return jobs.with_columns(req_gpus=_asked_gpus(), gpu_type=pl.coalesce(types, "asked_gpu_type"))


def _asked_gpus() -> pl.Expr:
    """Take the largest of the ways to ask, so that a pair typed into a resource can't hide a request."""
    gres = _number(pl.col("asked_gres").str.extract("(?:^|[+%,])gpus?[:=]([0-9]{1,7})"))
    nodes = pl.coalesce("node_count", "nodes_count", 1)
    places = pl.when(pl.col("req_nodes").is_null()).then("asked_procs").fill_null(nodes)
    tasks, gpus = (_number(pl.element().str.extract(f"{name}=([0-9]{{1,7}})")) for name in ("tasks", ":gpus"))
    of_tasks = pl.col("asked_tasks").str.split("-L ").list.eval(tasks * gpus).list.sum()
    return pl.max_horizontal(
        "req_ngpus",
        "nodes_gpus",
        pl.when(of_tasks > 0).then(of_tasks),
        pl.max_horizontal("asked_gpus", gres) * places,
    )


def _number(text: pl.Expr) -> pl.Expr:
    """Parse a count. Text that is no count gives a number far below zero."""
    number = text.cast(pl.Int64, strict=False)
    return pl.when(number.is_between(0, 2**24)).then(number).when(text.is_not_null()).then(-(2**36))


def _named(name: str) -> pl.Expr:
    return pl.col("part").str.extract(rf"(?:^|:){name}=([^:)#]*)")


def _total(amount: pl.Expr) -> pl.Expr:
    return pl.when(amount.count() > 0).then(amount.sum())


def _sum_hosts(parts: pl.LazyFrame) -> pl.LazyFrame:
    """Count each list's slots and hosts: `a/0*4` is four slots, `a/7` one, and `a/0-1,5` three."""
    parts = parts.with_columns(
        pl.col("part").str.splitn("/", 2).struct.rename_fields(["host", "part"])
    ).unnest("part")
    parts = parts.with_columns(pl.col("part").fill_null("0").str.split(",")).explode("part")
    span, times = (pl.col("part").str.splitn(mark, 2).struct for mark in "-*")
    slots = pl.coalesce(
        _number(times[1]), _number(span[1]) - _number(span[0]).abs() + 1, _number(span[0]).clip(None, 0) + 1
    )
    hosts = parts.group_by("exec_host", "host", maintain_order=True).agg(slots=slots.sum())
    weighed = pl.format("{}*{}", "host", pl.col("slots").clip(1, 10**6))
    return (
        hosts.with_columns(weighed=weighed)
        .group_by("exec_host")
        .agg("host", "weighed", pl.sum("slots"), node_count=pl.len(), even=pl.min("slots") == pl.max("slots"))
        .select(
            "exec_host",
            "slots",
            "node_count",
            hosts=pl.when("even").then("host").otherwise("weighed").list.join(","),
        )
    )


def _sum_vnodes(parts: pl.LazyFrame) -> pl.LazyFrame:
    amounts = parts.with_columns(
        c=_number(_named("ncpus")), g=_number(_named("ngpus")), m=size(_named("mem"))
    )
    return amounts.group_by("exec_vnode").agg(
        vnode_cores=_total(pl.col("c")), gpus=_total(pl.col("g")), memory=_total(pl.col("m").clip(0, 2**50))
    )


def _count() -> pl.Expr:
    return pl.col("part").str.extract(r"^(\d{1,7})(?:[:#]|$)").cast(pl.Int64, strict=False).fill_null(1)


def _sum_select(parts: pl.LazyFrame) -> pl.LazyFrame:
    cores = parts.with_columns(select_cores=_count() * _number(_named("ncpus")).fill_null(1))
    kind, gpus = _named("gpu_type").str.strip_chars("\"'").fill_null(""), _count() * _number(_named("ngpus"))
    return (
        cores.with_columns(counted=pl.when(gpus > 0).then(pl.format("{}={}", kind, gpus)))
        .group_by("req_select")
        .agg(pl.sum("select_cores"), select_types=pl.col("counted").str.join(","))
    )


def _sum_nodes(parts: pl.LazyFrame) -> pl.LazyFrame:
    amounts = parts.with_columns(
        n=_count(), c=_count() * _number(_named("ppn")).fill_null(1), g=_count() * _number(_named("gpus"))
    )
    return amounts.group_by("req_nodes").agg(
        nodes_count=pl.sum("n"), nodes_cores=pl.sum("c"), nodes_gpus=_total(pl.col("g"))
    )
