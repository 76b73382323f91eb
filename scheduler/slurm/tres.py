"""Slurm's lists of resources.

Trackable ones read `billing=8,cpu=4,mem=16G,gres/gpu=2,gres/gpu:a100=2`. Generic ones hold the GPUs of a
site that tracks none: `gpu:tesla:2,mic:1`.
"""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import polars as pl

from scheduler import limits
from scheduler.runs import spell_gpu_types

# The generic resources by which jobs share a GPU.
SHARING = ("shard", "mps")
_SCHEMA = {
    **dict.fromkeys(["cpu", "node", "mem", "billing", "gpu", *SHARING], pl.Int64),
    "billing_fraction": pl.Float64,
    "gpu_type": pl.String,
}
_AMOUNT = re.compile(r"(\d{1,15}(?:\.\d+)?)([KMGTP]?)", re.IGNORECASE)
MOST_MEMORY = 2**34
_MOST = {"mem": MOST_MEMORY, "billing": 2**32}
# In a list of generic resources, slurmdbd may hold the number that Slurm computes from the name.
_GPU = r"(?:gpu|7696487)"
NAMES_GPUS = rf"(?i)(?:^|[,:]){_GPU}(?:$|[,:=])"
_ITEM = re.compile(rf"(?:{_GPU}|(shard|mps))(?:(?::([^:=]+))?[:=](\d{{1,8}})(K?))?", re.IGNORECASE)


def with_amounts(frame: pl.DataFrame, column: str) -> pl.DataFrame:
    """Add `tres_cpu`, `tres_mem` (MiB), `tres_gpu_type` and so on, for each name in `_SCHEMA`."""
    # A site has few distinct lists, so each is parsed once.
    lists = frame[column].drop_nulls().unique()
    schema = {column: pl.String} | {f"tres_{name}": dtype for name, dtype in _SCHEMA.items()}
    rows = [(text, *map(amounts(text).get, _SCHEMA)) for text in lists]
    return frame.join(
        pl.DataFrame(rows, schema=schema, orient="row"), on=column, how="left", maintain_order="left"
    )


def amounts(text: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for item in text.split(","):
        name, _, value = item.strip().partition("=")
        if match := _AMOUNT.fullmatch(value):
            power = " KMGTP".index(match[2].upper() or " ")
            if name.lower() == "mem" and power:
                power -= 2
            amount = float(match[1]) * 1024**power
            if amount > _MOST.get(name.lower(), limits.CORES):
                continue
            found[name.lower()] = round(amount)
            if name.lower() == "billing" and amount % 1 and not power:
                found |= {"billing": int(amount), "billing_fraction": round(amount % 1, 9)}
    held = {name: by_type(found, name) for name in ("gpu", *SHARING)}
    types = next(filter(None, held.values()), Counter[str]())
    totals = {name: min(found.get(f"gres/{name}", each.total()), limits.CORES) for name, each in held.items()}
    return {**found, **totals, "gpu_type": spell_gpu_types(types)}


def by_type(found: Mapping[str, Any], resource: str) -> Counter[str]:
    """Return the counts of a generic resource among `amounts`. Untyped ones are under the empty name."""
    prefix = f"gres/{resource}:"
    typed = Counter({name.removeprefix(prefix): n for name, n in found.items() if name.startswith(prefix)})
    # The untyped count already includes the typed ones.
    typed[""] += max(found.get(f"gres/{resource}", 0) - typed.total(), 0)
    return +typed


def as_tres(text: str) -> str | None:
    """Respell a generic list's GPUs and their parts as trackable resources, or return None if unreadable."""
    counts = Counter({"gpu": 0})
    # Brackets hold the indexes of the devices.
    for item in re.sub(r"\([^()]*\)", "", text).split(","):
        if match := _ITEM.fullmatch(item.strip()):
            resource, count = (match[1] or "gpu").lower(), int(match[3] or 1) * (1024 if match[4] else 1)
            counts[resource] += count
            if match[2]:
                counts[f"{resource}:{match[2].lower()}"] += count
        elif re.search(NAMES_GPUS, item.strip()):
            return None
    return ",".join(f"gres/{name}={count}" for name, count in counts.items())


def each_as_tres(lists: pl.Series) -> pl.Series:
    """Apply `as_tres` to a column, once for each distinct list."""
    known = {text: as_tres(text) for text in lists.drop_nulls().unique()}
    return lists.replace_strict(known, default=None, return_dtype=pl.String)
