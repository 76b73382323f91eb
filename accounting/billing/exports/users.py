"""Each group's usage by user, as it stood when its statement was issued."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cache
from zoneinfo import ZoneInfo

from django.utils.text import capfirst

from accounting.billing import money
from accounting.billing.charges.by_user import booked
from accounting.billing.charges.compute import Compute
from accounting.billing.charges.usage import Summed
from accounting.billing.closing.issuing import Draft
from accounting.billing.exports.sheets import quantity_places
from accounting.billing.models import Closing, StatementLine
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval, Period
from accounting.common.tables import Column, Table
from accounting.usage.groups.organization import FullNames
from accounting.usage.resources import Resource
from accounting.usage.runs.queries import overlapping

# By cost centre and group, by user, and by a resource or `_MONEY`: the exact charged hours, or the money.
_Sums = dict[tuple[int, str], dict[str, dict[str, Fraction]]]
_MONEY = "amount"
_NEARLY_FREE = Fraction(1, 10**18)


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
    found: _Sums = defaultdict(lambda: defaultdict(lambda: defaultdict(Fraction)))
    resources = list(Resource)
    for user, booking in booked(compute, month):
        own = found[booking.key.cost_centre_id, booking.key.group][user]
        own[resources[booking.column]] += booking.hours
        # Under a list price of 0, all that a tier charges goes by the hours.
        own[_MONEY] += booking.money or booking.hours * _NEARLY_FREE
    return found


def _table(draft: Draft, names: FullNames, sums: _Sums) -> Table:
    """Share out each figure of the lines, so that a group's users add up to them as they are printed."""
    statement = draft.statement
    totals: dict[str, dict[str, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    hour_places = quantity_places(line for line in draft.lines if line.source == Compute.name)
    for line in draft.lines:
        if line.source == Compute.name and line.kind in (
            StatementLine.Kind.USAGE,
            StatementLine.Kind.DISCOUNT,
        ):
            totals[line.group][line.resource] += round(line.quantity or Decimal(0), hour_places)
            totals[line.group][_MONEY] += line.amount
    figures = [
        Column(each, f"{capfirst(each.label)}s", hour_places)
        for each in Resource
        if any(each in own for own in totals.values())
    ]
    figures.append(Column(_MONEY, statement.currency, money.places(statement.currency)))
    rows: list[dict[str, object]] = []
    for group, own in totals.items():
        used = sums[statement.cost_centre_id, group]
        users = sorted(used, key=lambda user: (-used[user][_MONEY], user))
        shares = {
            each.key: _shared(own.get(each.key), [used[user][each.key] for user in users], each.places or 0)
            for each in figures
        }
        rows += (
            {"group": names.beside("group", group), "user": names.beside("user", user)}
            | {key: parts[number] for key, parts in shares.items()}
            for number, user in enumerate(users)
        )
    return Table("Usage by user", [Column("group", "Group"), Column("user", "User"), *figures], rows)


def _shared(total: Decimal | None, exact: list[Fraction], places: int) -> Sequence[Decimal | None]:
    """Split a total in proportion. A group that has no line for a resource has no figures for it."""
    if total is None or not any(exact):
        return [None if total is None else Decimal(0)] * len(exact)
    whole, all_of_it = int(total.scaleb(places)), sum(exact)
    parts = money.apportion(whole, [whole * each / all_of_it for each in exact])
    return [Decimal(part).scaleb(-places) for part in parts]
