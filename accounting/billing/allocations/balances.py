"""What has been used of each allocation, what is left, and when that will run out."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

from accounting.billing import money
from accounting.billing.allocations import ended
from accounting.billing.allocations.missing import MissingPictures
from accounting.billing.allocations.projection import PACE_DAYS, project
from accounting.billing.charges.storage import Storage
from accounting.billing.models.allocations import unit_name
from accounting.billing.pricing.drawing import Draw
from accounting.billing.pricing.groups import FewGroups, narrowed, pricing_of
from accounting.billing.pricing.months import Pricing
from accounting.billing.pricing.pots import Pot, drawing_with, pots, spans
from accounting.billing.pricing.present import Present
from accounting.billing.pricing.summaries import RememberingPricing, pot_name
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY, Interval, Period, end_after
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.reports.columns import service_units
from accounting.usage.resources import Resource


@dataclass(frozen=True)
class Balance:
    """One pot at the end of a day: allocated = used + left + lapsed + paid back."""

    pot: Pot
    cost_centre: str  # its code, if it is the holder
    unit: str  # "units", "TB-hours", or the currency
    allocated: Decimal
    used: Decimal
    left: Decimal
    lapsed: Decimal
    paid_back: Decimal  # of a prepayment, for refunds after its end
    beyond: Decimal
    draws: Sequence[Draw] = field(repr=False, compare=False)
    # The gaps in the pictures of storage, for which more may have been used.
    missing: Sequence[str] = ()
    runs_out_date: date | None = None  # None if it will last, or is used up already
    # What the projection takes from the pot and its renewals, as far as it had to look.
    ahead: Sequence[Draw] = field(default=(), repr=False, compare=False)


def balances(
    *,
    on: date,
    groups: Collection[str] | None = None,
    since: date = date.min,
    by_day: int = PACE_DAYS,
    present: Present | None = None,
) -> list[Balance]:
    """Return the balance at the end of `on` of every pot that has begun, and lasted until `since`.

    `groups` leaves out the cost centres' pots, and reads only the usage that bears on those groups. Without
    it, a balance tells its use day by day only for the last `by_day` days. So it does with a `present`, where
    all groups share the work on earlier months. No figure depends on these four.
    """
    use = _Use(present.rules if present else Rules.current(), groups, present)
    rules, days = use.pricing.rules, Period(since, on + DAY)
    if not (begun := [span for each in rules.allocations for span in spans(each, days)]):
        return []
    if present:
        # All groups then ask for the same earlier months.
        begun = [span for each in present.rules.allocations for span in spans(each, days)]
    first = min(on - PACE_DAYS * DAY, *(span.first_date for span in begun))
    months = list(Period(max(first, use.pricing.first_date).replace(day=1), on + DAY).split(Interval.MONTH))
    is_summed = groups is None or present is not None
    use.add_totals(early := [each for each in months if is_summed and each.end_date <= on - by_day * DAY])
    for month in months[len(early) :]:
        use.add(month)
    shown = pots(rules.allocations, days, use.groups(on) if use.among is None else use.among)
    billed = ended.prepayments([pot for pot in shown if pot.span.end_date <= on], rules.currency)
    missing = MissingPictures(rules, Period(first, on + DAY))
    found = [use.balance(pot, billed.get(pot), missing.of(pot), on=on) for pot in shown]
    found = [each for each in _projected(found, use, on=on) if groups is None or each.pot.group in groups]
    return sorted(found, key=lambda each: (each.cost_centre, each.pot.group, each.pot.span.first_date))


class _Use:
    """What the months took from the pots of everybody, or from those of some groups."""

    def __init__(self, rules: Rules, groups: Collection[str] | None, present: Present | None) -> None:
        self._rules, self._present = rules, present
        among, centre_ids = drawing_with(groups or (), rules)
        self.among = None if groups is None else among
        self.pricing = self._site if groups is None else _pricing_of(among, centre_ids, rules, present)
        self.draws: dict[Pot, list[Draw]] = defaultdict(list)
        # By the pot's name.
        self._used: dict[str, Fraction] = defaultdict(Fraction)
        self._beyond: dict[str, Fraction] = defaultdict(Fraction)

    @cached_property
    def _site(self) -> RememberingPricing:
        return self._present.pricing if self._present else RememberingPricing(self._rules, cached=True)

    def add_totals(self, months: Sequence[Period]) -> None:
        """Add months from the site's summaries, which have no days."""

        def work_out() -> tuple[dict[str, Fraction], ...]:
            used, beyond = defaultdict[str, Fraction](Fraction), defaultdict[str, Fraction](Fraction)
            for summary in map(self._site.summary, months):
                _add(used, summary.used)
                _add(beyond, summary.beyond)
            return used, beyond

        if months:
            used, beyond = (
                self._present.remembered(("drawn", months), work_out) if self._present else work_out()
            )
            self._used |= used
            self._beyond |= beyond

    def add(self, month: Period) -> None:
        priced = self.pricing.month(month)
        for draw in priced.draws:
            self.draws[draw.pot].append(draw)
        _add(self._used, {pot_name(draw.pot): draw.used for draw in priced.draws})
        exceeding = {draw.pot.group for draw in priced.draws if draw.beyond}
        if self._has_allocation(
            {key.cost_centre_id for key in priced.lines if key.group in exceeding}, month
        ):
            # What a cost centre's allocation covers depends on all the groups that it funds.
            _add(self._beyond, self._site.summary(month).beyond)
        else:
            _add(self._beyond, {pot_name(draw.pot): draw.beyond for draw in priced.draws if draw.beyond})

    def _has_allocation(self, centre_ids: Collection[int], month: Period) -> bool:
        return any(
            each.cost_centre_id in centre_ids and any(spans(each, month)) for each in self._rules.allocations
        )

    def groups(self, on: date) -> set[str]:
        """Return the groups that exist that day, or have drawn."""
        compute = self.pricing.compute
        present = {compute.tariffs.grouping.group(owner, on) for owner in compute.usage.owners.values()}
        return ((present - {NO_NAME}) | {name.split(" ", 2)[2] for name in self._used}) - {""}

    def balance(self, pot: Pot, billed: ended.Billed | None, missing: Sequence[str], *, on: date) -> Balance:
        currency, name, centre_id = self._rules.currency, pot_name(pot), pot.allocation.cost_centre_id

        def rounded(value: Fraction | Decimal | int) -> Decimal:
            return amount_of(pot, Fraction(value), currency)

        allocated = rounded(pot.allocation.amount)
        used = rounded(min(billed.used, allocated) if billed else self._used.get(name, 0))
        rest = allocated - used
        left = rest if on < pot.span.end_date else 0
        lapsed = min(billed.lapsed, rest) if billed else rest - left
        return Balance(
            pot,
            self.pricing.payers.centres[centre_id].code if centre_id else "",
            unit_name(pot.allocation.unit, currency),
            allocated,
            used,
            left=rounded(left),
            lapsed=rounded(lapsed),
            paid_back=rounded(rest - left - lapsed),
            beyond=rounded(self._beyond.get(name, 0)),
            draws=self.draws.get(pot, ()),
            missing=missing,
        )


def _pricing_of(
    groups: Collection[str], centre_ids: Collection[int], rules: Rules, present: Present | None
) -> Pricing:
    rules = narrowed(rules, groups, centre_ids)
    # Pictures are read whole, so they are left alone unless they can draw.
    rates = rules.storage_rates if any(each.pays_for(Storage.name) for each in rules.allocations) else []
    rules = replace(rules, storage_rates=rates)
    return FewGroups(present, groups, rules=rules) if present else pricing_of(groups, rules)


def _add(totals: dict[str, Fraction], amounts: Mapping[str, Fraction | str]) -> None:
    for name, amount in amounts.items():
        totals[name] += Fraction(amount)


def _projected(found: Sequence[Balance], use: _Use, *, on: date) -> Iterator[Balance]:
    left = {each.pot: Fraction(each.left) for each in found if on < each.pot.span.end_date}
    past = (draw for draws in use.draws.values() for draw in draws)
    projection = project(left, past, allocations=use.pricing.rules.allocations, on=on)
    for each in found:
        if (pot := each.pot) not in left:
            yield each
            continue
        day, centre_id = projection.dates.get(pot), pot.allocation.cost_centre_id
        # Nothing is charged to a cost centre after its end.
        if day and centre_id and day >= end_after(use.pricing.payers.centres[centre_id].last_date):
            day = None
        yield replace(each, runs_out_date=day, ahead=projection.draws[pot.allocation.pk, pot.group])


def amount_of(pot: Pot, value: Fraction, currency: str) -> Decimal:
    if pot.is_money:
        return money.from_minor(money.to_minor(value, currency), currency)
    return service_units(value * Resource.UNIT.per_hour)


def on_statement(draw: Draw, currency: str) -> dict[str, str | int | None]:
    """Return a month's opening and closing balance, as a statement stores them."""
    pot = draw.pot
    opening, used = (amount_of(pot, value, currency) for value in (draw.opening, draw.used))
    return {
        "allocation": pot.allocation.pk,
        "description": pot.allocation.title,
        "group": pot.group,
        "unit": pot.allocation.unit,
        "from": pot.span.first_date.isoformat(),
        "to": pot.last_date.isoformat() if pot.last_date else None,
        "opening": str(opening),
        "used": str(used),
        "closing": str(amount_of(pot, Fraction(opening - used), currency)),
    }
