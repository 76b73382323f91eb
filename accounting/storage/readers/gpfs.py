"""GPFS's quotas, as `mmrepquota` prints them."""

import re
from urllib.parse import unquote

from accounting.storage.readers.printed import FIGURE, KIB, KINDS, NAME, Tool

_TITLE = re.compile(r"\*\*\* Report for [A-Z ]+ quotas on ([^\s:]+)\S*")


class Mmrepquota(Tool):
    format = "storage-mmrepquota"
    sign = re.compile(r"Name\s+([Ff]ileset\s+)?type\s+([KMGT]B|blocks)\s+quota\s+limit\s+in_doubt\s")
    trace = re.compile(r"^mm\w+:|^GPFS:|\s(?:USR|GRP|FILESET)\b|\*\*\* Rep")
    _ROW = re.compile(
        rf"(.+?)\s++(USR|GRP|FILESET)\s+({FIGURE})\s+({FIGURE})\s+({FIGURE})\s+{FIGURE}\s[^|]+\|"
        rf"\s*({FIGURE})(?:\s+{FIGURE}){{3}}\s+[^|]+"
    )
    _OWNER = re.compile(rf"({NAME})\s+(\S+)")
    _heading: re.Match[str] | None = None
    _titled = False

    def take(self, text: str) -> bool:
        if (row := self._ROW.fullmatch(text)) and self._heading:
            name, kind, used, soft, hard, files = row.groups()
            self.rows, part = KINDS[kind.lower()], ""
            if self._heading[1] and (owner := self._OWNER.fullmatch(name)):
                name, part = owner[1], "" if kind == "FILESET" else owner[2]
            unit = self._heading[2]
            if unit == "blocks" and any(each.isdecimal() and int(each) for each in (used, soft, hard)):
                raise ValueError("It doesn't say how large a block is. Leave out --block-size.")
            self.add(name, used, soft, hard, files, unit=KIB ** "bKMGT".index(unit[0]), part=part)
        elif title := _TITLE.search(text):
            self.filesystem, self._titled = title[1], True
            self.start_list()
            return not title.start()
        elif heading := self.sign.match(text):
            # An output for one device has no title, and is not of the device before it.
            self.filesystem = self.filesystem if self._titled else ""
            self._heading, self._titled = heading, False
            self.start_list()
        else:
            return text.startswith("Block Limits")
        return True


class MmrepquotaY(Tool):
    format = "storage-mmrepquota"
    sign = re.compile(r"mmrepquota:\w*:HEADER:")
    trace = re.compile(r"^mm|^GPFS:|:(?:USR|GRP|FILESET):")
    _NEEDED = ("filesystemName", "quotaType", "id", "name", "blockUsage", "blockQuota", "blockLimit")
    _headings: tuple[str, ...] = ()

    def take(self, text: str) -> bool:
        if self.sign.match(text):
            self._headings = tuple(text.split(":"))
            self.start_list()
            if lacking := [each for each in self._NEEDED if each not in self._headings]:
                self._headings = ()
                raise ValueError(f"The HEADER line lacks {', '.join(lacking)}.")
            return True
        if not text.startswith("mmrepquota:") or text.startswith("mmrepquota: "):
            return bool(_TITLE.fullmatch(text))
        if len(cells := text.split(":")) != len(self._headings):
            raise ValueError("Its fields don't fit the HEADER line.")
        row = dict(zip(self._headings, map(unquote, cells) if "%" in text else cells, strict=True))
        if (kind := row["quotaType"].lower()) not in KINDS:
            return False
        self.filesystem, self.rows = row["filesystemName"], KINDS[kind]
        part = "" if kind == "fileset" else row.get("filesetname") or row.get("fid", "")
        figures = row["blockUsage"], row["blockQuota"], row["blockLimit"], row.get("filesUsage", "")
        self.add(row["name"] or row["id"], *figures, part=part)
        return True
