"""What a source of charges provides. Only its name, its labels, `first_date` and `charges` are required."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple, Self

from django.db.models import Model

from accounting.billing import funding
from accounting.billing.lines import Accrual, Accruals, Charge, LineKey
from accounting.billing.models import Cause, StatementLine
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval, Period

GENERAL_REVENUE = "revenue_code"


class Labels(NamedTuple):
    """What the exports call a source's lines."""

    heading: str  # of their section in the PDF
    charge_category: str  # these two are values of FOCUS
    charge_frequency: str
    note: str = ""  # below the PDF's lines
    posting: str = "Computing"  # in the journal with detail
    revenue: str = GENERAL_REVENUE  # the issuer's field with the account that the journal credits
    service: tuple[str, str, str] = ("Compute", "Other (Compute)", "High-performance computing")
    units: Mapping[str, str] = {}  # by a line's unit or else its resource, the unit in FOCUS


@dataclass(frozen=True)
class Charged:
    """What one source charges for some days of one month."""

    charges: Sequence[Charge]
    # Why something has no amount. Each stands in the way of the month's closing.
    gaps: Sequence[str] = ()
    # The groups and the ids of the cost centres whose costs are therefore incomplete.
    uncosted: Collection[str | int] = ()
    # Gaps in the data, and not in the rules. They stand in the way of no refund.
    unknown: Sequence[str] = ()

    def accruals(self, funded: Iterable[Charge], days: Period) -> Accruals:
        """Spread each of the charges, as funding has split them, over its own days."""
        found = defaultdict(list)
        for charge in (each for each in funded if each.amount > 0 and not each.key.prepaid):
            own, daily = days.offsets(charge.days or days), [0] * days.length
            daily[own.start : own.stop] = charge.daily or [1] * len(own)
            totals = [0, *accumulate(daily)]
            accrual = Accrual(charge.key, totals, charge.amount / totals[-1], charge, charge.key.cluster_id)
            found[charge.key.group].append(
                accrual._replace(
                    priced=Fraction(charge.quantity or 0, totals[-1]),
                    factor=charge.factor,
                    filesystem=charge.filesystem,
                )
            )
        return found


class Part(NamedTuple):
    """One of the things behind a line, such as a run, with its exact share of the line."""

    facts: Mapping[str, Any]
    quantity: Fraction
    amount: Fraction


# From an accrual's origin and a day to the share that a line bills: 1, or for a credit minus what it covers.
Billed = Callable[[Hashable, date], Fraction | int]


class Source(ABC):
    """One kind of charge, under one set of rules."""

    name: ClassVar[str]  # statement lines store it, so it never changes
    labels: ClassVar[Labels]
    # A one-off charge is billed by the next closing, even if its month is locked or before the first closing.
    # Only a prepayment covers it, and comparisons of months and of rates leave it out.
    is_one_off: ClassVar[bool] = False
    # The kind of its lines, unless they are credits or adjustments.
    kind: ClassVar[str] = StatementLine.Kind.USAGE
    # For a one-off source, the model of the rule that a line's `item_id` names.
    rule: ClassVar[type[Model]]
    # What an adjustment of its lines names when the rules are the same, and so the data has changed.
    data_cause: ClassVar[Cause] = Cause.USAGE

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    @classmethod
    def as_issued(cls, rules: Rules, groups: Collection[str] | None = None) -> Self:
        """Return the source with its data as a closing's rules saw it, for these groups at least."""
        return cls(rules)

    @property
    @abstractmethod
    def first_date(self) -> date:
        """Return a day before which the source charges nothing."""

    @property
    def first_priced(self) -> date:
        """Return a day before which nothing has a price, if that is later."""
        return self.first_date

    @abstractmethod
    def charges(self, days: Period, *, by_day: bool = False) -> Charged:
        """Price days of one month, or any days if the source is one-off. `by_day` asks for `accruals` too."""

    def stamps(self) -> Mapping[date, str]:
        """Return for each month a text that changes with the source's data. Rules need no stamp.

        `state.mark` must follow that data too.
        """
        return {}

    def trace(self, key: LineKey, billed: Billed) -> Mapping[Any, Part]:
        """Return what is behind a line as the rules saw it, by sortable ids: by default, its charges."""
        charged = self.charges(Interval.MONTH.around(key.usage_month))
        parts: dict[tuple[date, date], Part] = {}
        for charge in funding.split(charged.charges, funding.Payers(self.rules)):
            if charge.key == key and charge.days:
                days = [day.first_date for day in charge.days.split(Interval.DAY)]
                share = Fraction(sum(billed(charge, day) for day in days), len(days))
                span = days[0], days[-1]
                facts, quantity, amount = parts.get(span, ({"from": span[0], "to": span[1]}, 0, 0))
                parts[span] = Part(
                    facts, quantity + share * (charge.quantity or 0), amount + share * charge.amount
                )
        return parts
