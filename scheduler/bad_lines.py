"""Reads what a rejected line still says of its job, so that a later load can be seen to mend it."""

import re

from scheduler.gridengine import accounting as gridengine
from scheduler.lsf import accounting as lsf
from scheduler.pbs import accounting as pbs

# These mirrors' logs keep a job's id in a known place. The first two keep a task's number apart from it.
_FIND_JOB_ID = {"GEJob": gridengine.job_id_in, "LSFJob": lsf.job_id_in, "PBSJob": pbs.job_id_in}


def names_job(text: str, *, job_id: str, job_number: int, mirror: str) -> bool | None:
    """Tell whether the line is of this job and array task. Return None if the line doesn't show."""
    if mirror in _FIND_JOB_ID and (found := _FIND_JOB_ID[mirror](text)) is not None:
        return found == job_id
    if re.search(rf"(?<![\w+.-]){re.escape(job_id)}(?![\w+\[-])", text):
        return True
    is_another_task = re.search(rf"(?<![\w+.-]){job_number}[_+\[]\d+(?!\w)", text)
    return False if is_another_task else None


def is_open(text: str, *, state: str) -> bool:
    """Tell whether the line surely reports no end. `state` is that of the open run that it may describe."""
    if found := pbs.JOB_LINE.match(text):
        return found["type"] in "ST"
    return len(state) > 1 and bool(re.search(rf"\b{re.escape(state)}\b", text, re.IGNORECASE))
