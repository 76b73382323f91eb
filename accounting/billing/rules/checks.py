"""Warnings for rules that are allowed, but probably mistakes."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import date
from fractions import Fraction
from typing import Any

from django.db.models import Model, QuerySet, Sum
from django.utils import timezone

from accounting.billing import money
from accounting.billing.currency import site_currency
from accounting.billing.models import (
    Allocation,
    Closing,
    CostCentre,
    Fee,
    Funding,
    Rate,
    Service,
    StatementLine,
    StorageRate,
    Surcharge,
)
from accounting.billing.models.prices import RateValue
from accounting.billing.models.storage import Per, StorageTerms
from accounting.common.periods import months_later
from accounting.common.tables import plain, some
from accounting.usage.groups.known_names import KnownNames, nearest
from accounting.usage.groups.owners import Scope
from accounting.usage.models import GroupAlias, MonthlyUsage, Owner, Weight
from accounting.usage.resources import Resource
from accounting.usage.sums import formulas
from scheduler.models import Cluster

# A price that is this many times the one that it replaces, or that much smaller, may be mistyped.
# From the second figure on, its point is probably in the wrong place.
_FAR, SLIPPED = 3, 10
# The fields in which a rate names what it prices.
NAMES_IN_RATES = ("queue", "qos", "gpu_type", "filesystem")
_NAMES_OF_JOBS = (*NAMES_IN_RATES, *Funding.PARTS)
# A row that follows the others of its `scope`, and has a `unit_price`.
Priced = Rate | StorageRate | Fee


def unknown_names(row: Model, known: KnownNames) -> list[str]:
    """Warn of each group, queue or other name in the row that no job has."""
    fields = vars(row)
    cluster_id, names = fields.get("cluster_id"), {name: fields.get(name, "") for name in _NAMES_OF_JOBS}
    warnings = known.check_group(fields["group"], cluster_id=cluster_id) if fields.get("group") else []
    return warnings + known.check(cluster_id=cluster_id, **names)


def check_alias(alias: GroupAlias, known: KnownNames) -> list[str]:
    unknown = known.check(filesystem=alias.filesystem)
    return unknown or known.check_native_group(
        alias.name, cluster_id=alias.cluster_id, filesystem=alias.filesystem
    )


def check_cost_centre(centre: CostCentre, known: KnownNames) -> list[str]:
    fees = Fee.objects.filter(cost_centre=centre).select_related("cost_centre") if centre.last_date else ()
    return [*rate_class_warnings(centre.rate_class), *(text for fee in fees for text in _outliving(fee))]


def check_rate(rate: Rate | StorageRate, known: KnownNames) -> list[str]:
    return [*rate_warnings(rate, known=known), *_far_price(rate)]


def rate_warnings(rate: Rate | RateValue | StorageTerms, *, known: KnownNames | None = None) -> list[str]:
    """Warn of each part of the rate's scope that matches nothing. Several rates can share one `known`."""
    names = {name: rate.scope.get(name, "") for name in NAMES_IN_RATES}
    warnings = (known or KnownNames()).check(cluster_id=rate.scope.get("cluster_id"), **names)
    return [*warnings, *(unknown_class(rate.rate_class) if rate.rate_class else ())]


def unknown_class(name: str) -> Iterator[str]:
    """Warn if no cost centre has a class, once there are cost centres."""
    classes = set(CostCentre.objects.order_by().values_list("rate_class", flat=True).distinct())
    if classes and name not in classes:
        yield f"No cost centre has the rate class {name!r}.{nearest(name, classes)}"


def earlier(row: Priced) -> QuerySet[Any]:
    """Return the stored rows of a row's scope that begin before it, the latest first."""
    rows = type(row).objects.filter(**row.scope, first_date__lt=row.first_date)
    return rows.exclude(pk=row.pk).order_by("-first_date")


def price_ratio(new: Priced, old: Priced) -> Fraction:
    """Return how many times the higher of two prices is the lower, or 1 if either is 0."""
    low, high = sorted([new.unit_price, old.unit_price])
    return high / low if low else Fraction(1)


def price_change(new: Any, old: Any) -> str:
    if isinstance(new, Fee):
        now, was = f"fee of {new.quote}", old.quote
    else:
        unit = f" per {Per(old.per).label}" if isinstance(old, StorageRate) else ""
        now, was = f"rate of {plain(new.price)} per {new.description}", plain(old.price) + unit
    way = "more" if new.unit_price > old.unit_price else "less"
    return f"The {now} is {round(price_ratio(new, old)):,} times {way} than the {was} that it replaces."


def _far_price(row: Priced) -> Iterator[str]:
    """Warn if a price is far from the one before it. One that is further still is refused."""
    if (old := earlier(row).first()) and _FAR <= price_ratio(row, old) < SLIPPED:
        yield price_change(row, old)


def rate_class_warnings(rate_class: str) -> list[str]:
    """Warn if no rate or surcharge has a cost centre's class. The default class needs none."""
    rows = (model.objects.values_list("rate_class", flat=True) for model in (Rate, StorageRate, Surcharge))
    classes = {name for names in rows for name in names if name}
    default = CostCentre().rate_class
    if rate_class == default or rate_class in classes:
        return []
    offer = nearest(rate_class, {default, *classes})
    return [f"No rate has the class {rate_class!r}, so the rates without a class apply.{offer}"]


def check_allocation(allocation: Allocation, known: KnownNames) -> Iterator[str]:
    """Warn of units that no rate could be paid with."""
    rates = Rate.objects.filter(price__gt=0).exclude(last_date__lt=allocation.first_date)
    if allocation.unit == Allocation.Unit.SU and (rated := set(rates.values_list("resource", flat=True))):
        entries = [each for each in formulas.current_weights() if each.has_weights]
        weighed = {each for each in formulas.WEIGHED if any(getattr(entry, each) for entry in entries)}
        weighed |= {Resource.GPU for entry in entries if entry.gpu_types} | {Resource.UNIT, Resource.CORE}
        if not rated & weighed:
            yield (
                "Units pay for a rate per unit, and for the resources that their formula weighs. No rate is "
                "for those, so priced usage will draw none."
            )


def check_fee(fee: Fee, known: KnownNames) -> Iterator[str]:
    yield from _far_price(fee)
    yield from _outliving(fee)


def _outliving(fee: Fee) -> Iterator[str]:
    if (centre := fee.cost_centre) and centre.last_date and centre.last_date < (fee.last_date or date.max):
        yield (
            f"The cost centre {centre.code} ends on {centre.last_date}, and its fee “{fee.description[:60]}” "
            "goes on. After that day it is unassigned, and holds up the closing."
        )


def check_service(service: Service, known: KnownNames) -> Iterator[str]:
    if service.entry_date > months_later(timezone.localdate(), 12):
        yield f"{service.entry_date} is over a year ahead. The service is billed only when that month closes."


def check_weight(entry: Weight, known: KnownNames) -> Iterator[str]:
    for name in entry.gpu_types:
        yield from known.check(cluster_id=entry.cluster_id, gpu_type=name)
    own = formulas.WeightValue.of(entry)
    if entry.minimum_seconds and not own.has_weights:
        yield "The minimum has no effect: it comes from the entry that gives the weights, and this has none."
    owners, weights = Owner.objects.filter(**entry.owner_filter), formulas.current_weights()
    if own.has_weights:
        yield from weightless_gpus(weights, day=entry.first_date, owners=owners, size=own.least)
    yield from _beside_other_sizes(own, weights)
    if (
        own.min_nodes
        and MonthlyUsage.objects.filter(owner__in=owners, core_seconds__gt=0, node_seconds=0).exists()
    ):
        yield "Some runs here have no count of nodes. Under this entry, such runs are unpriced."


def _beside_other_sizes(own: formulas.WeightValue, weights: formulas.Weights) -> Iterator[str]:
    """Warn where two factors by size multiply, or where weights for any size hide those for one size."""
    for other in (each for each in weights if each.ladder != own.ladder and any(own.least + each.least)):
        # The narrowest runs that both could be for.
        place = (own.cluster_id or other.cluster_id or 0, own.queue or other.queue, own.qos or other.qos)
        size, day = formulas.Size(*map(max, own.least, other.least)), max(own.first_date, other.first_date)
        entries = formulas.entries_for(weights, Scope(*place, ""), day, size)
        if len(pair := [each for each in entries if each in (own, other)]) < 2:
            continue
        first, second = pair
        if all(any(e.least) and e.factor != 1 and e in formulas.multiplying(entries) for e in pair):
            both = plain(own.factor * other.factor)
            yield f"A run that also fits “{other}” gets both factors, which come to {both}."
        if first.has_weights and second.has_weights and not any(first.least):
            yield f"“{first}” is more specific than “{second}”, so its weights hold at any size."


def weightless_gpus(
    weights: formulas.Weights,
    *,
    day: date,
    owners: QuerySet[Owner] | None = None,
    size: formulas.Size = formulas.SMALLEST,
    **when: date,
) -> Iterator[str]:
    """Warn if runs have GPUs that add no units on that day. `when` narrows the months of those runs."""
    used = MonthlyUsage.objects.filter(gpu_seconds__gt=0, **when).values("owner_id")
    found = (Owner.objects.all() if owners is None else owners).filter(pk__in=used)
    rows = found.values_list("cluster__name", *Scope._fields).distinct()
    places = {
        f"type {scope.gpu_type or '(none)'} in queue {scope.queue or '(none)'} on {cluster}"
        for cluster, scope in ((row[0], Scope._make(row[1:])) for row in rows)
        if not formulas.formula_for(weights, scope, day, size).weights[formulas.WEIGHED.index(Resource.GPU)]
    }
    if places:
        yield f"Runs have GPUs that weigh nothing in service units: {some(sorted(places))}."


def effect_of_next_load(after: Cluster) -> list[str]:
    """Say what a cluster's unsaved settings will do to closed months. Stored runs change only at a load."""
    before, changes = Cluster.objects.get(pk=after.pk), []
    if before.zone.key != after.zone.key:
        changes.append(
            f"times without an offset are read in {after.zone.key}, so usage can move between months"
        )
    old, new = asdict(before.settings), asdict(after.settings)
    if any(old[name] != new[name] for name in old.keys() - {"keep_environment"}):
        changes.append("GPUs are counted by the new settings")
    used = MonthlyUsage.objects.filter(owner__cluster=before, date__in=Closing.objects.values("month"))
    if not changes or not (months := sorted(used.values_list("date", flat=True).distinct())):
        return []
    lines, currency = StatementLine.objects.filter(cluster=before).order_by(), site_currency()
    billed = dict(lines.values_list("resource").annotate(total=Sum("amount_minor")))
    total, gpus = (money.from_minor(n, currency) for n in (sum(billed.values()), billed.get(Resource.GPU, 0)))
    span = " to ".join(dict.fromkeys(f"{month:%Y-%m}" for month in (months[0], months[-1])))
    return [
        f"Stored runs stay as they are until their file is loaded again. Then {', and '.join(changes)}. "
        f"The cluster {before} has usage in closed months, {span}, for which {total:,} {currency} was "
        f"billed, {gpus:,} of it for GPUs. The closing after such a load bills or refunds any difference."
    ]


def units_in_use() -> bool:
    """Tell whether the site has weights, or rates or allocations in units. If not, pages omit units."""
    rows = (
        Weight.objects.all(),
        Rate.objects.filter(resource=Resource.UNIT),
        Allocation.objects.filter(unit="su"),
    )
    return any(each.exists() for each in rows)
