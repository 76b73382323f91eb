"""The messages of Slurm's commands, which `2>&1` or a copied terminal mixes into their tables."""

from collections.abc import Iterable, Iterator

import polars as pl

from scheduler.reading.batches import Reject
from scheduler.reading.text import Block

# Slurm calls its remarks on slurm.conf errors, though the output is whole.
REMARK = "ignor(?:e|ed|ing)|defunct|obsolete|deprecated|has been removed|specified more than once|NodeNames="
_COMMAND = "(?:sacct|sacctmgr|squeue): "
_ERROR = f"{_COMMAND}(?:error|fatal): "
_MESSAGE = rf"{_COMMAND}(?:error|fatal|warning|debug\d?): "
_CUT_SHORT = "holds an error from Slurm, so the dump is probably cut short; make it again"


def table_blocks(blocks: Iterable[Block], warnings: list[str]) -> Iterator[Block]:
    """The blocks without the messages, which would pass for more of a job's name. Errors are rejected."""
    line = pl.col("text")
    is_alone = line.str.contains(f"^{_MESSAGE}")
    for block, rejects in blocks:
        found = block.filter(line.str.contains(_MESSAGE))
        if len(found):
            block = block.filter(~is_alone)
            errors = found.filter(line.str.contains(_ERROR) & ~line.str.contains(f"(?i){REMARK}"))
            for number, said in errors.filter(is_alone).iter_rows():
                rejects.append(Reject(number, f"it {_CUT_SHORT}", said))
            # An error can land in the middle of a record. That stays, as a job may really have such a name.
            warnings += [f"Line {number} {_CUT_SHORT}." for number in errors.filter(~is_alone)["line"][:1]]
        yield block, rejects
