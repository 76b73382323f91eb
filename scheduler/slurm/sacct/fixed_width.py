"""Reads `sacct` in columns, whose widths the rule below the header gives."""

import re
from collections.abc import Iterator

import polars as pl

from scheduler.limits import Refused
from scheduler.reading import frames
from scheduler.reading.batches import Reject
from scheduler.reading.delimited.layout import SPACES
from scheduler.reading.delimited.reader import Rows, without_messages
from scheduler.reading.text import Text
from scheduler.slurm import states
from scheduler.slurm.sacct.columns import COMMAND, COUNTED, USED, VOCABULARY, check_columns

_RULE = re.compile(r"-{2,}(?: -+)+\s*")
_ROWS_AT_ONCE = 50_000


def recognises(head: str) -> bool:
    """Recognise a table in columns by its rule. Below a delimited header, a rule is part of a job's name."""
    if (header := VOCABULARY.first_header(head)) and header.delimiter != SPACES:
        return False
    return any(_RULE.fullmatch(line) for line in head.split("\n", 50)[:50])


class _Columns:
    def __init__(self, header: str, rule: str) -> None:
        spans = [dashes.span() for dashes in re.finditer("-+", rule)]
        titles = [_full_title(header[start:end].strip().lower(), end - start) for start, end in spans]
        kept = VOCABULARY.layout(titles, " ").kept
        check_columns(kept)
        self.width, self.gaps = spans[-1][1], [end for _, end in spans]
        self.kept = {name: slice(*spans[index]) for name, index in kept.items()}
        self.schema = frames.LINES | dict.fromkeys(kept, pl.String)

    def fields(self, line: int, text: str) -> list[str] | None:
        # sacct pads by bytes. In a file that was not UTF-8, each character was one byte.
        text = text.rstrip()
        for cells in [text] if text.isascii() else [_by_bytes(text), text]:
            if len(cells) <= self.width and all(cells[gap : gap + 1] in (" ", "") for gap in self.gaps):
                values = {name: cells[span].replace("\0", "").strip() for name, span in self.kept.items()}
                return [_uncut(name, value, self.kept[name], line) for name, value in values.items()]
        return None


def _by_bytes(text: str) -> str:
    """Pad each character to its width in UTF-8."""
    return "".join(character.ljust(len(character.encode()), "\0") for character in text)


def read_rows(text: Text) -> Iterator[Rows]:
    columns: _Columns | None = None
    rejects: list[Reject] = []
    warnings: list[str] = []
    rows: list[tuple[object, ...]] = []
    header, line, number = "", "", 0
    for number, line in _whole_records(_lines(text, rejects, warnings)):
        if columns and (_RULE.fullmatch(line) or len(rows) + len(rejects) >= _ROWS_AT_ONCE):
            yield Rows(pl.DataFrame(rows, schema=columns.schema, orient="row"), rejects.copy())
            rows = []
            rejects.clear()
        if _RULE.fullmatch(line):
            columns = _Columns(header, line)
        elif re.search(VOCABULARY.marker, line):
            header = line
        elif columns and line.strip():
            if fields := columns.fields(number, line):
                rows.append((number, line, *fields))
            else:
                rejects.append(Reject(number, "it does not line up with the columns", line))
    if columns:
        last = number if text.unterminated_line else None
        table = Rows(pl.DataFrame(rows, schema=columns.schema, orient="row"), rejects, warnings, last)
        if rows and rows[-1][0] == last and (size := len(line.encode())) < columns.width:
            missing = [name for name, span in columns.kept.items() if span.stop > size]
            table.open_column = next((name for name in missing if name in USED), "")
        yield table


def _lines(text: Text, rejects: list[Reject], warnings: list[str]) -> Iterator[tuple[int, str]]:
    for block, rejected in without_messages(text.blocks(), warnings):
        rejects += rejected
        yield from block.iter_rows()


def _whole_records(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Join the lines that a newline in a name has parted. Together they are as long as the rule."""
    width, waiting = 0, list[tuple[int, str]]()
    for number, line in lines:
        if _RULE.fullmatch(line):
            width = len(line.rstrip()) + 1
        waiting.append((number, line))
        while waiting and (size := sum(len(part.encode()) + 1 for _, part in waiting) - 1) >= width - 1:
            if size <= width and not _RULE.fullmatch(waiting[-1][1]) and waiting[0][1].strip():
                yield waiting[0][0], "\n".join(part for _, part in waiting)
                waiting = []
            else:
                yield waiting.pop(0)
    yield from waiting


def _full_title(title: str, width: int) -> str:
    """Restore a title that its narrow column has cut."""
    longer = [known for known in VOCABULARY.titles if known.startswith(title)]
    return longer[0] if len(title) == width and len(longer) == 1 else title


def _uncut(name: str, value: str, span: slice, line: int) -> str:
    """Restore, blank or refuse a value that has been cut: one that fills its column and ends in `+`."""
    if not value.endswith("+") or len(value.encode()) < span.stop - span.start - 3:
        return value
    if name == "State":
        fitting = [state for state in states.OUTCOMES if state.startswith(value[:-1].partition(" ")[0])]
        if len(fitting) == 1:
            return fitting[0]
    if name in COUNTED:
        raise Refused(
            f"Line {line}: {name} is cut to '{value}', and counting needs it whole. This works:\n  {COMMAND}"
        )
    return ""
