"""A site's own table, as CSV or XLSX: a row for each group or user, file system and day."""

import csv
import io
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice, zip_longest
from typing import IO, Any
from zoneinfo import ZoneInfo

import polars as pl

from accounting.common.sheets import cells, tables
from accounting.storage.models import Rows
from accounting.storage.readers import moments, totals
from accounting.storage.readers.amounts import UNIT, UNITS, Amounts, Marks
from accounting.storage.readers.collecting import BATCH_ROWS, Collector, Key, checked_name
from accounting.storage.readers.reports import Reading
from scheduler.limits import Refused
from scheduler.reading import compression
from scheduler.reading.text import Text, plain

FORMAT = "storage-table"
_SPELLINGS = {
    "filesystem": "fs filesystemname",
    "mountpoint": "mount",
    "group": "groupname",
    "user": "username",
    "date": "day time timestamp datetime",
    "used": "usage usedspace spaceused storageused",
    "quota": "softquota userquota groupquota",
    "files": "filecount inodes",
    "unit": "units",
}
_NAMES = ("filesystem", "mountpoint", "group", "user")
_NONE = ["-", "–", "none", "unlimited", "n/a", "na", "null", "nan", "no limit"]
_SIZE_WORDS = "|".join(f"used quota {_SPELLINGS['used']} {_SPELLINGS['quota']}".split())
_SIZE_HEADING = re.compile(rf"({UNIT})?({_SIZE_WORDS})(?:(?:in)?({UNIT}))?")
_MENTIONS_UNIT = re.compile(r"(?<![a-z])(?:[kmgtp]i?b|[a-z]{4}bytes)\b", re.IGNORECASE)
_SEPARATORS = ",;\t|"
Batch = list[tuple[int, list[str]]]


class _Layout(tables.Layout):
    def column(self, heading: str) -> str:
        if "%" in heading:
            return ""
        size = _SIZE_HEADING.fullmatch(plain(heading))
        return super().column(size[2] if size else heading)


_LAYOUT = _Layout("storage", _SPELLINGS, ("group", "used"), lambda column, text: text)


def is_workbook(file: IO[bytes]) -> bool:
    file.seek(0)
    if not (start := file.read(4)).startswith(b"PK"):
        return start == b"\xd0\xcf\x11\xe0"
    try:
        return "[Content_Types].xml" in (names := zipfile.ZipFile(file).namelist()) or "mimetype" in names
    except (*compression.DAMAGE, ValueError, NotImplementedError):
        return False


def read_workbook(file: IO[bytes], zone: ZoneInfo) -> Reading:
    file.seek(0)
    try:
        sheets = [list(rows) for rows in cells.readings(file)]
        line, headings, rows = tables.find(list(map(iter, sheets)), _LAYOUT)
    except cells.Unreadable as error:
        raise Refused(f"Line {error.line}: {error}") from error
    own = next(sheet for sheet in sheets if (line, headings) in sheet[: tables.HEADER_WITHIN_ROWS])
    titles = " ".join(cell for number, row in own if number < line for cell in row)
    return _Table(Collector(FORMAT), zone, (line, headings), titles, ",").read(rows)


def read_text(text: Text, zone: ZoneInfo) -> Reading:
    if not text.head.strip("\ufeff \t\n"):
        raise Refused("The file is empty.")
    separator, found = _separator(text.head), Collector(FORMAT)
    lines = chain.from_iterable((block["text"] + "\n").to_list() for block in _complete(found, text))
    line, headings, rows = tables.find([_rows(lines, separator)], _LAYOUT)
    titles = " ".join(text.head.split("\n")[: line - 1])
    return _Table(found, zone, (line, headings), titles, separator).read(rows, text)


def _separator(head: str) -> str:
    """Return the separator by which the first lines have a header."""
    errors = []
    for separator in _SEPARATORS:
        try:
            tables.find([_rows(io.StringIO(head), separator)], _LAYOUT)
        except cells.Unreadable as error:
            errors.append(error)
        except Refused:
            continue
        else:
            return separator
    # The error that lacks the fewest columns is that of the right separator.
    nearest = min(errors, key=lambda error: len(str(error)), default=None)
    if nearest and "lacks group, used" not in str(nearest):
        raise Refused(f"Line {nearest.line}: {nearest}")
    raise Refused(
        "This is no known report of storage, nor a table with the columns group and used. "
        f"It begins with {head.strip().partition(chr(10))[0][:60]!r}. See docs/operators/storage-formats.md."
    )


def _complete(found: Collector, text: Text) -> Iterator[pl.DataFrame]:
    """Refuse a file from which a long line was left out, since rows are numbered by counting."""
    expected = 1
    for block in found.blocks(text):
        if text.next_line != expected + len(block):
            line = min(set(range(expected, expected + len(block) + 1)) - set(block["line"]))
            raise Refused(f"Line {line} is longer than the limit of 1 MiB.")
        expected += len(block)
        yield block


def _rows(lines: Iterator[str], separator: str) -> cells.Rows:
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for row in reader:
            if reader.line_num > line and any(_holds_rows(cell, separator) for cell in row):
                raise csv.Error("a cell holds the rows after it")
            if any(row):
                if len(row) > cells.MOST_COLUMNS:
                    del row[cells.MOST_COLUMNS :]
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise Refused(f"Line {line}: Is a quotation mark left open? ({error})") from error


def _holds_rows(cell: str, separator: str) -> bool:
    return bool(re.search(rf"[{separator}] ?\d|\d[{separator}]", cell.partition("\n")[2]))


class _Table:
    def __init__(
        self, found: Collector, zone: ZoneInfo, header: tuple[int, list[str]], titles: str, separator: str
    ) -> None:
        self._found, self._zone, self._separator = found, zone, separator
        line, self._headings = header
        self._columns = list(map(_LAYOUT.column, self._headings))
        if unread := [repr(each) for each in self._headings if each.strip() and not _LAYOUT.column(each)]:
            found.warn(f"These columns are not read: {', '.join(unread)}.", [line])
        self._marks = Marks(expects_points=separator == ",")
        nearby = bool(_MENTIONS_UNIT.search(" ".join([titles, *self._headings])))
        self._amounts = {"files": Amounts(self._marks, 1, is_count=True)}
        self._whose_quota = ""
        self._filesystems: dict[str, str] = {}
        for heading, column in zip(self._headings, self._columns, strict=True):
            if column and (size := _SIZE_HEADING.fullmatch(plain(heading))):
                if (word := size[1] or size[3]) and word not in UNITS:
                    letter = word.upper()
                    raise Refused(f"Line {line}: {heading!r} is ambiguous. Write {letter}B or {letter}iB.")
                self._amounts[column] = Amounts(self._marks, UNITS.get(word), unit_nearby=nearby)
                if size[2] in ("userquota", "groupquota"):
                    self._whose_quota = size[2].removesuffix("quota")

    def read(self, rows: cells.Rows, text: Text | None = None) -> Reading:
        # Wide rows come in smaller batches.
        while batch := list(islice(rows, BATCH_ROWS * 8 // max(8, len(self._columns)))):
            line, last = batch[-1]
            if text and line == text.unterminated_line and self._is_cut(batch):
                self._found.reject(line, "The last row is cut short.", self._separator.join(last))
                batch.pop()
            if batch:
                self._add(batch)
        for figures in self._found.figures():
            self._found.keep_latest(totals.once(figures, self._found, whose_quota=self._whose_quota))
        return self._found.reading()

    def _is_cut(self, batch: Batch) -> bool:
        *others, last = (len(row) for _, row in batch)
        return 1 < last < min(len(self._columns), *others[-10:], cells.MOST_COLUMNS)

    def _add(self, batch: Batch) -> None:
        frame = self._cells(batch)
        is_total = totals.is_labelled(frame.select(*_NAMES, "date"))
        self._found.warn(totals.TOTAL, frame.filter(is_total)["line"].to_list())
        frame = self._values(frame.filter(~is_total))
        for index, reason in frame.drop_nulls("reason").select("index", "reason").iter_rows():
            line, row = batch[index]
            self._reject(line, row, reason)
        frame = frame.filter(pl.col("reason").is_null())
        place = ["filesystem", "mountpoint", "day"]
        places = frame.select(place).unique(maintain_order=True)
        for line, name in (
            frame.select("line", "filesystem").filter(pl.col("filesystem").is_first_distinct()).rows()
        ):
            self._check_spelling(line, name)
        keys = (Key(filesystem, Rows.GROUPS.value, mount, day) for filesystem, mount, day in places.rows())
        places = places.with_columns(report=pl.Series(map(self._found.report, keys), dtype=pl.Int32))
        frame = frame.join(places, on=place, nulls_equal=True, maintain_order="left")
        self._found.extend(frame.with_columns(name="group", part=pl.lit("")))

    def _check_spelling(self, line: int, filesystem: str) -> None:
        """Refuse a file system in two spellings, whose pictures would each lack the other's owners."""
        key = unicodedata.normalize("NFKC", filesystem).casefold().strip("./")
        if (first := self._filesystems.setdefault(key, filesystem)) != filesystem:
            raise Refused(f"Line {line} has {filesystem!r}, and another {first!r}. Spell them alike.")

    def _cells(self, batch: Batch) -> pl.DataFrame:
        """Return the text of each known column, and the `reason` of rows with too many cells."""
        lines, rows = zip(*batch, strict=True)
        width, lengths = len(self._columns), Counter(map(len, rows))
        [(usual, _)] = lengths.most_common(1)
        overlong = [
            line
            for line, row in (batch if max(lengths) > width else ())
            if len(row) > width and (len(row) > usual or any(row[width:]))
        ]
        by_column = dict(zip(self._columns, zip_longest(*rows, fillvalue=""), strict=False))
        by_column.pop("", None)
        frame = pl.DataFrame(
            {"line": lines, **by_column}, schema_overrides=dict.fromkeys(by_column, pl.String)
        )
        text = pl.exclude("index", "line").str.replace_all("\xa0", " ", literal=True).str.strip_chars()
        surplus = pl.lit("There are more cells than headings. Is a comma not in quotes?")
        return frame.with_row_index().with_columns(
            text.str.replace('^="(.*)"$', "$1"),
            *(pl.lit("").alias(column) for column in _SPELLINGS if column not in by_column),
            reason=pl.when(pl.col("line").is_in(overlong)).then(surplus),
        )

    def _values(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Turn the cells into values, and give each bad row its first `reason`."""
        needed = [each for each in ("filesystem", "group", "date", "used") if each in self._columns]
        empty = (
            pl.when(pl.col(each) == "").then(pl.lit(f"There is no value for {each}.")) for each in needed
        )
        frame = frame.with_columns(reason=pl.coalesce("reason", *empty))
        for column in _NAMES:
            frame, names = _distinct(frame, column, checked_name)
            if changed := {text: name for text, name in names.items() if text != name}:
                frame = frame.with_columns(pl.col(column).replace(changed))
        frame, times = _distinct(frame, "date", lambda text: moments.read(text, self._zone, clock=self._zone))
        days, seconds = ({text: moment[index] for text, moment in times.items()} for index in (0, 1))
        frame = frame.with_columns(
            day=pl.col("date").replace_strict(days, default=None, return_dtype=pl.Date),
            at=pl.col("date").replace_strict(seconds, default=None, return_dtype=pl.Int64),
        )
        for column in self._amounts:
            self._marks.learn(frame[column])
        for column in ("used", "quota", "files"):
            if column not in self._columns:
                frame = frame.with_columns(pl.lit(None, pl.Int64).alias(column))
                continue
            text = pl.col(column)
            if column != "used":
                text = pl.when(text.str.to_lowercase().is_in(_NONE)).then(pl.lit("")).otherwise(text)
            if column != "files" and "unit" in self._columns and self._amounts[column].unit is None:
                takes_unit = text.str.contains("[0-9]$") & pl.col("unit").str.contains(f"(?i)^(?:{UNIT})$")
                text = pl.when(takes_unit).then(text + " " + pl.col("unit")).otherwise(text)
            amounts, why = self._amounts[column].read(
                frame.select(text).to_series(), frame["line"], self._found
            )
            frame = frame.with_columns(amounts.alias(column), pl.col("reason").fill_null(f"{column}: " + why))
        return frame.with_columns(pl.col("quota").replace(0, None))

    def _reject(self, line: int, row: list[str], reason: str) -> None:
        """Name a bad row, unless it is the header again, or a remark."""
        filled = [cell.strip() for cell in row if cell.strip()]
        if {"group", "used"} <= set(map(_LAYOUT.column, filled)):
            if list(map(plain, filled)) != [plain(each) for each in self._headings if each.strip()]:
                raise Refused(f"Line {line} is another header. Put each table in a file of its own.")
        elif filled and all(cell.lower().strip("()[]") in UNITS for cell in filled):
            raise Refused(f"Line {line} has units. Put each into its heading, as in 'used (TB)'.")
        elif len(filled) == 1 and _is_remark(filled[0]):
            self._found.warn("A remark is not read.", [line])
        elif "".join(filled).strip("-=:`\x1a"):
            self._found.reject(line, reason, self._separator.join(row))


def _is_remark(text: str) -> bool:
    words = re.split(rf"[\s{_SEPARATORS}]+", text)
    has_size = any(re.fullmatch(rf"(?i)[\d.]*(?:\d|{UNIT})", word) for word in words)
    return text.startswith("# ") or (len(words) > 2 and not has_size)


def _distinct(
    frame: pl.DataFrame, column: str, read: Callable[[str], Any]
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Read each distinct text of a column once. A row with a bad one gets its `reason`."""
    found, reasons = {}, {}
    for text in filter(None, frame[column].unique().to_list()):
        try:
            found[text] = read(text)
        except ValueError as error:
            reasons[text] = f"{column}: {error}"
    if reasons:
        why = pl.col(column).replace_strict(reasons, default=None, return_dtype=pl.String)
        frame = frame.with_columns(pl.col("reason").fill_null(why))
    return frame, found
