"""Takes an import's pictures back. Their figures stay, since earlier closings read them."""

from collections import Counter
from collections.abc import Iterator
from datetime import date

from django.db.models import Max, Min, QuerySet
from django.utils import timezone

from accounting.common.periods import DAY, Interval, Period
from accounting.common.tables import Column, Table
from accounting.imports.storage.guards import Judge
from accounting.storage import holdings, sizes
from accounting.storage.holdings import HOLDS_DAYS, Holdings
from accounting.storage.models import Filesystem, Picture, Rows

_COLUMNS = [
    Column("month", "Month"),
    Column("filesystem", "File system"),
    Column("mean_bytes", "TB-months", places=3, per=sizes.TB),
]
NO_CHANGE = Table("Change in storage", _COLUMNS, [])


def take_pictures_back(imports: list[int]) -> tuple[Table, list[str]]:
    """Withdraw these imports' pictures. Return what that changes by month, and sentences on the rest."""
    turn, going = Picture.last_turn(), Picture.objects.filter(imported_by__in=imports)
    notes, rows = [f"Pictures of storage removed: {going.update(withdrawn_turn=turn + 1):,}."], []
    before, after = Holdings(turn), Holdings()
    for filesystem in Filesystem.objects.filter(pk__in=going.values("filesystem")):
        own = going.filter(filesystem=filesystem)
        first, last = own.aggregate(Min("date"), Max("date")).values()
        days = Period(first, min(last + HOLDS_DAYS * DAY, timezone.localdate() + DAY))
        was, now = before.counted(filesystem), after.counted(filesystem)
        if not after.kinds(filesystem):
            consequences = [
                f"{filesystem} has no picture left. If it was a mistake, delete that file system."
            ]
        elif was != now:
            days = Period(before.life(filesystem).first_date, timezone.localdate() + DAY)
            consequences = [f"On {filesystem}, {Rows(now).label} now count in place of {Rows(was).label}."]
        else:
            consequences = list(_left_of_its_days(filesystem, own))
        change = _mean_bytes(after, filesystem, days)
        change.subtract(_mean_bytes(before, filesystem, days))
        rows += [
            {"month": f"{month:%Y-%m}", "filesystem": filesystem.name, "mean_bytes": size}
            for month, size in change.items()
            if size
        ]
        notes += consequences
    return Table(NO_CHANGE.title, _COLUMNS, rows), notes


def _mean_bytes(pictures: Holdings, filesystem: Filesystem, days: Period) -> Counter[date]:
    """Return what these days add to the mean of each month."""
    found = Counter[date]()
    for own in days.split(Interval.MONTH):
        month = Interval.MONTH.around(own.first_date)
        found[month.first_date] = pictures.held(filesystem, own).byte_days(own) // month.length
    return found


def _left_of_its_days(filesystem: Filesystem, going: QuerySet[Picture]) -> Iterator[str]:
    """Name the days whose other files are then taken for the whole picture, though they lack most owners."""
    left = Picture.standing().filter(filesystem=filesystem, is_whole=True, date__in=going.values("date"))
    place = ("rows", "mountpoint", "date")
    for rows, mountpoint, day in sorted(set(left.values_list(*place)) & set(going.values_list(*place))):
        if text := Judge(filesystem, rows, holdings.owners(filesystem, rows)).dropped(mountpoint, day):
            yield f"{text} Withdraw that day's other files too, or load the right one."
