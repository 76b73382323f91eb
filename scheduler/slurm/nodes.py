"""Reads lists of nodes: `scontrol show node`, and the JSON of `sinfo` and slurmrestd."""

import json
import re
from collections import Counter
from collections.abc import Iterator

import polars as pl

from scheduler import facts
from scheduler.limits import Refused
from scheduler.reading import localtime
from scheduler.reading.batches import Batch, ReadOptions, Reject
from scheduler.reading.frames import Row
from scheduler.reading.text import Text
from scheduler.runs import spell_gpu_types
from scheduler.slurm import keyvalues, tres
from scheduler.slurm.json.values import number, text, words

_START = re.compile(r"^NodeName=\S+ ", re.MULTILINE)
_SIGNED = re.compile(r"(.*?)\s*\[[^\]@]*@([^\]]+)\]", re.DOTALL)
_GPUS = re.compile(r"(?:^|,)gpu(?::[^:,(]+)??:(\d{1,6})(?=$|[,(])")


def recognises(head: str, options: ReadOptions) -> bool:
    return bool(_START.search(head[:4096]))


def read(source: Text, options: ReadOptions) -> Iterator[Batch]:
    rejects: list[Reject] = []
    rows = []
    for line, record in keyvalues.records(source, _START, rejects):
        values = keyvalues.pairs(record)
        cores = values.get("CPUEfctv") or values.get("CPUTot") or ""
        if not re.fullmatch(r"\d{1,7}", cores, re.ASCII) or "State" not in values:
            raise Refused(
                f"The node at line {line} has no count of CPUs or no state, so the capacity would be wrong."
            )
        signed = _SIGNED.match(values.get("Reason", ""))
        row = {
            "line": line,
            "text": record,
            "name": values["NodeName"],
            "cores": int(cores),
            **_gpus(values.get("CfgTRES"), values.get("Gres")),
            "queues": values.get("Partitions"),
            "states": re.findall("[A-Z_]+", values["State"]),
            "reason": signed[1] if signed else values.get("Reason"),
            "reason_time": signed[2] if signed else None,
            "busy_time": values.get("LastBusyTime"),
            "start_time": values.get("SlurmdStartTime"),
        }
        rows.append(row)
    if rejects:
        raise Refused(f"Line {rejects[0].line}: {rejects[0].reason}.")
    yield as_batch(rows, options)


def from_json(item: object, *, grouped: bool) -> list[Row]:
    if not grouped:
        return [
            {
                "name": text(item, "name"),
                "cores": number(item, "effective_cpus") or number(item, "cpus"),
                **_gpus(text(item, "tres"), text(item, "gres")),
                "queues": ",".join(words(item, "partitions")),
                "states": [word.upper() for word in words(item, "state") + words(item, "state_flags")],
                "reason": text(item, "reason"),
                "reason_time": text(item, "reason_changed_at"),
                "busy_time": text(item, "last_busy"),
                "start_time": text(item, "slurmd_start_time"),
            }
        ]
    # From 23.02 on, sinfo prints groups of like nodes, once for each partition.
    if number(item, "cpus.minimum") != number(item, "cpus.maximum"):
        raise Refused("sinfo has merged nodes of different sizes. Load the output of scontrol show node.")
    like = {
        "cores": number(item, "cpus.maximum"),
        **_gpus(None, text(item, "gres.total")),
        "queues": text(item, "partition.name"),
        "states": words(item, "node.state"),
        "reason": text(item, "reason.description"),
        "reason_time": text(item, "reason.time"),
    }
    return [like | {"name": name} for name in words(item, "nodes.nodes")]


def as_batch(rows: list[Row], options: ReadOptions, *, updated_at: int | None = None) -> Batch:
    if broken := [row for row in rows if not row["name"] or row["cores"] is None]:
        raise Refused(
            f"The node at line {broken[0]['line']} has no name or CPUs, so the capacity would be wrong."
        )
    times = {}
    for name in ("reason_time", "busy_time", "start_time"):
        printed = pl.DataFrame({"printed": [row.get(name) for row in rows]}, schema={"printed": pl.String})
        times[name] = localtime.read_times(printed, "printed", name, options.zone)[name].to_list()
    events = [time for column in times.values() for time in column]
    observed = options.observation(max(filter(None, [*events, updated_at]), default=None))
    nodes: dict[str, Row] = {}
    for row, reason_time, busy_time in zip(rows, times["reason_time"], times["busy_time"], strict=True):
        states = set(row["states"])
        if "FUTURE" in states:
            continue
        # A draining node is lost only once its last job has ended.
        drained = states & {"DRAIN", "DRAINED", "FAIL"} and not states & {"ALLOCATED", "MIXED", "COMPLETING"}
        since = reason_time if "DOWN" in states else max(reason_time or 0, busy_time or 0)
        queues = [nodes.get(row["name"], {}).get("queues"), row["queues"]]
        nodes[row["name"]] = row | {
            "queues": ",".join(filter(None, dict.fromkeys(queues))),
            "observed_at": observed,
            "down_since": (since or observed) if "DOWN" in states or drained else None,
        }
    batch = Batch()
    facts.add(batch, facts.NODES, nodes.values())
    return batch


def _gpus(configured: str | None, generic: str | None) -> Row:
    """Count a node's GPUs. GPUs and types that accounting doesn't track are still a generic resource."""
    tracked, listed = tres.amounts(configured or ""), tres.amounts(tres.as_tres(generic or "") or "")

    def counts(resource: str) -> Counter[str]:
        in_tres, in_gres = tres.by_type(tracked, resource), tres.by_type(listed, resource)
        return in_tres if any(in_tres) or not in_gres else in_gres

    gpus = counts("gpu")
    parts = {
        kind: found
        for kind, resource in (("shards", "shard"), ("mps", "mps"))
        if (found := _sharing(counts(resource), gpus))
    }
    return {
        "gpus": tracked["gpu"] or sum(map(int, _GPUS.findall(generic or ""))),
        "gpu_type": spell_gpu_types(gpus),
        "gpu_parts": json.dumps(parts, sort_keys=True) if parts else None,
    }


def _sharing(parts: Counter[str], gpus: Counter[str]) -> dict[str, tuple[int, int]]:
    """Return a node's parts and the GPUs that they divide, by type. Untyped parts divide all the rest."""
    found = {name: (count, gpus[name]) for name, count in parts.items() if name and gpus[name]}
    rest = Counter({name: count for name, count in gpus.items() if name not in found})
    if rest and (unmatched := sum(count for name, count in parts.items() if name not in found)):
        found[spell_gpu_types(rest)] = unmatched, rest.total()
    return found
