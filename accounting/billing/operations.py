"""The changes to rules that commands and scripts describe by names. Each raises ValidationError."""

from datetime import date
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from accounting.billing.changes.applying import Change, apply, doubt, replace, store
from accounting.billing.models import (
    Allocation,
    CostCentre,
    Fee,
    Rate,
    StorageAllocation,
    StorageRate,
    Surcharge,
    Tier,
)
from accounting.billing.models.prices import in_force
from accounting.billing.models.storage import STORAGE, Per
from accounting.billing.rules import doubts, overlaps
from accounting.common.periods import DAY
from accounting.storage import sizes
from accounting.usage.groups.known_names import cluster_named
from accounting.usage.models import Weight
from scheduler.models import Cluster


def set_rate(*, reason: str = "", force: bool = False, **fields: Any) -> Rate:
    """Store a rate, in place of one with the same scope and first day. It takes what `rate_change` takes."""
    return apply(rate_change(**fields), reason=reason, force=force).result


def rate_change(
    *,
    price: Decimal | str,
    first_date: date,
    last_date: date | None = None,
    cluster_name: str | None = None,
    end_others: bool = False,
    **scope: str,
) -> Change[Rate]:
    def make() -> Rate:
        days = {"first_date": first_date, "last_date": last_date}
        rate = Rate(price=price, cluster=_cluster(cluster_name), **days, **scope)
        return replace(rate, first=end_other_rates if end_others else None)

    return Change([Rate], make)


def storage_rate_change(*, free: str | None = None, **fields: Any) -> Change[StorageRate]:
    """Return the change that stores a rate of storage. A bare number for `free` is in the rate's unit."""

    def make() -> StorageRate:
        rate = StorageRate(**fields)
        rate.stated = list(fields)
        rate.clean_fields()
        rate.free = None if free is None else _size("free", free, bare=Per(rate.per).size)
        return replace(rate)

    return Change([StorageRate], make)


def tier_change(
    *, resource: str, cluster_name: str | None = None, per: str = "", **fields: Any
) -> Change[Tier]:
    """Return the change that stores a tier. One of storage is per what its rate is per, unless `per` says."""

    def make() -> Tier:
        tier = Tier(resource=resource, cluster=_cluster(cluster_name), **fields)
        if resource == STORAGE:
            rates = StorageRate.objects.filter(filesystem=tier.filesystem, rate_class=tier.rate_class)
            tier.resource = per or next((each.per for each in in_force(rates, tier.first_date)), Per.TB_MONTH)
        tier.clean_fields()
        return replace(tier)

    return Change([Tier], make)


def surcharge_change(**fields: Any) -> Change[Surcharge]:
    return Change([Surcharge], lambda: replace(Surcharge(**fields)))


def fee_change(*, cost_centre: str | None = None, description: str, **fields: Any) -> Change[Fee]:
    """Return the change that stores a fee, in place of one with its holder, description and first day."""

    def make() -> Fee:
        fee = Fee(cost_centre=_centre(cost_centre), description=" ".join(description.split()), **fields)
        return replace(fee, first=lambda row: doubt(doubts.dropped_end(row)))

    return Change([Fee], make)


def end_other_rates(rate: Rate) -> None:
    """End, on the day before a rate per unit, the rates that it would add to. Delete later ones."""
    for other in overlaps.endable(rate):
        if other.first_date < rate.first_date:
            other.last_date = rate.first_date - DAY
            store(other, is_checked=True)
        else:
            other.delete()


@transaction.atomic
def set_weights(*, cluster_name: str | None = None, **fields: Any) -> Weight:
    """Store a formula for service units, in place of one with the same scope and first day.

    It takes the fields of `Weight`. The stored sums follow at `reweigh`.
    """
    return replace(Weight(cluster=_cluster(cluster_name), **fields))


def allocate(*, cluster_name: str | None = None, cost_centre: str | None = None, **fields: Any) -> Allocation:
    """Add an allocation from its fields, with a cost centre by its code."""
    return store(Allocation(cluster=_cluster(cluster_name), cost_centre=_centre(cost_centre), **fields))


def allocate_storage(*, size: str, **fields: Any) -> StorageAllocation:
    """Add an allocation of storage. A bare number is in the unit of its rates, if they have only one."""
    row = StorageAllocation(**fields)
    units = {Per(rate.per).size for rate in row.rates()}
    row.size = _size("size", size, bare=units.pop() if len(units) == 1 else None)
    return store(row)


def _size(field: str, text: str, *, bare: int | None) -> int:
    try:
        return sizes.parse(text, bare=bare)
    except ValueError as error:
        raise ValidationError({field: str(error)}) from error


def _centre(code: str | None) -> CostCentre | None:
    centre = CostCentre.objects.filter(code=code).first() if code else None
    if code and not centre:
        raise ValidationError({"cost_centre": f"No cost centre has the code {code!r}."})
    return centre


def _cluster(name: str | None) -> Cluster | None:
    try:
        return None if name is None else cluster_named(name)
    except ValueError as error:
        raise ValidationError({"cluster": str(error)}) from error
