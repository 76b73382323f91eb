"""Changes to rates, weights and allocations."""

from datetime import date
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from accounting.billing.changes.checks import endable_rates
from accounting.billing.models import Allocation, CostCentre, Rate
from accounting.common.periods import DAY
from accounting.usage.known_names import cluster_named
from accounting.usage.models import Weight
from scheduler.models import Cluster


@transaction.atomic
def set_rate(
    *,
    price: Decimal | str,
    first_date: date,
    last_date: date | None = None,
    cluster_name: str | None = None,
    end_others: bool = False,
    reason: str = "",
    **scope: str,
) -> Rate:
    """Stores a rate, in place of one with the same scope and first day. Raises ValidationError."""
    rate = Rate(cluster=_cluster(cluster_name), first_date=first_date, **scope)
    rate = Rate.objects.filter(**rate.scope, first_date=first_date).first() or rate
    before = (rate.price, rate.last_date)
    rate.price, rate.last_date = price, last_date
    rate.full_clean()
    if (rate.price, rate.last_date) != before:
        vars(rate)["_change_reason"] = reason or None
        rate.save()
    if end_others:
        end_other_rates(rate)
    return rate


def end_other_rates(rate: Rate) -> None:
    """Ends, on the day before a rate per unit, the rates that it would add to. Later ones are deleted."""
    for other in endable_rates(rate):
        if other.first_date < rate.first_date:
            other.last_date = rate.first_date - DAY
            other.save()
        else:
            other.delete()


@transaction.atomic
def set_weights(
    *,
    first_date: date,
    cluster_name: str | None = None,
    queue: str = "",
    qos: str = "",
    reason: str = "",
    **formula: Any,
) -> Weight:
    """Stores a formula for service units, in place of one with the same scope and first day.

    It takes the fields of `Weight`, and raises ValidationError. The stored sums follow at `reweigh`.
    """
    entry = Weight(cluster=_cluster(cluster_name), queue=queue, qos=qos, first_date=first_date, **formula)
    stored = Weight.objects.filter(**entry.scope, first_date=first_date).first()
    if stored:
        entry.pk, entry._state.adding = stored.pk, False
    entry.full_clean()
    if not stored or any(
        getattr(stored, f.attname) != getattr(entry, f.attname) for f in Weight._meta.fields
    ):
        vars(entry)["_change_reason"] = reason or None
        entry.save()
    return entry


def allocate(*, cluster_name: str | None = None, cost_centre: str | None = None, **fields: Any) -> Allocation:
    """Adds an allocation from its fields, with a cost centre by its code. Raises ValidationError."""
    centre = CostCentre.objects.filter(code=cost_centre).first() if cost_centre else None
    if cost_centre and not centre:
        raise ValidationError({"cost_centre": f"No cost centre has the code {cost_centre!r}."})
    allocation = Allocation(cluster=_cluster(cluster_name), cost_centre=centre, **fields)
    allocation.full_clean()
    allocation.save()
    return allocation


def _cluster(name: str | None) -> Cluster | None:
    try:
        return None if name is None else cluster_named(name)
    except ValueError as error:
        raise ValidationError({"cluster": str(error)}) from error
