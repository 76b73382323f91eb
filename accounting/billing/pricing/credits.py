"""The stage that turns what allocations cover into credits."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from fractions import Fraction

from accounting.billing import money
from accounting.billing.lines import NOBODY, Accruals, LineKey, Lines
from accounting.billing.pricing.beyond import with_beyond
from accounting.billing.pricing.drawing import Draw, Drawing
from accounting.billing.pricing.pots import Pot, pots
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Period


def credit(
    charges: Lines, accruals: Accruals, *, rules: Rules, days: Period, before: Mapping[Pot, Fraction]
) -> tuple[Lines, list[Draw]]:
    """Return the credits for the charges of some days of one month, and what each pot gave.

    `before` has what was drawn on earlier days.
    """
    funded = defaultdict(set)
    for key in charges:
        funded[key.cost_centre_id].add(key.group)
    drawing, draws = Drawing(accruals, days), []
    crediting = _Crediting(charges, drawing, rules)
    # A charge to a cost centre alone has no group that could get a pot.
    for pot in pots(rules.allocations, days, [group for group in accruals if group]):
        groups = [pot.group] if pot.group else sorted(funded[pot.allocation.cost_centre_id or NOBODY])
        draws.append(crediting.add(drawing.draw(pot, groups, before=before.get(pot, Fraction(0)))))
    return crediting.lines, with_beyond(draws, drawing, days)


class _Crediting:
    def __init__(self, charges: Lines, drawing: Drawing, rules: Rules) -> None:
        self.lines: Lines = {}
        self._charges, self._drawing = charges, drawing
        self._owed = {key: line.amount_minor for key, line in charges.items()}
        self._minor = 10 ** money.places(rules.currency)
        self._codes = {centre.pk: centre.code for centre in rules.centres}

    def add(self, draw: Draw) -> Draw:
        """Round a draw into credits, and return it with the amount that it has then used."""
        exact: dict[LineKey, Fraction] = defaultdict(Fraction)
        for claim in draw.covered:
            if key := claim.accrual.key:
                exact[key] += claim.amount * self._minor
        if not exact:
            return draw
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
            used = held if draw.ran_out else min(credited + unfunded, held)
            return replace(draw, used=Fraction(used, self._minor))
        charges: dict[LineKey, dict[LineKey, Fraction]] = defaultdict(dict)
        for key, part in wanted.items():
            charges[key.charge][key] = part
        for parts in charges.values():
            self._book(draw, parts, exact, money.round_half_up(sum(parts.values(), Fraction(0))))
        return draw

    def _order(self, key: LineKey) -> tuple[object, ...]:
        """Rank a line whatever the order of the usage, since ties in rounding go to the earlier."""
        return self._codes[key.cost_centre_id], str(key)

    def _book(
        self, draw: Draw, wanted: Mapping[LineKey, Fraction], exact: Mapping[LineKey, Fraction], total: int
    ) -> int:
        """Split `total` among the lines, up to what each still owes, and return what found room."""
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
        own = key._replace(allocation_id=given.pk, prepaid=given.prepaid)
        line = self.lines.get(own) or charge._replace(
            description=f"{given.title}, for {charge.description}",
            amount_minor=0,
            micro_hours=None if draw.pot.is_money or charge.price is None else 0,
            price=None if draw.pot.is_money else charge.price,
        )
        micro_hours = line.micro_hours
        if line.price and micro_hours is not None:
            micro_hours -= money.round_half_up(exact / Fraction(line.price) * 10**6)
        self.lines[own] = line._replace(amount_minor=line.amount_minor - amount, micro_hours=micro_hours)


def exceeded(charges: Lines, credits: Lines, draws: Iterable[Draw]) -> bool:
    """Tell whether a line is credited more than it was charged, or a pot gives more than it holds."""
    net: Counter[LineKey] = Counter()
    for key, line in credits.items():
        net[key.credited] += line.amount_minor + (
            0 if key.credited in net else charges[key.credited].amount_minor
        )
    return min(net.values(), default=0) < 0 or any(draw.used > draw.opening for draw in draws)


def covered_for_nobody(draws: Iterable[Draw]) -> dict[Hashable, Fraction]:
    """Return, by an accrual's origin, the money that is covered of the charges that no cost centre funds."""
    found: dict[Hashable, Fraction] = defaultdict(Fraction)
    for claim in (claim for draw in draws for claim in draw.covered):
        if (key := claim.accrual.key) and key.cost_centre_id == NOBODY:
            found[claim.accrual.origin] += claim.amount
    return found
