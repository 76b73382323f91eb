"""Warnings for rules that are allowed, but probably mistakes. Commands, the admin and the API share them."""

from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from typing import Any

from django.db.models import Q

from accounting.billing import money
from accounting.billing.models import Allocation, Budget, CostCentre, Funding, ManualEntry, Rate, Resource
from accounting.billing.rules.values import RateValue
from accounting.common.periods import Period
from accounting.common.tables import some
from accounting.usage import formulas
from accounting.usage.known_names import KnownNames, nearest
from accounting.usage.models import Capacity, GroupAlias, MonthlyUsage, Owner, Placement, Weight

_FAR = 3


def warnings_for(row: Any, *, known: KnownNames | None = None) -> list[str]:
    """For a row of any rule, saved or not. Several rows can share one `known`."""
    known = known or KnownNames()
    match row:
        case Rate():
            return [*rate_warnings(row, known=known), *double_charges(row), *_far_price(row)]
        case Weight():
            return [*_weight_warnings(row, known)]
        case Allocation():
            queue = known.check(cluster_id=row.cluster_id, queue=row.queue)
            return known.check_group(row.group) + queue
        case Funding():
            parts = {name: getattr(row, name) for name in row.PARTS}
            return known.check_group(row.group, cluster_id=row.cluster_id) + known.check(
                cluster_id=row.cluster_id, **parts
            )
        case Budget() | ManualEntry() | Placement():
            return known.check_group(row.group)
        case CostCentre():
            return rate_class_warnings(row.rate_class)
        case GroupAlias():
            return known.check_native_group(row.name, cluster_id=row.cluster_id)
        case Capacity():
            return known.check(cluster_id=row.cluster_id, queue=row.queue)
    return []


def rate_warnings(rate: Rate | RateValue, *, known: KnownNames | None = None) -> list[str]:
    """Each part of the rate's scope that matches nothing. Several rates can share one `known`."""
    warnings = (known or KnownNames()).check(
        cluster_id=rate.cluster_id, queue=rate.queue, qos=rate.qos, gpu_type=rate.gpu_type
    )
    if rate.rate_class:
        classes = set(CostCentre.objects.order_by().values_list("rate_class", flat=True).distinct())
        if classes and rate.rate_class not in classes:
            offer = nearest(rate.rate_class, classes)
            warnings.append(f"No cost centre has the rate class {rate.rate_class!r}.{offer}")
    return warnings


def far_from_replaced(rate: Rate | RateValue, others: Iterable[Any]) -> Iterator[str]:
    """A warning if its price is far from that of the latest of the others with its scope."""
    earlier = [each for each in others if each.scope == rate.scope and each.first_date < rate.first_date]
    if earlier:
        yield from _far(rate, max(earlier, key=lambda each: each.first_date).price)


def _far_price(rate: Rate) -> Iterator[str]:
    """It replaces both the rate before it and its own last price, whether it is saved by now or not."""
    if found := list(far_from_replaced(rate, Rate.objects.filter(**rate.scope).exclude(pk=rate.pk))):
        yield from found
    elif rate.pk:
        prices = [*Rate.objects.filter(pk=rate.pk), *Rate.history.filter(id=rate.pk)[:2]]
        yield from _far(rate, next((each.price for each in prices if each.price != rate.price), rate.price))


def _far(rate: Rate | RateValue, old: Decimal) -> Iterator[str]:
    low, high = sorted([old, rate.price])
    if low and high >= _FAR * low:
        change = f"{high / low:,.0f} times " + ("more" if rate.price > old else "less")
        yield (
            f"The rate of {money.plain(rate.price)} per {rate.description} is {change} than the "
            f"{money.plain(old)} that it replaces."
        )


def rate_class_warnings(rate_class: str) -> list[str]:
    """A warning if no rate has a cost centre's class. The default class needs none."""
    classes = set(Rate.objects.exclude(rate_class="").values_list("rate_class", flat=True))
    default = CostCentre().rate_class
    if rate_class == default or rate_class in classes:
        return []
    offer = nearest(rate_class, {default, *classes})
    return [f"No rate has the class {rate_class!r}, so the rates without a class apply.{offer}"]


def double_charges(rate: Rate | RateValue, *, days: Period | None = None) -> Iterator[str]:
    """A warning where a rate per unit and one per core, GPU, GiB or node price the same usage."""
    if met := _met_rates(rate, days):
        advice = (
            "To end those, add --end-others to `setrate`, or tick “End other rates” on this rate's page."
            if endable_rates(rate)
            else "If that is not meant, end one of them, or give it a price of 0 in this scope."
        )
        yield f"The rate per {rate.description} adds to: {some(list(map(str, met)))}. {advice}"


def endable_rates(rate: Rate | RateValue) -> list[Rate]:
    """Of those that a rate per unit meets, the ones that price nothing outside its scope or after its end."""
    if rate.resource != Resource.UNIT or rate.last_date:
        return []
    own = {name: value for name, value in rate.scope.items() if value and name != "resource"}
    return [other for other in _met_rates(rate) if own.items() <= other.scope.items()]


def _met_rates(rate: Rate | RateValue, days: Period | None = None) -> list[Rate]:
    if not rate.price or rate.resource not in (Resource.UNIT, *formulas.WEIGHED):
        return []
    first, last = rate.first_date, rate.last_date or date.max
    first, last = (max(first, days.first_date), min(last, days.last_date)) if days else (first, last)
    others = Rate.objects.filter(
        Q(last_date=None) | Q(last_date__gte=first),
        resource__in=formulas.WEIGHED if rate.resource == Resource.UNIT else [Resource.UNIT],
        first_date__lte=last,
    )
    shared = ("cluster_id", "queue", "qos", "rate_class")
    found = [
        other
        for other in others.select_related("cluster")
        if all(len({rate.scope[name], other.scope[name]} - {None, ""}) < 2 for name in shared)
    ]
    # A price of 0 for all of this rate's scope and days switches the resource off there.
    free = {
        other.resource
        for other in found
        if not other.price
        and other.first_date <= first
        and (other.last_date or date.max) >= last
        and all(other.scope[name] == rate.scope[name] for name in shared)
    }
    return [other for other in found if other.price and other.resource not in free]


def _weight_warnings(entry: Weight, known: KnownNames) -> Iterator[str]:
    yield from known.check(cluster_id=entry.cluster_id, queue=entry.queue, qos=entry.qos)
    for name in entry.gpu_types:
        yield from known.check(cluster_id=entry.cluster_id, gpu_type=name)
    own = formulas.WeightValue.of(entry)
    if entry.minimum_seconds and not own.has_weights:
        yield "The minimum has no effect: it comes from the entry that gives the weights, and this has none."
    others = [
        each
        for each in formulas.current_weights()
        if (each.cluster_id, each.queue, each.qos, each.first_date)
        != (*entry.scope.values(), entry.first_date)
    ]
    owners = Owner.objects.filter(**{name: value for name, value in entry.scope.items() if value})
    if own.has_weights:
        yield from weightless_gpus([*others, own], day=entry.first_date, owners=owners)


def weightless_gpus(
    weights: formulas.Weights, *, day: date, owners: Any = None, **when: date
) -> Iterator[str]:
    """A warning if runs have GPUs that add no units on that day. `when` narrows the months of those runs."""
    used = MonthlyUsage.objects.filter(gpu_seconds__gt=0, **when).values("owner_id")
    found = (Owner.objects.all() if owners is None else owners).filter(pk__in=used)
    places = {
        f"type {scope.gpu_type or '(none)'} in queue {scope.queue or '(none)'} on {scope.cluster__name}"
        for scope in found.values_list(
            "cluster_id", "cluster__name", "queue", "qos", "gpu_type", named=True
        ).distinct()
        if not formulas.formula_for(weights, scope, day).weights[formulas.WEIGHED.index(Resource.GPU)]
    }
    if places:
        yield f"Runs have GPUs that weigh nothing in service units: {some(sorted(places))}."


def units_in_use() -> bool:
    """Whether the site has weights, or rates or allocations in units. If not, pages leave units out."""
    rows = (
        Weight.objects.all(),
        Rate.objects.filter(resource=Resource.UNIT),
        Allocation.objects.filter(unit="su"),
    )
    return any(each.exists() for each in rows)
