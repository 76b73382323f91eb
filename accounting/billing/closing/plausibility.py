"""Compares a month's charges with those of recent months, and says what made a large change."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from typing import Any

from django.db.models import Sum

from accounting.billing import money
from accounting.billing.charges import is_one_off
from accounting.billing.closing import adjustments, causes
from accounting.billing.lines import Lines
from accounting.billing.models import Cause, Closing, StatementLine
from accounting.billing.pricing.months import Pricing
from accounting.billing.rules.snapshots import Rules, last_issue
from accounting.common.periods import DAY, Period
from accounting.common.tables import Column, Table, plain, some

RECENT_MONTHS, LARGE_FACTOR = 3, 2
# A smaller share of the site's usual total is not worth a warning.
_LEAST_SHARE = Decimal("0.02")
_NAMED = 5
_ALL = 0  # in place of a cost centre's id
_KINDS = {Cause.USAGE: "usage", Cause.WAIVER: "usage", Cause.GROUPING: "funding", Cause.FUNDING: "funding"}
_MADE_BY = {
    "usage": "{} usage",
    "rates": "a change of rates, weights or policy",
    "funding": "a change of funding",
}


@dataclass
class Comparison:
    """A month's charges beside recent ones, at list prices and without adjustments and one-off charges."""

    table: Table = field(default_factory=lambda: Table("", [], []))
    warnings: list[str] = field(default_factory=list)


def compare(*, month: Period, lines: Lines, rules: Rules) -> Comparison:
    recent = list(
        Closing.objects.filter(month__lt=month.first_date).values_list("month", flat=True)[:RECENT_MONTHS]
    )
    usual, now = _usual(recent), _by_centre(lines)
    if not (usual[_ALL] and (last := last_issue())):
        return Comparison()
    large = [
        pk
        for pk in sorted({*usual, *now}, key=lambda pk: (pk != _ALL, -abs(now[pk] - usual[pk]), pk))
        if max(now[pk], usual[pk]) >= LARGE_FACTOR * min(now[pk], usual[pk])
        and abs(now[pk] - usual[pk]) >= _LEAST_SHARE * usual[_ALL]
    ]
    parts: dict[str, Counter[int]] = {kind: Counter() for kind in _MADE_BY}
    # The rules of the month's eve, as if nothing had begun or ended since.
    old = _at_list_prices(Rules.from_json(last.rules).continued(month.first_date - DAY))
    before = usual
    for cause, staged in causes.stages(old, _at_list_prices(rules)) if large else ():
        after = _by_centre(Pricing(staged).month(month).lines)
        parts[_KINDS.get(cause, "rates")].update({pk: after[pk] - before[pk] for pk in (_ALL, *large)})
        before = after
    codes = {_ALL: "All", **{each.pk: each.code for each in rules.centres}}
    rows: list[dict[str, Any]] = [
        {"cost_centre": codes[pk]}
        | {
            key: money.from_minor(sums[pk], rules.currency)
            for key, sums in ({"usual": usual, "now": now} | parts).items()
        }
        for pk in dict.fromkeys([_ALL, *large])
    ]
    if not large:
        rows[0] |= dict.fromkeys(parts)
    headings = {"usual": "Recent average", "now": "This month", **{kind: f"Due to {kind}" for kind in parts}}
    columns = [Column(key, heading, money.places(rules.currency)) for key, heading in headings.items()]
    title = f"Charges for usage, before discounts and credits, against recent months, in {rules.currency}"
    named = rows[_ALL not in large :][:_NAMED]
    warnings = [_warning(row, row is rows[0], rules, old, month) for row in named]
    if len(large) > _NAMED:
        warnings.append(f"The charges of {len(large) - _NAMED:,} more cost centres differ greatly too.")
    return Comparison(Table(title, [Column("cost_centre", "Cost centre"), *columns], rows), warnings)


def large_adjustments(lines: Iterable[StatementLine]) -> Iterator[str]:
    """Warn if the adjustments among the lines come to more than half of a recent month."""
    own = [line for line in lines if line.kind == StatementLine.Kind.ADJUSTMENT]
    total = sum(line.amount_minor for line in own)
    recent = list(Closing.objects.values_list("month", flat=True)[:RECENT_MONTHS])
    if total and abs(total) * LARGE_FACTOR > _usual(recent)[_ALL]:
        made_by = sorted({Cause(cause).label for line in own for cause in line.causes})
        amount = money.from_minor(total, currency := own[0].currency)
        yield f"Adjustments come to {amount:+,} {currency}, from {', '.join(made_by)}."


def _at_list_prices(rules: Rules) -> Rules:
    """Leave out what would make a month's pricing go back to earlier ones."""
    return replace(rules, allocations=[], tiers=[])


def _usual(months: list[date]) -> Counter[int]:
    lines = (
        adjustments.regular_lines()
        .filter(~StatementLine.CREDITS, discount=False, usage_month__in=months)
        .order_by()
    )
    sums = dict(lines.values_list("statement__cost_centre").annotate(total=Sum("amount_minor")))
    sums[_ALL] = sum(sums.values())
    return Counter({pk: round(total / len(months)) for pk, total in sums.items() if total})


def _by_centre(lines: Lines) -> Counter[int]:
    sums: Counter[int] = Counter()
    for key, line in lines.items():
        if not (key.is_credit or key.discount or is_one_off(key)):
            sums.update({key.cost_centre_id: line.amount_minor, _ALL: line.amount_minor})
    return sums


def _warning(row: dict[str, Any], is_total: bool, rules: Rules, old: Rules, month: Period) -> str:
    rising = row["now"] > row["usual"]
    kind = max(_MADE_BY, key=lambda kind: row[kind] if rising else -row[kind])
    times = f", {row['now'] / row['usual']:,.1f} times" if row["usual"] and rising else ", against"
    subject = "The total is" if is_total else f"Cost centre {row['cost_centre']} is charged"
    text = (
        f"{subject} {row['now']:,} {rules.currency}{times} a recent average of {row['usual']:,}. "
        f"Most of that comes from {_MADE_BY[kind].format('more' if rising else 'less')}"
    )
    prices = {(rate.pk, rate.price) for rate in old.rates}
    changed = [
        f"{plain(rate.price)} per {rate.description}"
        for rate in rules.rates
        if (rate.pk, rate.price) not in prices and rate.first_date < month.end_date
    ]
    return f"{text}: {some(changed)}." if kind == "rates" and changed else f"{text}."
