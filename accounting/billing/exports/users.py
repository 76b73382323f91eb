"""Each group's usage by user, as it stood when its statement was issued."""

from collections import defaultdict
from decimal import Decimal
from fractions import Fraction
from functools import cache
from zoneinfo import ZoneInfo

from accounting.billing import money
from accounting.billing.charges.compute import Compute
from accounting.billing.charges.usage import Summed
from accounting.billing.closing.issuing import Draft
from accounting.billing.models import Closing, StatementLine
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval, Period
from accounting.common.tables import Column, Table
from accounting.usage.groups.organization import FullNames
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.resources import Resource
from accounting.usage.runs.queries import overlapping

_SHOWN = {Resource.CORE: "Core-hours", Resource.GPU: "GPU-hours"}
# By cost centre and group, and by user: the seconds of `_SHOWN`, and the exact money.
_Sums = dict[tuple[int, str], dict[str, list[Fraction]]]


def by_user(drafts: list[Draft]) -> list[Table]:
    """Return a table for each statement, which shares out its month's charges for runs among users."""
    sums, names = cache(_sums), FullNames()
    return [
        _table(draft, names, sums(draft.statement.closing_id, Interval.MONTH.around(draft.statement.month)))
        for draft in drafts
    ]


def _sums(closing_id: int | None, month: Period) -> _Sums:
    rules = Rules.from_json(Closing.objects.get(pk=closing_id).rules) if closing_id else Rules.current()
    compute = Compute(rules, Summed(rules, [overlapping(month, ZoneInfo(rules.zone))]))
    found: _Sums = defaultdict(lambda: defaultdict(lambda: [Fraction(0)] * (len(_SHOWN) + 1)))
    for day, owner_id, outcome, held, amounts in compute.usage.uses([month.first_date, month.end_date]):
        if owner := compute.usage.owners.get(owner_id):
            tariff, user = compute.tariffs.of(owner, outcome, held, day), owner.user or NO_NAME
            for centre_id, percent in tariff.shares:
                for place, resource in enumerate(_SHOWN):
                    used = amounts[resource.position] * (1 - tariff.terms.waived) * Fraction(percent) / 100
                    found[centre_id, tariff.group][user][place] += used
            for booking in tariff.price(amounts):
                found[booking.key.cost_centre_id, tariff.group][user][-1] += booking.money
    return found


def _table(draft: Draft, names: FullNames, sums: _Sums) -> Table:
    statement, totals = draft.statement, defaultdict[str, int](int)
    for line in draft.lines:
        if line.source == Compute.name and line.kind == StatementLine.Kind.USAGE:
            totals[line.group] += line.amount_minor
    rows: list[dict[str, object]] = []
    for group, total in totals.items():
        users = sorted(
            sums[statement.cost_centre_id, group].items(), key=lambda item: (-item[1][-1], item[0])
        )
        exact = [used[-1] * 10 ** money.places(statement.currency) for _, used in users]
        for (user, used), amount in zip(users, money.apportion(total, exact) if users else (), strict=True):
            seconds: dict[str, Decimal] = dict(zip(_SHOWN, map(money.as_decimal, used), strict=False))
            if any(used):
                rows.append(
                    {
                        "group": names.beside("group", group),
                        "user": names.beside("user", user),
                        **seconds,
                        "amount": money.from_minor(amount, statement.currency),
                    }
                )
    figures = [
        Column(key, heading, 2, 3600) for key, heading in _SHOWN.items() if any(row[key] for row in rows)
    ]
    amounts = Column("amount", statement.currency, money.places(statement.currency))
    return Table("Usage by user", [Column("group", "Group"), Column("user", "User"), *figures, amounts], rows)
