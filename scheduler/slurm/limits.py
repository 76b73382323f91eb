"""The `sacctmgr` commands that hold an account's new jobs back, and let them go again.

`GrpJobs=0` keeps jobs waiting, and leaves running ones alone. It binds the accounts below as well.
"""

from typing import NamedTuple

HELD = "0"


class Association(NamedTuple):
    parent: str
    limit: str  # its GrpJobs; empty for none


def change(*, cluster: str, account: str, hold: bool) -> list[str]:
    where = ["where", f"name={account}", f"cluster={cluster}"]
    return ["-i", "modify", "account", *where, "set", f"GrpJobs={HELD if hold else -1}"]


def listing(cluster: str) -> list[str]:
    return ["-nP", "show", "assoc", "where", f"cluster={cluster}", "format=Account,User,ParentName,GrpJobs"]


def associations(answer: str) -> dict[str, Association]:
    """Return each account's association, from the answer to `listing`."""
    rows = (line.split("|") for line in answer.splitlines())
    return {row[0]: Association(*row[2:]) for row in rows if len(row) == 4 and not row[1]}
