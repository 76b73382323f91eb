"""Reads Slurm's billing weights and usage factors, from the output of `COMMANDS` or from `slurm.conf`."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from scheduler.limits import Refused
from scheduler.reading.text import Text

COMMANDS = "(scontrol show partition; scontrol show config; sacctmgr -P show qos format=Name,UsageFactor)"
_UNITS = "KMGTP"
_FIELDS = {"cpu": "core", "mem": "memory", "node": "node", "gres/gpu": "gpu"}
_PLACES = 9
# Slurm reads a number as C's strtod does, and then looks at one letter of whatever follows.
_WEIGHT = re.compile(
    r"\s*(?:\+?(?P<hex>0x[0-9a-f]{1,12}(?:\.[0-9a-f]*)?(?:p[-+]?\d{1,2})?)"
    rf"|(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{{1,2}})?))(?:(?P<unit>[{_UNITS}]).*|\s*)",
    re.IGNORECASE | re.ASCII,
)
_Given = tuple[int, str]
Formula = dict[str, Decimal | str | dict[str, str]]


class Weights(NamedTuple):
    # By partition: the weights per core, GiB, GPU, type of GPU and node, and `combine`.
    formulas: dict[str, Formula]
    # By QOS. None if the text has no list of them.
    factors: dict[str, Decimal] | None
    # Why these formulas may give other units than Slurm's.
    doubts: list[str]


def read(text: Text) -> Weights:
    """Read the weights and factors in the text, or raise `Refused`."""
    lines, doubts = list(_whole_lines(text)), list[str]()
    given: dict[str, _Given] = {}
    flags, partition = None, ""
    for number, line in lines:
        if found := re.match(r'\s*PriorityFlags\s*=\s*"?([\w,]*)', line, re.IGNORECASE):
            flags = found[1].upper().split(",")
        elif re.match(r"\s*Include\s+\S+\s*$", line, re.IGNORECASE):
            doubts.append(f"Line {number}: the included file is not read. Give the output of: {COMMANDS}")
        elif found := re.match(r'\s*PartitionName\s*=\s*"?([^\s"]+)', line, re.IGNORECASE):
            partition = "DEFAULT" if found[1].upper() == "DEFAULT" else found[1]
            given[partition] = given.get("DEFAULT", (number, ""))
        found = re.search(
            r'(?<!\S)TRESBillingWeights\s*=\s*(?:"([^"]*)"|((?:\S|(?<==)\s)*))', line, re.IGNORECASE
        )
        if partition and found and found[2] != "(null)":
            given[partition] = number, found[1] or found[2] or ""
    given.pop("DEFAULT", None)
    factors = _factors(lines)
    if not given and not factors:
        raise Refused("It names no partition. Give the output of scontrol show partition.")
    # A slurm.conf without the flags means a sum. Only scontrol prints TotalCPUs.
    if flags is None and any("TotalCPUs=" in line for _, line in lines):
        doubts.append(
            "It gives no PriorityFlags, as scontrol show config does, so the weights are taken as a sum."
        )
    combine = next((flag.lower() for flag in ("MAX_TRES_GRES", "MAX_TRES") if flag in (flags or ())), "sum")
    formulas = {name: _formula(weights, number, combine, doubts) for name, (number, weights) in given.items()}
    return Weights(formulas, factors, list(dict.fromkeys(doubts)))


def _whole_lines(text: Text) -> Iterator[_Given]:
    """Yield the lines without comments. A backslash at the end continues a line."""
    first, start = 0, ""
    for number, line in text.lines([]):
        line = re.sub(r"(?<!\\)#.*", "", line).rstrip()
        if line.endswith("\\"):
            first, start = first or number, start + line[:-1]
        else:
            yield first or number, start + line
            first, start = 0, ""
    if first:
        yield first, start


def _formula(text: str, line: int, combine: str, doubts: list[str]) -> Formula:
    formula = {"core": Decimal(0)}
    types = {}
    # Without weights, Slurm bills CPUs.
    for entry in filter(None, (text or "cpu=1").split(",")):
        name, _, value = entry.strip().lower().partition("=")
        if not name or (weight := _weight(value, is_memory=name == "mem")) is None:
            raise Refused(f"Line {line}: {entry[:60]!r} is not a weight such as CPU=1.0 or Mem=0.25G.")
        if name in _FIELDS:
            formula[_FIELDS[name]] = weight
        elif name.startswith("gres/gpu:"):
            types[name.partition(":")[2]] = weight
        elif name.partition(":")[0] in ("gres/shard", "gres/mps"):
            doubts.append(
                f"Line {line}: {entry} is left out, since a part of a GPU has that part of its weight."
            )
        elif weight and name != "billing":
            doubts.append(f"Line {line}: {entry} is left out, since runs don't record that resource.")
    # To Slurm, a GPU and its type are two resources.
    untyped = formula.get("gpu", Decimal(0))
    if combine != "max_tres":
        types = {name: weight + untyped for name, weight in types.items()}
    elif not (types and untyped):
        combine = "max"
    return {**formula, "combine": combine, "gpu_types": {name: f"{each:f}" for name, each in types.items()}}


def _weight(text: str, *, is_memory: bool = False) -> Decimal | None:
    """Parse a weight per piece, or per GiB. A unit divides it, but not K or M for memory, which is in MiB."""
    if not (parts := _WEIGHT.fullmatch(text)):
        return None
    weight = Decimal(float.fromhex(parts["hex"])) if parts["hex"] else Decimal(parts["number"])
    power = _UNITS.index(parts["unit"].upper()) + 1 if parts["unit"] else 0
    weight /= Decimal(1024) ** (max(power - 2, 0) - 1 if is_memory else power)
    return round(weight, _PLACES) + 0 if 0 <= weight < 10**12 else None


def _factors(lines: list[_Given]) -> dict[str, Decimal] | None:
    """Read the usage factors from sacctmgr's list of QOS, with `|` or in columns."""
    headers = (
        n for n, (_, line) in enumerate(lines) if re.search(r"(?:^|[|\s])UsageFactor(?:[|\s]|$)", line)
    )
    if (start := next(headers, None)) is None:
        return None
    (number, header), *rest = lines[start:]
    edges = []
    if "|" not in header and rest and re.fullmatch(r"[- ]+", rest[0][1]):
        edges = [found.span() for found in re.finditer("-+", rest.pop(0)[1])]

    def cells(line: str) -> list[str]:
        return [cell.strip() for cell in ([line[a:b] for a, b in edges] if edges else line.split("|"))]

    titles, factors = cells(header), {}
    if not {"Name", "UsageFactor"} <= set(titles):
        raise Refused(
            f"Line {number}: the list of QOS needs Name and UsageFactor. Give the output of: {COMMANDS}"
        )
    for number, line in rest:
        if not line or re.match(r"\s*(?:\w+\s*=|Configuration data)", line):
            break
        row = dict(zip(titles, cells(line), strict=False))
        if (
            len(cells(line)) != len(titles)
            or not row["Name"]
            or (factor := _weight(row["UsageFactor"])) is None
        ):
            raise Refused(f"Line {number}: {line.strip()[:60]!r} is not a QOS with its UsageFactor.")
        if edges and row["Name"].endswith("+"):
            raise Refused(f"Line {number}: sacctmgr has cut the name {row['Name']}. Run it with -P.")
        factors[row["Name"]] = factor
    return factors
