"""Exact arithmetic in a currency's minor unit."""

import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

# The currencies of ISO 4217 that don't have two decimal places.
_PLACES = {
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF",
    3: "BHD IQD JOD KWD LYD OMR TND",
}


def places(currency: str) -> int:
    return next((count for count, codes in _PLACES.items() if currency in codes.split()), 2)


def from_minor(units: int, currency: str) -> Decimal:
    return Decimal(units).scaleb(-places(currency))


def to_minor(amount: Decimal | Fraction, currency: str) -> int:
    return round_half_up(Fraction(amount) * 10 ** places(currency))


def check_places(amount: Decimal, currency: str) -> None:
    if amount != round(amount, places(currency)):
        raise ValueError(f"The smallest amount in {currency} is {from_minor(1, currency)}.")


def as_decimal(value: Fraction) -> Decimal:
    return Decimal(value.numerator) / value.denominator


def round_half_up(value: Fraction) -> int:
    """Round to the nearest whole number. A half goes away from zero, so that a credit mirrors its charge."""
    above, below = value.as_integer_ratio()
    rounded = (2 * abs(above) + below) // (2 * below)
    return rounded if above >= 0 else -rounded


def apportion(total: int, exact: Sequence[Fraction]) -> list[int]:
    """Round `exact` to whole numbers that add up to `total`, by largest remainder. Ties go to the earlier."""
    parts = [math.floor(value) for value in exact]
    each, spare = divmod(total - sum(parts), len(parts))
    by_remainder = sorted(range(len(parts)), key=lambda index: parts[index] - exact[index])
    for rank, index in enumerate(by_remainder):
        parts[index] += each + (rank < spare)
    return parts
