"""Lustre's quotas, as `lfs quota` prints them, and as its targets list them."""

import re
from collections import Counter

from accounting.storage.readers.collecting import Collector
from accounting.storage.readers.printed import FIGURE, KINDS, NAME, Tool

_KIND = "(usr|grp|prj|user|group|project)"


class LfsQuota(Tool):
    format = "storage-lfs"
    _ONE = re.compile(rf"Disk quotas for {_KIND} (.*) \([ugp]id (\d+)\):")
    _ALL = re.compile(rf"(?:Filesystem (\S+), )?Disk {_KIND} quotas")
    sign = re.compile(rf"{_ONE.pattern}$|{_ALL.pattern}$")
    trace = re.compile(r"^lfs(?: quota)?:|quotactl|quotas are not enabled|Disk quotas for |^/\S*\s+\[?\d")
    _HEADING = re.compile(r"(?:Filesystem|quota_id)\s.*\b[bi]?(?:quota|limit)\b.*")
    _FULL_HEADING = re.compile(
        r"(Filesystem\s+)?(?:quota_id\s+)?(?:kbytes|used)\s+b?quota\s+b?limit\s+b?grace\s+files\s+"
        r"i?quota\s+i?limit\s+i?grace"
    )
    _THREE = r"\s+".join([rf"(\[?{FIGURE}\]?|-)\*?"] * 3)
    _ROW = re.compile(rf"(?:(.+?)\s++)??{_THREE}\s+\S+\s+{_THREE}\s+\S+")
    _OTHER = re.compile(r"[ugp]id \d+ is using default |Total allocated |Block grace time: ")
    _TARGET = re.compile(r"[\w-]+-(?:MDT|OST)[0-9a-f]{4}(?:_UUID)?(?:\[inact\])?")
    _PATH = re.compile(r"[/.~]\S*")

    def __init__(self, found: Collector) -> None:
        super().__init__(found)
        self._owner = self._wrapped = ""
        self._has_paths, self._of_pool, self._of_defaults = True, False, False
        # The last title, until its heading has come, and until a row has.
        self._titled = False
        self._unanswered: tuple[int, str] | None = None

    def take(self, text: str) -> bool:
        wrapped, self._wrapped = self._wrapped, ""
        if row := self._ROW.fullmatch(text):
            self._add(f"{wrapped} {row[1] or ''}".strip(), *row.groups()[1:5])
        elif title := self._ONE.fullmatch(text):
            self._begin(text, title[1], title[3] if title[2] in ("", "<unknown>") else title[2])
        elif title := self._ALL.fullmatch(text):
            self._begin(text, title[2], "")
            self.filesystem = _filesystem(title[1] or "")
        elif text.startswith("Disk default "):
            self.end()
            self._of_defaults = True
        elif self._of_defaults:
            return bool(self._HEADING.fullmatch(text) or self._PATH.match(text))
        elif self._HEADING.fullmatch(text):
            heading = self._FULL_HEADING.fullmatch(text)
            self.rows, self._titled = self.rows if self._titled and heading else "", False
            if not heading:
                raise ValueError("These are not the usual columns of lfs quota.")
            self._has_paths = bool(heading[1])
        elif text.startswith("Quotas for pool"):
            self._of_pool = True
        elif self._PATH.fullmatch(text) or self._TARGET.fullmatch(text):
            self._wrapped = text
        else:
            return bool(self._OTHER.match(text))
        return True

    def end(self) -> None:
        if self._unanswered:
            self.found.reject(self._unanswered[0], "No figures follow this title.", self._unanswered[1])
        self._unanswered = None

    def may_be_cut(self, text: str) -> bool:
        # One owner's row is complete once it has all its columns, and nobody else is concluded from it.
        return self.is_whole or not (self._ROW.fullmatch(text) or self._OTHER.match(text))

    def _begin(self, title: str, kind: str, owner: str) -> None:
        self.end()
        self.rows, self._owner, self.is_whole = KINDS[kind], owner, not owner
        self._titled, self._unanswered = True, (self.line, title)
        self._of_pool = self._of_defaults = False
        self.start_list()

    def _add(self, start: str, used: str, soft: str, hard: str, files: str) -> None:
        # The figures of targets and of pools are parts of the file system's.
        if self._TARGET.fullmatch(start):
            return
        if self._of_pool:
            self._of_pool = False
            return
        self._unanswered = None
        if not self.rows or self._of_defaults:
            raise ValueError("No title says whose figures these are. Leave out -q.")
        if "[" in used + soft + hard:
            raise ValueError("A figure in brackets is incomplete, as a target did not answer.")
        name = self._owner or start
        if self._has_paths:
            if not (words := re.fullmatch(rf"({NAME})()" if self._owner else rf"(\S+)\s+({NAME})", start)):
                raise ValueError("It lacks its file system or its owner. Leave out -o, -i and -I.")
            self.filesystem, name = _filesystem(words[1]), self._owner or words[2]
        self.add(name, used, soft, hard, files)
        self.in_list = self.is_whole


def _filesystem(path: str) -> str:
    return "" if path.startswith(".") else path.rstrip("/") or path


class Accounts(Tool):
    """The lists `quota_slave.acct_user`, `acct_group` and `acct_project`."""

    format = "storage-lustre-acct"
    sign = re.compile(r"(?:\S+=)?(usr|grp|prj)_accounting:$")
    trace = re.compile(r"^lctl|\bid:|usage:|kbytes|_accounting|not supported")
    _TARGET = re.compile(r"(\w[\w-]*)-((?:MDT|OST)[0-9a-f]{4})[./]quota_slave\w*[./]acct_")
    _ID = re.compile(r"-\s+id:\s+(\d+)")
    _USAGE = re.compile(r"usage:\s*\{\s*inodes:\s*(\d+),\s*kbytes:\s*(-?\d+)\s*\}")

    def __init__(self, found: Collector) -> None:
        super().__init__(found)
        self._target: re.Match[str] | None = None
        self._part = ""
        self._unnamed: Counter[str] = Counter()
        self._id: tuple[int, re.Match[str]] | None = None

    def take(self, text: str) -> bool:
        if usage := self._USAGE.fullmatch(text):
            owner, self._id = self._id, None
            if not (owner and self.rows):
                raise ValueError("No id stands before it.")
            # An object storage target counts the stripes of files.
            files = "" if self._part.startswith("OST") else usage[1]
            self.add(owner[1][1], usage[2], "0", "0", files, part=self._part)
            return True
        self.end()
        if found := self._ID.fullmatch(text):
            self._id = self.line, found
            return True
        if target := self._TARGET.search(text):
            self._target = target
        if title := self.sign.match(text):
            self._begin(KINDS[title[1]])
        return bool(title or (target and text.endswith(("=", "<=="))))

    def end(self) -> None:
        if self._id:
            self.found.reject(self._id[0], "No usage follows this id.", self._id[1][0])
        self._id = None

    def _begin(self, rows: str) -> None:
        target, self._target, self.rows = self._target, None, rows
        if target:
            self.filesystem, self._part = target.groups()
        else:
            self._unnamed[rows] += 1
            self.filesystem, self._part = "", f"list {self._unnamed[rows]}"
            self.found.warn(
                "The list names no target. Such lists add up within a file, but another file of the day "
                "replaces them. Use lctl get_param without -n.",
                [self.line],
            )
        self.start_list()
