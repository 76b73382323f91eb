"""The rows of a report that each owner's usage goes to, and the prices at which it counts."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from fractions import Fraction
from itertools import product
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

import polars as pl
from django.db.models import Model, QuerySet

from accounting.common import contents
from accounting.usage.groups.grouping import AccountTree, Grouping
from accounting.usage.groups.organization import LEVELS, Organization
from accounting.usage.groups.owners import NO_NAME, AnyOwner, OwnerRow, owner_rows
from accounting.usage.models import Account, GroupAlias, OrgUnit, Owner, Placement
from accounting.usage.reports.columns import OWNER_DIMENSIONS, TREE_DIMENSIONS, Measure
from accounting.usage.reports.idling import Idling
from accounting.usage.resources import COLUMNS, Resource
from accounting.usage.sums import stamps
from accounting.usage.sums.grains import SHAPES
from scheduler.models import Cluster
from scheduler.runs import gpu_counts

Names = tuple[str, ...]
Prices = tuple[Decimal, ...]
# A cost centre and GPU type, with the figures of their target.
_Part = tuple[dict[str, str], tuple[object, ...]]
# Shares are percentages with four places, so they are whole millionths.
_WHOLE = 10**6
_GPU, _UNIT = Resource.GPU.position, Resource.UNIT.position
IDLE_WEIGHTS = {f"per_{each.column}": each.column for each in (Resource.CORE, Resource.GPU, Resource.MEMORY)}
_COLUMNS: dict[str, type[pl.DataType]] = {
    **dict.fromkeys(("row", "low", "high", "whole", "prices"), pl.Int64),
    **dict.fromkeys(("prices_gpus", "measures_gpus"), pl.Boolean),
    **dict.fromkeys(IDLE_WEIGHTS, pl.Float64),
}


class Payer(NamedTuple):
    """A cost centre, with its share of some usage and its part of that usage's tariff."""

    cost_centre: str  # empty for the part that nobody funds
    share: Fraction
    # What it pays for a quantity of 1 in each of `COLUMNS`; None if no rate applies.
    prices: Sequence[Decimal] | None

    def cost(self, quantities: Mapping[str, int]) -> Decimal:
        pairs = zip(COLUMNS, self.prices or (), strict=False)
        return sum((price * quantities.get(name, 0) for name, price in pairs if price), Decimal(0))


_NOBODY = Payer("", Fraction(1), None)


class Costing(Protocol):
    """The interface through which a report gets prices. Usage can't import billing, so callers pass it in."""

    currency: str
    money_places: int

    @property
    def change_dates(self) -> Collection[date]: ...

    @property
    def waived_runs(self) -> Sequence[int]: ...

    @property
    def owner_fields(self) -> Collection[str]:
        """Return the fields of an owner that funding depends on, besides its group."""

    @property
    def telling_bits(self) -> int:
        """Return the bits of `held` that prices depend on."""

    @property
    def usual_outcomes(self) -> Collection[str]:
        """Return the outcomes that are always charged in full, and so need not be told apart."""

    def mark(self) -> object:
        """Return what changes with all that prices depend on, besides the usage up to their month's end."""

    def payers(self, owner: AnyOwner, outcome: str, held: int, day: date) -> Sequence[Payer]:
        """Return the cost centres that pay for this usage. Their shares add up to 1."""


class Targets:
    """The rows and prices of each case, worked out once.

    A case is a kind of owner, an era in which no rule changes, and the other splits. Its target has the `row`
    of its names in `keys`, its part from `low` to `high` of `whole`, and the place of its `prices` in
    `price_lists`.
    """

    def __init__(
        self,
        by: Names,
        filters: Mapping[str, Collection[str]],
        clusters: QuerySet[Cluster],
        measures: Sequence[Measure],
        costing: Costing | None,
    ) -> None:
        self._by, self._filters, self.needed, self.costing = by, filters, {*by, *filters}, costing
        self._cluster_names = {cluster.pk: cluster.name for cluster in clusters}
        self.only_clusters = self._cluster_names if "cluster" in filters else None
        self._grouping = Grouping(clusters=clusters, aliases=GroupAlias.objects.all())
        self.idling = Idling() if any(measure.needs_idling for measure in measures) else None
        self._tree = AccountTree() if self.needed & TREE_DIMENSIONS.keys() else None
        self._organization = Organization() if self.needed & LEVELS.keys() else None
        self._has_groups = bool("group" in self.needed or self._organization)
        dated = (self._grouping if self._has_groups else None, self._organization, self.idling)
        changes = {day for rules in dated if rules for day in rules.change_dates()}
        self.eras = sorted(changes.union(costing.change_dates if costing else ()))
        self.keys: dict[Names, int] = {}
        self.price_lists: dict[Prices, int] = {}
        self._kinds: dict[int, OwnerRow] = {}
        self._parts: dict[tuple[object, date, str, int], list[_Part]] = {}
        self._found: dict[tuple[object, ...], list[tuple[object, ...]]] = {}

    @staticmethod
    def mark(
        needed: Collection[str], measures: Sequence[Measure], costing: Costing | None
    ) -> tuple[object, ...]:
        """Return what changes with all that such targets are made from, besides the owners."""
        tables: list[type[Model]] = [GroupAlias]
        tables += [] if TREE_DIMENSIONS.keys().isdisjoint(needed) else [Account]
        tables += [] if LEVELS.keys().isdisjoint(needed) else [OrgUnit, Placement]
        idling = any(measure.needs_idling for measure in measures) and Idling().mark()
        return contents.mark(tables), idling, costing and costing.mark()

    def owners(self, *, of_clusters: bool) -> pl.DataFrame:
        """Return the owners, each with its `kind`: the id of the first that is alike in all that matters."""
        grouped = set(map(self._grouping.field, self._cluster_names))
        priced = {"cluster_id", *(self.needed & {"gpu_type"})}
        if self.costing or self.idling:
            priced |= {"queue", "qos", "gpu_type"}
        if self.costing:
            priced |= {*grouped, *self.costing.owner_fields}
        self._priced_alike = attrgetter(*priced)
        fields = priced | (self.needed & {*OWNER_DIMENSIONS})
        if self._tree:
            fields.add("account")
        if self._has_groups:
            fields |= grouped
        if of_clusters:
            rows = _as_frame([OwnerRow(id=pk, cluster_id=pk) for pk in self._cluster_names])
        else:
            rows = stamps.remembered("owners", lambda: _as_frame(owner_rows(Owner.objects.order_by("pk"))))
        rows = rows.filter(pl.col("cluster_id").is_in(list(self._cluster_names)))
        rows = rows.with_columns(kind=pl.col("id").first().over(sorted(fields)))
        firsts = rows.filter(pl.col("id") == pl.col("kind")).select(OwnerRow._fields)
        self._kinds |= {row[0]: OwnerRow._make(row) for row in firsts.iter_rows()}
        return rows.select("kind", "queue", "user", "gpu_type", owner_id="id", cluster="cluster_id")

    def of(self, cases: pl.DataFrame, days: Mapping[int, date]) -> pl.DataFrame:
        """Return the targets of distinct cases (`kind`, `era` and splits). `days` has a day of each era."""
        rows, splits = [], cases.columns[2:]
        for case in cases.iter_rows():
            if (known := (*case, *splits)) not in self._found:
                split = dict(zip(splits, case[2:], strict=True))
                self._found[known] = [
                    (*case, *each) for each in self._work_out(self._kinds[case[0]], days[case[1]], split)
                ]
            rows += self._found[known]
        return pl.DataFrame(rows, dict(cases.schema) | _COLUMNS, orient="row")

    def _work_out(self, owner: OwnerRow, day: date, split: Mapping[str, Any]) -> Iterator[tuple[object, ...]]:
        """Yield the targets of one case, except those that a filter leaves out."""
        names = self._names(owner, split, day)
        if any(names[name] not in wanted for name, wanted in self._filters.items() if name in names):
            return
        key = self._priced_alike(owner), day, split.get("outcome", ""), split.get("held", 0)
        if key not in self._parts:
            self._parts[key] = list(self._parts_of(owner, *key[1:]))
        for own, figures in self._parts[key]:
            names |= own
            if all(names[name] in wanted for name, wanted in self._filters.items()):
                yield self.keys.setdefault(tuple(map(names.__getitem__, self._by)), len(self.keys)), *figures

    def _parts_of(self, owner: OwnerRow, day: date, outcome: str, held: int) -> Iterator[_Part]:
        payers = self.costing.payers(owner, outcome, held, day) if self.costing else [_NOBODY]
        parts: Sequence[tuple[str, int, Any]] = [("", _WHOLE, _together(payers))]
        if "cost_centre" in self.needed:
            parts = [(each.cost_centre, int(each.share * _WHOLE), each.prices) for each in payers]
        types = gpu_counts(owner.gpu_type) if "gpu_type" in self.needed else {"": 1}
        gpus, low = sum(types.values()), 0
        weights = self.idling.units_per_second(owner, day) if self.idling else dict.fromkeys(COLUMNS, 0.0)
        is_measured = self.idling is not None and self.idling.measures_gpus(owner, day)
        idle = [is_measured, *(weights[column] for column in IDLE_WEIGHTS.values())]
        for (gpu_type, count), (centre, share, prices) in product(types.items(), parts):
            is_priced = bool(prices and (prices[_GPU] or (prices[_UNIT] and weights[Resource.GPU.column])))
            if prices is not None:
                prices = prices if count == gpus else [price * count / gpus for price in prices]
                prices = self.price_lists.setdefault(tuple(prices), len(self.price_lists))
            names = {"cost_centre": centre or NO_NAME, "gpu_type": gpu_type or NO_NAME}
            yield names, (low, low + count * share, gpus * _WHOLE, prices, is_priced, *idle)
            low += count * share

    def _names(self, owner: OwnerRow, split: Mapping[str, Any], day: date) -> dict[str, str]:
        names = {name: getattr(owner, name) for name in self.needed if name in OWNER_DIMENSIONS}
        names |= {
            name: SHAPES[name].labels[value] if name in SHAPES else value for name, value in split.items()
        }
        if self._tree:
            names |= self._tree.names(owner.cluster_id, owner.account)
        names["cluster"] = self._cluster_names[owner.cluster_id]
        if self._has_groups:
            names["group"] = self._grouping.group(owner, day)
        if self._organization:
            names |= self._organization.names(names["group"], day)
        return {dimension: name or NO_NAME for dimension, name in names.items()}


def _as_frame(owners: Sequence[OwnerRow]) -> pl.DataFrame:
    return pl.DataFrame(owners, OwnerRow.__annotations__, orient="row")


def _together(payers: Sequence[Payer]) -> Sequence[Decimal] | None:
    lists = [payer.prices for payer in payers if payer.prices is not None]
    return list(map(sum, zip(*lists, strict=True))) if lists else None  # type: ignore[arg-type]
