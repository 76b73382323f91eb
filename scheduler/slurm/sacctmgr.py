"""Reads `sacctmgr -P show event` and `show assoc`."""

import re
from collections.abc import Iterator

import polars as pl

from scheduler import facts
from scheduler.limits import Refused
from scheduler.reading import frames, localtime
from scheduler.reading.batches import Batch, ReadOptions
from scheduler.reading.delimited.layout import SPACES, Column, Holds, Vocabulary
from scheduler.reading.delimited.reader import Rows, read_rows
from scheduler.reading.text import Text
from scheduler.slurm import tres
from scheduler.slurm.fields import WHOLE_TIME
from scheduler.tables import Kind, all_of

_TIME = f"{localtime.SHAPE}|Unknown"
EVENTS = Vocabulary(
    titles={
        "cluster": Column("cluster"),
        "nodename": Column("node", counts=True),
        **dict.fromkeys(["timestart", "start"], Column("start", _TIME, counts=True)),
        **dict.fromkeys(["timeend", "end"], Column("end", _TIME, counts=True)),
        "state": Column("state", r"[A-Z_+*~#$@%!^-]+"),
        "reason": Column("reason", holds=Holds.TEXT),
        "tres": Column("tres", r"\S*=\S*", Holds.COMMAS),
        **dict.fromkeys(["user", "duration", "event", "cluster nodes"], Column()),
    },
    marker=r"(?i)^[^0-9]*\bnode[ _-]?name\b[^0-9=]*$",
    suffices=lambda titles: "nodename" in titles and bool(titles & {"timestart", "start"}),
)
_LIMITS = """share priority grpjobs grptres grpsubmit grpwall grptresmins maxjobs maxtres maxtrespernode
    maxsubmit maxwall maxtresmins qos grptresrunmins partition id"""
ASSOCIATIONS = Vocabulary(
    titles={
        **{title: Column(holds=Holds.COMMAS) for title in [*_LIMITS.split(), "def qos"]},
        "cluster": Column("cluster"),
        "account": Column("name"),
        "user": Column("user"),
        **dict.fromkeys(["par name", "parentname"], Column("parent")),
    },
    marker=r"(?i)^[^0-9]*\baccount\b[^0-9=]*$",
    suffices=lambda titles: "account" in titles and bool(titles & {"share", "par name", "parentname"}),
)


def recognises_events(head: str, options: ReadOptions) -> bool:
    return EVENTS.first_header(head) is not None


def recognises_associations(head: str, options: ReadOptions) -> bool:
    return ASSOCIATIONS.first_header(head) is not None


def read_events(text: Text, options: ReadOptions) -> Iterator[Batch]:
    for rows in _tables(text, EVENTS):
        if "end" not in rows.frame:
            raise Refused("The events have no end. Add End to sacctmgr's format.")
        if rows.open_column not in ("", "reason") and not re.fullmatch(
            WHOLE_TIME, rows.frame[rows.open_column][-1]
        ):
            rows.reject_last()
        batch = Batch(rejects=rows.rejects, warnings=rows.warnings)
        events = frames.complete(rows.frame, all_of(Kind.TEXT, "cluster state reason tres"))
        events = events.with_columns(
            pl.col("cluster", "node", "start", "end").str.strip_chars().replace(["", "Unknown"], None)
        )
        problems: list[frames.Problem] = [(pl.col("start").is_null(), "it has no start")]
        for source, target in (("start", "started_at"), ("end", "ended_at")):
            events = localtime.read_times(events, source, target, options.zone)
            problems += localtime.unreadable(source, target, options.zone)
        start, end = pl.col("started_at"), pl.col("ended_at")
        events = events.with_columns(ended_at=pl.when(end < start).then("ended_at_last").otherwise(end))
        events = frames.sift(events, [*problems, (end < start, "it ends before it starts")], batch.rejects)
        events = tres.with_amounts(events, "tres").rename({"tres_cpu": "cores", "tres_gpu": "gpus"})
        # A node that saves power, or is yet to be installed, isn't broken.
        state = pl.col("state")
        planned = state.str.contains("POWER|FUTURE|~") & ~state.str.contains("DRAIN|^DOWN")
        events = events.with_columns(pl.when(~planned.fill_null(False)).then(pl.col("node", "cores")))
        facts.add(batch, facts.OUTAGES, events.to_dicts())
        text.hold_back(batch, rows.unterminated_line)
        yield batch


def read_associations(text: Text, options: ReadOptions) -> Iterator[Batch]:
    above: list[tuple[int, str]] = []
    for rows in _tables(text, ASSOCIATIONS):
        # A user's row gives only its account.
        is_user = rows.open_column and "user" in rows.frame and rows.frame["user"][-1]
        if rows.open_column and not (is_user and rows.open_column in ("user", "parent")):
            rows.reject_last()
        batch, accounts = Batch(rejects=rows.rejects, warnings=rows.warnings), list[frames.Row]()
        # With the option `tree`, depth shows as indentation.
        is_indented = rows.frame["name"].str.starts_with(" ").any()
        named = frames.sift(
            rows.frame, [(pl.col("name").str.strip_chars() == "", "it has no account")], batch.rejects
        )
        for row in named.to_dicts():
            name, parent = row["name"].strip(), row.get("parent")
            if row.get("user"):
                parent = None
            elif parent is None and is_indented:
                depth = len(row["name"]) - len(row["name"].lstrip())
                above = [*(entry for entry in above if entry[0] < depth), (depth, name)]
                parent = above[-2][1] if len(above) > 1 else ""
            accounts.append(row | {"name": name, "parent": parent and parent.strip()})
        if len(accounts) > 1 and "parent" not in rows.frame and not is_indented:
            batch.warnings.append(
                "The associations don't show their parents. For the tree, load the output of: "
                "sacctmgr -P show assoc format=Cluster,Account,User,ParentName"
            )
        facts.add(batch, facts.ACCOUNTS, accounts)
        text.hold_back(batch, rows.unterminated_line)
        yield batch


def _tables(text: Text, vocabulary: Vocabulary) -> Iterator[Rows]:
    header = vocabulary.first_header(text.head)
    if header is None or header.delimiter == SPACES:
        raise Refused("Run sacctmgr with -P and its header: in columns, it cuts long values.")
    return read_rows(text, vocabulary)
