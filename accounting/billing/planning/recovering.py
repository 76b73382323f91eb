"""Scales draft rates so that a period's usage, grown as expected, would bring in a given amount."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from django import forms

from accounting.billing import money
from accounting.billing.charges import usage
from accounting.billing.models import Rate, Resource
from accounting.billing.planning import whatif
from accounting.billing.pricing.months import Priced, Pricing, gaps
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Period
from accounting.common.tables import Column, Table

_TRIES = 12
_HIGHEST_PRICE = 10**7


class GoalForm(forms.Form):
    recover = forms.DecimalField(
        label="Cost to recover", required=False, min_value=Decimal("0.01"), max_digits=15
    )
    growth = forms.DecimalField(
        label="Growth (%)", required=False, min_value=-99, max_value=10_000, max_digits=12
    )

    def clean(self) -> None:
        if self.cleaned_data.get("growth") is not None and not self.data.get("recover"):
            self.add_error("growth", "It needs a cost to recover.")


@dataclass
class Recovery:
    """Revenue is after credits, and without manual entries."""

    rates: Table
    revenue: list[Table]  # by resource, rate class and group
    total: Decimal
    notes: list[str]

    def as_data(self) -> dict[str, Any]:
        def rows(table: Table) -> list[dict[str, Any]]:
            return [
                {key: None if value is None else _text(value) for key, value in row.items()}
                for row in table.rows
            ]

        by = {f"by_{table.columns[0].key}": rows(table) for table in self.revenue}
        return {"rates": rows(self.rates), **by, "total": str(self.total), "notes": self.notes}

    @property
    def table(self) -> Table:
        """All in one, for CSV."""
        rows = [{"by": "rate"} | dict(row) for row in self.rates.rows]
        rows += [{"by": table.columns[0].key} | dict(row) for table in self.revenue for row in table.rows]
        columns = [
            Column("by", "By"),
            *self.rates.columns,
            Column("group", "Group"),
            self.revenue[0].columns[1],
        ]
        return Table("Recovery", columns, [{each.key: row.get(each.key) for each in columns} for row in rows])


def _text(value: Any) -> str:
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


class _Grown:
    """Usage times a factor. It is read once for all trials."""

    def __init__(self, source: usage.Source, factor: Decimal) -> None:
        self._source, self._factor, self.first_date = source, factor, source.first_date
        self._read: dict[tuple[date, ...], list[usage.Use]] = {}

    def uses(self, cuts: Sequence[date]) -> list[usage.Use]:
        if tuple(cuts) not in self._read:
            self._read[tuple(cuts)] = list(self._scaled(self._source.uses(cuts)))
        return self._read[tuple(cuts)]

    def waived(self, days: Period) -> Iterator[usage.Use]:
        return self._scaled(self._source.waived(days))

    def _scaled(self, uses: Iterable[usage.Use]) -> Iterator[usage.Use]:
        return (use._replace(amounts=[round(each * self._factor) for each in use.amounts]) for use in uses)


def rates_for(
    *, period: Period, drafts: Sequence[Rate], amount: Decimal, growth: Decimal | None, today: date
) -> Recovery:
    """Without drafts, it scales the rates of the period's last day. Raises `whatif.BadQuestion`."""
    past, rules = whatif.past_part(period, today), Rules.current()
    drafts = drafts or _in_force(past.last_date)
    source = _Grown(usage.Stored(rules), 1 + (growth or Decimal(0)) / 100)
    goal = money.to_minor(amount, rules.currency)

    def scaled(factor: Decimal) -> list[Rate]:
        rates = list(map(copy.copy, drafts))
        for rate in rates:
            rate.price = round(min(rate.price * factor, Decimal(_HIGHEST_PRICE)), 8)
        return rates

    def priced(factor: Decimal) -> list[Priced]:
        return Pricing(whatif.with_drafts(rules, scaled(factor), past), source).period(past)

    factor = _solve(lambda factor: sum(_amounts(priced(factor)).values()) - goal)
    months = priced(factor)
    amounts, classes = _amounts(months), {each.pk: each.rate_class for each in rules.centres}
    revenue = []
    for place, (key, heading) in enumerate(
        {"resource": "Resource", "rate_class": "Rate class", "group": "Group"}.items()
    ):
        sums: Counter[str] = Counter()
        for (resource, centre, group), minor in amounts.items():
            sums[(resource, classes[centre], group)[place]] += minor
        columns = [
            Column(key, heading),
            Column("revenue", f"Revenue ({rules.currency})", money.places(rules.currency)),
        ]
        rows = [{key: name, "revenue": money.from_minor(sums[name], rules.currency)} for name in sorted(sums)]
        revenue.append(Table(f"Revenue by {heading.lower()}, after credits", columns, rows))
    notes = [f"The period is not over, so its usage until {today} has to bring in all of it."] * (
        today < period.end_date
    )
    notes += dict.fromkeys(gap for month in months for gap in gaps(month.proof))
    total = money.from_minor(sum(amounts.values()), rules.currency)
    return Recovery(_rates_table(drafts, scaled(factor), factor), revenue, total, notes)


def answer(
    *, period: Period, drafts: Sequence[Rate], today: date, recover: Decimal | None, growth: Decimal | None
) -> Recovery | whatif.Comparison:
    """A what-if question with the values of `GoalForm`."""
    if recover is None:
        return whatif.compare(period=period, drafts=drafts, today=today)
    return rates_for(period=period, drafts=drafts, amount=recover, growth=growth, today=today)


def _in_force(day: date) -> list[Rate]:
    rates = Rate.objects.filter(first_date__lte=day).exclude(last_date__lt=day).order_by("first_date")
    return list({tuple(rate.scope.values()): rate for rate in rates}.values())


def _amounts(months: Sequence[Priced]) -> Counter[tuple[str, int, str]]:
    sums: Counter[tuple[str, int, str]] = Counter()
    for month in months:
        for key, line in month.lines.items():
            sums[line.resource, key.cost_centre_id, key.group] += line.amount_minor
    return sums


def _solve(excess: Callable[[Decimal], int]) -> Decimal:
    """The factor with the least excess, by secants. Allocations of money bend the line a little."""
    tried: dict[Decimal, int] = {Decimal(0): excess(Decimal(0))}
    if tried[Decimal(0)] > 0:
        raise whatif.BadQuestion("The rates that have no draft bring in more than that by themselves.")
    last, factor = Decimal(0), Decimal(1)
    for _ in range(_TRIES):
        tried[factor] = excess(factor)
        rise = tried[factor] - tried[last]
        if not tried[factor] or (not rise and len(set(tried.values())) > 1):
            break
        step = -tried[factor] * (factor - last) / rise if rise else 9 * factor
        last, factor = factor, max(factor + step, factor / 1000)
    if len(set(tried.values())) == 1:
        raise whatif.BadQuestion("These rates bring in nothing: no funded usage of the period has them.")
    return min(tried, key=lambda factor: abs(tried[factor]))


def _rates_table(drafts: Sequence[Rate], found: Sequence[Rate], factor: Decimal) -> Table:
    rows = [
        {
            "resource": Resource(rate.resource).value,
            **{name: getattr(rate, name) or None for name in whatif.SCOPE},
        }
        | {"draft": Decimal(money.plain(draft.price)), "price": Decimal(money.plain(rate.price))}
        for draft, rate in zip(drafts, found, strict=True)
    ]
    texts = [Column(name, name.replace("_", " ").capitalize()) for name in ("resource", *whatif.SCOPE)]
    return Table(
        f"Rates, × {factor:,.4f}", [*texts, Column("draft", "Draft", 8), Column("price", "Price", 8)], rows
    )
