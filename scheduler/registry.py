"""The schedulers that can be read, and the detection of a file's format."""

import re
from dataclasses import replace

from scheduler.gridengine.definition import GRID_ENGINE
from scheduler.limits import Refused
from scheduler.loadleveler.definition import LOADLEVELER
from scheduler.lsf.definition import LSF
from scheduler.pbs.definition import PBS
from scheduler.reading.batches import Batch, ReadOptions
from scheduler.schedulers import Format, Scheduler
from scheduler.slurm.definition import SLURM

# Formats are tried in this order, and those that can be told most surely come first.
SCHEDULERS = (PBS, LSF, SLURM, GRID_ENGINE, LOADLEVELER)
FORMATS = {format.name: (scheduler, format) for scheduler in SCHEDULERS for format in scheduler.formats}
COLLECTORS = {collector.name: collector for scheduler in SCHEDULERS for collector in scheduler.collectors}
# The lower-case names of the mirrors' models, as permissions and routes have them.
MIRROR_NAMES = [table.model.lower() for scheduler in SCHEDULERS for table in scheduler.tables]
# A log that has just been rotated is empty, and that is no fault.
_EMPTY = Format(
    "empty", lambda head, options: False, lambda text, options: iter([Batch(warnings=["The file is empty."])])
)


def choose(name: str, head: str, options: ReadOptions) -> tuple[Scheduler, Format]:
    """Return the named format or, for `auto`, the one that recognises the start of the file."""
    first, unhinted = head.partition("\n")[0], replace(options, columns=())
    if any(each.known_by_first_line and each.recognises(first, unhinted) for _, each in FORMATS.values()):
        head = first
    for scheduler in SCHEDULERS:
        for pattern, reason in scheduler.refusals.items():
            if re.search(pattern, head[:4096]):
                raise Refused(reason)
    if name != "auto":
        return FORMATS[name]
    if not head.strip() and len(head) < 1000:
        return SCHEDULERS[0], _EMPTY
    for scheduler, format in FORMATS.values():
        if format.recognises(head, options):
            return scheduler, format
    raise Refused(
        f"The format is not recognised. These can be read: {', '.join(FORMATS)}. "
        "For a dump with no header line, name its columns with --columns."
    )
