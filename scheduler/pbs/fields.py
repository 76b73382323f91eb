"""PBS's mirror: its columns, the keys that fill them, and how the records of one attempt merge."""

from collections.abc import Sequence

import polars as pl

from scheduler.tables import FINISHED, Kind, Side, Table, all_of, old, winner

# These are read for what they add up to, and are not stored.
OTHER_COUNTS = ("ncpus", "procs", "gpus", "mppwidth", "mppdepth", "mppnppn", "mppnodect")
KEYS = {
    **{"user_name": "user", "group_name": "group", "account": "account", "project": "project"},
    **{"job_name": "jobname", "queue": "queue", "reservation": "resvID", "run_count": "run_count"},
    **{"ctime": "ctime", "etime": "etime", "start_time": "start", "end_time": "end", "owner": "owner"},
    **{"exit_status": "Exit_status", "exec_host": "exec_host", "exec_vnode": "exec_vnode"},
    **{
        f"req_{name}": f"Resource_List.{name}"
        for name in ("select", "nodes", "ngpus", "mem", "pmem", "walltime")
    },
    **{f"asked_{name}": f"Resource_List.{name}" for name in (*OTHER_COUNTS, "gres", "gpu_type")},
    "asked_tasks": "Resource_Request_2.0",
    **{f"used_{name}": f"resources_used.{name}" for name in ("walltime", "cput", "mem")},
}
DURATIONS = ("req_walltime", "used_walltime", "used_cput")  # seconds
SIZES = ("req_mem", "req_pmem", "used_mem")  # bytes
GIVEN = {
    **all_of(Kind.NAME, "user_name group_name project queue reservation"),
    **all_of(Kind.TEXT, "account job_name exec_host exec_vnode req_select req_nodes"),
    **all_of(Kind.TIME, "ctime etime start_time end_time"),
    **dict.fromkeys(("exit_status", "run_count", "req_ngpus", *DURATIONS, *SIZES), Kind.INTEGER),
}
COLUMNS = {
    **all_of(Kind.NAME, "job_id record_type"),  # the type is that of the record which got furthest
    **all_of(Kind.INTEGER, "job_number array_index"),
    **GIVEN,
    # What the lists of hosts, or else the request, add up to.
    **all_of(Kind.INTEGER, "cores gpus node_count memory req_cores req_gpus"),
    "hosts": Kind.TEXT,
    "gpu_type": Kind.NAME,
    # The line's local stamp as if it were UTC: of an S, and of Torque's empty R, which has no other time.
    **all_of(Kind.TIME, "start_stamp requeue_stamp"),
    "event": Kind.NAME,  # an `Event`; null for an attempt, and for the empty R
    "event_stamp": Kind.TIME,
    "stamp_in_zone": Kind.TIME,  # any of those stamps, read in the cluster's zone
    "end_offset": Kind.INTEGER,  # of the server's zone at the end, where the cluster's zone doesn't fit
    "vnodes_length": Kind.INTEGER,  # of an event's exec_vnode; it orders releases within one second
    "stated_end": Kind.TIME,
    **all_of(Kind.TEXT, "stated_by stated_reason"),
    "known_until": Kind.TIME,  # the record shows that the log has come this far
    "open_until": Kind.TIME,  # while its end is unknown, the furthest that it can count
}
# Where a whole record lacks one of these, the job had none. An earlier reading may have been a user's text.
_OPTIONAL = ("account", "project", "exec_vnode", "gpus", "memory")


def _is_whole(side: Side) -> pl.Expr:
    return side("queue").is_not_null() & side("hosts").is_not_null()


class _Jobs(Table):
    model = "PBSJob"
    columns = COLUMNS
    key = (
        "job_number",
        "array_index",
        "ctime",
        "start_time",
        "requeue_stamp",
        "event",
        "event_stamp",
        "vnodes_length",
    )
    start, end = "start_time", "end_time"

    def progress(self, side: Side) -> pl.Expr:
        """Rank a record. A job that was requeued and then deleted has an E with the start of its R."""
        has_usage = side("used_walltime").is_not_null().cast(pl.Int64)
        ended = FINISHED + 2 * has_usage + (side("record_type") == "E")
        return pl.when(side("end_time").is_null()).then(side("start_stamp").fill_null(0)).otherwise(ended)

    def latest(self, records: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
        """Take each field from the furthest version that has it, since a repeated record may lack fields."""
        repeated = records.select(key).is_duplicated()
        if not repeated.any():
            return records
        ranked = records.filter(repeated).sort(self.progress(pl.col), "line")
        merged = ranked.group_by(key).agg(
            pl.exclude("known_until", "open_until").drop_nulls().last(),
            pl.max("known_until"),
            pl.last("open_until"),
        )
        return pl.concat([records.filter(~repeated), merged.select(records.columns)]).sort("line")

    def merged(self, name: str) -> pl.Expr:
        if name == "known_until":
            return pl.max_horizontal(name, old(name))
        if name in _OPTIONAL:
            is_whole = pl.when("_wins").then(_is_whole(pl.col)).otherwise(_is_whole(old))
            return pl.when(is_whole).then(winner(name)).otherwise(super().merged(name))
        return winner(name) if name == "open_until" else super().merged(name)


JOBS = _Jobs()
