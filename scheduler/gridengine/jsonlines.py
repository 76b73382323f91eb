"""Gives Cluster Scheduler's JSON records the fields of the colon format."""

import polars as pl

from scheduler import frames, jsontext
from scheduler.gridengine.fields import FIELDS
from scheduler.reading import Reject

_RENAMED = {
    "priority": "account_prio",
    "pe_task_id": "pe_taskid",
    "submit_cmd_line": "submit_cmd",
    "deleted_by": "qdel_info",
}
# What is unset is left out.
_DEFAULTS = {"project": "NONE", "granted_pe": "NONE", "pe_taskid": "NONE", "arid": 0, "task_number": 0}
_SCHEMA = {"line": pl.Int64, "text": pl.String} | dict.fromkeys(FIELDS, pl.String)


def split(lines: pl.DataFrame, rejects: list[Reject]) -> pl.DataFrame:
    rows = []
    for line, text in lines.iter_rows():
        try:
            record = jsontext.parse_line(text)
        except jsontext.BadJson as error:
            rejects.append(Reject(line, str(error), text))
            continue
        fields = _DEFAULTS | {_RENAMED.get(key, key): value for key, value in record.items()}
        # The last group was called `usage` up to 9.0.5.
        for group in ("usage.rusage", "usage.usage", "usage.eusage"):
            if isinstance(values := jsontext.dig(record, group), dict):
                fields |= values
        fields.setdefault("ru_wallclock", 0)
        rows.append(
            {name: jsontext.as_text(fields.get(name)) for name in FIELDS} | {"line": line, "text": text}
        )
    return frames.from_rows(rows, _SCHEMA)
