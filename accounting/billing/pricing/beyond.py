"""What a holder used beyond its allocations. It counts once, for the last pot that could have covered it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from accounting.billing.pricing.drawing import Claim, Draw, Drawing, drawn, less_paid
from accounting.billing.pricing.pots import Pot
from accounting.common.periods import Period


def with_beyond(draws: Sequence[Draw], drawing: Drawing, days: Period) -> list[Draw]:
    """Return the draws with their `beyond`, once all of them have drawn."""
    # By holder, the uncovered claims that no later pot has counted.
    uncounted: dict[str | int | None, list[Claim]] = {}
    # Money that was covered, or counted for the group's pot of money, is not beyond in units as well.
    counted: dict[str, list[Claim]] = defaultdict(list)
    found = []
    for draw in reversed(draws):
        pot, claims = draw.pot, list[Claim]()
        if draw.ran_out:
            if (holder := pot.group or pot.allocation.cost_centre_id) not in uncounted:
                uncounted[holder] = [claim for group in draw.accruals for claim in drawing.claims(group)]
            claims, uncounted[holder] = _split(uncounted[holder], pot, days)
        if pot.is_money:
            counted[pot.group] += claims
        elif claims:
            claims = list(less_paid(claims, drawing.paid[pot.group] + counted[pot.group]))
        beyond = claims and drawn(pot, claims, 0, days.length)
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
