"""The changes to rules that commands and scripts describe by names. Each raises ValidationError."""

from datetime import date
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from accounting.billing.changes.applying import Change, apply, replace, store
from accounting.billing.models import Allocation, CostCentre, Rate
from accounting.billing.rules import overlaps
from accounting.common.periods import DAY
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
    centre = CostCentre.objects.filter(code=cost_centre).first() if cost_centre else None
    if cost_centre and not centre:
        raise ValidationError({"cost_centre": f"No cost centre has the code {cost_centre!r}."})
    return store(Allocation(cluster=_cluster(cluster_name), cost_centre=centre, **fields))


def _cluster(name: str | None) -> Cluster | None:
    try:
        return None if name is None else cluster_named(name)
    except ValueError as error:
        raise ValidationError({"cluster": str(error)}) from error
