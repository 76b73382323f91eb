"""Reads `scontrol show job`."""

import re
from collections.abc import Iterator

from scheduler.reading import frames
from scheduler.reading.batches import Batch, ReadOptions, Reject
from scheduler.reading.text import Text
from scheduler.slurm import ids, keyvalues
from scheduler.slurm.queue import snapshot
from scheduler.slurm.queue.fields import FIELDS

_START = re.compile(r"^JobId=\d+ (?:(?:Array|Het|Pack)\w+=\S+ )*(?:Job)?Name=", re.MULTILINE)
_OWNER = re.compile(
    r"\s+(?:HetJobIdSet=\S+\s+)?UserId=([^\s(]+)(?:\((\d+)\))? GroupId=([^\s(]+)(?:\((\d+)\))?"
)
_KEYS = {name: field.scontrol for name, field in FIELDS.items() if field.scontrol}


def recognises(head: str, options: ReadOptions) -> bool:
    return bool(_START.search(head[:4096])) or head.strip() == "No jobs in the system"


def read(text: Text, options: ReadOptions) -> Iterator[Batch]:
    batch, rows, line, in_name = Batch(), [], None, False
    for line, record in keyvalues.records(text, _START, batch.rejects):
        follows_a_name, in_name = in_name, not _OWNER.search(record)
        if follows_a_name:
            reason = "it stands inside the name of the job above, and may be text that a user typed"
            batch.rejects.append(Reject(line, reason, record))
        elif row := _job(record):
            rows.append(row | {"line": line, "text": record})
        else:
            batch.rejects.append(Reject(line, "it stops before its nodes", record))
    snapshot.add(frames.from_rows(rows, snapshot.SCHEMA), options, batch)
    text.hold_back(batch, line if text.unterminated_line else None)
    yield batch


def _job(record: str) -> dict[str, object] | None:
    start = _START.match(record)
    # A name can imitate any key, so it runs up to the last owner before the job's own paths.
    owners = list(_OWNER.finditer(record, 0, max(record.rfind(" Command="), 0) or len(record)))
    if start is None or not owners:
        return None
    owner = owners[-1]
    values = keyvalues.pairs(record[owner.end() :]) | keyvalues.pairs(start[0])
    if "NumNodes" not in values:
        return None
    pending = values.get("JobState") == "PENDING"
    row: dict[str, object] = {name: values.get(key) for name, key in _KEYS.items()}
    row |= dict(zip(("user_name", "user_id", "group_name", "group_id"), owner.groups(), strict=True))
    if "TRES" in values:
        row["tres_req_str" if pending else "tres_alloc_str"] = values["TRES"]
    if values.get("NodeList") not in (None, "", "(null)") and values.get("Scheduler") in ("Main", "Backfill"):
        row["flags"] = f"Sched{values['Scheduler']}"
    return row | {
        "printed_id": ids.printed(
            values["JobId"],
            array=(values.get("ArrayJobId"), values.get("ArrayTaskId")),
            component=(values.get("HetJobId"), values.get("HetJobOffset")),
        ),
        "name": record[start.end() : owner.start()],
        "alloc_node": values.get("AllocNode:Sid", "").rpartition(":")[0],
        # The key is printed only while there is a plan.
        "sched_nodes": values.get("SchedNodeList", values.get("SchedMidplaneList", "")),
    }
