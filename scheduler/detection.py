"""Tells a scheduler's log from another file in which a user has typed one of its records."""

import re


def is_log_of(record: re.Pattern[str], head: str) -> bool:
    """Whether the file begins with such records, or most of its lines are such."""
    lines = [
        line for line in head.replace("\ufeff", "").split("\n") if line.strip() and not line.startswith("#")
    ]
    found = [bool(record.match(line)) for line in lines]
    if True not in found:
        return False
    # A log may begin with notes and half a record. Another scheduler's header and records have many fields.
    foreign = sum(max(map(line.count, '|:,\t"!')) > 3 for line in lines[: found.index(True)])
    return foreign < 2 or 2 * sum(found) > len(found) > 10
