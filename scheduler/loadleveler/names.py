"""Host names and step ids."""

import re
import zlib

from scheduler.loadleveler.values import BadRecord


def short(host: str) -> str:
    """One command prints a host's domain, and another leaves it out."""
    return host.lower() if re.fullmatch(r"[\d.]+", host) else host.partition(".")[0].lower()


def key(host: str) -> int:
    """A number by which a node is looked up."""
    return zlib.crc32(short(host).encode())


def split_step_id(text: str) -> dict[str, str | int]:
    if not (match := re.fullmatch(r"(\S+)[. ](\d{1,18})\.(\d{1,9})", text)):
        raise BadRecord(f"the step id {text[:60]!r} is not host.job.step", label="job step id")
    return {"from_host": match[1], "job_number": int(match[2]), "proc": int(match[3])}
