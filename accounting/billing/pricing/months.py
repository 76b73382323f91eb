"""The pipeline that prices a month.

sources ──▶ exact charges ──▶ split by funding ──▶ rounded once ──▶ allocations' credits ──▶ lines
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from fractions import Fraction
from functools import cached_property
from itertools import chain

from accounting.billing import funding
from accounting.billing.charges import ONE_OFF, SOURCES, is_one_off
from accounting.billing.charges.base import Source
from accounting.billing.charges.compute import ChargedUsage, Compute
from accounting.billing.charges.prepayments import Prepayments
from accounting.billing.charges.proof import Proof
from accounting.billing.charges.storage import ChargedStorage, Storage
from accounting.billing.lines import Accrual, Accruals, Lines
from accounting.billing.pricing import credits, pots
from accounting.billing.pricing.drawing import Draw
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY, Interval, Period

# By pot, all that has been taken from it.
Drawn = Mapping[pots.Pot, Fraction]


@dataclass(frozen=True)
class Priced:
    """The lines of all sources for some days of one month, with their credits."""

    lines: Lines
    usage: ChargedUsage
    proof: Proof
    gaps: Sequence[str] = ()
    uncosted: Collection[str | int] = ()
    draws: Sequence[Draw] = ()
    drawn: Drawn = field(default_factory=dict)  # from the pots that go on after these days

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
        self._drawn: dict[date, Drawn] = {}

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
        before = self._drawn_before(days.first_date) if has_pots else {}
        charged = {name: source.charges(days, by_day=has_pots) for name, source in self.sources.items()}
        funded = {name: list(funding.split(each.charges, self.payers)) for name, each in charged.items()}
        charges, usage, stored = list(chain(*funded.values())), charged[Compute.name], charged[Storage.name]
        assert isinstance(usage, ChargedUsage) and isinstance(stored, ChargedStorage)
        priced = Priced(funding.rounded(charges, self.payers, self.rules.currency), usage, usage.proof)
        if has_pots:
            accruals = _together(each.accruals(funded[name], days) for name, each in charged.items())
            priced = _credited(priced, accruals, rules=self.rules, days=days, before=before)
            self._drawn[days.end_date] = priced.drawn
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

    def _drawn_before(self, day: date) -> Drawn:
        """Go back for as long as some allocation carries over, and price forwards from there."""
        first = day
        while (
            first > self.first_date
            and pots.carry_into(self.rules.allocations, first)
            and not self._knows_drawn(first)
        ):
            first = (first - DAY).replace(day=1)
        self.period(Period(first, day))
        return self._drawn.get(day, {})

    def _knows_drawn(self, day: date) -> bool:
        return day in self._drawn


def _together(sources: Iterable[Accruals]) -> Accruals:
    by_group: dict[str, list[Iterable[Accrual]]] = defaultdict(list)
    for accruals in sources:
        for group, own in accruals.items():
            by_group[group].append(own)
    return {group: chain(*own) for group, own in by_group.items()}


def _credited(priced: Priced, accruals: Accruals, *, rules: Rules, days: Period, before: Drawn) -> Priced:
    charges = priced.lines
    lines, draws = credits.credit(charges, accruals, rules=rules, days=days, before=before)
    sums = {
        "charged_minor": sum(line.amount_minor for line in priced.regular.values()),
        "credited_minor": -sum(line.amount_minor for key, line in lines.items() if key.source not in ONE_OFF),
    }
    after = {**before, **{draw.pot: draw.before + draw.used for draw in draws}}
    return replace(
        priced,
        lines=priced.lines | lines,
        proof=replace(
            priced.proof,
            credits=sums,
            covered=credits.covered_for_nobody(draws),
            overdrawn=credits.exceeded(charges, lines, draws),
        ),
        draws=draws,
        drawn={pot: used for pot, used in after.items() if pot.span.end_date > days.end_date},
    )
