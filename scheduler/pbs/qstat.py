"""Reads `qstat -f -F json` as a snapshot of the queue, with the scheduler's estimates."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from dateutil import parser

from scheduler import facts
from scheduler.limits import Refused
from scheduler.pbs import documents, resources
from scheduler.pbs.accounting import ID
from scheduler.pbs.documents import count, word
from scheduler.reading import hostlist
from scheduler.reading.batches import Batch, ReadOptions, Reject
from scheduler.reading.jsontext import as_text
from scheduler.reading.text import Text

_RUNNING, _WAITING = {*"RESU"}, {*"QHWT"}
_REASONS = {"H": "Held", "W": "BeginTime"}


def recognises(head: str, options: ReadOptions) -> bool:
    """Recognise the JSON of `qstat`, which has no `Jobs` if the queue is empty."""
    return bool(re.match(r'\s*\{[^{]*"pbs_version"[^{]*(?:"Jobs"\s*:|\}\s*$)', head[:4096]))


def read(text: Text, options: ReadOptions) -> Iterator[Batch]:
    document, batch = documents.document(text), Batch()
    moment = {"observed_at": options.observation(count(document, "timestamp"))}
    moment |= {"tells_start_at": True, "tells_reason": True}
    if not isinstance(jobs := document.get("Jobs", {}), dict):
        raise Refused("Jobs is not an object, as qstat prints it.")
    rows = []
    for place, (job_id, job) in enumerate(jobs.items(), 1):
        # Only the id is kept of a bad job, since the rest may hold its environment.
        name = as_text(job_id) or ""
        try:
            if word(job, "job_state") in _RUNNING | _WAITING:
                rows.append({"line": place, "text": name, **moment, **_row(name, job, options.zone)})
        except (ValueError, OverflowError) as error:
            batch.rejects.append(Reject(place, f"job {place} of the file can't be read: {error}", name))
    facts.add(batch, facts.QUEUE, rows)
    if batch.records[facts.QUEUE].is_empty():
        facts.add(batch, facts.QUEUE, [{"line": 1, "text": "", **moment}])
    yield batch


def _row(job_id: str, job: Any, zone: ZoneInfo) -> dict[str, Any]:
    if not (match := re.match(ID, job_id)):
        raise ValueError("its id is not a job's")
    state = word(job, "job_state") or ""
    running = state in _RUNNING
    # An estimate outlives the start, and means nothing for a job that is held.
    plan = job if running else job.get("estimated") if state == "Q" else None
    start = _time(word(plan, "stime" if running else "start_time"), zone)
    vnodes = re.findall(r"(?:^|[(+])([^:()+]+):", word(plan, "exec_vnode") or "")
    limit = re.fullmatch(r"([0-9]{1,6}):([0-9]{2}):([0-9]{2})", word(job, "Resource_List.walltime") or "")
    return {
        **dict.fromkeys(("job_id", "printed_id"), job_id),
        "job_number": int(match[1]),
        "user": word(job, "euser") or (word(job, "Job_Owner") or "").partition("@")[0],
        "unix_group": word(job, "egroup") or "",
        "account": "",  # It would be taken for the group.
        "partition": word(job, "queue") or "",
        "reason": _REASONS.get(state, ""),
        "cores": count(job, "Resource_List.ncpus"),
        "node_count": count(job, "Resource_List.nodect"),
        "priority": count(job, "Priority"),
        "submitted_at": _time(word(job, "ctime"), zone),
        "start_at": start,
        "end_at": start and limit and start + int(limit[1]) * 3600 + int(limit[2]) * 60 + int(limit[3]),
        "nodes": hostlist.fold(map(resources.host_of, vnodes)),
        "running": running,
    }


def _time(text: str | None, zone: ZoneInfo) -> int | None:
    if text is None or re.fullmatch("[0-9]{1,10}", text):
        return int(text or 0) or None
    moment = parser.parse(text, default=datetime(1, 1, 1, tzinfo=zone), ignoretz=True)
    return int(moment.replace(tzinfo=zone).timestamp())
