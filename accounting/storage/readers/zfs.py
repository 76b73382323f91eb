"""ZFS's quotas, as `zfs userspace`, `groupspace` and `projectspace` print them."""

import re

from accounting.storage.readers.printed import KINDS, Tool
from scheduler.limits import Refused

_COLUMNS = ("TYPE", "NAME", "USED", "QUOTA", "OBJUSED", "OBJQUOTA")
_TYPE = r"(?:POSIX|SMB) (?:User|Group)|Project"


class Userspace(Tool):
    format = "storage-zfs"
    _HEADING = re.compile(rf"(?=.*\bNAME\b)(?=.*\bUSED\b)(?:(?:{'|'.join(_COLUMNS)})\b\s*)+$")
    sign = re.compile(rf"{_HEADING.pattern}|(?:POSIX|SMB) (?:User|Group)\s")
    trace = re.compile(r"^(?:POSIX|SMB|cannot|zfs:)|\t(?:\d|none)|\s\d\S*\s+none\b")
    # Names and types hold single blanks.
    _GAP = re.compile(r"\s{2,}|\t")
    _KIND = re.compile(_TYPE)
    _headings: tuple[str, ...] = ()

    def take(self, text: str) -> bool:
        if self._HEADING.match(text):
            self._headings = tuple(text.split())
            self.start_list()
            return True
        cells = self._GAP.split(text)
        # Releases before 0.7 count no objects.
        if len(cells) not in ([len(self._headings)] if self._headings else [4, 6]):
            return False
        row = dict(zip(self._headings or _COLUMNS, cells, strict=False))
        if "TYPE" in row and not self._KIND.fullmatch(row["TYPE"]):
            return False
        if "TYPE" not in row and "/" in row["NAME"]:
            raise Refused(f"Line {self.line} is of a dataset, which has no owner. Use zfs groupspace.")
        if not self._headings:
            # With -H, nothing shows where one output ends and the next begins.
            self.start_list()
        self.rows = KINDS[row["TYPE"].split()[-1].lower()] if "TYPE" in row else ""
        quota = "0" if row.get("QUOTA", "-") in ("none", "-") else row["QUOTA"]
        self.add(row["NAME"], row["USED"], quota, "0", row.get("OBJUSED", ""), unit=1)
        return True
