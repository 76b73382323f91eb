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


def to_minor(amount: Decimal, currency: str) -> int:
    return round_half_up(Fraction(amount) * 10 ** places(currency))


def round_half_up(value: Fraction) -> int:
    """Away from zero, so that a credit mirrors its charge."""
    rounded = math.floor(abs(value) + Fraction(1, 2))
    return rounded if value >= 0 else -rounded


def apportion(total: int, exact: Sequence[Fraction]) -> list[int]:
    """Whole numbers near `exact` that add up to `total`, by largest remainder. Ties go to the earlier."""
    parts = [math.floor(value) for value in exact]
    each, spare = divmod(total - sum(parts), len(parts))
    by_remainder = sorted(range(len(parts)), key=lambda index: parts[index] - exact[index])
    for rank, index in enumerate(by_remainder):
        parts[index] += each + (rank < spare)
    return parts


def plain(number: Decimal) -> str:
    """Without trailing zeros or an exponent."""
    return f"{number.normalize():f}"
