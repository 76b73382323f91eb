"""Reads what ll_export.pl prints: a line of JSON for each step or node."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from scheduler.loadleveler import states
from scheduler.loadleveler.batches import STEPS_PER_BATCH, Gatherer
from scheduler.loadleveler.fields import JOB, LIMITS, NODE, STEP
from scheduler.loadleveler.values import BadRecord, as_json, integer
from scheduler.reading import jsontext
from scheduler.reading.batches import Batch, ReadOptions, Reject
from scheduler.reading.frames import Row
from scheduler.reading.text import Text
from scheduler.tables import Columns, Kind

_MARK = re.compile(r'"ll_export"\s*:')
_ENV = re.compile(r'"env"\s*:\s*"(?:[^"\\]|\\.)*+"(?=\s*[,}])|"env".*', re.IGNORECASE)
_NOTIFICATIONS = ("Always", "Complete", "Error", "Never", "Start")
_PARALLEL, _NOT_SHARED, _BLUE_GENE = 1 << 11, 1 << 18, 1 << 22


def recognises(head: str, options: ReadOptions) -> bool:
    return any(line.lstrip().startswith("{") and _MARK.search(line) for line in head.split("\n", 50)[:50])


def read(text: Text, options: ReadOptions) -> Iterator[Batch]:
    gatherer, keep_env = Gatherer(options), options.settings.keep_environment
    started, listed, nodes, unparsed = False, 0, 0, 0

    def kept(line: str) -> str:
        return line if keep_env else _ENV.sub('"env":null', line)

    for block, too_long in text.blocks():
        gatherer.rejects += (reject._replace(text=kept(reject.text)) for reject in too_long)
        for number, line in block.iter_rows():
            started = started or "{" in line
            if not started or not line.strip():
                continue
            try:
                record = jsontext.parse_line(line.strip())
                row = _row(record, keep_env)
            except (BadRecord, jsontext.BadJson) as error:
                gatherer.rejects.append(Reject(number, str(error), kept(line)))
                unparsed = number if isinstance(error, jsontext.BadJson) else 0
            else:
                if row:
                    yield from gatherer.add(row | {"line": number, "text": kept(line)})
                    if "nodename" in row:
                        listed, nodes = row["listed"] or 0, nodes + 1
            if len(gatherer) >= STEPS_PER_BATCH and not text.unterminated_line:
                yield gatherer.take(complete=False)
    batch = gatherer.take(complete=not listed or nodes % listed == 0)
    if unparsed == text.unterminated_line:
        text.hold_back(batch, unparsed)
    yield batch


def _row(record: dict[str, Any], keep_env: bool) -> Row | None:
    kind = record.get("ll_export")
    if kind not in ("step", "node", "nothing"):
        raise BadRecord("it is not a step or node from ll_export.pl")
    if kind == "nothing":
        return None
    try:
        row = _step(record["job"], record["step"], keep_env) if kind == "step" else _node(record["node"])
        stamp = {"observed_at": record["observed_at"], "listed": record.get("count")}
        return row | _typed(stamp, {"observed_at": Kind.TIME, "listed": Kind.INTEGER})
    except BadRecord:
        raise
    except KeyError as error:
        raise BadRecord(f"it has no {error.args[0]}") from error
    except (AttributeError, TypeError, ValueError, OverflowError) as error:
        raise BadRecord("its lists and objects are not as ll_export.pl writes them") from error


def _step(job: dict[str, Any], step: dict[str, Any], keep_env: bool) -> Row:
    number, proc, host = _list(step["id"])
    usage, flags = step.get("usage_info") or {}, _value("flags", step.get("flags"), Kind.INTEGER)
    step = _widened(step)
    fields = {
        **step,
        **job,
        **dict(zip(LIMITS, _list(step.get("limits")), strict=False)),
        **{f"std{stream}": step.get(stream) for stream in ("in", "out", "err")},
        **{name: _rusage(usage.get(name)) for name in ("starter_rusage", "step_rusage")},
        "mach_usage": usage.get("mach_usage") or None,
        "job_number": number,
        "proc": proc,
        "from_host": host,
        "status": _named(step["status"], states.API_NAMES),
        "notification": _named(step.get("notification"), _NOTIFICATIONS),
        "env": step.get("env") if keep_env else None,
        "processor_list": [jsontext.as_text(host) for host in _list(step.get("processor_list")) if host]
        or None,
    }
    row = _typed(fields, JOB | STEP, "job_number", "proc", "from_host", "owner", "q_date")
    if flags is not None:
        row |= {
            "parallel": bool(flags & (_PARALLEL | _BLUE_GENE)),
            "whole_nodes": int(flags & _NOT_SHARED > 0),
        }
    return row | {
        "num_processors": row["num_processors"] or None,
        "completion_code": row["completion_code"] if row["completion_date"] else None,
        "local_times": False,
    }


def _node(node: dict[str, Any]) -> Row:
    classes, free = (
        Counter(map(jsontext.as_text, _list(node.get(name)))) for name in ("job_class", "initiators")
    )
    steps = [f"{host}.{number}.{proc}" for number, proc, host in _list(node.get("steplist"))]
    fields = _widened(node) | {"job_class": classes, "initiators": free, "steplist": steps}
    row = _typed(fields, NODE, "nodename")
    return row | {"classes": list(filter(None, classes))}


def _widened(fields: dict[str, Any]) -> dict[str, Any]:
    """Put each field's 64-bit twin in its place, where the twin is filled."""
    return fields | {name[:-2]: value for name, value in fields.items() if name.endswith("64") and value}


def _rusage(rusage: dict[str, Any] | None) -> dict[str, Any] | None:
    if not rusage:
        return None
    times = {name: _list(rusage.get(name)) or [0, 0] for name in ("ru_utime", "ru_stime")}
    return rusage | {name: int(whole) + int(micro) / 10**6 for name, (whole, micro) in times.items()}


def _list(value: Any) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise TypeError(value)
    return value or []


def _named(code: Any, names: tuple[str, ...]) -> Any:
    return {str(number): name for number, name in enumerate(names)}.get(str(code).removesuffix(".0"), code)


def _typed(fields: dict[str, Any], columns: Columns, *required: str) -> Row:
    row = {name: _value(name, fields.get(name), kind) for name, kind in columns.items()}
    for name in required:
        if row[name] is None:
            raise BadRecord(f"it has no {name}")
    return row


def _value(name: str, value: Any, kind: Kind) -> Any:
    if value is None or value == "" or kind is Kind.FLAG:
        return None
    if kind is Kind.JSON:
        return as_json(value)
    if kind in (Kind.NAME, Kind.TEXT):
        return jsontext.as_text(value)
    try:
        if kind is Kind.NUMBER:
            return float(value) if math.isfinite(float(value)) else None
        # Perl prints a number in quotes once it has been used as text.
        number = integer(int(value) if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError) as error:
        if name in LIMITS:  # "unlimited" can pass 63 bits
            return None
        raise BadRecord(f"{name} {str(value)[:60]!r} is not a number that fits") from error
    return None if kind is Kind.TIME and number <= 0 else number
