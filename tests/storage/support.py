"""Pictures that are stored without a file."""

from datetime import datetime

import polars as pl
from django.utils import timezone

from accounting.models import Filesystem, Import
from accounting.storage.readers.reports import SCHEMA, Report
from accounting.storage.storing import Storing

TB, TIB = 10**12, 2**40


def picture(day, filesystem="scratch", *, rows="groups", whole=True, damaged=False, mountpoint="", **held):
    """Store what each name holds on a day: so many TB, or a dict of `used`, `quota`, `user` and the like."""
    given = (
        (name, own if isinstance(own, dict) else {"used": round(own * TB)}) for name, own in held.items()
    )
    blank = {"user": "", "part": "", "quota": None, "files": None}
    figures = [{**blank, "name": name, "line": line, **own} for line, (name, own) in enumerate(given, 2)]
    entry = Import.objects.create(file_name=f"{filesystem}-{day}.csv", format="table", status="finished")
    return Storing().add(
        Report(filesystem, rows, pl.DataFrame(figures, schema=SCHEMA), whole, mountpoint),
        filesystem=Filesystem.objects.get_or_create(name=filesystem)[0],
        at=timezone.make_aware(datetime.fromisoformat(day)),
        import_id=entry.pk,
        is_damaged=damaged,
    )
