"""Sends each refund back to the ledger code that was debited, if its cost centre has another one by now."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from django.db.models import Sum

from accounting.billing.charges.manual import Manual
from accounting.billing.models import GroupRename, Statement, StatementLine
from accounting.billing.rules.naming import name_now

# What an amount of one month is for: a group by today's name, and the id of a manual entry if it is one.
_Item = tuple[str, int | None]


@dataclass
class _Debit:
    item: _Item
    account: str
    amount: int


def send_refunds_back(drafts: Sequence[tuple[Statement, Sequence[StatementLine]]]) -> None:
    """Fill in `refunded_to`, with the parts of each usage month's net refund."""
    refunding = {
        statement.cost_centre_id: (statement, lines)
        for statement, lines in drafts
        if any(line.amount_minor < 0 for line in lines)
    }
    used = Statement.objects.order_by().values_list("cost_centre", "ledger_code", "code").distinct()
    recoded = {
        pk
        for pk, ledger_code, code in (used if refunding else ())
        if pk in refunding and (ledger_code or code) != refunding[pk][0].account
    }
    for statement, lines in (refunding[pk] for pk in recoded):
        changes: dict[date, Counter[_Item]] = defaultdict(Counter)
        for line in lines:
            changes[line.usage_month][_item(line.group, line.source, line.item_id)] += line.amount_minor
        months = sorted(month for month, own in changes.items() if own.total() < 0)
        debits = _standing(statement.cost_centre_id, months)
        statement.refunded_to = [
            {"period": f"{month:%Y-%m}", "ledger_code": account, "amount_minor": amount}
            for month in months
            for account, amount in _book(changes[month], statement.account, debits[month]).items()
            if account != statement.account
        ]


def _item(group: str, source: str, item_id: int | None) -> _Item:
    return group, item_id if source == Manual.name else None


def _standing(centre_id: int, months: Sequence[date]) -> dict[date, list[_Debit]]:
    """Return what stands debited for these usage months, by booking their statements again in order."""
    renames = list(GroupRename.objects.all())
    lines = StatementLine.objects.filter(statement__cost_centre=centre_id, usage_month__in=months)
    sums = lines.order_by("statement").values_list(
        "statement", "statement__ledger_code", "statement__code", "usage_month", "group", "source", "item_id"
    )
    changes: dict[tuple[int, str, date], Counter[_Item]] = defaultdict(Counter)
    for pk, ledger_code, code, month, group, source, item_id, amount in sums.annotate(Sum("amount_minor")):
        changes[pk, ledger_code or code, month][_item(name_now(group, pk, renames), source, item_id)] += (
            amount
        )
    debits: dict[date, list[_Debit]] = defaultdict(list)
    for (_, account, month), own in changes.items():
        _book(own, account, debits[month])
    return debits


def _book(changes: Mapping[_Item, int], account: str, debits: list[_Debit]) -> Counter[str]:
    """Book one statement's changes for one month, and return the net refund by the account that gets it.

    A refund undoes the latest debits for its own item first. An increase takes over what the same statement
    has undone, so that an amount which only moves between two groups stays where it was debited.
    """
    undone: Counter[str] = Counter()
    in_order = sorted(changes.items(), key=lambda change: str(change[0]))
    for item, rest in ((item, -amount) for item, amount in in_order if amount < 0):
        for debit in sorted(debits, key=lambda debit: debit.item == item)[::-1]:
            amount = min(rest, debit.amount)
            debit.amount, rest = debit.amount - amount, rest - amount
            undone[debit.account] += amount
        undone[account] += rest
    for item, rest in ((item, amount) for item, amount in in_order if amount > 0):
        for earlier in sorted(+undone, key=lambda each: each != account):
            amount = min(rest, undone[earlier])
            undone[earlier], rest = undone[earlier] - amount, rest - amount
            debits.append(_Debit(item, earlier, amount))
        debits.append(_Debit(item, account, rest))
    return +undone
