"""Reads `sacct -P` and `-p`."""

from collections.abc import Iterator

from scheduler.delimited.reader import read_rows
from scheduler.reading import Batch, ReadOptions
from scheduler.slurm.accounting import Accounting
from scheduler.slurm.sacct import values
from scheduler.slurm.sacct.columns import VOCABULARY, check_columns
from scheduler.text import Text


def recognises(head: str, options: ReadOptions) -> bool:
    return bool(options.columns or VOCABULARY.first_header(head))


def read(text: Text, options: ReadOptions) -> Iterator[Batch]:
    accounting = Accounting(options)
    layout = VOCABULARY.headerless(options.columns, text.head) if options.columns else None
    for rows in read_rows(text, VOCABULARY, layout):
        batch = Batch(rejects=rows.rejects, warnings=rows.warnings + check_columns(rows.frame.columns))
        if len(rows.frame):
            accounting.add(values.typed(rows.frame, options.zone, batch), batch)
        text.hold_back(batch, rows.unterminated_line)
        yield batch
    yield from accounting.finish()
