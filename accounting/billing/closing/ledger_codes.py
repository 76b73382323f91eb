"""Sends each refund back to the ledger code that was debited, if its cost centre has another one by now."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from django.db.models import Sum

from accounting.billing.models import Statement, StatementLine


def send_refunds_back(drafts: Sequence[tuple[Statement, Sequence[StatementLine]]]) -> None:
    """Fill in `refunded_to`. A month's latest debit is the first to be refunded."""
    refunding = {
        statement.cost_centre_id: (statement, due) for statement, lines in drafts if (due := _refunds(lines))
    }
    used = Statement.objects.order_by().values_list("cost_centre", "ledger_code", "code").distinct()
    recoded = {
        pk
        for pk, ledger_code, code in (used if refunding else ())
        if pk in refunding and (ledger_code or code) != refunding[pk][0].account
    }
    for statement, refunds in (refunding[pk] for pk in recoded):
        debited = _debited(statement.cost_centre_id)
        for month, rest in sorted(refunds.items()):
            for account, balance in reversed(debited[month].items()):
                amount = min(rest, max(balance, 0))
                rest -= amount
                if amount and account != statement.account:
                    statement.refunded_to.append(
                        {"period": month, "ledger_code": account, "amount_minor": amount}
                    )


def _refunds(lines: Sequence[StatementLine]) -> Counter[str]:
    net: Counter[str] = Counter()
    for line in lines:
        net[f"{line.usage_month:%Y-%m}"] -= line.amount_minor
    return +net


def _debited(centre_id: int) -> dict[str, dict[str, int]]:
    """Return, by usage month, what stands debited to each account, with the latest debit last."""
    statements = Statement.objects.filter(cost_centre=centre_id).defer("balances").in_bulk()
    lines = StatementLine.objects.filter(statement__cost_centre=centre_id).order_by("statement")
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for pk, day, amount in lines.values_list("statement", "usage_month").annotate(Sum("amount_minor")):
        statement, accounts = statements[pk], found[month := f"{day:%Y-%m}"]
        for part in (each for each in statement.refunded_to if each["period"] == month):
            accounts[part["ledger_code"]] -= part["amount_minor"]
            amount += part["amount_minor"]
        before = accounts.pop(statement.account, 0) if amount > 0 else accounts.get(statement.account, 0)
        accounts[statement.account] = before + amount
    return found
