"""Linux's own quotas, as `repquota` and `xfs_quota` print them."""

import re

from accounting.storage.readers.printed import FIGURE, KINDS, NAME, Tool
from scheduler.limits import Refused

_THREE = rf"({FIGURE})\s++({FIGURE})\s++({FIGURE})"
_NO_TITLE = "Its report has no title, which would say whose rows these are."


class Repquota(Tool):
    format = "storage-repquota"
    sign = re.compile(r"\*\*\* Report for (user|group|project) quotas on device (.+)")
    trace = re.compile(r"^repquota:|\S\s+[-+]{2}(?:\s+\d|$)|\*\*\* Rep")
    _HEADING = re.compile(r"(User|Group|Project)\s+used\s+soft\s+hard\s+grace\s+used\s+soft\s+hard\s+grace")
    _OTHER = re.compile(
        r"Block grace time: |(?:Block|Space) limits\s|\*\*\* Status for |Accounting: |Inode: "
        r"|Statistics:|Total blocks: |Data blocks: |Entries: |Used average: "
    )
    # Grace is blank unless a limit is passed. With -p it is always there, as a number.
    _GRACE = r"(?:\s++(?:\d++ ?days?|\d++:\d\d|none|unset))?"
    _ROW = re.compile(rf"({NAME})\s++[-+]{{2}}\s++{_THREE}{_GRACE}\s++{_THREE}{_GRACE}")
    _RAW_ROW = re.compile(rf"({NAME})\s+[-+]{{2}}\s+{_THREE}\s+\d+\s+{_THREE}\s+\d+")
    _titled = False

    def take(self, text: str) -> bool:
        if row := self._ROW.fullmatch(text) or self._RAW_ROW.fullmatch(text):
            if not self.rows:
                raise ValueError(_NO_TITLE)
            self.add(row[1], row[2], row[3], row[4], row[5])
        elif title := self.sign.search(text):
            self.rows, self.filesystem, self._titled = KINDS[title[1]], title[2], True
            self.start_list()
            # Where an output was cut in a row, the next one's title goes on from there.
            return not title.start()
        elif self._HEADING.fullmatch(text):
            self.rows, self._titled = self.rows if self._titled else "", False
            self.start_list()
        else:
            return bool(self._OTHER.match(text))
        return True


class RepquotaCsv(Tool):
    format = "storage-repquota"
    sign = re.compile(r'"?(User|Group|Project)"?([,;\t])"?(?:Block|Space)Status\b')
    trace = re.compile(r"^repquota:|[,;](?:ok|soft|hard)\b|(?:Block|Space)Status")
    _separator = ","

    def take(self, text: str) -> bool:
        if heading := self.sign.match(text):
            self.rows, self._separator = KINDS[heading[1].lower()], heading[2]
            self.start_list()
            return True
        cells = [cell.strip('" ') for cell in text.split(self._separator)]
        if not (self.rows and len(cells) in (10, 11) and cells[1] in ("ok", "soft", "hard")):
            return False
        self.add(cells[0], cells[3], cells[4], cells[5], cells[7])
        return True


class XfsQuota(Tool):
    format = "storage-xfs"
    _TITLE = re.compile(r"(User|Group|Project) quota on (.+) \(.*\)")
    # A row has these for blocks, inodes and realtime blocks, as far as they were asked for.
    _FIGURES = re.compile(rf"\s+{_THREE}\s+\d+\s+\[[^\[\]]*\]")
    _ROW = re.compile(rf"({NAME})((?:{_FIGURES.pattern}){{1,3}})")
    sign = re.compile(rf"{_TITLE.pattern}$|{_ROW.pattern}$")
    trace = re.compile(r"^xfs_quota:|^XFS_[A-Z]+|\d\s+\[|(?:User|Group|Project) quota on ")
    _SECTION = re.compile(r"Realtime Blocks|Blocks|Inodes")
    _sections: tuple[str, ...] = ()
    _is_bare = False

    def take(self, text: str) -> bool:
        if row := self._ROW.fullmatch(text):
            self._add(row[1], self._FIGURES.findall(row[2]))
        elif title := self._TITLE.search(text):
            self.rows, self.filesystem = KINDS[title[1].lower()], title[2]
            self._sections, self._is_bare = (), False
            self.start_list()
            return not title.start()
        elif not self._SECTION.sub("", text).strip():
            if self._sections:
                self.rows = ""
            self._sections = tuple(self._SECTION.findall(text))
            if "Blocks" not in self._sections:
                self.found.warn("This list has no blocks, and is not read. Use report -b.", [self.line])
        else:
            return bool(re.match(r"(?:User|Group|Project) ID\s+Used\s", text))
        return True

    def _add(self, name: str, figures: list[tuple[str, str, str]]) -> None:
        if not (self.rows or self._sections):
            self._sections, self._is_bare = ("Blocks", "Inodes", "Realtime Blocks")[: len(figures)], True
            self.found.warn("The list has no headings. Its first figures are read as blocks.", [self.line])
        elif self._is_bare and not self.in_list:
            raise Refused(
                f"Line {self.line} begins a second list with no headings, so users can't be told from "
                "groups. Leave out -N, or ask for one of -u, -g and -p."
            )
        if not (self.rows or self._is_bare):
            raise ValueError(_NO_TITLE)
        if len(figures) != len(self._sections):
            raise ValueError("Its figures don't fit the headings.")
        found = dict(zip(self._sections, figures, strict=True))
        if "Blocks" in found:
            self.add(name, *found["Blocks"], found.get("Inodes", [""])[0])
            if (realtime := found.get("Realtime Blocks")) and realtime[0] != "0":
                self.add(name, *realtime, part="realtime")
