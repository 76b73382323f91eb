"""Reads a document of accounting jobs, live jobs or nodes."""

import re
from collections.abc import Iterator

import polars as pl

from scheduler.limits import Refused
from scheduler.reading import frames, jsontext
from scheduler.reading.batches import Batch, ReadOptions, Reject
from scheduler.reading.text import Text
from scheduler.slurm import nodes
from scheduler.slurm.accounting import Accounting
from scheduler.slurm.json import jobs, values
from scheduler.slurm.queue import snapshot
from scheduler.slurm.sacct.values import typed
from scheduler.slurm.tables import STEPS

_START = re.compile(r'\s*\{\s*"(?:meta|jobs|errors|warnings|nodes|sinfo|last_update|last_backfill)"\s*:')
_NESTED = frozenset({STEPS.model})
_ROWS_AT_ONCE = 10_000
_ACCOUNTING = frames.LINES | dict.fromkeys(jobs.ACCOUNTING_TITLES, pl.String)


def recognises(head: str, options: ReadOptions) -> bool:
    return bool(_START.match(head))


def read(text: Text, options: ReadOptions) -> Iterator[Batch]:
    accounting, batch = Accounting(options), Batch(nested=_NESTED)
    ended: list[frames.Row] = []
    live: list[frames.Row] = []
    hosts: list[frames.Row] = []
    updated_at = cluster = None
    for key, value, line, source in jsontext.members(text.chunks()):
        place = {"line": line, "text": source}
        if key == "jobs" and not values.number(value, "job_id"):
            batch.rejects.append(Reject(line, "it is not a job with a job_id", source))
        elif key == "jobs" and isinstance(jsontext.dig(value, "time"), dict):
            # Only accounting groups a job's times.
            job, *steps = jobs.accounting_rows(value)
            ended += [job | place, *(step | {"line": line, "text": step["JobID"]} for step in steps)]
        elif key == "jobs":
            live.append(jobs.queue_row(value) | place)
        elif key in ("nodes", "sinfo"):
            hosts += [node | place for node in nodes.from_json(value, grouped=key == "sinfo")]
        elif key == "errors" and not _found_nothing(value):
            raise Refused(f"Slurm reported an error, so the answer may be incomplete: {_message(value)}")
        elif key == "warnings" and not _found_nothing(value):
            batch.warnings.append(f"Slurm warns: {_message(value)}")
        elif key == "last_update":
            updated_at = values.number({key: value}, key)
        elif key == "meta":
            cluster = values.text(value, "slurm.cluster") or None
        if len(ended) >= _ROWS_AT_ONCE or len(batch.rejects) >= _ROWS_AT_ONCE:
            accounting.add(typed(frames.from_rows(ended, _ACCOUNTING), options.zone, batch), batch)
            yield batch
            ended, batch = [], Batch(nested=_NESTED)
    if ended:
        accounting.add(typed(frames.from_rows(ended, _ACCOUNTING), options.zone, batch), batch)
    yield batch
    yield from accounting.finish()
    if live:
        batch = Batch()
        snapshot.add(frames.from_rows(live, snapshot.SCHEMA), options, batch, updated_at=updated_at)
        yield batch
    if hosts:
        yield nodes.as_batch([host | {"cluster": cluster} for host in hosts], options, updated_at=updated_at)


def _found_nothing(note: object) -> bool:
    return bool(re.search("found nothing|nothing found", _message(note), re.IGNORECASE))


def _message(note: object) -> str:
    parts = filter(None, (values.text(note, key) for key in ("error", "description")))
    return (": ".join(parts) or jsontext.as_text(note) or "")[:300]
