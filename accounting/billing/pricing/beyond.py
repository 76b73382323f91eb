"""What a holder used beyond its allocations. It counts once, for the last pot that could have covered it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from fractions import Fraction

from accounting.billing.pricing.drawing import Claim, Draw, Drawing
from accounting.billing.pricing.pots import Pot
from accounting.common.periods import Period

# By an accrual's origin, the claims of money for which units would have paid.
_ByOrigin = dict[Hashable, list[Claim]]


def with_beyond(draws: Sequence[Draw], drawing: Drawing, days: Period) -> list[Draw]:
    """Return the draws with their `beyond`, once all of them have drawn."""
    # By holder, the uncovered claims that no later pot has counted.
    uncounted: dict[str | int | None, list[Claim]] = {}
    # Money that was covered, or counted for the group's pot of money, is not beyond in units as well.
    settled: _ByOrigin = defaultdict(list)
    found = []
    for draw in reversed(draws):
        pot, claims = draw.pot, list[Claim]()
        if draw.ran_out:
            if (holder := pot.group or pot.allocation.cost_centre_id) not in uncounted:
                uncounted[holder] = [claim for group in draw.accruals for claim in drawing.claims(group)]
            claims, uncounted[holder] = _split(uncounted[holder], pot, days)
        if pot.is_money:
            _file(settled, [*draw.covered, *(claims if pot.group else ())])
            beyond = Fraction(sum(claim.amount for claim in claims))
        else:
            beyond = _units(claims, settled)
        found.append(replace(draw, beyond=beyond) if beyond else draw)
    return found[::-1]


def _split(claims: Iterable[Claim], pot: Pot, days: Period) -> tuple[list[Claim], list[Claim]]:
    """Return the parts of the claims that are within the pot's scope and days, and the other parts."""
    first, end = pot.days_within(days)
    inside: list[Claim] = []
    outside: list[Claim] = []
    for claim in claims:
        if pot.covers(claim.accrual):
            inside += claim.part(first, end)
            outside += [*claim.part(0, first), *claim.part(end, claim.end)]
        else:
            outside.append(claim)
    return inside, outside


def _file(by_origin: _ByOrigin, claims: Iterable[Claim]) -> None:
    for claim in claims:
        if claim.accrual.key and claim.accrual.in_units:
            by_origin[claim.accrual.origin].append(claim)


def _units(claims: Sequence[Claim], settled: _ByOrigin) -> Fraction:
    """Add up the claims' units, each day's in the proportion in which their price is not settled."""
    due: _ByOrigin = defaultdict(list)
    _file(due, claims)
    total = Fraction(0)
    for claim in (each for each in claims if each.accrual.key is None):
        total += claim.amount
        if (origin := claim.accrual.origin) in settled and not claim.accrual.free_by:
            for day in range(claim.first, claim.end):
                if paid := sum(each.between(day, day + 1) for each in settled[origin]):
                    owed = sum(each.between(day, day + 1) for each in due[origin])
                    total -= claim.between(day, day + 1) * Fraction(paid, paid + owed)
    return total
