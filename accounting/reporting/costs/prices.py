"""Tells apart what more usage and what other prices have changed between two months, exactly."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum, auto
from fractions import Fraction
from typing import NamedTuple


class Cause(StrEnum):
    USAGE = auto()
    RATE = auto()
    CLASS = auto()
    SURCHARGE = auto()
    UNBILLED = auto()
    TIER = auto()
    ALLOCATION = auto()
    FEE = auto()
    SERVICE = auto()
    ADJUSTMENT = auto()
    OTHER = auto()
    ROUNDING = auto()
    REST = auto()


class Item(NamedTuple):
    """Something that is bought by quantity. Moving from one item to a dearer one is no change of price."""

    source: str
    unit: str
    place: str  # the cluster or the file system
    queue: str = ""
    detail: tuple[str, ...] = ()  # whatever else rates can differ by


class Bought(NamedTuple):
    """A quantity of an item at one price."""

    item: Item
    quantity: Fraction
    price: Fraction = Fraction(0)  # the rate's own
    factor: Fraction | int = 1  # the payer's surcharge
    rate_class: str | None = ""  # that the rate names; None if the quantity has no rate or no payer


class Effect(NamedTuple):
    """What one cause has changed for one item, with the figure that has moved."""

    cause: Cause
    item: Item
    amount: Fraction
    before: Fraction
    now: Fraction


def effects(before: Iterable[Bought], now: Iterable[Bought]) -> Iterator[Effect]:
    """Yield effects that add up to the difference in money.

    A change in quantity counts at the earlier month's price, and a change in price on the later quantity.
    """
    sides: dict[Item, tuple[list[Bought], list[Bought]]] = defaultdict(lambda: ([], []))
    for side, bought in enumerate((before, now)):
        for each in bought:
            if each.quantity:
                sides[each.item][side].append(each)
    for item, (old, new) in sides.items():
        yield from _of_item(item, old, new)


def _of_item(item: Item, all_old: Sequence[Bought], all_new: Sequence[Bought]) -> Iterator[Effect]:
    old, new = ([each for each in side if each.rate_class is not None] for side in (all_old, all_new))
    if not (old or new):
        return
    # What is bought for the first time has no earlier price, and so no change of it.
    paid, quantity = _paid(old or new), _quantity(new)
    used = _quantity(all_old), _quantity(all_new)
    yield Effect(Cause.USAGE, item, (used[1] - used[0]) * paid, *used)
    unbilled = used[0] - _quantity(old), used[1] - quantity
    yield Effect(Cause.UNBILLED, item, (unbilled[0] - unbilled[1]) * paid, *unbilled)
    if not (old and new):
        return
    # The surcharge on a new rate is the rate's doing, as far as the factor has stayed.
    factor, new_factor = (
        _paid(side) / _listed(side) if _listed(side) else Fraction(1) for side in (old, new)
    )
    moved = quantity * (_listed(new) - _listed(old))
    for rate_class in sorted({each.rate_class or "" for each in old} & {each.rate_class for each in new}):
        was, has = ([each for each in side if each.rate_class == rate_class] for side in (old, new))
        moved -= (amount := _quantity(has) * (_listed(has) - _listed(was)))
        yield Effect(Cause.RATE, item, amount * factor, _listed(was), _listed(has))
    yield Effect(Cause.CLASS, item, moved * factor, _listed(old), _listed(new))
    yield Effect(Cause.SURCHARGE, item, quantity * _listed(new) * (new_factor - factor), factor, new_factor)


def _quantity(bought: Sequence[Bought]) -> Fraction:
    return sum((each.quantity for each in bought), Fraction(0))


def _listed(bought: Sequence[Bought]) -> Fraction:
    """Return the average price of the rates themselves."""
    return sum(each.quantity * each.price for each in bought) / _quantity(bought)


def _paid(bought: Sequence[Bought]) -> Fraction:
    """Return the average price with the surcharges."""
    return sum(each.quantity * each.price * each.factor for each in bought) / _quantity(bought)
