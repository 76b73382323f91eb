"""What a line that could not be read still says of its job."""

import csv
import re
from collections.abc import Callable
from contextlib import suppress

_GRID_ENGINE = re.compile(r"(?:[^:]*:){5}(\d+):(?:[^:]*:){27}[^:\d][^:]*:[^:]*:(\d+):", re.ASCII)
_JSON_NUMBER = r'"{}"\s*:\s*(\d+)\s*[,}}]'
_PBS = re.compile(r"[^;]*;([A-Za-z]);(\d+(?:\[\d+\]|-\d+)?[.@][^;]*);", re.ASCII)
_LSF_NUMBER, _LSF_LISTS, _LSF_INDEX = 3, 22, 29


def names_job(text: str, *, job_id: str, job_number: int, mirror: str) -> bool | None:
    """Whether the line is of this job and array task, or None if it doesn't show."""
    # The record of a job's end doesn't make up for one of LSF's resizes.
    if text.startswith('"JOB_RESIZE"'):
        return False
    if mirror in _READERS and (found := _READERS[mirror](text)):
        return found == job_id
    if re.search(rf"(?<![\w+.-]){re.escape(job_id)}(?![\w+\[-])", text):
        return True
    is_another_task = re.search(rf"(?<![\w+.-]){job_number}[_+\[]\d+(?!\w)", text)
    return False if is_another_task else None


def is_open(text: str, *, state: str) -> bool:
    """Whether the line surely tells of no end. `state` is that of the open run that it may be."""
    if found := _PBS.match(text):
        return found[1] in "ST"
    return len(state) > 1 and bool(re.search(rf"\b{re.escape(state)}\b", text, re.IGNORECASE))


def _grid_engine(text: str) -> str | None:
    if found := _GRID_ENGINE.match(text):
        number, task = found.groups()
    elif found := re.search(_JSON_NUMBER.format("job_number"), text):
        number, given = found[1], re.search(_JSON_NUMBER.format("task_number"), text)
        task = given[1] if given else "0"
    else:
        return None
    return number if task == "0" else f"{number}.{task}"


def _lsf(text: str) -> str | None:
    with suppress(IndexError, ValueError, csv.Error):
        fields, at = next(csv.reader([text], delimiter=" ", skipinitialspace=True)), _LSF_LISTS
        # The hosts that were asked for, and those that ran it, each follow their count.
        for _ in range(2):
            at += 1 + int(fields[at])
        number, index = int(fields[_LSF_NUMBER]), int(fields[at + _LSF_INDEX])
        return f"{number}[{index}]" if index > 0 else str(number)
    return None


def _pbs(text: str) -> str | None:
    return found[2] if (found := _PBS.match(text)) else None


# These keep a job's id in a known place. The first two keep a task's number apart from it.
_READERS: dict[str, Callable[[str], str | None]] = {"GEJob": _grid_engine, "LSFJob": _lsf, "PBSJob": _pbs}
