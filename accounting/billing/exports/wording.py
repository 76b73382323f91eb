"""The headings and sentences that a statement's PDF, page, e-mail and terminal text share."""

from collections.abc import Iterable
from datetime import date

from accounting.billing import money
from accounting.billing.charges.prepayments import Prepayments
from accounting.billing.charges.settlements import Lapses, Transfers
from accounting.billing.closing.corrected import Bill, Part
from accounting.billing.closing.issuing import Draft
from accounting.billing.models import Statement, StatementLine
from accounting.common.periods import months_later
from accounting.common.tables import some

_MOST_SPANS = 3
_ABOUT = {
    Prepayments.name: "A prepayment is billed once. It then pays for this cost centre’s charges, after any "
    "allocations that were given free.",
    Lapses.name: "What is left of a prepayment after its last day lapses: it is charged and paid from the "
    "prepayment, so nothing is due for it. A refund after that day is paid back.",
    Transfers.name: "Charges that came long after a cost centre’s end are taken off it again when they are "
    "written off, or moved to another cost centre.",
}
_ABOUT_DRAWING = "What a prepayment pays for was billed with that prepayment, and is taken off here."


def months_in_words(months: Iterable[date], form: str = "%B %Y") -> str:
    """Name some months, with those in a row as one span."""
    spans: list[list[date]] = []
    for month in sorted(set(months)):
        if spans and months_later(spans[-1][-1], 1) == month:
            spans[-1].append(month)
        else:
            spans.append([month])
    if len(spans) > _MOST_SPANS:
        return f"{sum(map(len, spans))} months from {spans[0][0]:{form}} to {spans[-1][-1]:{form}}"
    return listed([" to ".join(dict.fromkeys(f"{end:{form}}" for end in (own[0], own[-1]))) for own in spans])


def listed(texts: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(texts[:-1]), *texts[-1:])))


def months_of(draft: Draft, form: str = "%B %Y") -> str:
    """Name a statement's month, or those that a correction corrects."""
    months = [line.usage_month for line in draft.lines] if draft.is_correction else []
    return months_in_words(months or [draft.statement.month], form)


def kind_of(issued: Draft | Part) -> str:
    return "Correction" if issued.is_correction else "Statement"


def title(draft: Draft) -> str:
    return f"{kind_of(draft)} {draft.statement.number} for {months_of(draft)}"


def bill_title(bill: Bill) -> str:
    return f"{kind_of(bill.first)} {bill.first.number} for {months_in_words(bill.months)}"


def change_title(change: Part) -> str:
    if change.is_correction:
        return f"Correction {change.number}"
    return f"Adjusted on {change.number}, the statement for {change.month:%B %Y}, and settled there"


def changed_by(bill: Bill) -> str:
    """Name the corrections of a statement, and the later closings' statements that adjust it."""
    numbers = {
        words: [each.number for each in bill.changes if each.is_correction == is_correction]
        for words, is_correction in (("corrected by", True), ("adjusted on", False))
    }
    return listed([f"{words} {some(own, 3)}" for words, own in numbers.items() if own])


def about(line: StatementLine) -> str:
    """Explain a line that has to do with a prepayment or with late charges."""
    return _ABOUT.get(line.source, _ABOUT_DRAWING if line.prepaid else "")


def refunds(statement: Statement) -> list[str]:
    """Say which of a statement's refunds go to earlier ledger codes."""
    return [
        f"Of the refund for {date.fromisoformat(each['period'] + '-01'):%B %Y}, "
        f"{money.from_minor(each['amount_minor'], statement.currency):,} {statement.currency} goes back to "
        f"the ledger code {each['ledger_code']}, which was debited for it."
        for each in statement.refunded_to
    ]
