"""What a job would draw and be charged, as far as that follows from where it runs and who pays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from functools import cache, cached_property
from itertools import product
from typing import Any, NamedTuple

from accounting.billing.charges.prices import GENERAL, PriceList
from accounting.billing.charges.tariffs import COMPUTE, Tariffs
from accounting.billing.lines import Accrual, LineKey
from accounting.billing.models.prices import in_force
from accounting.billing.models.tiers import tiers_in_force
from accounting.billing.pricing.pots import Pot
from accounting.usage.groups.owners import Scope
from accounting.usage.models import Owner
from accounting.usage.resources import Resource
from accounting.usage.sums.formulas import Formula, Size
from scheduler.runs import Outcome

# Each payer's rate class and percentage.
Classes = tuple[tuple[str, Decimal], ...]
# The GPUs of a job that has none, that names no type, and that names a type which no rule does.
NO_GPUS, ANY_TYPE, OTHER_TYPE = "(none)", "", "(other)"
_ALWAYS_HELD = (Resource.CORE, Resource.MEMORY, Resource.NODE, Resource.BILLING)


class Place(NamedTuple):
    """Jobs that the rules treat alike. An empty queue or QOS stands for all that no rule names."""

    queue: str
    qos: str
    gpus: str


@dataclass(frozen=True, eq=False)
class Cost:
    """The cost of a place for some payers."""

    scope: Scope
    formulas: dict[Size, Formula]
    shares: list[Fraction]
    # For each payer, and last for the part that nobody funds: its share of the price of an hour.
    prices: list[dict[Resource, Fraction]]
    # The positions in `prices` of those who have, or may have, something to pay.
    paying: set[int]
    # Each `Accrual.free_by` under which it draws units.
    drawing: list[frozenset[str]]
    # It is free, unless the group has units that it draws on.
    has_no_price: bool

    def draws_on(self, pot: Pot, payer: int | None) -> bool:
        """Tell whether a pot covers it. `payer` is the position of the cost centre that holds the pot."""
        return any(map(pot.covers, self._accruals(pot.allocation.cost_centre_id or 0, payer)))

    def _accruals(self, centre_id: int, payer: int | None) -> Iterator[Accrual]:
        units = Accrual(None, (), Fraction(1), None, *self.scope[:3], in_units=True)
        yield from (units._replace(free_by=each) for each in self.drawing)
        if self.paying if payer is None else payer in self.paying:
            yield units._replace(key=LineKey(COMPUTE, date.min, "", cost_centre_id=centre_id), in_units=False)


class Costs:
    """The places of one cluster, and their costs on one day."""

    def __init__(self, tariffs: Tariffs, cluster_id: int, day: date) -> None:
        self._tariffs, self._cluster_id, self._day = tariffs, cluster_id, day
        rules, self.of = tariffs.rules, cache(self._work_out)
        self._prices, self._rates = PriceList(rules, day), self._here(in_force(rules.rates, day))
        rates, weights = self._here(rules.rates), self._here(rules.weights)
        rows = [*rates, *weights, *self._here(rules.allocations)]
        self.queues, self.qos = (
            sorted({"", *(getattr(row, name) for row in rows)}) for name in ("queue", "qos")
        )
        types = {rate.gpu_type for rate in rates}.union(*(each.gpu_types for each in weights)) - {""}
        self.gpus = [NO_GPUS, ANY_TYPE, OTHER_TYPE, *sorted(types)]
        self.places = list(map(Place._make, product(self.queues, self.qos, self.gpus)))

    @cached_property
    def in_use(self) -> set[Place]:
        """Return the places without those of unnamed queues or QOS, where no job has ever had such a one."""
        rows = set(Owner.objects.filter(cluster=self._cluster_id).values_list("queue", "qos").distinct())
        queues, qos = (
            names[1:] if rows and {row[axis] for row in rows} <= {*names[1:]} else names
            for axis, names in enumerate((self.queues, self.qos))
        )
        return set(map(Place._make, product(queues, qos, self.gpus)))

    def _here(self, rows: Sequence[Any]) -> list[Any]:
        return [row for row in rows if row.cluster_id in (None, self._cluster_id)]

    def _has_dear_tier(self, rate_id: int) -> bool:
        found = tiers_in_force(self._tariffs.rules.tiers, [self._tariffs.rates[rate_id]], self._day)
        return any(tier.price for own in found.values() for tier in own)

    def _work_out(self, place: Place, classes: Classes) -> Cost:
        has_gpus = place.gpus != NO_GPUS
        scope = Scope(self._cluster_id, place.queue, place.qos, place.gpus if has_gpus else "")
        held = {*_ALWAYS_HELD, Resource.GPU} if has_gpus else {*_ALWAYS_HELD}
        bits = sum(each.bit for each in held) & self._tariffs.telling_bits
        terms = self._tariffs.terms(scope, Outcome.COMPLETED.value, bits, self._day, classes)
        formulas = self._prices.formulas(scope)
        has_units = any(each.weighed & held for each in formulas.values())
        counted = {each.position: each for each in ({*held, Resource.UNIT} if has_units else held)}
        prices: list[dict[Resource, Fraction]] = [{} for _ in terms.prices]
        for own, booked in zip(prices, terms.prices, strict=True):
            for rate_id, column, hours, price, _ in booked:
                # A tier can have a price where its rate has none.
                if (resource := counted.get(column)) and hours and (price or self._has_dear_tier(rate_id)):
                    own[resource] = own.get(resource, 0) + hours * resource.per_hour * price
        shares = (*classes, ("", 100 - sum(percent for _, percent in classes)))
        names = ("", *(name for name, _ in classes)) if classes else GENERAL
        # Where nothing has a price, units are what is spent, and a general price of 0 only says so.
        counts_money = any(rate.price and rate.rate_class in names for rate in self._rates)
        paying = {
            number
            for number, (_, percent) in enumerate(shares)
            # What has no rate is unpriced, which is not free.
            if percent > 0 and (prices[number] or not terms.prices[number])
        }
        if not (has_units or self._rates):
            paying = set()
        drawing = [free_by for free_by, part in terms.drawing.items() if part and has_units]
        has_no_price = not paying and (counts_money or all(drawing))
        parts = [Fraction(percent) / 100 for _, percent in classes]
        return Cost(scope, formulas, parts, prices, paying, drawing, has_no_price)
