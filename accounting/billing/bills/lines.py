"""A group's lines for some months: as they were issued, or as a draft."""

import copy
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from django.db.models import QuerySet

from accounting.billing import money
from accounting.billing.charges import is_one_off
from accounting.billing.closing import adjustments
from accounting.billing.closing.issuing import Draft, line_order
from accounting.billing.models import Closing, Statement, StatementLine
from accounting.billing.pricing.groups import narrowed, pricing_of
from accounting.billing.pricing.months import Pricing
from accounting.billing.pricing.pots import drawing_with
from accounting.billing.rules.naming import lines_of
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval, Period


class Heading(NamedTuple):
    """All that a group is told of a statement. In a draft, the number is empty."""

    number: str
    month: date  # the month that was closed, to which the corrections before the next closing belong too
    cost_centre_id: int
    code: str
    name: str
    correction_id: int | None = None


class BillLine(NamedTuple):
    heading: Heading
    line: StatementLine


@dataclass(frozen=True)
class GroupBill:
    """The lines that some months have billed to a group, whichever month's usage they are for."""

    group: str
    period: Period
    lines: list[BillLine]
    # The months of the period that are closed.
    closed: list[date]
    # Only a draft has these: its rules, its last day unless it is a preview's, and whether it has gaps.
    draft_rules: Rules | None = None
    priced_until: date | None = None
    is_incomplete: bool = False

    @property
    def is_draft(self) -> bool:
        return self.draft_rules is not None

    @property
    def totals(self) -> dict[str, Decimal]:
        """Return the sum of the lines in each currency."""
        sums: Counter[str] = Counter()
        for _, line in self.lines:
            sums[line.currency] += line.amount_minor
        return {currency: money.from_minor(amount, currency) for currency, amount in sums.items()}


def group_bill(group: str, period: Period, *, today: date) -> GroupBill:
    """Return the issued lines of the group that has this name today, or a draft for one open month.

    That draft prices the month up to today. It has no adjustments, which only a whole preview finds.
    """
    closings, first = Closing.objects.order_by("month").values_list("month", flat=True), period.first_date
    if period == Interval.MONTH.around(first) and (closings.last() or date.min) < first <= today:
        return _so_far(group, period, today)
    months = (first, period.last_date)
    lines = issued(group, StatementLine.objects.filter(statement__month__range=months))
    return GroupBill(group, period, lines, list(closings.filter(month__range=months)))


def drafted_bill(group: str, month: Period, drafts: Iterable[Draft], rules: Rules) -> GroupBill:
    """Return a group's part of the drafts of a preview, with their adjustments."""
    lines = [
        BillLine(Heading("", month.first_date, *_payer(draft.statement)), _told(copy.copy(line)))
        for draft in drafts
        for line in draft.lines
        if group and line.group == group
    ]
    return GroupBill(group, month, lines, [], rules)


def issued(group: str, among: QuerySet[StatementLine]) -> list[BillLine]:
    """Return a group's lines in the order of their issue, with those from before a rename or a merger."""
    lines = list(among.filter(lines_of([group])).exclude(group=""))
    statements = Statement.objects.filter(pk__in={line.statement_id for line in lines})
    rows = statements.values_list("pk", "correction__reason", *Heading._fields)
    reasons, headings = {row[0]: row[1] or "" for row in rows}, {row[0]: Heading(*row[2:]) for row in rows}
    return [BillLine(headings[each.statement_id], _told(each, reasons[each.statement_id])) for each in lines]


def pricing_for(group: str, rules: Rules) -> Pricing:
    """Return a pricing that reads only the usage which bears on a group's lines."""
    groups, centres = drawing_with([group], rules, for_lines=True)
    return pricing_of(groups, narrowed(rules, groups, centres))


def _so_far(group: str, month: Period, today: date) -> GroupBill:
    pricing = pricing_for(group, rules := Rules.current())
    priced, lines = pricing.so_far(month, today=today), []
    for key, line in priced.lines.items():
        if group and key.group == group and (line.amount_minor or not is_one_off(key)):
            centre = pricing.payers.centres[key.cost_centre_id]
            heading = Heading("", month.first_date, centre.pk, centre.code, centre.name)
            lines.append(BillLine(heading, adjustments.as_row(key, line, rules.currency)))
    lines.sort(key=lambda each: (each.heading.code, line_order(each.line)))
    return GroupBill(group, month, lines, [], rules, min(today, month.last_date), group in priced.uncosted)


def _payer(statement: Statement) -> tuple[int, str, str]:
    return statement.cost_centre_id, statement.code, statement.name


def _told(line: StatementLine, of_correction: str = "") -> StatementLine:
    line.reason = line.reason_for_its_group(of_correction)
    return line
