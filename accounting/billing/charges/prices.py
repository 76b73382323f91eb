"""The rates that price some usage on one day, and the gaps among them. A gap is unpriced, never free."""

from collections.abc import Iterator, Sequence
from datetime import date
from fractions import Fraction
from functools import cache, cached_property
from typing import NamedTuple

from accounting.billing.models import Allocation, CostCentre
from accounting.billing.models.prices import AnyRate, RateValue, in_force
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval
from accounting.common.tables import plain
from accounting.usage.groups.owners import Scope
from accounting.usage.resources import UNSIZED_SHARDS, Resource
from accounting.usage.sums import formulas
from accounting.usage.sums.formulas import WEIGHED, Formula, Size, WeightValue, fits
from scheduler.runs import gpu_counts

NO_RATE = "no rate applies to it"
UNDERCUT = "the class "
_NO_SIZE = "it holds shards of unknown size"
_NO_NODES = "nodes have a price, and its records don't say how many it held"
_NO_NODES_TO_COMPARE = "its units depend on its number of nodes, which its records don't give"
_NOTHING_PRICED = "no rate or weight is for anything that it holds"
_ONLY_MEMORY = "only its memory has a price, while other cores have one"
# The classes whose prices are the general ones.
GENERAL = ("", CostCentre._meta.get_field("rate_class").get_default())


class Chosen(NamedTuple):
    """The rate for a resource, or for the part of a run's GPUs that has one type."""

    resource: Resource
    rate: RateValue
    portion: Fraction
    gpu_type: str


class PriceList:
    """The rates and formulas of one day."""

    def __init__(self, rules: Rules, day: date) -> None:
        self._rules, self._day = rules, day
        self._rates = in_force(rules.rates, day)
        self.fitting, self.chosen = cache(self._fitting), cache(self._chosen)
        self.formulas = cache(self._formulas)

    def _fitting(self, scope: Scope) -> list[RateValue]:
        """Return the rates for this cluster, queue and QOS, the most specific first."""
        return [rate for rate in self._rates if fits(rate, scope)]

    def _chosen(self, scope: Scope, rate_class: str) -> list[Chosen]:
        """Return the first rate that fits each resource and each type of GPU."""
        found, rates = [], self.fitting(scope)
        for resource in Resource:
            counts = gpu_counts(scope.gpu_type) if resource == Resource.GPU else {"": 1}
            for name, count in counts.items():
                if rate := next(_of(rates, resource, name, rate_class), None):
                    found.append(Chosen(resource, rate, Fraction(count, sum(counts.values())), name))
        return found

    def _formulas(self, scope: Scope) -> dict[Size, Formula]:
        """Return the formula for each size of run. Sums don't tell sizes apart, so any of these may hold."""
        entries = formulas.of_any_size(self._rules.weights, scope, self._day)
        return {
            size: formulas.formula_for(entries, scope, self._day, size) for size in formulas.sizes_in(entries)
        }

    def paid_by_units(self, scope: Scope) -> set[Resource]:
        """Return the resources whose charges service units pay for: they themselves, and what they weigh."""
        return {Resource.UNIT}.union(*(each.weighed for each in self.formulas(scope).values()))

    def missing(self, scope: Scope, rate_class: str) -> str:
        """Say why no amount can be worked out at all, whatever the runs hold."""
        if not self.chosen(scope, rate_class):
            return NO_RATE
        is_unsized = scope.gpu_type == UNSIZED_SHARDS and self._charges_for_gpus(scope, rate_class)
        return _NO_SIZE if is_unsized else ""

    def gap(self, scope: Scope, held: int, rate_class: str) -> str:
        """Say why the rates that do apply would leave something free that nobody has priced at 0."""
        return next(self._gaps(scope, held, rate_class), "") if held else ""

    @cached_property
    def prices_gpus(self) -> bool:
        """Tell whether any GPU anywhere has a rate, or a weight in units that have one."""
        rated = {rate.resource for rate in self._rates}
        entries = {
            each.scope: each
            for each in sorted(self._rules.weights, key=lambda each: each.first_date)
            if each.first_date <= self._day
        }
        weighed = any(each.gpu_types or each.gpu is not None for each in entries.values())
        return Resource.GPU in rated or (Resource.UNIT in rated and weighed)

    def _gaps(self, scope: Scope, held: int, rate_class: str) -> Iterator[str]:
        by_size = self.formulas(scope)
        # A run that holds nodes or cores has at least one, and one without reaches no threshold.
        has_nodes, has_cores = (bool(held & each.bit) for each in (Resource.NODE, Resource.CORE))
        sizes = {Size(max(nodes, 1) * has_nodes, max(cores, 1) * has_cores): None for nodes, cores in by_size}
        for size in sizes:
            entry = self._entry(scope, size)
            where = f", under the formula{entry.least}" if entry and any(entry.least) else ""
            yield from (gap + where for gap in self._gaps_at(size, scope, held, rate_class))
        if len(by_size) > 1:
            yield from self._gaps_between_sizes(list(sizes), scope, held, rate_class)

    def _gaps_between_sizes(
        self, sizes: list[Size], scope: Scope, held: int, rate_class: str
    ) -> Iterator[str]:
        by_size = self.formulas(scope)
        priced = {each.resource for each in self.chosen(scope, rate_class) if each.rate.price}
        paid_for = priced if self._draws_units(scope) else priced & {Resource.UNIT}
        by_nodes = any(formula != by_size[size._replace(nodes=0)] for size, formula in by_size.items())
        if paid_for and by_nodes and not held & Resource.NODE.bit:
            yield _NO_NODES_TO_COMPARE
        for resource in (each for each in WEIGHED if each in paid_for and held & each.bit):
            if resource in self.paid_by_units(scope) and any(
                resource not in self._formula(scope, size).weighed for size in sizes
            ):
                yield f"units pay for its {resource.label}s at some sizes only"

    def _draws_units(self, scope: Scope) -> bool:
        """Tell whether anybody has an allocation of units that is good here in this month."""
        month = Interval.MONTH.around(self._day)
        return any(
            each.unit == Allocation.Unit.SU
            and each.first_date < month.end_date
            and month.first_date <= (each.last_date or date.max)
            and fits(each, scope)
            for each in self._rules.allocations
        )

    def _gaps_at(self, size: Size, scope: Scope, held: int, rate_class: str) -> Iterator[str]:
        chosen = self.chosen(scope, rate_class)
        prices = {(each.resource, each.gpu_type): Fraction(each.rate.price) for each in chosen}
        for key, price in self._through_units(scope, size, prices.get((Resource.UNIT, ""))).items():
            prices[key] = prices.get(key, 0) + price
        priced = {resource for resource, _ in prices if held & resource.bit}
        if prices.get((Resource.NODE, "")) and not held & Resource.NODE.bit:
            yield _NO_NODES
        if held & Resource.GPU.bit and self.prices_gpus:
            for name in (name for name in gpu_counts(scope.gpu_type) if (Resource.GPU, name) not in prices):
                which = f"of type {name}" if name else "with no type"
                yield f"its GPUs {which} have no rate or weight, while other GPUs have one"
        if not priced:
            yield _NOTHING_PRICED
        if priced == {Resource.MEMORY} and any(rate.resource == Resource.CORE for rate in self._rates):
            yield _ONLY_MEMORY
        for each in chosen:
            if each.rate.rate_class and (held & each.resource.bit or each.resource == Resource.UNIT):
                alike, fitting = (
                    [rate for rate in rates if rate.resource == each.resource]
                    for rates in (self._rates, self.fitting(scope))
                )
                yield from undercut(
                    each.rate, [r for r in fitting if r.gpu_type in ("", each.gpu_type)], alike
                )

    def _through_units(
        self, scope: Scope, size: Size, price: Fraction | None
    ) -> dict[tuple[Resource, str], Fraction]:
        """Return the price that a rate per unit gives each resource, unless its weight is left out."""
        if price is None:
            return {}
        entry = self._entry(scope, size)
        price *= self._formula(scope, size).factor
        found = {}
        for resource in WEIGHED:
            for name in gpu_counts(scope.gpu_type) if resource == Resource.GPU else [""]:
                default = 1 if resource == Resource.CORE else None
                weight = entry.gpu_types.get(name, getattr(entry, resource.value)) if entry else default
                # A price or a factor of 0 is for all that a run holds.
                if weight is not None or not price:
                    found[resource, name] = price * Fraction(weight or 0)
        return found

    def _formula(self, scope: Scope, size: Size) -> Formula:
        return next(each for least, each in reversed(self.formulas(scope).items()) if size.reaches(least))

    def _entry(self, scope: Scope, size: Size) -> WeightValue | None:
        entries = formulas.entries_for(self._rules.weights, scope, self._day, size)
        return next((each for each in entries if each.has_weights), None)

    def _charges_for_gpus(self, scope: Scope, rate_class: str) -> bool:
        """Tell whether some type of GPU costs something here, by a rate of its own or through its weight."""
        types = (scope._replace(gpu_type=rate.gpu_type) for rate in self.fitting(scope))
        priced = {
            each.resource for typed in types for each in self.chosen(typed, rate_class) if each.rate.price
        }
        entries = (self._entry(scope, size) for size in self.formulas(scope))
        weighed = any(entry.gpu or any(entry.gpu_types.values()) for entry in entries if entry)
        return Resource.GPU in priced or (Resource.UNIT in priced and weighed)


def telling_bits(rules: Rules) -> int:
    """Return the bits of `held` that can change a price. Runs that differ only in others share a tariff."""
    rated = {Resource.CORE, Resource.GPU, *(Resource(rate.resource) for rate in rules.rates)}
    weighed = {each for each in WEIGHED for entry in rules.weights if getattr(entry, each.value) is not None}
    counted = {Resource.NODE for entry in rules.weights if entry.min_nodes}
    return sum(each.bit for each in rated | weighed | counted)


def _of(
    rates: Sequence[RateValue], resource: Resource, gpu_type: str, rate_class: str
) -> Iterator[RateValue]:
    return (
        rate
        for rate in rates
        if rate.resource == resource
        and rate.rate_class in ("", rate_class)
        and rate.gpu_type in ("", gpu_type)
    )


def _named(rate: AnyRate) -> set[tuple[str, object]]:
    return {(name, value) for name, value in rate.named.items() if name != "rate_class"}


def undercut(own: AnyRate, fitting: Sequence[AnyRate], everywhere: Sequence[AnyRate]) -> Iterator[str]:
    """Find a class that pays more than others in general, and here less than their narrower rate.

    All the rates are for one resource, with the most specific first.
    """
    for other in GENERAL if own.rate_class else ():
        theirs = [rate for rate in fitting if rate.rate_class in ("", other)]
        if not theirs or theirs[0].unit_price <= own.unit_price or _named(theirs[0]) <= _named(own):
            continue
        # Where the others have only narrow rates, the cheapest of those stands for their general one.
        general = [rate.unit_price for rate in theirs if _named(rate) <= _named(own)][:1] or [
            rate.unit_price for rate in everywhere if rate.rate_class in ("", other)
        ]
        if own.unit_price > min(general):
            yield (
                f"{UNDERCUT}{own.rate_class} pays more in general, but its {plain(own.price)} is below the "
                f"{plain(theirs[0].price)} per {theirs[0].description}, and no rate names both"
            )
