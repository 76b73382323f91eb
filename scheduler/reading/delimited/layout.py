"""A table's columns and delimiter, as its header line gives them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

from scheduler.reading.text import plain

SPACES = " "
_USUAL_DELIMITERS = ("|", "\t", ";", ",")
# The delimiter of the commands that the manual shows, as the shell spells it and as a pattern.
RANDOM_DELIMITER = "<$(mktemp -u XXXXXXXX)>"
_RANDOM = "<[A-Za-z0-9]{8,32}>"
_SHORTEST_SECRET = 8


class Holds(IntEnum):
    """What a column's values can contain, from the least to the most."""

    WORD = 0
    COMMAS = 1
    RARE_TEXT = 2  # anything, but it is the last place to look for a stray delimiter
    TEXT = 3


@dataclass(frozen=True)
class Column:
    name: str = ""  # empty for a column that is not kept
    shape: str = ".*"
    holds: Holds = Holds.WORD
    counts: bool = False  # usage depends on it, so it is never guessed at
    typed: bool = False  # a user can put anything in it, although honest values are words

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(f"(?:{self.shape})?", re.IGNORECASE | (re.DOTALL if self.is_text else 0))

    @property
    def is_text(self) -> bool:
        return self.holds >= Holds.RARE_TEXT


NOTHING = Column(shape="")
_UNKNOWN = Column(holds=Holds.COMMAS)


@dataclass(frozen=True)
class Layout:
    columns: tuple[Column, ...]
    delimiter: str
    quoted: bool = False
    padded: bool = False  # a space follows each delimiter

    @property
    def may_quote(self) -> bool:
        """Tell whether a spreadsheet may have written the table. The schedulers quote nothing."""
        return self.quoted or self.delimiter in (",", ";", "\t")

    @property
    def is_secret(self) -> bool:
        """Tell whether the delimiter is one that no user could have put into a name."""
        return len(self.delimiter) >= _SHORTEST_SECRET

    @property
    def has_typed_text(self) -> bool:
        return any(column.typed or column.is_text for column in self.columns)

    @cached_property
    def kept(self) -> dict[str, int]:
        """Return each kept column's position. A name that comes again is kept as `name#2`."""
        positions: dict[str, int] = {}
        for index, column in enumerate(self.columns):
            if column.name:
                positions.setdefault(f"{column.name}#2" if column.name in positions else column.name, index)
        return positions


@dataclass(frozen=True)
class Vocabulary:
    """The titles of one command's columns, in lower case."""

    titles: Mapping[str, Column]
    marker: str  # a pattern that every header matches, and few other lines do
    suffices: Callable[[set[str]], bool]  # whether these titles make a line a header

    @property
    def may_be_header(self) -> str:
        """Return a pattern like `marker` that allows for the digits of a random delimiter."""
        return f"(?:{self.marker})|^[^0-9]*{_RANDOM}(?:[^0-9]|{_RANDOM})*$"

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {plain(title): title for title in self.titles}

    def _title(self, heading: str) -> str:
        """Return the command's own spelling of a heading."""
        return self._spellings.get(plain(heading), heading.strip())

    def layout(self, titles: Sequence[str], delimiter: str, *, quoted: bool = False) -> Layout:
        columns = [self.titles.get(self._title(title), _UNKNOWN) for title in titles]
        if titles[-1] == "":
            columns[-1] = NOTHING
        return Layout(tuple(columns), delimiter, quoted)

    def header(self, line: str) -> Layout | None:
        if not re.search(self.marker, re.sub(_RANDOM, "|", line)):
            return None
        quoted = line.startswith('"')
        line = line.replace('"', "")
        after_first = re.match(rf"[\w\s]*\w({_RANDOM}|[^\w\s]{{1,8}})\w", line)
        best: tuple[int, Layout] | None = None
        for delimiter in (*(after_first.groups() if after_first else ()), *_USUAL_DELIMITERS, SPACES):
            titles = list(map(self._title, line.split(None if delimiter == SPACES else delimiter)))
            known = {title for title in titles if title in self.titles}
            is_header = len(known) * 2 >= len(set(titles) - {""}) and self.suffices(known)
            if is_header and (best is None or len(known) > best[0]):
                layout = self.layout(titles, delimiter, quoted=quoted)
                best = len(known), replace(layout, padded=f"{delimiter} " in line.rstrip())
        return best[1] if best else None

    def first_header(self, head: str) -> Layout | None:
        """Find the header at the top of a file, perhaps below a title."""
        return next(filter(None, map(self.header, head.split("\n", 50)[:50])), None)

    def headerless(self, titles: Sequence[str], head: str) -> Layout:
        """Return the layout of a table whose columns are given, with the delimiter of its first lines."""
        lines = [line for line in head.split("\n", 20)[:20] if line.strip()]
        runs = {run for line in lines[:3] for run in re.findall(r"[^\w\s]{2,8}", line) if len(set(run)) > 1}
        runs.update(re.findall(_RANDOM, "".join(lines[:1]))[:1])
        gaps = len(titles) - 1

        def fitting(delimiter: str) -> int:
            return sum(gaps <= line.count(delimiter) <= gaps + 1 for line in lines)

        delimiter = max([*sorted(runs, key=lambda run: (-len(run), run)), *_USUAL_DELIMITERS], key=fitting)
        if not fitting(delimiter):
            delimiter = "|"
        trailing = sum(line.count(delimiter) > gaps and line.endswith(delimiter) for line in lines)
        return self.layout([*titles, ""] if trailing * 2 > len(lines) else titles, delimiter)
