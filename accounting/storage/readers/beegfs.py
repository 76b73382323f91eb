"""BeeGFS's quotas, as `beegfs-ctl --getquota --csv` prints them: alike for users and for groups."""

import re

from accounting.storage.readers.printed import Tool
from scheduler.limits import Refused


class Getquota(Tool):
    format = "storage-beegfs"
    _POOL = re.compile(r'"?Quota information for storage pool .*\(ID: (\d+)\):')
    _HEADING = re.compile(r'"?name"?([,;\t])"?id\W+size\W+hard\W+files\W+hard"?$')
    sign = re.compile(rf"{_POOL.pattern}|{_HEADING.pattern}")
    trace = re.compile(r"^beegfs-ctl:|IDs were skipped|^\S+[,;]\d|Quota information")
    _pool = _separator = ""

    def may_be_cut(self, text: str) -> bool:
        # The last column isn't read, and nobody else is concluded from this row.
        return not self._separator or text.count(self._separator) < 5

    def take(self, text: str) -> bool:
        if pool := self._POOL.match(text):
            # A pool's name can change, and its figures would then hold under both.
            self._pool = f"pool {pool[1]}"
        elif heading := self._HEADING.match(text):
            self._separator, self.is_whole = heading[1], False
            self.start_list()
        elif text.startswith("user/group"):
            raise Refused(f"Line {self.line} begins BeeGFS's rounded table. Add --csv to the command.")
        elif self._separator and len(cells := text.split(self._separator)) == 6:
            name, number, used, hard, files, _ = (cell.strip('" ') for cell in cells)
            if not number.isdecimal():
                return False
            self.add(name, used, "0", hard.replace("unlimited", "0"), files, unit=1, part=self._pool)
        else:
            return False
        return True
