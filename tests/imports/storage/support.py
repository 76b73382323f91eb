"""Writes synthetic reports of storage, loads them with the real command, and reads what is held."""

import io
import json
from collections import Counter
from datetime import date

from django.core.management import call_command

from accounting.common.periods import DAY, Period
from accounting.models import Filesystem
from accounting.storage import holdings
from tests.imports.support import Result
from tests.storage.support import TB


def table(day="2026-03-01", filesystem="scratch", **used):
    """Return a table of so many TB for each group."""
    rows = (f"{filesystem},{group},{day},{size} TB\n" for group, size in used.items())
    return "filesystem,group,date,used\n" + "".join(rows)


def zfs(kind="Group", **used):
    """Return what `zfs groupspace -Hp` prints, which has neither a date nor the file system's name."""
    return "".join(f"POSIX {kind}\t{name}\t{size * TB}\tnone\n" for name, size in used.items())


def command(*arguments):
    """Return a command's status, and all that it printed."""
    out, status = io.StringIO(), 0
    try:
        call_command(*map(str, arguments), stdout=out, stderr=out)
    except SystemExit as stop:
        status = stop.code
    return status, out.getvalue()


def load(*arguments):
    status, text = command("loadstorage", *arguments, "--json")
    *messages, result = text.splitlines()
    return Result(status, json.loads(result), "\n".join(messages))


def counts(result):
    return [result.counts[name] for name in ("new", "updated", "unchanged", "rejected")]


def held(day, filesystem="scratch"):
    """Return the TB that each name holds on a day."""
    pictures, first, found = holdings.Holdings(), date.fromisoformat(day), Counter()
    for own in Filesystem.objects.filter(name=filesystem):
        figures = pictures.held(own, Period(first, first + DAY)).stretches
        named = figures.join(holdings.owners(own, pictures.counted(own)), on="owner_id")
        for name, used in named.select("name", "used").rows():
            found[name] += used / TB
    return found
