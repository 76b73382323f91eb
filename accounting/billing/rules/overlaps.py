"""Rates per service unit that meet rates for what units weigh, and so bill the same usage twice."""

from collections.abc import Iterator
from datetime import date

from accounting.billing.models import Rate
from accounting.billing.models.prices import in_force
from accounting.common.periods import Period, change_days
from accounting.usage.resources import Resource
from accounting.usage.sums.formulas import WEIGHED


def billing_twice(rate: Rate, days: Period | None = None) -> Iterator[Rate]:
    """Yield the stored rates that would bill some usage on some day along with this one, stored or not."""
    rates, days = [rate, *_others(rate)], days or Period(date.min, date.max)
    if not (rivals := _rivals(rate, rates)):
        return
    edges = {days.first_date, *change_days(rates)}
    lists = [in_force(rates, day) for day in edges if days.first_date <= day < days.end_date]
    for other in rivals:
        scope = (other.named | rate.named).items()
        fitting = ([each for each in own if each.named.items() <= scope] for own in lists)
        if any(_wins(rate, own) and _wins(other, own) for own in fitting):
            yield other


def endable(rate: Rate) -> list[Rate]:
    """Return the rates that a rate per unit may add to, and that price nothing outside its scope or days."""
    if rate.resource != Resource.UNIT or rate.last_date:
        return []
    return [other for other in _rivals(rate, _others(rate)) if rate.named.items() <= other.named.items()]


def _others(rate: Rate) -> list[Rate]:
    rates = Rate.objects.exclude(pk=rate.pk).exclude(last_date__lt=rate.first_date)
    return list(rates.select_related("cluster"))


def _rivals(rate: Rate, rates: list[Rate]) -> list[Rate]:
    resources = (
        WEIGHED if rate.resource == Resource.UNIT else [Resource.UNIT] if rate.resource in WEIGHED else []
    )
    return [
        other
        for other in rates
        if rate.price
        and other.price
        and other.resource in resources
        and other.named | rate.named == rate.named | other.named
    ]


def _wins(rate: Rate, fitting: list[Rate]) -> bool:
    return next((each for each in fitting if each.resource == rate.resource), None) is rate
