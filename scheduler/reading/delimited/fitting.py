"""Finds the fields of a record whose text holds the delimiter or a newline."""

import csv
import io
from dataclasses import dataclass

from scheduler.reading.delimited.layout import Column, Holds, Layout

MOST_STRAY_DELIMITERS = 100


@dataclass(frozen=True)
class Fit:
    fields: list[str]
    unsure: tuple[Column, ...] = ()  # kept columns that another split would fill differently


def fit(text: str, layout: Layout) -> Fit | None:
    if '"' in text and (fields := as_csv(text, layout)):
        return Fit(fields)
    pieces = text.split(layout.delimiter)
    if not 0 <= len(pieces) - len(layout.columns) <= MOST_STRAY_DELIMITERS:
        return None
    return _by_shape(pieces, layout, Holds.TEXT) or _by_shape(pieces, layout, Holds.RARE_TEXT)


def as_csv(text: str, layout: Layout) -> list[str] | None:
    """Split the text into fields as a spreadsheet quotes them."""
    if len(layout.delimiter) != 1:
        return None
    try:
        rows = list(csv.reader(io.StringIO(text), delimiter=layout.delimiter, strict=True))
    except csv.Error:
        return None
    return rows[0] if len(rows) == 1 and len(rows[0]) == len(layout.columns) else None


def _by_shape(pieces: list[str], layout: Layout, least: Holds) -> Fit | None:
    """Try every way to give the spare pieces to columns that can hold the delimiter."""
    spare = len(pieces) - len(layout.columns)
    # For each column, its possible values by the spare pieces used before it and after it.
    choices: list[dict[tuple[int, int], str]] = []
    reached = {0}
    for index, column in enumerate(layout.columns):
        stretches = column.holds >= least or (column.holds >= Holds.COMMAS and layout.delimiter == ",")
        values = {}
        for before in reached:
            for after in range(before, spare + 1 if stretches else before + 1):
                value = layout.delimiter.join(pieces[index + before : index + after + 1])
                if column.pattern.fullmatch(value.strip(" ")):
                    values[before, after] = value
        choices.append(values)
        reached = {after for _, after in values}
    if spare not in reached:
        return None
    fields, unsure, viable, chosen = [], [], {spare}, spare
    for column, values in zip(reversed(layout.columns), reversed(choices), strict=True):
        values = {span: value for span, value in values.items() if span[1] in viable}
        if column.name and len(set(values.values())) > 1:
            unsure.append(column)
        viable = {before for before, _ in values}
        before = max(before for before, after in values if after == chosen)
        fields.append(values[before, chosen])
        chosen = before
    return Fit(fields[::-1], tuple(unsure[::-1]))
