"""The columns of PBS's mirror, and the keys of an accounting record that fill them."""

from scheduler.columns import Kind, all_of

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
