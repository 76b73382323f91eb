"""What the statements say of the prepayments that have ended."""

from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Q, Sum

from accounting.billing import money
from accounting.billing.charges.settlements import Lapses
from accounting.billing.models import StatementLine
from accounting.billing.pricing.pots import Pot


class Billed(NamedTuple):
    used: Decimal
    lapsed: Decimal


def prepayments(ended: Iterable[Pot], currency: str) -> dict[Pot, Billed]:
    """Return what was billed for those of the pots whose lapse is on a statement.

    Today's prices can't tell that: a later refund is paid back, and a locked month keeps its credits.
    """
    prepaid = {
        (pot.allocation.cost_centre_id, pot.allocation.pk): pot for pot in ended if pot.allocation.prepaid
    }
    if not prepaid:
        return {}
    is_lapse = Q(source=Lapses.name)
    lines = StatementLine.objects.filter(
        statement__cost_centre__in={centre for centre, _ in prepaid}
    ).order_by()
    credits = lines.filter(~is_lapse, prepaid=True).values_list("statement__cost_centre", "allocation_id")
    used = Counter({(centre, pk): -total for centre, pk, total in credits.annotate(Sum("amount_minor"))})
    lapses = lines.filter(is_lapse, prepaid=False).values_list(
        "statement__cost_centre", "item_id", "usage_month"
    )
    return {
        pot: Billed(money.from_minor(int(used[centre, pk]), currency), money.from_minor(int(total), currency))
        for centre, pk, month, total in lapses.annotate(Sum("amount_minor"))
        # An end that has moved to another month gets a new lapse.
        if (pot := prepaid.get((centre, pk))) and month == pot.span.last_date.replace(day=1)
    }
