"""Tells whether the last field of a dump with no final newline may have been cut."""

import re
from collections.abc import Mapping

import polars as pl

from scheduler.slurm import states
from scheduler.slurm.fields import WHOLE_TIME
from scheduler.slurm.sacct.columns import COUNTED, TIMES

# A run's figures or its owner depend on these.
USED = COUNTED | {
    *("NNodes", "AllocNodes", "NodeList", "ReqMem", "ReqGRES", "WCKey", "UID", "GID", "Eligible"),
    *("Timelimit", "TimelimitRaw", "TotalCPU", "MaxRSS", "TRESUsageInTot"),
}
# No shorter piece of such a value has its shape.
_WHOLE = {
    **dict.fromkeys(TIMES, WHOLE_TIME),
    **dict.fromkeys(("Elapsed", "Suspended", "Timelimit"), r"[\d-]+:\d\d:\d\d|UNLIMITED|Partition_Limit"),
    "TotalCPU": r"[\d-]+:\d\d:\d\d|.*\.\d{3}",
    "State": f"(?:{'|'.join(states.OUTCOMES)})(?: by \\d+)?",
    "NodeList": r"None assigned|[^,]*\[[^\[]*\]",
}
_REPEATED = {"NCPUS": "cpu", "AllocCPUS": "cpu", "NNodes": "node", "AllocNodes": "node"}


def may_be_cut(title: str, rows: pl.DataFrame) -> bool:
    """Of the last of these rows, which have each column's text."""
    if title not in USED:
        return False
    row: Mapping[str, str] = rows.row(-1, named=True)
    value, resources = row[title].strip(), row.get("AllocTRES") or ""
    if title in _REPEATED:
        return f"{_REPEATED[title]}={value}" not in resources.split(",")
    if title == "AllocTRES":
        return not _ends_with_all_nodes(value, rows[title])
    return not (title in _WHOLE and re.fullmatch(_WHOLE[title], value))


def _ends_with_all_nodes(resources: str, others: pl.Series) -> bool:
    """Where every list ends with its nodes, a further digit would give more nodes than CPUs."""
    counts = re.search(r"(?:^|,)cpu=(\d{1,9}),(?:.*,)?node=(\d{1,9})$", resources)
    lists = others.filter(others != "")
    is_usual = len(lists) > 1 and lists.str.contains(r",node=\d+$").all()
    return bool(is_usual and counts and int(counts[2]) * 10 > int(counts[1]))
