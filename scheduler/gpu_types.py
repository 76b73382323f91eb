"""The one spelling of GPU types: in lower case, `a100` alone or counts such as `l40=2,t4=1`."""

import math
from collections import Counter
from collections.abc import Mapping

import polars as pl


def gpu_counts(gpu_type: str) -> dict[str, int]:
    """The types, in proportion."""
    counts = Counter[str]()
    for name, _, count in (part.partition("=") for part in gpu_type.split(",")):
        counts[name] += int(count) if count.isdecimal() else 1
    return dict(counts)


def spelt(counts: Mapping[str, int]) -> str:
    if len(counts) < 2:
        return next(iter(counts), "")
    common = math.gcd(*counts.values()) or 1
    return ",".join(f"{name}={count // common}" for name, count in sorted(counts.items()))


def folded(types: pl.Series) -> pl.Series:
    """A type is the same in any letter case."""
    given = types.drop_nulls().unique()
    return types.replace({each: spelt(gpu_counts(each.lower())) for each in given if each != each.lower()})
