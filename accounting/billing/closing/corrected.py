"""Which statements each later one corrects, and what is then due on them.

An amount belongs to the cost centre's first statement for its usage month. A manual entry or prepayment that
a later closing billed belongs to that closing's statement. A correction changes what is due on the statement
that its amounts belong to. A closing's adjustments do not, since they are part of its own statement's total.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Sum

from accounting.billing import money
from accounting.billing.charges import ONE_OFF
from accounting.billing.charges.settlements import Lapses, Transfers
from accounting.billing.closing.issuing import Draft
from accounting.billing.models import Statement, StatementLine

_ENTERED = ONE_OFF - {Lapses.name, Transfers.name}


class Part(NamedTuple):
    """The part of one statement that belongs to it, or to an earlier one."""

    statement_id: int
    month: date  # of the closing that it was issued with, or after
    is_correction: bool
    amount: Decimal

    @property
    def number(self) -> str:
        return Statement.number_of(self.statement_id)


@dataclass
class Bill:
    """What a statement asked for, and each later statement's change to that."""

    first: Part
    months: list[date]  # that it is for
    changes: list[Part] = field(default_factory=list)

    @property
    def due(self) -> Decimal:
        return self.first.amount + sum(each.amount for each in self.changes if each.is_correction)

    def as_of(self, statement_id: int) -> "Bill":
        """Return the bill as it stood when that statement was issued."""
        return Bill(
            self.first, self.months, [each for each in self.changes if each.statement_id <= statement_id]
        )


class Bills:
    """The bills of the cost centres that some statements are for, read in one query."""

    def __init__(self, statements: Iterable[Statement]) -> None:
        lines = StatementLine.objects.filter(
            statement__cost_centre__in={each.cost_centre_id for each in statements}
        )
        sums = lines.order_by("statement").values_list(
            *("statement", "statement__cost_centre", "statement__month", "statement__correction", "currency"),
            *("usage_month", "source", "item_id"),
        )
        # The statement that amounts belong to, by cost centre and usage month, and by source and item too.
        self._homes: dict[tuple[object, ...], int] = {}
        # By statement, its amounts by the statement that they belong to.
        self._parts: dict[int, Counter[int]] = defaultdict(Counter)
        self._later: dict[int, set[int]] = defaultdict(set)
        self._months: dict[int, set[date]] = defaultdict(set)
        self._facts: dict[int, tuple[date, bool, str]] = {}
        for row in sums.annotate(Sum("amount_minor")):
            pk, centre, month, correction, currency, usage_month, source, item_id, amount = row
            self._homes.setdefault((centre, usage_month), pk)
            if source in _ENTERED:
                first = self._homes[centre, usage_month] if correction else pk
                self._homes.setdefault((centre, usage_month, source, item_id), first)
            home = self._home(centre, usage_month, source, item_id) or pk
            self._parts[pk][home] += amount
            self._later[home].add(pk)
            self._facts[pk] = month, bool(correction), currency
            if home == pk or not correction:
                self._months[pk].add(usage_month if correction else month)

    def of(self, statement: Statement) -> Bill:
        return self._bill(statement.pk)

    def corrected(self, statement: Statement) -> Bill | None:
        """Return the statement's bill, if a later statement has changed it."""
        return bill if statement.pk in self._later and (bill := self.of(statement)).changes else None

    def touched_by(self, statement: Statement) -> list[Bill]:
        """Return the bills that an issued statement has amounts for, oldest first. Its own may be one."""
        return [self._bill(pk) for pk in sorted(self._parts[statement.pk])]

    def corrects(self, draft: Draft) -> list[str]:
        """Return the numbers of the statements whose bills or lines it changes. It need not be issued."""
        statement = draft.statement
        homes = {
            self._home(statement.cost_centre_id, line.usage_month, line.source, line.item_id)
            for line in draft.lines
            if statement.pk or draft.is_correction or line.source not in _ENTERED or line.corrects
        }
        earlier = {Statement.number_of(pk) for pk in homes if pk and pk != statement.pk}
        return sorted(earlier.union(draft.corrects))

    def _home(self, centre_id: int, month: date, source: str, item_id: int | None) -> int | None:
        return self._homes.get((centre_id, month, source, item_id)) or self._homes.get((centre_id, month))

    def _bill(self, home: int) -> Bill:
        first, *changes = (self._part(pk, home) for pk in sorted(self._later[home] | {home}))
        return Bill(first, sorted(self._months[home]), changes)

    def _part(self, pk: int, home: int) -> Part:
        month, is_correction, currency = self._facts[pk]
        # A closing's statement asks for its whole total, with its adjustments.
        amount = self._parts[pk].total() if pk == home and not is_correction else self._parts[pk][home]
        return Part(pk, month, is_correction, money.from_minor(amount, currency))
