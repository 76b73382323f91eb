"""Two synthetic file systems for the example, with their rates, bought space, a fee and a service."""

import io
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from random import Random

from accounting.billing.models import Fee, Service, StorageAllocation, StorageRate
from accounting.common.periods import months_later
from accounting.example.workload import GROUPS
from accounting.imports.files import SourceFile
from accounting.imports.operations import new_entry
from accounting.imports.options import StorageOptions
from accounting.imports.storage import arrivals, operations
from accounting.storage.models import Filesystem
from accounting.storage.sizes import TB

FILESYSTEMS = PROJECTS, SCRATCH = "synthetic-projects", "synthetic-scratch"
_USERS, _EVERY_DAYS = 24, 14


def load_storage(*, first_date: date, today: date, at: int) -> None:
    """Load a picture of each file system for every second week, and for today."""
    offsets = range(0, (today - first_date).days, _EVERY_DAYS)
    days = [*(first_date + timedelta(offset) for offset in offsets), today]
    found = []
    for name, quota, rows in ((PROJECTS, "quota", _projects(days)), (SCRATCH, "user quota", _scratch(days))):
        text = f"filesystem,date,group,user,used,{quota}\n" + "".join(f"{name},{row}\n" for row in rows)
        entry = new_entry(name=f"{name}.csv", options=StorageOptions())
        found.append(arrivals.read(entry=entry, file=SourceFile(io.BytesIO(text.encode()), modified_at=at)))
    operations.load(found)
    filesystem = Filesystem.objects.get(name=PROJECTS)
    filesystem.size = 250 * TB
    filesystem.save()


def price_storage(first_date: date) -> None:
    StorageRate.objects.create(filesystem=SCRATCH, price=0, first_date=first_date)
    bought = {"size": 20 * TB, "fee": 900, "per": "year", "reason": "Synthetic bought space"}
    StorageAllocation.objects.create(group="physics", filesystem=PROJECTS, first_date=first_date, **bought)
    Fee.objects.create(
        group="physics", description="Synthetic bought-in node", amount=80, per="month", first_date=first_date
    )
    Service.objects.create(
        group="genomics",
        description="Synthetic consulting, in hours",
        entry_date=months_later(first_date, 9),
        quantity=3,
        price=Decimal(90),
    )


def _projects(days: list[date]) -> Iterator[str]:
    """Yield groups that grow steadily, of which the first and the fourth end near their quotas."""
    random = Random(PROJECTS)
    for group, last, quota in zip(
        GROUPS, (47, 18, 30, 58, 9, 6, 21, 1.5), (50, 25, 50, 60, 20, 10, 30, 5), strict=True
    ):
        start = random.uniform(0.4, 0.8)
        for day in days:
            share = start + (1 - start) * (day - days[0]) / (days[-1] - days[0])
            yield f"{day},{group},,{round(last * TB * share * random.uniform(0.98, 1))},{quota * TB}"


def _scratch(days: list[date]) -> Iterator[str]:
    """Yield users whose files come and go, and a number that has no group."""
    random = Random(SCRATCH)
    for day in days:
        for user in range(_USERS):
            used = round(TB * random.uniform(2, 4.9) / (1 + user / 4))
            yield f"{day},{GROUPS[user % len(GROUPS)]},user{user + 1:03},{used},{5 * TB}"
        yield f"{day},40117,,{TB * 8 // 10},"
