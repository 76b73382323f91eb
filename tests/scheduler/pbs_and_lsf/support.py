"""Synthetic records of PBS and LSF, laid out as the public samples are."""

import json
from datetime import UTC, datetime

from django.apps import apps
from django.db import transaction

from tests.imports.support import MARCH_1, SAMPLES, load

HOUR = 3600
SYNTHETIC, OPENPBS = SAMPLES / "pbs/synthetic", SAMPLES / "pbs/openpbs"
PRO = {"exec_host": "a/0*4", "exec_vnode": "(a:ncpus=4:mem=8gb)", "run_count": 1}


def pbs(kind, number=1, start=MARCH_1, seconds=HOUR, *, offset=HOUR, **changes):
    """Return a record. `offset` is that of the server's zone. A change to None leaves a key out."""
    pairs = {"user": "user1", "group": "geo", "jobname": "job", "queue": "batch", "ctime": MARCH_1 - 60}
    pairs |= {
        "etime": MARCH_1 - 60,
        "start": start,
        "exec_host": "a/0-1",
        "Resource_List.walltime": "10:00:00",
    }
    if kind in "ER":
        pairs |= {"end": start + seconds, "Exit_status": 0, "resources_used.walltime": seconds}
    pairs |= {name.replace("__", "."): value for name, value in changes.items()}
    message = " ".join(f"{key}={value}" for key, value in pairs.items() if value is not None)
    return stamped(start + seconds * (kind != "S"), kind, number, message, offset=offset)


def stamped(moment, kind, number, message="", *, offset=HOUR):
    return (
        f"{datetime.fromtimestamp(moment + offset, UTC):%m/%d/%Y %H:%M:%S};{kind};{number}.server;{message}\n"
    )


def lsf(number=1, start=MARCH_1, seconds=HOUR, *, hosts=("a", "a"), slots=(), ran=None, **changes):
    """Return a record of version 10.1."""
    values = {"idx": 0, "status": 64, "reason": 0, "request": "", "project": "geo", "name": "job"}
    values |= {"user": "user1", "queue": "normal", "submitted": MARCH_1 - 60} | changes
    fields = [
        "JOB_FINISH",
        "10.1",
        (start or MARCH_1) + seconds,
        number,
        1000,
        0,
        1,
        values["submitted"],
        0,
        0,
        start,
    ]
    fields += [
        values["user"],
        values["queue"],
        "",
        "",
        "",
        "login",
        "/home",
        "",
        "",
        "",
        "1.1",
        0,
        len(hosts),
        *hosts,
    ]
    fields += [values["status"], 1.0, values["name"], 'echo "a \\" b', 1.5, 0.5, *[0] * 17]
    fields += [
        "",
        values["project"],
        0,
        1,
        "",
        "",
        values["idx"],
        2048,
        0,
        "",
        "",
        "",
        "",
        0,
        "",
        values["reason"],
    ]
    fields += ["", -1, "/user1", "", "", "", -1, "", "", 0, "", 0, "", "", 1, 1032, "0", 0, 36000, 0, 0]
    fields += [
        values["request"],
        "",
        -1,
        "",
        -1,
        0,
        "",
        0,
        0,
        "",
        seconds if ran is None else ran,
        "/home",
        0,
        "",
    ]
    fields += [*[0.0] * 5, len(slots), *slots, -1, 0, 0, 0]
    return (
        " ".join(
            '"{}"'.format(each.replace('"', '""')) if isinstance(each, str) else str(each) for each in fields
        )
        + "\n"
    )


def qstat(at, **jobs):
    """Return what `qstat -f -F json` prints for the jobs `j1`, `j2` and so on."""
    common = {"Job_Owner": "user1@login", "egroup": "geo", "queue": "batch", "ctime": printed(MARCH_1 - 60)}
    common |= {"Resource_List": {"ncpus": 2, "nodect": 1, "walltime": "10:00:00"}}
    listed = {
        f"{name[1:]}.server": common | {"Variable_List": {"TOKEN": "secret"}} | job
        for name, job in jobs.items()
    }
    document = {"timestamp": at, "pbs_version": "23.06.06", "pbs_server": "server"} | (
        {"Jobs": listed} if jobs else {}
    )
    return json.dumps(document, indent=4, separators=(",", ":")) + "\n"


def printed(moment):
    return datetime.fromtimestamp(moment, UTC).ctime()


PBSNODES = """n1
     state = job-exclusive
     np = 36
     ntype = cluster
     gpus = 4

n2
     state = down,offline
     np = 20
     ntype = cluster
     note = a fan
"""


def _run_model():
    """Import the model late, since the benchmarks import this module without setting Django up."""
    return apps.get_model("accounting", "Run")


def runs(*names):
    return sorted(_run_model().objects.values_list(*names), key=str)


def state():
    """Return all that loading decides about the runs."""
    fields = [field.name for field in _run_model()._meta.fields]
    own = set(fields) - {"id", "owner", "imported_by", "line", "cluster"}
    return runs(*sorted(own), "owner__user", "owner__queue", "owner__gpu_type")


def state_of(path):
    """Return what `state` would be if this file were loaded too."""
    with transaction.atomic():
        load(path)
        found = state()
        transaction.set_rollback(True)
    return found
