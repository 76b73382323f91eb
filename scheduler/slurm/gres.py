"""Slurm's lists of generic resources, which hold the GPUs of a site that tracks none: `gpu:tesla:2,mic:1`."""

import re
from collections import Counter

import polars as pl

# slurmdbd may hold the number that Slurm computes from the name.
_GPU = r"(?:gpu|7696487)"
NAMES_GPUS = rf"(?i)(?:^|[,:]){_GPU}(?:$|[,:=])"
_ITEM = re.compile(rf"(?:{_GPU}|(shard|mps))(?:(?::([^:=]+))?[:=](\d{{1,8}})(K?))?", re.IGNORECASE)


def as_tres(text: str) -> str | None:
    """The list's GPUs, and parts of them, as trackable resources; None if they can't be read."""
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


def converted(lists: pl.Series) -> pl.Series:
    """Each list `as_tres`."""
    known = {text: as_tres(text) for text in lists.drop_nulls().unique()}
    return lists.replace_strict(known, default=None, return_dtype=pl.String)
