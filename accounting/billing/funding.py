"""The payers of a group on each day, and the stages that split charges among them and round them."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from fractions import Fraction
from functools import cache, partial
from itertools import pairwise
from types import MappingProxyType

from accounting.billing import money
from accounting.billing.lines import NOBODY, Charge, Line, LineKey, Lines
from accounting.billing.models.funding import FallbackValue, FundingValue, addresses_in
from accounting.billing.models.tiers import factors_in_force
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY, Interval, Period, change_days, end_after
from accounting.common.tables import plain, some
from accounting.usage.groups.owners import NO_NAME

# Each cost centre's id with its percentage.
Shares = tuple[tuple[int, Decimal], ...]
# What the price of a statement line can hold.
_PRICE_PLACES, _PRICE_LIMIT = 8, 10**7


class Payers:
    """The cost centres, and their shares of each group, under one set of rules."""

    def __init__(self, rules: Rules) -> None:
        self.centres = {centre.pk: centre for centre in rules.centres}
        # By group, and then by part.
        self._funding: dict[str, dict[str, list[FundingValue]]] = defaultdict(lambda: defaultdict(list))
        for share in rules.funding:
            self._funding[share.group][share.part].append(share)
        self._fallbacks: dict[str, list[FallbackValue]] = defaultdict(list)
        for fallback in sorted(rules.fallbacks, key=lambda each: each.first_date, reverse=True):
            self._fallbacks[fallback.group].append(fallback)
        self._changes = sorted(
            {end_after(each.last_date) for rows in (rules.centres, rules.fallbacks) for each in rows}
            | {each.first_date for rows in (rules.funding, rules.fallbacks) for each in rows}
        )
        self.shares, self.spans, self.classes = cache(self._shares), cache(self._spans), cache(self._classes)
        self._surcharges, self.factors = rules.surcharges, cache(partial(factors_in_force, rules.surcharges))
        self._by_factor = cache(self._cut_by_factor)

    def parts(self, group: str) -> Collection[str]:
        """Return the parts of a group that have shares on some day, with "" for all of the group."""
        return self._funding[group]

    def funders(self, group: str, day: date) -> set[int]:
        """Return the ids of the cost centres that fund the group on some cluster."""
        places = self.places(group)
        return {centre for cluster, part in places for centre, _ in self.shares(cluster, group, part, day)}

    def places(self, group: str) -> set[tuple[int | None, str]]:
        """Return the clusters' ids and the parts whose payers can differ. A fallback payer needs no share."""
        own = {(row.cluster_id, part) for part, rows in self._funding[group].items() for row in rows}
        return own | {(None, "")}

    def addresses(self, centre_ids: Iterable[int | None]) -> list[str]:
        return sorted({each for pk in centre_ids if pk for each in addresses_in(self.centres[pk].email)})

    def surcharges(self, centre_id: int, days: Period) -> list[tuple[Period, Decimal | None]]:
        """Return the stretches of some days in which a cost centre has one surcharge, or none."""
        return self._by_factor(self.centres[centre_id].rate_class, days) if centre_id else [(days, None)]

    def _cut_by_factor(self, rate_class: str, days: Period) -> list[tuple[Period, Decimal | None]]:
        def factor(day: date) -> Decimal | None:
            return self.factors(day).get(rate_class)

        edges = change_days(self._surcharges)
        changes = (day for day in edges if day < date.max and factor(day) != factor(day - DAY))
        return [(own, factor(own.first_date)) for own in days.cut_at(changes)]

    def _classes(self, shares: Shares) -> dict[str | None, Fraction]:
        """Return the part that each rate class pays, and under None any that nobody funds."""
        found: dict[str | None, Fraction] = defaultdict(Fraction)
        for centre_id, percent in shares:
            found[self.centres[centre_id].rate_class] += Fraction(percent) / 100
        rest = 1 - sum(found.values(), Fraction(0))
        return {**found, None: rest} if rest else dict(found)

    def _spans(
        self, cluster_id: int | None, group: str, part: str, month: date
    ) -> list[tuple[Period, Shares]]:
        """Return the month's stretches in which the group's shares stay the same."""
        end_date = Interval.MONTH.around(month).end_date
        starts = {month: (current := self.shares(cluster_id, group, part, month))}
        for day in self._changes:
            if month < day < end_date and (shares := self.shares(cluster_id, group, part, day)) != current:
                starts[day] = current = shares
        return [(Period(first, end), starts[first]) for first, end in pairwise([*starts, end_date])]

    def _shares(self, cluster_id: int | None, group: str, part: str, day: date) -> Shares:
        begun = [row for row in self._funding[group].get(part, ()) if row.first_date <= day]
        rows = [row for row in begun if row.cluster_id == cluster_id] or [
            row for row in begun if row.cluster_id is None
        ]
        latest = max((row.first_date for row in rows), default=None)
        shares = [
            (row.cost_centre_id, row.share)
            for row in rows
            if row.first_date == latest and row.share and self._pays(row.cost_centre_id, day)
        ]
        rest = 100 - sum((share for _, share in shares), Decimal(0))
        # A part with no shares of its own goes by those of its group.
        if rest > 0 and (shares or not part) and (payer := self.fallback(group, day)):
            shares = list((dict(shares) | {payer: dict(shares).get(payer, 0) + rest}).items())
        return tuple(sorted(shares))

    def fallback(self, group: str, day: date) -> int | None:
        """Return the id of the cost centre that pays whatever the group's shares leave that day."""
        for each in self._fallbacks.get(group, ()):
            if each.first_date <= day < end_after(each.last_date) and self._pays(each.cost_centre_id, day):
                return each.cost_centre_id
        return None

    def _pays(self, centre_id: int, day: date) -> bool:
        return day < end_after(self.centres[centre_id].last_date)


def split(charges: Iterable[Charge], payers: Payers) -> Iterator[Charge]:
    """Split each charge that names no cost centre among its payers. What none funds stays with `NOBODY`."""
    for charge in charges:
        if charge.days and not charge.key.cost_centre_id:
            yield from _parts(charge, charge.days, payers)
        elif charge.days and charge.takes_surcharge:
            ((_, factor),) = payers.surcharges(charge.key.cost_centre_id, charge.days)
            yield surcharged(charge, factor)
        else:
            yield charge


def surcharged(charge: Charge, factor: Decimal | None) -> Charge:
    """Multiply a charge's price, and so its amount."""
    if not factor:
        return charge
    if not charge.price:
        return charge._replace(factor=Fraction(factor))
    price = round(charge.price * factor, _PRICE_PLACES)
    return charge._replace(
        description=f"{charge.description} (list price × {plain(factor)})",
        amount=charge.amount * Fraction(factor),
        price=price if price < _PRICE_LIMIT else None,
        factor=Fraction(factor),
    )


def _parts(charge: Charge, days: Period, payers: Payers) -> Iterator[Charge]:
    key = charge.key
    for span, shares in payers.spans(key.cluster_id, key.group, key.part, key.usage_month):
        if not span.within(days):
            continue
        for centre_id, percent in (*shares, (NOBODY, Decimal(100) - sum(share for _, share in shares))):
            rate_class = payers.centres[centre_id].rate_class if centre_id else ""
            if not percent or (charge.rate_classes is not None and rate_class not in charge.rate_classes):
                continue
            for stretch, factor in payers.surcharges(centre_id if charge.takes_surcharge else NOBODY, span):
                if part := _portion(charge, days, stretch, percent):
                    part_key = key._replace(cost_centre_id=centre_id, first_date=stretch.first_date)
                    yield surcharged(part._replace(key=part_key), factor)


def _portion(charge: Charge, days: Period, stretch: Period, percent: Decimal) -> Charge | None:
    """Return a percentage of what a charge comes to within some days, if it has any of them."""
    own = days.offsets(stretch)
    daily = charge.daily and charge.daily[own.start : own.stop]
    if not own or (daily and not any(daily)):
        return None
    of_days = Fraction(sum(daily), sum(charge.daily or ())) if daily else Fraction(len(own), days.length)
    portion = of_days * Fraction(percent) / 100
    return charge._replace(
        amount=charge.amount * portion,
        quantity=charge.quantity and charge.quantity * portion,
        days=stretch.within(days),
        daily=daily,
        share=percent,
        last_date=stretch.last_date,
    )


def unassigned(
    funded: Iterable[Charge], currency: str, *, covered: Mapping[Hashable, Fraction] = MappingProxyType({})
) -> list[Charge]:
    """Return the charges that `split` left with nobody. Only an amount that is due needs a payer."""
    unfunded = (each for each in funded if not each.key.cost_centre_id)
    return [each for each in unfunded if money.to_minor(each.amount - covered.get(each, 0), currency)]


def gaps(unfunded: Iterable[Charge]) -> Iterator[str]:
    """Name unassigned charges, as a reason not to close their month."""
    largest = sorted(unfunded, key=lambda each: (-each.amount, each.key.group, each.description))
    if names := list(dict.fromkeys(map(_unfunded, largest))):
        yield f"Charges are unassigned, as no cost centre funds them: {some(names)}."


def _unfunded(charge: Charge) -> str:
    if (group := charge.key.group) == NO_NAME:
        return f"{charge.description} of owners with no group, who each need an alias"
    return f"{charge.description} " + (f"of group {group}" if group else "after the end of its cost centre")


def rounded(charges: Iterable[Charge], payers: Payers, currency: str) -> Lines:
    """Round each charge once, and share that out among its cost centres. Ties go to the earlier code."""
    funded = (charge for charge in charges if charge.key.cost_centre_id)
    wholes: dict[LineKey, dict[LineKey, list[Charge]]] = defaultdict(lambda: defaultdict(list))
    for charge in sorted(funded, key=lambda charge: payers.centres[charge.key.cost_centre_id].code):
        wholes[charge.key.charge][charge.key].append(charge)
    lines: Lines = {}
    for stretches in wholes.values():
        parts = list(map(_joined, stretches.values()))
        exact = sum((part.amount for part in parts[1:]), parts[0].amount)
        total = money.to_minor(exact, currency)
        amounts = money.apportion(total, [total * part.amount / (exact or 1) for part in parts])
        lines |= {part.key: _line(part, amount) for part, amount in zip(parts, amounts, strict=True)}
    return lines


def _joined(stretches: Sequence[Charge]) -> Charge:
    if len(stretches) == 1:
        return stretches[0]
    days = [each.days for each in stretches if each.days]
    quantities = [each.quantity for each in stretches if each.quantity is not None]
    return stretches[0]._replace(
        amount=sum((each.amount for each in stretches), Fraction(0)),
        quantity=sum(quantities, Fraction(0)) if quantities else None,
        days=Period(min(d.first_date for d in days), max(d.end_date for d in days)) if days else None,
    )


def _line(charge: Charge, amount_minor: int) -> Line:
    return Line(
        description=charge.description,
        amount_minor=amount_minor,
        micro_hours=None if charge.quantity is None else money.round_half_up(charge.quantity * 10**6),
        price=charge.price,
        resource=charge.resource,
        cluster_name=charge.cluster_name,
        filesystem=charge.filesystem,
        unit=charge.unit,
        share=charge.share,
        last_date=charge.last_date,
        rate_first_date=charge.days.first_date if charge.days else None,
        rate_last_date=charge.days.last_date if charge.days else None,
    )
