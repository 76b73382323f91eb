"""Turns what allocations cover into statement lines of the kind `credit`."""

import copy
from collections import Counter, defaultdict
from collections.abc import Mapping
from fractions import Fraction

from accounting.billing import money
from accounting.billing.allocations.drawing import DailyQuantities, Draw, Drawing
from accounting.billing.allocations.pots import Pot, pots
from accounting.billing.charges.tariffs import NOBODY, LineKey
from accounting.billing.models import StatementLine
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Period


class Crediting:
    """Draws some days of one month, given their charges and what was drawn before them."""

    def __init__(
        self,
        *,
        rules: Rules,
        days: Period,
        quantities: DailyQuantities,
        charges: Mapping[LineKey, StatementLine],
        before: Mapping[Pot, Fraction],
    ) -> None:
        self.lines: dict[LineKey, StatementLine] = {}
        self.draws: list[Draw] = []
        self._charges, self._drawing = charges, Drawing(quantities, days)
        self._owed = {key: line.amount_minor for key, line in charges.items()}
        self._minor = 10 ** money.places(rules.currency)
        self._codes = {centre.pk: centre.code for centre in rules.centres}
        for pot in pots(rules.allocations, days, self._drawing.groups):
            self.draws.append(draw := self._drawing.draw(pot, before=before.get(pot, Fraction(0))))
            self._credit(draw)

    def _credit(self, draw: Draw) -> None:
        exact: dict[LineKey, Fraction] = defaultdict(Fraction)
        for claim in draw.covered:
            if claim.key:
                exact[claim.key] += claim.amount * self._minor
        if not exact:
            return
        unpaid = self._drawing.uncovered({key.group for key in exact})
        # A line that is covered in full comes to nothing, however its charge was rounded.
        wanted = {
            key: exact[key] if key in unpaid else Fraction(self._owed[key])
            for key in sorted(exact.keys() & self._charges.keys(), key=self._order)
        }
        if draw.pot.is_money:
            # The pot is rounded as a whole, so that its credits never add up to more than it held.
            unfunded = money.round_half_up(
                sum((part for key, part in exact.items() if key.cost_centre_id == NOBODY), Fraction(0))
            )
            held = int(draw.opening * self._minor)
            total = held - unfunded
            if not draw.ran_out:
                total = min(total, money.round_half_up(sum(wanted.values(), Fraction(0))))
            credited = self._book(draw, wanted, exact, max(total, 0))
            draw.used = Fraction(held if draw.ran_out else min(credited + unfunded, held), self._minor)
            return
        charges: dict[LineKey, dict[LineKey, Fraction]] = defaultdict(dict)
        for key, part in wanted.items():
            charges[key.charge][key] = part
        for parts in charges.values():
            self._book(draw, parts, exact, money.round_half_up(sum(parts.values(), Fraction(0))))

    def _order(self, key: LineKey) -> tuple[object, ...]:
        """Ties in rounding go to the earlier, so this must not depend on the order of the usage."""
        return self._codes[key.cost_centre_id], str(key)

    def _book(
        self, draw: Draw, wanted: Mapping[LineKey, Fraction], exact: Mapping[LineKey, Fraction], total: int
    ) -> int:
        """Splits `total` among the lines, up to what each still owes. Gives what found room."""
        whole = sum(wanted.values())
        if not whole:
            return 0
        shares = money.apportion(total, [total * part / whole for part in wanted.values()])
        amounts = {key: min(share, self._owed[key]) for key, share in zip(wanted, shares, strict=True)}
        spare = total - sum(amounts.values())
        for key in amounts:
            more = min(spare, self._owed[key] - amounts[key])
            amounts[key], spare = amounts[key] + more, spare - more
            if amounts[key]:
                self._owed[key] -= amounts[key]
                self._add_line(draw, key, amounts[key], exact[key] / self._minor)
        return total - spare

    def _add_line(self, draw: Draw, key: LineKey, amount: int, exact: Fraction) -> None:
        given, charge = draw.pot.allocation, self._charges[key]
        own = key._replace(allocation_id=given.pk)
        if own not in self.lines:
            line = self.lines[own] = copy.copy(charge)
            line.kind, line.allocation_id, line.amount_minor = StatementLine.Kind.CREDIT, given.pk, 0
            line.description = f"{given.title}, for {charge.description}"
            line.micro_hours, line.price = (None, None) if draw.pot.is_money else (0, charge.price)
        line = self.lines[own]
        line.amount_minor -= amount
        if line.price and line.micro_hours is not None:
            line.micro_hours -= money.round_half_up(exact / Fraction(line.price) * 10**6)


def exceeded(lines: Mapping[LineKey, StatementLine], draws: list[Draw]) -> bool:
    """Whether a line is credited more than it was charged, or a pot gives more than it holds."""
    net: Counter[LineKey] = Counter()
    for key, line in lines.items():
        net[key._replace(allocation_id=None)] += line.amount_minor
    return min(net.values(), default=0) < 0 or any(draw.used > draw.opening for draw in draws)
