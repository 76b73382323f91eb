"""The manual's rules of pricing and drawing, worked out day by day with none of the product."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from typing import NamedTuple


class Kind(NamedTuple):
    """What a job is, besides its cores."""

    queue: str
    qos: str
    gpus: int
    gpu_type: str


class Price(NamedTuple):
    resource: str
    rate_class: str
    gpu_type: str
    qos: str
    queue: str


@dataclass
class Award:
    pk: int
    amount: int
    unit: str
    first: date
    last: date
    group: str = ""  # or `*`
    centre: str = ""
    qos: str = ""
    prepaid: bool = False

    @property
    def order(self):
        holder = (self.unit == "money", bool(self.centre), self.prepaid)
        return *holder, self.last, not self.qos, self.group == "*", self.first, self.pk


@dataclass
class Item:
    """An amount of money on one day, or if `resource` is None the units that are drawn."""

    job: int | None
    group: str
    centre: str | None
    resource: str | None
    amount: Fraction
    qos: str = ""
    by_units: bool = False
    free_by: frozenset = frozenset()


def best(rates, kind, resource, rate_class):
    """Return the scope of the most specific rate, where a class goes first."""
    own = Price(resource, rate_class, kind.gpu_type, kind.qos, kind.queue)
    fitting = [
        each for each in rates if all(part in ("", wanted) for part, wanted in zip(each, own, strict=True))
    ]
    return max(
        fitting, key=lambda p: (bool(p.rate_class), sum(map(bool, p[2:])), *map(bool, p[2:])), default=None
    )


def is_undercut(rates, kind, own):
    theirs = best(rates, kind, own.resource, "")
    if not (own.rate_class and theirs and rates[own] < rates[theirs]):
        return False
    named = Kind(own.queue, own.qos, kind.gpus, own.gpu_type)
    general = best(rates, named, own.resource, "")
    others = [rates[general]] if general else [rates[p] for p in rates if p[:2] == (own.resource, "")]
    return general != theirs and rates[own] > min(others)


def prices(rates, weights, kind, rate_class):
    """Return the scope of each resource's rate, or None if the job is unpriced."""
    held = ["core", "gpu"] if kind.gpus else ["core"]
    found = {name: own for name in [*held, "unit"] if (own := best(rates, kind, name, rate_class))}
    free = "unit" in found and not rates[found["unit"]]
    priced = {name for name in held if name in found or ("unit" in found and (name in weights or free))}
    some_gpu = any(each.resource == "gpu" or (each.resource == "unit" and "gpu" in weights) for each in rates)
    if not priced or (kind.gpus and some_gpu and "gpu" not in priced):
        return None
    return None if any(is_undercut(rates, kind, own) for own in found.values()) else found


def items_of(job, group, centre, kind, hours, rates, weights, found):
    """Yield what one payer's part of a job's day costs and draws. `hours` has its core- and GPU-hours."""
    hours = hours | {"unit": sum(weight * hours[name] for name, weight in weights.items())}
    paid = {name: own for name, own in (found or {}).items() if name == "unit" or weights.get(name)}
    for name, own in (found or {}).items():
        yield Item(job, group, centre, name, rates[own] * hours[name], kind.qos, name in paid)
    scopes = (paid or found or {}).values()
    if not any(rates[own] for own in scopes):
        free_by = frozenset(part for own in scopes for part in ("queue", "qos") if getattr(own, part))
        yield Item(job, group, centre, None, hours["unit"], kind.qos, True, free_by)
    elif paid:
        yield Item(job, group, centre, None, hours["unit"], kind.qos, True)


def draw(items_by_day, awards):
    """Return what is used by allocation and group, and what is credited by allocation, month and payer."""
    used, credited = defaultdict(Fraction), defaultdict(Fraction)
    for day, items in sorted(items_by_day.items()):
        left = {id(item): item.amount for item in items}
        for award in sorted(awards, key=lambda each: each.order):
            groups = {item.group for item in items} if award.group == "*" else [award.group]
            for group in groups if award.first <= day <= award.last else ():
                fitting = [item for item in items if _fits(award, group, item)]
                counted = [item for item in fitting if (item.resource is None) == (award.unit == "su")]
                demand, rest = sum(left[id(item)] for item in counted), award.amount - used[award.pk, group]
                share = Fraction(rest > 0) if demand <= rest else rest / demand
                used[award.pk, group] += share * demand
                for item in fitting:
                    if item.resource:
                        credited[award.pk, day.month, item.centre] += share * left[id(item)]
                    left[id(item)] *= 1 - share
    return used, credited


def _fits(award, group, item):
    if not (item.centre == award.centre if award.centre else item.group == group) or award.qos not in (
        "",
        item.qos,
    ):
        return False
    if award.unit == "money":
        return bool(item.resource) and (award.prepaid or item.resource != "manual")
    return item.by_units and (not item.free_by or (bool(award.qos) and "qos" in item.free_by))
