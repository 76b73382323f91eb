"""The pipeline that prices a month.

sources ──▶ exact charges ──▶ split by funding ──▶ tiers ──▶ rounded once ──▶ allocations' credits ──▶ lines
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from fractions import Fraction
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from accounting.billing import funding
from accounting.billing.charges import ONE_OFF, SOURCES, is_one_off
from accounting.billing.charges.base import Source
from accounting.billing.charges.compute import ChargedUsage, Compute
from accounting.billing.charges.prepayments import Prepayments
from accounting.billing.charges.proof import Proof
from accounting.billing.charges.storage import ChargedStorage, Storage
from accounting.billing.lines import Accrual, Accruals, LineKey, Lines
from accounting.billing.pricing import credits, pots, tiers
from accounting.billing.pricing.drawing import Draw
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY, Interval, Period


class Carried(NamedTuple):
    """What earlier days leave to later ones."""

    drawn: Mapping[pots.Pot, Fraction] = {}  # by pot, all that has been taken from it
    counted: tiers.Counted = {}


@dataclass(frozen=True)
class Priced:
    """The lines of all sources for some days of one month, with their credits."""

    lines: Lines
    usage: ChargedUsage
    proof: Proof
    gaps: Sequence[str] = ()
    uncosted: Collection[str | int] = ()
    draws: Sequence[Draw] = ()
    tiered: Mapping[LineKey, tiers.Change] = field(default_factory=dict)
    carried: Carried = field(default_factory=Carried)  # in the pots and spans that go on after these days

    @property
    def regular(self) -> Lines:
        """Return the lines without the one-off charges."""
        return {key: line for key, line in self.lines.items() if not is_one_off(key)}

    @property
    def costs(self) -> Lines:
        """Return the regular lines without the credits from prepayments, which are no discount."""
        return {key: line for key, line in self.regular.items() if not key.prepaid}


class Pricing:
    """Prices any number of months under one set of rules. A source that is not given reads today's data."""

    def __init__(self, rules: Rules, *given: Source) -> None:
        self.rules, own = rules, {source.name: source for source in given}
        self.sources = {name: own.get(name) or source(rules) for name, source in SOURCES.items()} | own
        compute = self.sources[Compute.name]
        assert isinstance(compute, Compute)
        self.compute, self.payers = compute, compute.tariffs.payers
        self._carried: dict[date, Carried] = {}

    @classmethod
    def as_issued(cls, rules: Rules, groups: Collection[str] | None = None) -> "Pricing":
        """Return the pricing of the data that a closing's rules saw, for these groups at least."""
        return Pricing(rules, *(source.as_issued(rules, groups) for source in SOURCES.values()))

    @cached_property
    def first_date(self) -> date:
        """Return a day before which nothing draws on an allocation."""
        drawing = (
            each for each in self.sources.values() if not each.is_one_off or each.name == Prepayments.name
        )
        return min(source.first_date for source in drawing)

    def period(self, period: Period) -> list[Priced]:
        return [self.month(days) for days in period.split(Interval.MONTH)]

    def month(self, days: Period) -> Priced:
        """Price some days of one month."""
        has_pots = any(any(pots.spans(each, days)) for each in self.rules.allocations)
        has_tiers = tiers.counts_in(self.rules, days)
        by_day = has_pots or has_tiers
        before = self._carried_into(days.first_date) if by_day else Carried()
        charged = {name: source.charges(days, by_day=by_day) for name, source in self.sources.items()}
        funded = {name: list(funding.split(each.charges, self.payers)) for name, each in charged.items()}
        charges, usage, stored = list(chain(*funded.values())), charged[Compute.name], charged[Storage.name]
        assert isinstance(usage, ChargedUsage) and isinstance(stored, ChargedStorage)
        priced = Priced(funding.rounded(charges, self.payers, self.rules.currency), usage, usage.proof)
        accruals = _together(each.accruals(funded[name], days) for name, each in charged.items() if by_day)
        if has_tiers:
            tiered = tiers.apply(accruals, rules=self.rules, days=days, before=before.counted)
            discounts = tiered.discounts(charges, priced.lines, self.payers, self.rules.currency)
            priced, accruals = _discounted(priced, tiered, discounts), tiered.accruals
        if has_pots:
            priced = _credited(priced, accruals, rules=self.rules, days=days, before=before.drawn)
        self._carried[days.end_date] = priced.carried
        due = funding.unassigned(charges, self.rules.currency, covered=priced.proof.covered)
        proof = replace(priced.proof, storage=stored.proof.parts({each.key for each in due}))
        gaps = (gap for each in charged.values() for gap in (*each.gaps, *each.unknown))
        return replace(
            priced,
            proof=proof,
            gaps=[*proof.gaps(), *gaps, *funding.gaps(due)],
            uncosted={
                *chain(proof.uncosted(), *(each.uncosted for each in charged.values())),
                *(each.key.group for each in due if each.key.group),
            },
        )

    def so_far(self, month: Period, *, today: date) -> Priced:
        """Price a month without the storage and fees of days to come, but with all its one-off charges."""
        if not month.first_date <= today < month.last_date:
            return self.month(month)
        priced = self.month(Period(month.first_date, today + DAY))
        return replace(priced, lines=priced.lines | self.one_offs(month))

    def one_offs(self, days: Period) -> Lines:
        """Return the one-off lines of any number of months. These are cheap, as they come with no credits."""
        charges = chain(*(each.charges(days).charges for each in self.sources.values() if each.is_one_off))
        return funding.rounded(funding.split(charges, self.payers), self.payers, self.rules.currency)

    def carries_into(self, day: date) -> bool:
        """Tell whether anything that was used before the day counts on it, in an allocation or a tier."""
        rules = self.rules
        return day > self.first_date and (
            pots.carry_into(rules.allocations, day) or tiers.carry_into(rules, day)
        )

    def _carried_into(self, day: date) -> Carried:
        """Go back for as long as something carries over, and price forwards from there."""
        first = day
        while self.carries_into(first) and not self._knows_carried(first):
            first = (first - DAY).replace(day=1)
        self.period(Period(first, day))
        return self._carried.get(day, Carried())

    def _knows_carried(self, day: date) -> bool:
        return day in self._carried


def _together(sources: Iterable[Accruals]) -> Accruals:
    by_group: dict[str, list[Iterable[Accrual]]] = defaultdict(list)
    for accruals in sources:
        for group, own in accruals.items():
            by_group[group].append(own)
    return {group: chain(*own) for group, own in by_group.items()}


def _discounted(priced: Priced, tiered: tiers.Tiered, discounts: Lines) -> Priced:
    return replace(
        priced,
        lines=priced.lines | discounts,
        proof=replace(priced.proof, covered=tiered.for_nobody),
        tiered=tiered.changes,
        carried=Carried(counted=tiered.counted),
    )


def _credited(
    priced: Priced, accruals: Accruals, *, rules: Rules, days: Period, before: Mapping[pots.Pot, Fraction]
) -> Priced:
    charges = tiers.net(priced.lines)
    lines, draws = credits.credit(charges, accruals, rules=rules, days=days, before=before)
    sums = {
        "charged_minor": sum(line.amount_minor for line in priced.regular.values()),
        "credited_minor": -sum(line.amount_minor for key, line in lines.items() if key.source not in ONE_OFF),
    }
    after = {**before, **{draw.pot: draw.before + draw.used for draw in draws}}
    covered = credits.covered_for_nobody(draws)
    covered |= {origin: covered.get(origin, 0) + amount for origin, amount in priced.proof.covered.items()}
    return replace(
        priced,
        lines=priced.lines | lines,
        proof=replace(
            priced.proof,
            credits=sums,
            covered=covered,
            overdrawn=credits.exceeded(charges, lines, draws),
        ),
        draws=draws,
        carried=priced.carried._replace(
            drawn={pot: used for pot, used in after.items() if pot.span.end_date > days.end_date}
        ),
    )
