"""Reads quota reports and tables of storage, as they are printed."""

import re
from typing import IO
from zoneinfo import ZoneInfo

from accounting.storage.readers import beegfs, gpfs, linux, lustre, printed, table, xdmod, zfs
from accounting.storage.readers.reports import Reading
from scheduler.reading.text import Text

_TOOLS = (
    gpfs.Mmrepquota,
    gpfs.MmrepquotaY,
    lustre.LfsQuota,
    lustre.Accounts,
    linux.Repquota,
    linux.RepquotaCsv,
    linux.XfsQuota,
    zfs.Userspace,
    beegfs.Getquota,
)
FORMATS = tuple(dict.fromkeys([xdmod.FORMAT, table.FORMAT, *(tool.format for tool in _TOOLS)]))


def read(stream: IO[bytes], *, zone: ZoneInfo) -> Reading:
    """Read a seekable file, which may be compressed. Raise `Refused` if the whole of it is at fault."""
    size = stream.seek(0, 2)
    if table.is_workbook(stream):
        return table.read_workbook(stream, zone)
    text = Text(stream, size=size)
    if re.match(r'[\s\ufeff]*+(\[\s*+[{\]]|\{\s*+")', text.head):
        return xdmod.read(text, zone)
    if tool := printed.recognize(text.head, _TOOLS):
        return printed.read(text, tool, _TOOLS)
    return table.read_text(text, zone)
