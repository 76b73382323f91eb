"""Reads `llstatus -l`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from scheduler.loadleveler import values
from scheduler.loadleveler.batches import Gatherer
from scheduler.loadleveler.fields import NODE
from scheduler.loadleveler.values import KB, MB, BadRecord, Dates
from scheduler.reading.batches import Batch, ReadOptions, Reject
from scheduler.reading.frames import Row
from scheduler.reading.text import Text
from scheduler.tables import Kind

_SAME = """configtimestamp memory disk loadavg speed max_starters pool cpus state totaljobs arch opsys
    adapter feature"""
_COLUMNS = {
    **{name: name for name in _SAME.split()},
    "name": "nodename",
    "timestamp": "time_stamp",
    "virtualmemory": "virtual_memory",
    "keyboardidle": "keywordidle",
    "configuredclasses": "job_class",
    "availableclasses": "initiators",
}
_UNITS = {"memory": MB, "virtual_memory": KB, "disk": KB}
_PAIR = re.compile(r"\s*([A-Za-z][\w ]{0,40}?)\s*=(.*)")
_CLASS = re.compile(r"([^\s(),]+)(?:\((\d{1,9})\))?")
_SIGNS = [
    re.compile(rf"^[ \t]*{key}[ \t]*=", re.IGNORECASE | re.MULTILINE)
    for key in ("Name", "(?:Max_Starters|ConfiguredClasses|AvailableClasses|StartdAvail|OpSys|Cpus)")
]


@dataclass
class _Machine:
    line: int
    values: dict[str, str] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)


def recognises(head: str, options: ReadOptions) -> bool:
    return all(sign.search(values.plain(head)) for sign in _SIGNS)


def read(text: Text, options: ReadOptions) -> Iterator[Batch]:
    gatherer, dates, half_written = Gatherer(options), Dates(options.zone), None
    for machine, last_key in _machines(text.lines(gatherer.rejects)):
        source = "\n".join(machine.lines)
        unterminated = last_key and text.unterminated_line
        try:
            if "cpus" not in machine.values or (unterminated and last_key in ("name", "cpus")):
                half_written = machine.line if unterminated else None
                raise BadRecord("the machine has no Cpus line")
            row = _row(machine.values, dates)
        except BadRecord as error:
            gatherer.rejects.append(Reject(machine.line, str(error), source))
        else:
            yield from gatherer.add(row | {"line": machine.line, "text": source})
    batch = gatherer.take()
    batch.warnings += dates.warnings()
    text.hold_back(batch, half_written)
    yield batch


def _machines(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[_Machine, str]]:
    """Yield each machine. The one that the file ends in comes with its last key."""
    machine, key = None, ""
    for number, raw in lines:
        line = values.plain(raw)
        pair = _PAIR.fullmatch(line)
        is_rule = line.lstrip().startswith("===")
        if machine and (is_rule or (pair and pair[1].lower() == "name")):
            yield machine, ""
            machine = None
        if pair and pair[1].lower() == "name":
            machine = _Machine(number)
        if machine and line.strip():
            if pair:
                key = pair[1].lower()
                machine.values.setdefault(key, pair[2].strip(" \t="))
            elif _COLUMNS.get(key) in ("adapter", "feature", "job_class", "initiators"):
                machine.values[key] += f" {line.strip()}"
            machine.lines.append(line)
    if machine:
        yield machine, key


def _row(given: dict[str, str], dates: Dates) -> Row:
    row: Row = {"classes": list(_classes(given.get("configuredclasses", "")))}
    for key, value in given.items():
        if (name := _COLUMNS.get(key)) and (value or NODE[name] is Kind.JSON):
            try:
                row[name] = _value(name, value, dates)
            except ValueError as error:
                if name in ("cpus", "time_stamp"):
                    raise BadRecord(f"{key.title()} {value[:60]!r} {error}") from error
    if "nodename" not in row:
        raise BadRecord("its Name is empty")
    return row


def _value(name: str, value: str, dates: Dates) -> str | float | None:
    kind = NODE[name]
    if name in ("job_class", "initiators"):
        return values.as_json(_classes(value))
    if kind is Kind.JSON:
        return values.as_json(re.findall(r"[^\s(),]+(?:\([^)]*\))?", value))
    if kind is Kind.TIME:
        readings = (values.integer(int(value)),) if value.isdigit() else dates.readings(value)
        return (readings[0] or None) if readings else None
    if kind is Kind.INTEGER:
        return values.amount(value, unit=_UNITS.get(name, 1))
    if kind is Kind.NUMBER:
        return float(value) if re.fullmatch(r"\d{1,18}(\.\d+)?", value) else None
    return value


def _classes(text: str) -> Counter[str]:
    counts = Counter[str]()
    for name, count in _CLASS.findall(text):
        counts[name] += int(count or 1)
    return counts
