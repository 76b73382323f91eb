"""What the quota tools' outputs have in common: lists of rows under headings, among prompts and prose."""

import re
from collections.abc import Iterable
from fractions import Fraction
from typing import ClassVar

import polars as pl

from accounting.storage.models import Rows
from accounting.storage.readers.collecting import Collector, Key, checked_name, checked_size, quota_of
from accounting.storage.readers.reports import Reading
from scheduler.reading.text import Text

KIB = 1024
LONGEST_LINE = 2000
START_WITHIN_LINES = 200
# A size or a count, with or without a suffix.
FIGURE = r"-?[0-9]{1,25}+(?:[.,][0-9]{1,9})?+[BkKmMgGtTPE]?+"
# An owner's name may hold single blanks, as `domain users` does.
NAME = r"\S++(?: \S++)*?"
KINDS: dict[str, str] = {
    **dict.fromkeys(("user", "usr"), Rows.USERS.value),
    **dict.fromkeys(("group", "grp"), Rows.GROUPS.value),
    **dict.fromkeys(("project", "prj", "fileset"), Rows.PROJECTS.value),
}
NO_ROW = "It is not a row such as this report has."
_FIGURE = re.compile(FIGURE)
_RULE = re.compile(r"[-=_*~+| ]*")
# A shell's prompt, a comment, or the fence around a pasted output.
_PROMPT = re.compile(r"(?:\(\S+\)[ -])?(?:\[[^\]]*\] ?|\S*[@:~]\S*|\w*sh-[\d.]+)?[$#>%](?: .*)?|```\w*")
_FAILURE = re.compile(
    r"\b(?:errors?|failed|failure|killed|terminated|aborted|timed out|segmentation fault)\b(?!')"
    r"|permission denied|not permitted|no such (?:file|device|process)|not found|broken pipe"
    r"|closed by remote host|connection (?:reset|refused)|stale file handle|no space left",
    re.IGNORECASE,
)


class Tool:
    """Reads one tool's output, a line at a time. Lines come without their outer blanks."""

    format: ClassVar[str]
    # It matches the start of a line that no other tool prints.
    sign: ClassVar[re.Pattern[str]]
    # It finds a trace of the tool in a line that wasn't understood: its error message, or a damaged row.
    trace: ClassVar[re.Pattern[str]]

    def __init__(self, found: Collector) -> None:
        self.found, self.line = found, 0
        self.filesystem, self.rows, self.is_whole = "", "", True
        self.whole: set[int] = set()
        self._reports: dict[tuple[str, str], int] = {}
        # Whether a row may come next, and the figures of the list so far.
        self.in_list = False
        self.listed: dict[tuple[int, str, str], int] = {}
        # Lines in a list that are harmless only if it has ended before them.
        self.strays: list[tuple[int, str]] = []

    def take(self, text: str) -> bool:
        """Tell whether a line is the tool's own. Raise ValueError if it is, but is bad."""
        raise NotImplementedError

    def end(self) -> None:
        """Check what the last lines have left open."""

    def may_be_cut(self, text: str) -> bool:
        """Tell whether a last line with no newline is in doubt."""
        return True

    def start_list(self) -> None:
        self.in_list, self.listed, self.strays = True, {}, []

    def size(self, text: str, unit: int = KIB) -> int:
        """Return the bytes of a figure. All the tools' suffixes are powers of 1024."""
        if text.isdecimal():
            return int(text) * unit
        if not _FIGURE.fullmatch(text):
            raise ValueError(f"{text[:60]!r} is not a size.")
        if text[-1].isalpha():
            text, unit = text[:-1], KIB ** "BKMGTPE".index(text[-1].upper())
        return round(Fraction(text.replace(",", ".")) * unit)

    def add(
        self, name: str, used: str, soft: str, hard: str, files: str = "", *, unit: int = KIB, part: str = ""
    ) -> None:
        """Add a row by its printed figures. A count of files that is rounded or missing is unknown."""
        if not (name := checked_name(name[1:] if name[:1] == "#" and name[1:].isdecimal() else name)):
            raise ValueError("It names no owner.")
        size = checked_size(self.size(used, unit))
        quota = quota_of(self.size(soft, unit), self.size(hard, unit))
        count = checked_size(int(files)) if files.isdecimal() else None
        if (report := self._reports.get((self.filesystem, self.rows))) is None:
            report = self.found.report(Key(checked_name(self.filesystem), self.rows))
            self._reports[self.filesystem, self.rows] = report
        if self.listed.setdefault((report, name, part := checked_name(part)), size) != size:
            raise ValueError(f"The list has {name} twice. Are names cut short, or do two ids share one?")
        if unit > KIB or used[-1] in "MGTPE" or (unit == 1 and used[-1] == "K"):
            self.found.warn("The size is rounded. Have the tool print plain numbers.", [self.line])
        if self.is_whole:
            self.whole.add(report)
        for line, text in self.strays:
            self.found.reject(line, NO_ROW, text)
        self.in_list, self.strays = True, []
        user = name if self.rows == "users" else ""
        self.found.add((report, name, user, part, size, quota, count, self.line, None))


def recognize(head: str, tools: Iterable[type[Tool]]) -> type[Tool] | None:
    """Return the tool that has printed the start of a file."""
    lines = pl.Series(head.split("\n", START_WITHIN_LINES)[:START_WITHIN_LINES])
    return next(
        filter(None, (_whose(line, tools) for line in pl.select(_bare(pl.lit(lines))).to_series())), None
    )


def _bare(lines: pl.Expr) -> pl.Expr:
    """Drop outer blanks, and what a terminal's log or a web page adds."""
    lines = lines.str.replace_all("\x1b\\[[0-9;?]*[a-zA-Z]|\ufeff", "")
    return lines.str.replace_all("\xa0", " ", literal=True).str.strip_chars()


def _whose(text: str, tools: Iterable[type[Tool]]) -> type[Tool] | None:
    return next((tool for tool in tools if tool.sign.match(text[:LONGEST_LINE])), None)


def read(text: Text, kind: type[Tool], tools: Iterable[type[Tool]]) -> Reading:
    found = Collector(kind.format)
    tool = kind(found)
    for block in found.blocks(text):
        for tool.line, whole_line, line in block.with_columns(bare=_bare(pl.col("text"))).iter_rows():
            if not line:
                tool.in_list = False
                continue
            try:
                if len(line) > LONGEST_LINE:
                    raise ValueError(f"The line is longer than the limit of {LONGEST_LINE:,} characters.")
                if tool.line == text.unterminated_line and _is_cut(tool, line):
                    raise ValueError("The last line has no newline, so the report may be cut short.")
                if not tool.take(line):
                    _check_harmless(tool, line, tools)
            except ValueError as error:
                found.reject(tool.line, str(error), whole_line)
    tool.end()
    for figures in found.figures():
        found.keep_latest(figures, whole=tool.whole)
    return found.reading()


def _is_cut(tool: Tool, line: str) -> bool:
    is_own = tool.in_list or tool.trace.search(line) or tool.sign.match(line) or _has_figures(line)
    return bool(is_own) and not _PROMPT.fullmatch(line) and tool.may_be_cut(line)


def _has_figures(line: str) -> bool:
    words = re.split(r"[\s,;|]+", line)
    return sum(bool(_FIGURE.fullmatch(word)) for word in words) >= max(3, len(words) * 0.4)


def _check_harmless(tool: Tool, line: str, tools: Iterable[type[Tool]]) -> None:
    """Raise ValueError for a line that isn't the tool's own, if it may stand for owners who are missing."""
    if _RULE.fullmatch(line):
        return
    if _PROMPT.fullmatch(line) and not _has_figures(line):
        tool.in_list, tool.strays = False, []
    elif _whose(line, tools) not in (None, type(tool)):
        raise ValueError("It is of another kind of report. Put each kind in a file of its own.")
    elif _FAILURE.search(line):
        raise ValueError("It is an error message, so owners may be missing.")
    elif tool.trace.search(line) or _has_figures(line) or (tool.in_list and re.fullmatch(r"#?[\w.-]+", line)):
        raise ValueError(NO_ROW)
    elif tool.in_list and len(tool.strays) < 100:
        tool.strays.append((tool.line, line))
