"""Warnings for rates and allocations of storage that are allowed, but probably mistakes."""

from collections.abc import Iterator
from datetime import date

import polars as pl
from django.db.models import Max

from accounting.billing.models import Allocation, StorageAllocation, StorageRate
from accounting.billing.models.prices import in_force
from accounting.billing.models.storage import Basis, Per
from accounting.common.periods import DAY, Period
from accounting.common.tables import some
from accounting.storage import sizes
from accounting.storage.holdings import Holdings
from accounting.storage.models import Filesystem, Picture
from accounting.usage.groups.known_names import KnownNames

_GB, _GIB = sizes.UNITS["gb"], sizes.UNITS["gib"]


def check_terms(rate: StorageRate, known: KnownNames) -> Iterator[str]:
    """Warn where this rate and another of its first day are not on the same terms, one being the narrower."""
    holding = in_force(StorageRate.objects.all(), rate.first_date)
    general = {each.filesystem: each for each in holding if not each.rate_class}
    for own in holding:
        wider = general.get(own.filesystem if own.rate_class else "") or general.get("")
        if not wider or own == wider or rate not in (own, wider):
            continue
        if own.rate_class and (own.basis, own.on_day) != (wider.basis, wider.on_day):
            yield f"The class {own.rate_class!r} pays per {own.measure}, and others per {wider.description}."
        if not own.rate_class and own.free is None and wider.free:
            yield (
                f"The rate for {own.filesystem} has no allowance, and the general {sizes.spelt(wider.free)} "
                "don’t count there. Give it its own, 0 if that is meant."
            )
    bare = [each.name for each in _live(rate.first_date, known) if not general.keys() & {"", each.name}]
    if rate.price and bare:
        yield (
            f"No rate without a class prices {some(bare)}. Storage with no rate holds up the closing "
            "until it has a price, 0 if need be."
        )


def check_quotas(rate: StorageRate, known: KnownNames) -> Iterator[str]:
    """Compare a rate with the last quotas of the file systems that it prices."""
    holding, holdings = in_force(StorageRate.objects.all(), rate.first_date), Holdings()
    with_own = {each.filesystem for each in holding if each.rate_class == rate.rate_class}
    for filesystem in _live(rate.first_date, known) if rate.price else ():
        if rate.filesystem != (filesystem.name if filesystem.name in with_own else ""):
            continue
        pictures = Picture.standing().filter(filesystem=filesystem, rows=holdings.counted(filesystem))
        if not (day := pictures.aggregate(last=Max("date"))["last"]):
            continue
        figures = holdings.held(filesystem, Period(day, day + DAY), columns=("used", "quota")).stretches
        lacking = len(figures.filter(pl.col("quota").is_null(), pl.col("used") > 0))
        if rate.basis == Basis.QUOTA and lacking:
            yield (
                f"This bills the quota, but {lacking:,} of the {len(figures):,} figures of {filesystem} on "
                f"{day} have none. They are unpriced, and hold up the closing."
            )
        quotas = figures["quota"].drop_nulls()
        binary = ((quotas % _GIB == 0) & (quotas % _GB != 0)).sum()
        if Per(rate.per).size == sizes.TB and 2 * binary > len(quotas):
            yield (
                f"The price is per TB, but the quotas of {filesystem} are in powers of two: 1 TiB is billed "
                "as 1.0995 TB. If your price list means TiB, give the price per TiB."
            )


def check_space(space: StorageAllocation, known: KnownNames) -> Iterator[str]:
    priced = {each.filesystem for each in space.rates() if each.price}
    if not (priced or Allocation.objects.filter(unit=Allocation.Unit.STORAGE_HOURS).exists()):
        where = f" on {space.filesystem}" if space.filesystem else ""
        yield f"No rate gives storage{where} a price on these days, so this space saves nothing so far."
    elif not space.filesystem:
        free = {each.filesystem for each in space.rates()} - priced
        names = {each.name for each in _live(space.first_date, known)} - free if "" in priced else set()
        if len(names := names | priced - {""}) > 1:
            yield (
                f"This names no file system, so it gives {sizes.spelt(space.size)} on each of "
                f"{some(sorted(names))}."
            )


def _live(day: date, known: KnownNames) -> list[Filesystem]:
    """Return the file systems that have pictures, and are not retired by that day."""
    return list(Filesystem.objects.filter(name__in=known.of("filesystem")).exclude(retired_on__lte=day))
