"""Turns the text of `sacct`'s columns into typed fields."""

from collections import defaultdict
from zoneinfo import ZoneInfo

import polars as pl

from scheduler.reading import frames, localtime
from scheduler.reading.batches import FILE, Batch
from scheduler.slurm import ids
from scheduler.slurm.fields import settle_times
from scheduler.slurm.sacct.columns import COUNTED, NUMBERS, STRINGS, TIMES, UNSET, seconds

_FREE_TEXT = ("JobName", "Comment", "SubmitLine")
# An account or a user may really be called `none`.
_NAMES = ("Cluster", "User", "Group", "Account", "Partition", "QOS", "State")
_UNSET = f"(?i-u)^(?:{'|'.join(map(pl.escape_regex, UNSET))})$"


def typed(rows: pl.DataFrame, zone: ZoneInfo, batch: Batch) -> pl.DataFrame:
    """Return jobs and steps under their mirrors' names. Unreadable rows join the batch's rejects."""
    titles = [title for title in rows.columns if title not in ("line", "text")]
    rows = rows.with_columns(pl.col(title).str.strip_chars() for title in titles if title not in _FREE_TEXT)
    if "NodeList" in titles:
        rows = rows.with_columns(none_assigned=pl.col("NodeList").str.contains("(?i-u)^none assigned$"))
    rows = rows.with_columns(_unless_unset(title) for title in titles)
    rows = rows.with_columns(
        pl.lit(None, pl.String).alias(title) for title in ("JobID", "JobIDRaw", *TIMES) if title not in titles
    )
    rows = _with_numbers(rows, batch)
    problems = _id_problems(rows, titles) + _number_problems(titles)
    for title, name in TIMES.items():
        rows = localtime.read_times(rows, title, name, zone)
        problems += localtime.unreadable(title, name, zone)
    printed, raw = (pl.col(title).str.splitn(".", 2).struct for title in ("JobID", "JobIDRaw"))
    # The dots that mark a shortened list of tasks don't start a step.
    is_list = pl.col("JobID").str.contains("[", literal=True).fill_null(False)
    rows = frames.sift(rows, problems, batch.rejects).with_columns(
        *(pl.col(title).alias(name) for title, (name, _, _) in STRINGS.items() if title in titles),
        printed_id=pl.when(is_list).then("JobID").otherwise(printed.field("field_0")),
        job_id=raw.field("field_0").cast(pl.Int64, strict=False),
        step_id=pl.when(~is_list).then(pl.coalesce(printed.field("field_1"), raw.field("field_1"))),
    )
    return settle_times(rows)


def _unless_unset(title: str) -> pl.Expr:
    text = pl.col(title)
    unset = text == "" if title in (*_FREE_TEXT, *_NAMES) else text.str.contains(_UNSET)
    return pl.when(~unset).then(text)


def _with_numbers(rows: pl.DataFrame, batch: Batch) -> pl.DataFrame:
    sources, parsed = defaultdict(list), []
    for title, (name, parse, _) in NUMBERS.items():
        if title in rows:
            # Most columns repeat a few values, so each is parsed once.
            texts = rows[title].drop_nulls().unique().to_frame()
            values = texts.select(parse(pl.col(title))).to_series()
            parsed.append(
                pl.col(title)
                .replace_strict(texts[title], values, default=None, return_dtype=values.dtype)
                .alias(f"_{title}")
            )
            sources[name].append(f"_{title}")
            if values.null_count() and title not in COUNTED:
                unread = rows.filter(pl.col(title).is_in(texts[title].filter(values.is_null()).implode()))
                batch.warn_of(unread, f"Some values of {title} cannot be read, and are left empty.")
    rows = rows.with_columns(parsed)
    return rows.with_columns(pl.coalesce(columns).alias(name) for name, columns in sources.items())


def _number_problems(titles: list[str]) -> list[frames.Problem]:
    problems: list[frames.Problem] = []
    for title, (_, parse, _) in NUMBERS.items():
        if title in COUNTED and title in titles:
            complaint = "is not a duration" if parse is seconds else "is not a whole number"
            is_unread = pl.col(title).is_not_null() & pl.col(f"_{title}").is_null()
            problems.append((is_unread, frames.quoting(title, title, complaint)))
    return problems


def _id_problems(rows: pl.DataFrame, titles: list[str]) -> list[frames.Problem]:
    either = pl.coalesce("JobID", "JobIDRaw")
    problems: list[frames.Problem] = [(either.is_null(), "it has no job id")]
    for title, shape in (("JobID", ids.SHAPE), ("JobIDRaw", r"[0-9]{1,10}(?:\.[\w+-]+)?")):
        misfits = ~pl.col(title).str.contains(f"^(?:{shape})$")
        problems.append((misfits, frames.quoting(title, title, "is no job id")))
    if "User" in titles:
        nobody = pl.all_horizontal(pl.col(t).is_null() for t in ("User", "Group", "Partition") if t in titles)
        reason = "it has a job's id but, like a step, no user; a spreadsheet turns the step 12.0 into 12"
        problems.append((nobody & ~either.str.contains(".", literal=True), reason))
        # A real step has no user, or stands with its job.
        reason = "is a step's, but like a job it has a user; a spreadsheet or pandas turns 41 into 41.0"
        for title in ("JobID", "JobIDRaw"):
            text, given = pl.col(title), rows.select("line", FILE, "User", title)
            decimals = given.filter(pl.col("User").is_not_null(), text.str.contains(r"^[0-9]+\.0+$"))
            if len(decimals):
                jobs = decimals.with_columns(text.str.replace(r"\.0+$", ""))
                alone = jobs.join(given, on=["file", title], how="anti")["line"]
                problems.append(
                    (pl.col("line").is_in(alone.implode()), frames.quoting("its id", title, reason))
                )
    return problems
