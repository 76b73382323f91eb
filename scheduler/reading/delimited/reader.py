"""Reads a delimited table in blocks, following its header lines."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

import polars as pl

from scheduler.limits import LINE_BYTES, Refused
from scheduler.reading import frames
from scheduler.reading.batches import FILE, LINES_PER_FILE, Reject
from scheduler.reading.delimited.assembly import MOST_LINES, assemble
from scheduler.reading.delimited.fitting import fit
from scheduler.reading.delimited.layout import SPACES, Layout, Vocabulary
from scheduler.reading.delimited.sealed import whole_records
from scheduler.reading.text import Block, Text

_SHORT_BLOCK = 5_000
_MOST_FORGED_LINES = 30
_NO_LINES = pl.DataFrame(schema=frames.LINES)
# `2>&1`, or a copy from a terminal, mixes the messages of Slurm's commands into their tables.
# Slurm calls its remarks on slurm.conf errors, though the output is whole.
REMARK = "ignor(?:e|ed|ing)|defunct|obsolete|deprecated|has been removed|specified more than once|NodeNames="
_COMMAND = "(?:sacct|sacctmgr|squeue): "
_ERROR = f"{_COMMAND}(?:error|fatal): "
_MESSAGE = rf"{_COMMAND}(?:error|fatal|warning|debug\d?): "
# It stands in for each dump's own random delimiter.
_ANY_SECRET = "\x1f" * 8
_UNUSUAL = re.compile("[\x1f\ufeff]")
_CUT_SHORT = "holds an error from Slurm, so the dump is probably cut short; make it again"


@dataclass
class Rows:
    """A piece of a table. `frame` has `line`, `text` and each kept column's text."""

    frame: pl.DataFrame
    rejects: list[Reject] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unterminated_line: int | None = None  # where the record starts that no newline closes
    forgeable: bool = False  # a user's text could have put further records among them
    goes_on: bool = False  # the next `Rows` has more of the same table
    open_column: str = ""  # the column in which the file ends, with nothing to close its value

    def reject_last(self) -> None:
        """Reject the last record, because its `open_column` matters and may have been cut."""
        line, text = self.frame.select("line", "text").row(-1)
        reason = (
            f"the file ends in its {self.open_column} with no newline, so that may be cut short; "
            "if it is whole, add the newline"
        )
        self.rejects.append(Reject(line, reason, text))
        self.frame, self.unterminated_line = self.frame.head(-1), None


def read_rows(
    text: Text, vocabulary: Vocabulary, layout: Layout | None = None, *, headers: list[int] | None = None
) -> Iterator[Rows]:
    """Yield the table in pieces. `layout` holds until the first header line, if there is one.

    Given `headers`, each header's line is added there, and one that only comes again ends no `Rows`.
    """
    blocks, first = text.blocks(), layout or vocabulary.first_header(text.head)
    is_sealed = first is not None and first.is_secret
    if first and is_sealed:
        blocks = whole_records(blocks, vocabulary, first)
    header_in = cache(vocabulary.header)
    waiting, rejects, warnings = _NO_LINES, list[Reject](), list[str]()
    # A batch has a fixed cost, so a short block waits for the file's last record.
    held: list[Rows] = []
    for block, rejected in without_messages(blocks, warnings):
        yield from held
        held = []
        rejects += rejected
        lines = pl.concat([waiting, block])
        marked = block.with_columns(below=pl.col("text").shift(-1, fill_value=""))
        passed: list[int] = []
        marked = marked.filter(pl.col("text").str.contains(vocabulary.may_be_header))
        for number, line, below in marked.iter_rows():
            if not (header := header_in(line)) or number <= max(passed[-1:], default=0):
                continue
            if (
                layout
                and not is_sealed
                and (forged := _forged_table(lines, number, header, layout, header_in))
            ):
                rejects += forged
                passed += [reject.line for reject in forged]
                continue
            if headers is not None:
                headers.append(number)
                # Anything but a whole record below it might pass for more of the record above.
                if header == layout and below.count(header.delimiter) == len(header.columns) - 1:
                    passed.append(number)
                    continue
            above = lines.filter(pl.col("line") < number, ~pl.col("line").is_in(passed))
            if layout is None:
                rejects += _records_above(above, header)
            else:
                if len(above):
                    yield _split(above, layout, is_sealed)
                # Below a record that ends in a user's text, the header may be more of that text.
                is_sealed &= header.is_secret and (header == layout or not layout.columns[-1].is_text)
            layout, lines = header, lines.filter(pl.col("line") > number)
        lines = lines.filter(~pl.col("line").is_in(passed)) if passed else lines
        if layout is None:
            if len(lines) > MOST_LINES:
                break
            waiting = lines
            continue
        # The last record may go on in the next block.
        rows = _split(lines, layout, is_sealed)
        cut = max(rows.frame["line"][-1] if len(rows.frame) else 0, text.next_line - MOST_LINES)
        waiting = lines.filter(pl.col("line") >= cut)
        earlier = [reject for reject in rows.rejects if reject.line < cut]
        rows.frame, rows.goes_on = rows.frame.filter(pl.col("line") < cut), len(waiting) > 0
        rows.rejects, rows.warnings = rejects + earlier, rows.warnings + warnings
        held = [rows]
        if len(block) > _SHORT_BLOCK:
            yield held.pop()
        rejects = []
    if layout is None:
        raise Refused("There is no header line. Name the columns with --columns.")
    rows = _last_rows(waiting, layout, is_sealed, text.unterminated_line)
    name = layout.columns[-1].name
    if len(rows.frame) and name and "\n" in rows.frame[name][-1]:
        # A prompt or a note below the table cannot be told from a name of several lines.
        rows.warnings.append(f"The text below line {rows.frame['line'][-1]} is read as more of its {name}.")
    for before in held:
        rows.frame = pl.concat([before.frame, rows.frame])
        rows.rejects, rows.warnings = before.rejects + rows.rejects, before.warnings + rows.warnings
    yield rows


def read_plain_tables(texts: Mapping[int, str], vocabulary: Vocabulary) -> Iterator[Rows]:
    """Yield the rows of short files, by their `FILE`, with one frame for each layout.

    Only a file that is a header and clean lines is among them, for which `read_rows` gives the same.
    """
    bodies = defaultdict[Layout, dict[int, str]](dict)
    for file, text in texts.items():
        header, _, body = text.partition("\n")
        layout = vocabulary.header(header)
        is_short = body.endswith("\n") and body.count("\n") < _SHORT_BLOCK and len(header) < 2**16
        if not (layout and is_short) or layout.delimiter == SPACES or _UNUSUAL.search(text):
            continue
        if layout.is_secret:
            body = body.replace(layout.delimiter, _ANY_SECRET)
            layout = replace(layout, delimiter=_ANY_SECRET)
        bodies[layout][file] = body[:-1]
    line = pl.col("text")
    for layout, own in bodies.items():
        files = pl.DataFrame({"file": own.keys(), "text": own.values()}).with_columns(line.str.split("\n"))
        numbers = pl.int_ranges(2, 2 + line.list.len()) + pl.col("file") * LINES_PER_FILE
        lines = files.select(line=numbers, text=line).explode("line", "text")
        is_plain = _is_clean(layout) & ~line.str.contains(f'^"|{_MESSAGE}')
        is_plain &= ~line.str.contains(vocabulary.may_be_header) & (line.str.len_bytes() <= LINE_BYTES)
        if len(lines := lines.with_columns(is_plain=is_plain).filter(pl.all("is_plain").over(FILE))):
            yield _split(lines.drop("is_plain"), layout, layout.is_secret)


def without_messages(blocks: Iterable[Block], warnings: list[str]) -> Iterator[Block]:
    """Drop Slurm's messages, which would pass for more of a job's name, and reject its errors."""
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


def _last_rows(lines: pl.DataFrame, layout: Layout, is_sealed: bool, unterminated: int | None) -> Rows:
    if unterminated is None or lines.is_empty() or unterminated != lines["line"][-1]:
        return _split(lines, layout, is_sealed)
    last = lines["text"][-1]
    if last and layout.columns[0].shape != ".*" and layout.columns[0].pattern.fullmatch(last.rstrip("._+")):
        # A new record's first characters, which would otherwise pass for more of the text before them.
        rows = _split(lines.head(-1), layout, is_sealed)
        rows.rejects.append(Reject(unterminated, "it stops short", last))
    else:
        rows = _split(lines, layout, is_sealed)
    rows.unterminated_line = max(
        [*rows.frame["line"], *(reject.line for reject in rows.rejects)], default=None
    )
    is_record = len(rows.frame) > 0 and rows.frame["line"][-1] == rows.unterminated_line
    if is_record and not (layout.may_quote and last.endswith('"')):
        rows.open_column = layout.columns[-1].name
    return rows


def _forged_table(
    lines: pl.DataFrame,
    number: int,
    header: Layout,
    layout: Layout,
    header_in: Callable[[str], Layout | None],
) -> list[Reject]:
    """Reject a header and the lines below it, if the table above then goes on with no new header."""
    if header == layout or not layout.has_typed_text or SPACES in (header.delimiter, layout.delimiter):
        return []
    inside: list[Reject] = []
    for line, text in lines.slice(lines["line"].search_sorted(number), _MOST_FORGED_LINES).iter_rows():
        if inside and header_in(text):
            break
        is_whole = text.count(layout.delimiter) == len(layout.columns) - 1
        if inside and is_whole and not fit(text, header) and fit(text, layout):
            return inside
        inside.append(Reject(line, "it interrupts the table, and may be text that a user typed", text))
    return []


def _records_above(lines: pl.DataFrame, layout: Layout) -> list[Reject]:
    """Reject the records above the header. A title there is passed over."""
    least = max(4, len(layout.columns) // 3) if layout.delimiter != SPACES else len(layout.columns)
    return [
        Reject(number, "it stands above the header line", text)
        for number, text in lines.iter_rows()
        if sum(bool(piece.strip('" ')) for piece in text.split(layout.delimiter)) >= least
    ]


def _is_clean(layout: Layout) -> pl.Expr:
    """Tell whether a line splits into a record with no doubt."""
    text, delimiter = pl.col("text"), layout.delimiter
    clean = text.str.count_matches(delimiter, literal=True) == len(layout.columns) - 1
    clean &= text.str.strip_chars(f'{delimiter}" ') != ""
    return clean & ~text.str.contains('"', literal=True) if layout.may_quote else clean


def _split(lines: pl.DataFrame, layout: Layout, is_sealed: bool) -> Rows:
    text, delimiter, kept = pl.col("text"), layout.delimiter, layout.kept
    if delimiter == SPACES:
        lines = lines.with_columns(text.str.strip_chars().str.replace_all(r"\s+", SPACES))
    # A clean line is looked at again if the next one may continue it.
    lines = lines.with_columns(clean=_is_clean(layout)).with_columns(
        pl.col("clean") & pl.col("clean").shift(-1, fill_value=True)
    )
    pieces = pl.col("pieces").struct
    frame = (
        lines.filter("clean")
        .with_columns(pieces=text.str.split_exact(delimiter, len(layout.columns) - 1))
        .select("line", "text", *(pieces.field(f"field_{index}").alias(name) for name, index in kept.items()))
    )
    rows, records = Rows(frame, forgeable=layout.has_typed_text and not is_sealed), []
    for stretch in _stretches(lines.filter(~pl.col("clean"))):
        for item in assemble(stretch, layout):
            if isinstance(item, Reject):
                rows.rejects.append(item)
                continue
            records.append((item.line, item.text, *(item.fit.fields[index] for index in kept.values())))
            if names := " and ".join(column.name for column in item.fit.unsure):
                rows.warnings.append(f"Where {names} hold the delimiter, their text may be split wrongly.")
    if records:
        rows.frame = pl.concat([frame, pl.DataFrame(records, schema=frame.schema, orient="row")]).sort("line")
    if layout.padded:
        rows.frame = rows.frame.with_columns(pl.col(list(kept)).str.strip_chars(" "))
    return rows


def _stretches(lines: pl.DataFrame) -> Iterator[list[tuple[int, str]]]:
    stretch: list[tuple[int, str]] = []
    for number, text in lines.select("line", "text").iter_rows():
        if stretch and number != stretch[-1][0] + 1:
            yield stretch
            stretch = []
        stretch.append((number, text))
    yield stretch
