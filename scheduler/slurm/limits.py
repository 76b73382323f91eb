"""The `sacctmgr` commands that hold an account's new jobs back, and let them go again.

`GrpJobs=0` keeps jobs waiting, and leaves running ones alone. It binds the accounts below as well. Slurm
does not look at it for a job whose QOS, or whose partition's QOS, has a `GrpJobs` of its own.
"""

import re
from typing import NamedTuple

HELD = "0"
QOS_LISTING = ["-nP", "show", "qos", "format=Name,GrpJobs"]


class Association(NamedTuple):
    parent: str
    limit: str  # its GrpJobs; empty for none
    users: dict[str, str]  # with the QOS that each may use


def change(*, cluster: str, account: str, hold: bool) -> list[str]:
    where = ["where", f"name={account}", f"cluster={cluster}"]
    return ["-i", "modify", "account", *where, "set", f"GrpJobs={HELD if hold else -1}"]


def listing(cluster: str) -> list[str]:
    columns = "format=Account,User,ParentName,GrpJobs,QOS"
    return ["-nP", "show", "assoc", "where", f"cluster={cluster}", columns]


def associations(answer: str) -> dict[str, Association]:
    """Return each account's association, from the answer to `listing`."""
    rows = _rows(answer, 4)
    found = {name: Association(parent, limit, {}) for name, user, parent, limit, *_ in rows if not user}
    for name, user, _, _, *qos in rows:
        if user and name in found:
            # A user can have an association for each partition.
            known = found[name].users.get(user, "").split(",")
            found[name].users[user] = ",".join(sorted({*known, *"".join(qos).split(",")} - {""}))
    return found


def defeating_qos(answer: str) -> dict[str, str]:
    """Return the `GrpJobs` of each QOS under which a held account's jobs start, from `QOS_LISTING`."""
    return {name: limit for name, limit, *_ in _rows(answer, 2) if limit not in ("", HELD)}


def partition_listing(cluster: str) -> list[str]:
    """Return the arguments of `scontrol`."""
    return [f"--clusters={cluster}", "--all", "--oneliner", "show", "partition"]


def partition_qos(answer: str) -> dict[str, str]:
    """Return each partition's own QOS, from the answer to `partition_listing`."""
    return dict(re.findall(r"^PartitionName=(\S+) .* QoS=(\S+)", answer, re.MULTILINE))


def _rows(answer: str, width: int) -> list[list[str]]:
    return [row for line in answer.splitlines() if len(row := line.split("|")) >= width]
