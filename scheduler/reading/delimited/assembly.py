"""Puts records together from the lines that don't split cleanly."""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from scheduler.reading.batches import Reject
from scheduler.reading.delimited.fitting import MOST_STRAY_DELIMITERS, Fit, as_csv, fit
from scheduler.reading.delimited.layout import Holds, Layout

MOST_LINES = 1000


class Record(NamedTuple):
    line: int
    text: str
    fit: Fit


def assemble(lines: Sequence[tuple[int, str]], layout: Layout) -> Iterator[Record | Reject]:
    """Yield the records in consecutive lines, and a reject for each line that fits none."""
    at = 0
    while at < len(lines):
        number, text = lines[at]
        if _is_blank(text, layout):
            at += 1
            continue
        found, end = _record_at(lines, at, layout)
        if found is None:
            yield Reject(number, _misfit(text, layout), text)
            at += 1
            continue
        if layout.columns[-1].is_text:
            more: list[str] = []
            while end < len(lines) and len(more) < MOST_LINES and not _starts_record(lines, end, layout):
                more.append("" if _is_blank(lines[end][1], layout) else lines[end][1])
                end += 1
            found.fields[-1] = "\n".join([found.fields[-1], *more]).rstrip("\n")
        text = "\n".join(line for _, line in lines[at:end])
        if doubtful := [column.name for column in found.unsure if column.counts]:
            reason = (
                f"it splits in more than one way, with different {doubtful[0]}; print it with --delimiter"
            )
            yield Reject(number, reason, text)
        else:
            yield Record(number, text, found)
        at = end


def _record_at(lines: Sequence[tuple[int, str]], at: int, layout: Layout) -> tuple[Fit | None, int]:
    text, end = lines[at][1], at + 1
    if (layout.is_secret or '"' not in text) and text.count(layout.delimiter) == len(layout.columns) - 1:
        return Fit(text.split(layout.delimiter)), end
    if layout.may_quote and text.count('"') % 2 and _leading_fields_fit(text, layout):
        for longer, until in _continued(lines, at, layout):
            if longer.count('"') % 2 == 0:
                if fields := as_csv(longer, layout):
                    return Fit(fields), until
                if _is_another(lines[until - 1][1], text, layout):
                    break
    found = fit(text, layout)
    if found is None and _leading_fields_fit(text, layout):
        for longer, until in _continued(lines, at, layout):
            spare = longer.count(layout.delimiter) + 1 - len(layout.columns)
            if spare > MOST_STRAY_DELIMITERS or (
                spare > 0 and _is_another(lines[until - 1][1], text, layout)
            ):
                break
            if found := fit(longer, layout):
                return found, until
    return found, end


def _is_another(line: str, first: str, layout: Layout) -> bool:
    """Tell whether a line is as damaged a record as the first, and so not the rest of it."""
    count = line.count(layout.delimiter)
    is_most_of_one = count * 2 >= len(layout.columns)
    return count == first.count(layout.delimiter) or (is_most_of_one and _opens_like_record(line, layout))


def _opens_like_record(text: str, layout: Layout) -> bool:
    """Tell whether the line's first value that has a shape fits it."""
    *whole, _ = text.split(layout.delimiter)
    leading = takewhile(lambda pair: pair[0].holds < Holds.TEXT, zip(layout.columns, whole, strict=False))
    shaped = ((column, piece.strip('" ')) for column, piece in leading if column.shape != ".*" and piece)
    return any(column.pattern.fullmatch(piece) for column, piece in islice(shaped, 1))


def _continued(lines: Sequence[tuple[int, str]], at: int, layout: Layout) -> Iterator[tuple[str, int]]:
    """Yield a line with ever more of those below it, up to the next whole record, and where each ends."""
    text = lines[at][1]
    for end in range(at + 1, min(len(lines), at + MOST_LINES)):
        following = lines[end][1]
        if following.count(layout.delimiter) >= len(layout.columns) - 1 and fit(following, layout):
            return
        text = f"{text}\n{following}"
        if layout.delimiter in following or '"' in following:
            yield text, end + 1


def _leading_fields_fit(text: str, layout: Layout) -> bool:
    """Tell whether the line is a record up to the first column that could hold a newline."""
    first_text = next((index for index, column in enumerate(layout.columns) if column.is_text), None)
    if first_text is None:
        return False
    pieces = text.split(layout.delimiter, first_text)
    if layout.delimiter == "," or '"' in text:
        return len(pieces) > first_text
    leading = zip(layout.columns[:first_text], pieces, strict=False)
    return len(pieces) > first_text and all(
        column.pattern.fullmatch(piece.strip()) for column, piece in leading
    )


def _starts_record(lines: Sequence[tuple[int, str]], at: int, layout: Layout) -> bool:
    """Tell whether a line begins a record, even a damaged one, and so can't continue the text above."""
    text = lines[at][1]
    if _is_blank(text, layout) or layout.delimiter not in text:
        return False
    if _opens_like_record(text, layout) or text.count(layout.delimiter) * 2 >= len(layout.columns):
        return True
    return _record_at(lines, at, layout)[0] is not None


def _is_blank(text: str, layout: Layout) -> bool:
    return not text.replace(layout.delimiter, "").strip('"` \t\x1a')


def _misfit(text: str, layout: Layout) -> str:
    count, wanted = text.count(layout.delimiter) + 1, len(layout.columns)
    if count == wanted:
        return "its quotation marks don't pair up"
    reason = f"it has {count} {'field' if count == 1 else 'fields'} where {wanted} are expected"
    return f"{reason}, and no split gives each column a fitting value" if count > wanted else reason
