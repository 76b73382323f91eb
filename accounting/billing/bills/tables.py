"""A group's bill as sentences, tables and JSON values, which its page and its files share."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import cached_property
from itertools import groupby
from typing import Any

from django.utils.text import capfirst

from accounting.billing import money
from accounting.billing.bills.lines import GroupBill, Heading
from accounting.billing.bills.users import NO_USER, UserPart, user_parts
from accounting.billing.budgets.payers import Paying, who_pays
from accounting.billing.charges import SOURCES
from accounting.billing.charges.compute import Compute
from accounting.billing.closing.issuing import section_of
from accounting.billing.exports import sheets, wording
from accounting.billing.exports.data import line_data
from accounting.billing.models import StatementLine
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval
from accounting.common.tables import Column, Table, plain
from accounting.usage.groups.organization import FullNames
from accounting.usage.resources import Resource

_Row = dict[str, Any]
_NOBODY = "No user"
ABOUT_USERS = (
    "A discount or a credit is shared among users like the charge that it reduces. An adjustment falls to "
    f"those whose usage it corrects. “{_NOBODY}” has what belongs to the whole group, such as fees and "
    "shared storage."
)


class BillTables:
    """A bill with its split by user, and with who pays from today on."""

    def __init__(self, bill: GroupBill, *, today: date) -> None:
        self.bill, self.today = bill, today
        self._lines = [line for _, line in bill.lines]
        self._months = [each.first_date for each in bill.period.split(Interval.MONTH)]
        self._has_one_currency = len(bill.totals) == 1
        self._places = max(map(money.places, bill.totals), default=2)

    @cached_property
    def parts(self) -> list[dict[str, UserPart]]:
        return user_parts(self.bill)

    @cached_property
    def paying(self) -> list[Paying]:
        return who_pays(self.bill.draft_rules or Rules.current(), self.bill.group, today=self.today)

    @cached_property
    def names(self) -> FullNames:
        return FullNames({self.bill.group, *(user for parts in self.parts for user in parts)})

    @property
    def title(self) -> str:
        kind, group = "Draft bill" if self.bill.is_draft else "Bill", self.bill.group
        return f"{kind} of {self.names.beside('group', group)} for {wording.months_in_words(self._months)}"

    @property
    def total(self) -> str:
        totals = [f"{amount:,} {currency}" for currency, amount in self.bill.totals.items()]
        return f"Total: {wording.listed(totals)}" if totals else "There are no lines."

    def notes(self) -> Iterator[str]:
        bill = self.bill
        if bill.is_draft:
            yield "This is a draft: the month is not closed, so its amounts can still change."
            if bill.priced_until:
                yield f"It counts up to {bill.priced_until}, with no adjustments to earlier months."
            if bill.is_incomplete:
                yield "It is incomplete: some of the usage has no price or no payer yet, or is unknown."
        elif others := set(self._months) - set(bill.closed):
            yield f"It leaves out what is not closed: {wording.months_in_words(others)}."
        yield "This is not an invoice. It has only this group’s lines of the cost centres’ statements."
        if any(line.usage_month != heading.month or heading.correction_id for heading, line in bill.lines):
            yield (
                "A line counts in the month that billed it, whichever month it is for. A correction counts "
                "in the last month that was closed before it."
            )

    def by_statement(self) -> list[tuple[Heading, list[StatementLine]]]:
        grouped = groupby(self.bill.lines, key=lambda each: each.heading)
        return [(heading, [line for _, line in own]) for heading, own in grouped]

    def statements(self) -> Table:
        rows = [
            _heading_data(heading)
            | {"kind": "correction" if heading.correction_id else "statement" if heading.number else "draft"}
            | {"currency": lines[0].currency, "amount": sum(line.amount for line in lines)}
            for heading, lines in self.by_statement()
        ]
        return self._table("By statement", sheets.text_columns("number kind period cost_centre name"), rows)

    def users(self) -> Table:
        """Return each user's hours and amounts, the dearest first."""
        hours: dict[str, Column] = {}
        amounts: dict[str, Column] = {}
        sums: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for line, parts in sorted(zip(self._lines, self.parts, strict=True), key=lambda x: section_of(x[0])):
            key, heading = _column_of(line)
            amounts[key] = Column(key, heading, self._places)
            if is_charged := line.source == Compute.name and not (line.is_credit or line.discount):
                label = Resource(line.resource).label
                hours[line.resource] = Column(f"{line.resource}_hours", f"{capfirst(label)}s", 2)
            for user, part in parts.items():
                own = sums[line.currency, user]
                own.update({key: part.amount_minor, "amount": part.amount_minor})
                own.update({hours[line.resource].key: part.micro_hours} if is_charged else {})
        rows: list[_Row] = [
            self._user_data(user)
            | {each.key: Decimal(own[each.key]).scaleb(-6) for each in hours.values()}
            | {key: money.from_minor(own[key], currency) for key in (*amounts, "amount")}
            | {"currency": currency}
            for (currency, user), own in sums.items()
        ]
        rows.sort(
            key=lambda row: (
                row["currency"],
                not row["user"],
                -row["amount"],
                -row.get(Compute.name, 0),
                row["user"],
            )
        )
        figures = [*(hours[each] for each in Resource if each in hours), *amounts.values()]
        return self._table("By user", sheets.text_columns("user name"), rows, figures)

    def lines(self) -> Table:
        keys = (
            "number period cost_centre name kind source usage_period group cluster filesystem part resource"
        )
        texts = sheets.text_columns(f"{keys} description first_date last_date unit cause reason corrects")
        figures = [Column("position", "Line", 0), *sheets.figure_columns(self._lines)]
        return self._table("Lines", texts, self._line_rows(), figures)

    def lines_by_user(self) -> Table:
        rows = [
            row | part for row, own in zip(self._line_rows(), self._part_rows(), strict=True) for part in own
        ]
        keys = "user name number period cost_centre kind source usage_period cluster description"
        figures = [Column("position", "Line", 0), Column("quantity", "Quantity", 2)]
        return self._table("Lines by user", sheets.text_columns(keys), rows, figures)

    def payers(self) -> Table:
        texts = sheets.text_columns("cost_centre name cluster part first_date last_date")
        rows = (each._asdict() | {"fallback": "yes" if each.is_fallback else None} for each in self.paying)
        figures = [*sheets.text_columns("fallback"), Column("share", "Share (%)", 4)]
        return sheets.table_of("Who pays", [*texts, *figures], rows)

    def shown_users(self) -> Table:
        """Return the users with their amounts first, where a phone shows them, and no column twice."""
        table = self.users()
        *columns, amount = self._shown(table.columns[2:])
        if len({_column_of(line) for line in self._lines}) == 1:
            columns.pop()
        columns.insert(0 if self._has_one_currency else 1, amount)
        rows = [
            {**row, "holder": self.names.beside("user", row["user"]) if row["user"] else _NOBODY}
            for row in table.rows
        ]
        return Table(table.title, [Column("holder", "User"), *columns], rows)

    def shown_statements(self) -> Table:
        table = self.statements()
        rows = [
            {**row, "centre": f"{row['cost_centre']} {row['name']}".strip()}
            | {"number": f"{capfirst(row['number'])}{' (correction)' * (row['kind'] == 'correction')}"}
            for row in table.rows
        ]
        texts = [Column("number", "Statement"), Column("period", "Month"), Column("centre", "Cost centre")]
        return Table(table.title, [*texts, *self._shown(table.columns[-2:])], rows)

    def shown_lines(self) -> Table:
        rows = [
            row
            | {"number": f"{heading.number}/{line.position}" if heading.number else "Draft"}
            | {"description": ". ".join(filter(None, (line.item, line.explanation)))}
            | {"days": sheets.own_days(line) or row["usage_period"]}
            for row, (heading, line) in zip(self._line_rows(), self.bill.lines, strict=True)
        ]
        texts = [Column("number", "Line"), *sheets.text_columns("cost_centre kind cluster description")]
        table = self._table(
            "Lines", [*texts, Column("days", "For")], rows, sheets.figure_columns(self._lines)
        )
        return replace(table, columns=self._shown(table.columns))

    def as_data(self) -> dict[str, object]:
        bill = self.bill
        return {
            "group": bill.group,
            "first_date": str(bill.period.first_date),
            "last_date": str(bill.period.last_date),
            "closed": [f"{month:%Y-%m}" for month in bill.closed],
            "is_draft": bill.is_draft,
            "is_incomplete": bill.is_incomplete,
            "notes": list(self.notes()),
            "totals": _spelt(bill.totals),
            "statements": list(map(_spelt, self.statements().rows)),
            "users": list(map(_spelt, self.users().rows)),
            "lines": [
                row | {"users": list(map(_spelt, parts))}
                for row, parts in zip(self._line_rows(), self._part_rows(), strict=True)
            ],
            "payers": [_spelt(each._asdict()) | {"share": plain(each.share)} for each in self.paying],
        }

    def _line_rows(self) -> list[_Row]:
        return [
            _heading_data(heading) | line_data(line) | {"currency": line.currency}
            for heading, line in self.bill.lines
        ]

    def _part_rows(self) -> Iterator[list[_Row]]:
        for line, parts in zip(self._lines, self.parts, strict=True):
            yield [
                self._user_data(user)
                | {"quantity": None if line.quantity is None else Decimal(part.micro_hours).scaleb(-6)}
                | {"amount": money.from_minor(part.amount_minor, line.currency)}
                for user, part in parts.items()
            ]

    def _user_data(self, user: str) -> _Row:
        return {"user": user or None, "name": _NOBODY if user == NO_USER else self.names.of("user", user)}

    def _table(
        self, title: str, texts: list[Column], rows: Sequence[_Row], figures: Sequence[Column] = ()
    ) -> Table:
        columns = [*texts, Column("currency", "Currency"), *figures, Column("amount", "Amount", self._places)]
        return sheets.table_of(title, columns, rows)

    def _shown(self, columns: Sequence[Column]) -> list[Column]:
        """Move the currency into the last heading, if there is only one."""
        if not self._has_one_currency:
            return list(columns)
        *others, last = (each for each in columns if each.key != "currency")
        return [*others, replace(last, heading=f"Amount ({self._lines[0].currency})")]


def payers_table(paying: Sequence[Paying]) -> Table:
    """Show who pays. The column for clusters and parts is there only if some have payers of their own."""
    is_uniform = not any(each.cluster or each.part for each in paying)
    rows = [
        {
            "holder": " on ".join(filter(None, (each.part, each.cluster))) or "All the rest",
            "centre": f"{each.cost_centre or 'No payer'} {each.name}".strip()
            + " (fallback payer)" * each.is_fallback,
            "from": "now" if each.first_date == paying[0].first_date else each.first_date,
            "until": each.last_date or "no end",
            "share": each.share,
        }
        for each in paying
    ]
    share = Column("share", "Share (%)", sheets.places_needed((each.share for each in paying), least=0))
    columns = [Column("centre", "Cost centre"), *[Column("holder", "For")] * (not is_uniform)]
    return Table("Who pays", [*columns, *sheets.text_columns("from until"), share], rows)


def _heading_data(heading: Heading) -> _Row:
    month = f"{heading.month:%Y-%m}"
    return {
        "number": heading.number or "draft",
        "period": month,
        "cost_centre": heading.code,
        "name": heading.name,
    }


def _column_of(line: StatementLine) -> tuple[str, str]:
    """Return the key and the heading of the users' column in which a line counts."""
    if line.kind == StatementLine.Kind.ADJUSTMENT:
        return "adjustments", "Adjustments"
    if line.kind == StatementLine.Kind.CREDIT:
        return ("prepaid", "Paid from prepayments") if line.prepaid else ("credits", "Covered by allocations")
    if line.discount:
        return "discounts", "Discounts"
    heading = SOURCES[line.source].labels.heading
    return next(name for name, each in SOURCES.items() if each.labels.heading == heading), heading


def _spelt(row: Any) -> _Row:
    """Turn decimals and dates into strings, as JSON has them everywhere."""
    return {
        key: f"{value:f}" if isinstance(value, Decimal) else str(value) if isinstance(value, date) else value
        for key, value in row.items()
    }
