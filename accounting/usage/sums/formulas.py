"""The formula for service units: which weights hold for a run on a day."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import date
from decimal import Decimal
from fractions import Fraction
from itertools import product
from math import ceil, prod
from typing import Any, NamedTuple

import msgspec

from accounting.usage import memory
from accounting.usage.groups.owners import AnyOwner, Scope
from accounting.usage.models import AppliedWeights, Weight
from accounting.usage.models.weights import at_least
from accounting.usage.resources import Resource
from scheduler.models import Cluster
from scheduler.runs import gpu_counts

WEIGHED = (Resource.CORE, Resource.MEMORY, Resource.GPU, Resource.NODE)


class Size(NamedTuple):
    """So many nodes and cores. An unknown number of nodes is 0, and so reaches no threshold."""

    nodes: int = 0
    cores: int = 0

    def __str__(self) -> str:
        return at_least(*self)

    def reaches(self, least: "Size") -> bool:
        return self.nodes >= least.nodes and self.cores >= least.cores


SMALLEST = Size()


@dataclass(frozen=True)
class WeightValue:
    """A `Weight` as a plain frozen value. Closings store these, so a new field needs a neutral default."""

    cluster_id: int | None
    queue: str
    qos: str
    first_date: date
    core: Decimal | None
    memory: Decimal | None
    gpu: Decimal | None
    gpu_types: dict[str, Decimal]
    node: Decimal | None
    combine: str
    minimum_seconds: int
    factor: Decimal
    # Before 0.3.0, a run's GPUs together were one term, also where the largest term counts.
    types_are_terms: bool = False
    min_nodes: int | None = None
    min_cores: int | None = None
    memory_step: str = ""

    @classmethod
    def of(cls, entry: Weight) -> "WeightValue":
        return msgspec.convert(entry, cls, from_attributes=True).as_of_today()

    def as_of_today(self) -> "WeightValue":
        takes_largest = self.combine in (Weight.Combine.MAX, Weight.Combine.MAX_TRES)
        return replace(self, types_are_terms=takes_largest and bool(self.gpu_types))

    def __str__(self) -> str:
        return str(self._row)

    @property
    def formula(self) -> str:
        return self._row.formula

    @property
    def _row(self) -> Weight:
        return Weight(**{name: getattr(self, name) for name in _STORED})

    @property
    def least(self) -> Size:
        return Size(self.min_nodes or 0, self.min_cores or 0)

    @property
    def scope(self) -> tuple[object, ...]:
        """Return its parts in the order in which they make an entry specific."""
        return self.qos, self.queue, self.min_nodes, self.min_cores, self.cluster_id

    @property
    def ladder(self) -> tuple[object, ...]:
        """Return what the entries share that differ only in how high their thresholds are."""
        return self.qos, self.queue, *map(bool, self.least), self.cluster_id

    @property
    def has_weights(self) -> bool:
        return bool(self.gpu_types) or any(getattr(self, each.value) is not None for each in WEIGHED)


_STORED = tuple(each.name for each in fields(WeightValue) if hasattr(Weight, each.name))


class GpuTerm(NamedTuple):
    name: str
    weight: Fraction
    share: Fraction  # of the run's GPUs


@dataclass(frozen=True)
class Formula:
    """The units for an hour of each of `WEIGHED`, and how they combine. The default is core-hours."""

    weights: tuple[Fraction, ...] = (Fraction(1), Fraction(0), Fraction(0), Fraction(0))
    largest: bool = False
    minimum_seconds: int = 0
    factor: Fraction = Fraction(1)
    # The GPUs are no rival of the other terms, but come on top of the largest.
    adds_gpus: bool = False
    # What makes up the weight of a GPU.
    gpu_terms: tuple[GpuTerm, ...] = field(default=(), compare=False)
    memory_step: int = 0  # MiB

    @property
    def weighed(self) -> set[Resource]:
        return {each for each, weight in zip(WEIGHED, self.weights, strict=True) if weight and self.factor}

    def stepped(self, gibibytes: Fraction) -> Fraction:
        """Return the memory that is weighed for a run that holds so much."""
        step = Fraction(self.memory_step, 1024)
        return ceil(gibibytes / step) * step if step else gibibytes

    def per_hour(self, amounts: Sequence[Fraction]) -> Fraction:
        """Return the hourly units of a run that holds so many cores, `stepped` GiB, GPUs and nodes."""
        terms = [weight * amount for weight, amount in zip(self.weights, amounts, strict=True)]
        added = terms.pop(WEIGHED.index(Resource.GPU)) if self.adds_gpus else 0
        return ((max(terms) if self.largest else sum(terms, Fraction(0))) + added) * self.factor

    def per_second(self) -> list[float]:
        """Return the stored units for one stored second of each of `WEIGHED`."""
        pairs = zip(WEIGHED, self.weights, strict=True)
        return [
            float(weight * self.factor * Resource.UNIT.per_hour / each.per_hour) for each, weight in pairs
        ]


Weights = Sequence[WeightValue]


def current_weights() -> list[WeightValue]:
    rows = Weight.objects.values(*_STORED)
    return [entry.as_of_today() for entry in msgspec.convert(list(rows), list[WeightValue])]


def applied_weights() -> dict[int, list[WeightValue]]:
    """Return, by cluster, the weights under which the stored sums were worked out."""
    rows = dict(AppliedWeights.objects.values_list("cluster_id", "weights"))
    return msgspec.convert(rows, dict[int, list[WeightValue]])


def on_cluster(weights: Weights, cluster_id: int) -> list[WeightValue]:
    return [entry for entry in weights if entry.cluster_id in (None, cluster_id)]


def by_cluster(weights: Weights, cluster_ids: Iterable[int]) -> dict[int, Weights]:
    return {pk: own for pk in cluster_ids if (own := on_cluster(weights, pk))}


def outdated(wanted: Mapping[int, Weights], applied: Mapping[int, Weights]) -> list[int]:
    """Return the clusters whose sums have yet to follow a change of weights."""
    return sorted(pk for pk in {*wanted, *applied} if wanted.get(pk, []) != applied.get(pk, []))


def fits(rule: Any, owner: AnyOwner | Scope) -> bool:
    """Tell whether a formula, a rate or another rule is for the owner's cluster, queue and QOS."""
    return (
        rule.cluster_id in (None, owner.cluster_id)
        and rule.queue in ("", owner.queue)
        and rule.qos in ("", owner.qos)
    )


def of_any_size(weights: Weights, owner: AnyOwner | Scope, day: date) -> list[WeightValue]:
    """Return the entries that hold for the owner's cluster, queue and QOS that day, most specific first."""
    latest = {
        entry.scope: entry
        for entry in sorted(weights, key=lambda entry: entry.first_date)
        if entry.first_date <= day and fits(entry, owner)
    }
    return sorted(latest.values(), key=lambda entry: (specificity(entry.scope), entry.least), reverse=True)


def entries_for(
    weights: Weights, owner: AnyOwner | Scope, day: date, size: Size = SMALLEST
) -> list[WeightValue]:
    return [entry for entry in of_any_size(weights, owner, day) if size.reaches(entry.least)]


def sizes_in(weights: Weights) -> list[Size]:
    """Return, in order, the smallest of each range of sizes that the entries treat alike."""
    nodes, cores = (sorted(set(counts)) for counts in zip(SMALLEST, *(e.least for e in weights), strict=True))
    return [Size(*pair) for pair in product(nodes, cores)]


def multiplying(entries: Weights) -> list[WeightValue]:
    """Return those of a run's entries whose factors count: of each ladder, the highest that it reaches."""
    return list({entry.ladder: entry for entry in reversed(entries)}.values())


def specificity(scope: Iterable[object]) -> tuple[int, ...]:
    """Rank a scope by how many parts it names, and then by how early those parts come."""
    named = [bool(part) for part in scope]
    return sum(named), *named


def formula_for(weights: Weights, owner: AnyOwner | Scope, day: date, size: Size = SMALLEST) -> Formula:
    entries = entries_for(weights, owner, day, size)
    factor = prod((Fraction(entry.factor) for entry in multiplying(entries)), start=Fraction(1))
    entry = next((entry for entry in entries if entry.has_weights), None)
    if entry is None:
        return Formula(factor=factor)
    terms = _gpu_terms(entry, owner.gpu_type)
    parts = [term.weight * term.share for term in terms]
    each = (entry.core, entry.memory, max(parts) if entry.types_are_terms else sum(parts), entry.node)
    return Formula(
        tuple(Fraction(weight or 0) for weight in each),
        entry.combine != Weight.Combine.SUM,
        entry.minimum_seconds,
        factor,
        entry.combine == Weight.Combine.MAX_TRES_GRES,
        terms,
        memory.mebibytes(entry.memory_step) if entry.memory_step else 0,
    )


def _gpu_terms(entry: WeightValue, gpu_type: str) -> tuple[GpuTerm, ...]:
    counts = gpu_counts(gpu_type)
    terms = [
        GpuTerm(f"{name} GPUs", Fraction(entry.gpu_types[name]), Fraction(count, sum(counts.values()) or 1))
        for name, count in counts.items()
        if name in entry.gpu_types
    ]
    if entry.combine == Weight.Combine.MAX_TRES:
        return *terms, GpuTerm("GPUs", Fraction(entry.gpu or 0), Fraction(1))
    rest = 1 - sum((term.share for term in terms), Fraction(0))
    return *terms, GpuTerm("other GPUs" if terms else "GPUs", Fraction(entry.gpu or 0), rest)


def outdated_clusters() -> list[Cluster]:
    clusters = Cluster.objects.in_bulk()
    pks = outdated(by_cluster(current_weights(), clusters), applied_weights())
    return [clusters[pk] for pk in pks if pk in clusters]
