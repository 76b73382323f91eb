"""Scales draft rates so that a period's usage, grown as expected, would bring in a given amount."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Any

import polars as pl
from django import forms

from accounting.billing import money
from accounting.billing.charges import usage
from accounting.billing.charges.compute import Compute
from accounting.billing.charges.storage import Storage
from accounting.billing.models import Rate, StorageRate
from accounting.billing.models.prices import in_force
from accounting.billing.models.storage import STORAGE
from accounting.billing.models.tiers import Counting, RateKey, TierValue
from accounting.billing.planning import whatif
from accounting.billing.planning.redating import counting_start
from accounting.billing.planning.whatif import Draft
from accounting.billing.pricing.months import Priced, Pricing
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Period
from accounting.common.tables import Column, Table, plain
from accounting.storage import sizes
from accounting.storage.holdings import AnyFilesystem, Held, Holdings
from accounting.usage.resources import Resource

# So many tries find the nearest amount that rounding allows. A bend in the revenue can take more.
_TRIES, _MOST_TRIES = 12, 40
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
    """The rates that recover a cost, and their revenue after what is given free, without one-off charges."""

    rates: Table
    revenue: list[Table]  # by resource, rate class and group
    total: Decimal
    notes: list[str]

    def as_data(self) -> dict[str, object]:
        def rows(table: Table) -> list[dict[str, object]]:
            return [
                {key: None if value is None else _text(value) for key, value in row.items()}
                for row in table.rows
            ]

        by = {f"by_{table.columns[0].key}": rows(table) for table in self.revenue}
        return {"rates": rows(self.rates), **by, "total": str(self.total), "notes": self.notes}

    @property
    def table(self) -> Table:
        """Return the rates and the revenue as one table, for CSV."""
        rows = [{"by": "rate"} | dict(row) for row in self.rates.rows]
        rows += [{"by": table.columns[0].key} | dict(row) for table in self.revenue for row in table.rows]
        columns = [
            Column("by", "By"),
            *self.rates.columns,
            Column("group", "Group"),
            self.revenue[0].columns[1],
        ]
        return Table("Recovery", columns, [{each.key: row.get(each.key) for each in columns} for row in rows])


def _text(value: object) -> str:
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


class _Grown:
    """Usage times a factor. It is read once for all trials."""

    def __init__(self, source: usage.Usage, factor: Decimal) -> None:
        self._source, self._factor = source, factor
        self.first_date, self.owners = source.first_date, source.owners
        self._read: dict[tuple[date, ...], list[usage.Use]] = {}

    def uses(self, cuts: Sequence[date]) -> list[usage.Use]:
        if tuple(cuts) not in self._read:
            self._read[tuple(cuts)] = list(self._scaled(self._source.uses(cuts)))
        return self._read[tuple(cuts)]

    def waived(self, days: Period) -> Iterator[usage.Use]:
        return self._scaled(self._source.waived(days))

    def _scaled(self, uses: Iterable[usage.Use]) -> Iterator[usage.Use]:
        return (use._replace(amounts=[round(each * self._factor) for each in use.amounts]) for use in uses)


class _GrownHoldings(Holdings):
    """What was held times a factor, under the same quotas. It is read once for all trials."""

    def __init__(self, factor: Decimal) -> None:
        super().__init__()
        used = (pl.col("used") * float(factor)).round().clip(upper_bound=sizes.MOST_BYTES)
        self._used = pl.col("used") if factor == 1 else used.cast(pl.Int64)
        self._read: dict[tuple[int, Period], Held] = {}

    def held(self, filesystem: AnyFilesystem, days: Period, **options: Any) -> Held:
        if (filesystem.pk, days) not in self._read:
            held = super().held(filesystem, days, **options)
            self._read[filesystem.pk, days] = replace(held, stretches=held.stretches.with_columns(self._used))
        return self._read[filesystem.pk, days]


def rates_for(
    *, period: Period, drafts: Sequence[Draft], amount: Decimal, growth: Decimal | None, today: date
) -> Recovery:
    """Scale the drafts to bring in the amount, or raise `whatif.BadQuestion`.

    Without drafts, the rates of the period's last day are scaled, those of storage too. That day's tiers are
    scaled with their rates. Fees and services count towards the amount as they are.
    """
    past, rules = whatif.past_part(period, today), Rules.current()
    notes = list(whatif.draft_notes(drafts, rules, past))
    holding: list[Any] = [in_force(model.objects.all(), past.last_date) for model in (Rate, StorageRate)]
    drafts = drafts or [
        rate for own in holding for rate in sorted(own, key=lambda rate: (rate.first_date, rate.pk))
    ]
    grown = 1 + (growth or Decimal(0)) / 100
    source, pictures = _Grown(usage.Stored(rules), grown), _GrownHoldings(grown)
    goal = money.to_minor(amount, rules.currency)

    keys, start = list(map(RateKey.by, drafts)), counting_start(rules, past)
    ladders = whatif.last_tiers(rules, drafts, past)
    tiers = [replace(each, first_date=start, last_date=None) for key in keys for each in ladders.get(key, ())]
    other_tiers = [each for each in rules.tiers if RateKey.by(each) not in keys]

    def priced(factor: Decimal) -> list[Priced]:
        rates = list(map(copy.copy, drafts))
        for rate in rates:
            rate.price = _scaled(rate.price, factor)
        own = [replace(each, price=_scaled(each.price, factor)) for each in tiers]
        drafted = whatif.with_drafts(replace(rules, tiers=[*other_tiers, *own]), rates, past)
        pricing = Pricing(drafted, Compute(drafted, source), Storage(drafted, pictures))
        return whatif.so_far(pricing, past, today)

    # Each line is rounded, and so is each price.
    slack = max(goal // 1000, sum(len(month.costs) for month in priced(Decimal(1))))
    factor = _solve(lambda factor: sum(_amounts(priced(factor)).values()) - goal, slack)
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
    if today < period.end_date:
        notes.append(f"The period is not over, so its usage until {today} has to bring in all of it.")
    notes += dict.fromkeys(gap for month in months for gap in month.gaps)
    total = money.from_minor(sum(amounts.values()), rules.currency)
    if abs(sum(amounts.values()) - goal) > slack:
        raise whatif.BadQuestion(
            f"No factor brings in that much: the nearest is {total:,}. A tier with a price of 0, or an "
            "allocation, limits what groups pay."
        )
    if any(each.above_unit == Counting.MONEY for each in tiers):
        notes.append("The tiers begin at the same amounts of money as before. Only their prices are scaled.")
    return Recovery(_rates_table(drafts, tiers, factor), revenue, total, notes)


def _scaled(price: Decimal, factor: Decimal) -> Decimal:
    return round(min(price * factor, Decimal(_HIGHEST_PRICE)), 8)


def answer(
    *, period: Period, drafts: Sequence[Draft], today: date, recover: Decimal | None, growth: Decimal | None
) -> Recovery | whatif.Comparison:
    """Answer a what-if question, given the values of `GoalForm`."""
    if recover is None:
        return whatif.compare(period=period, drafts=drafts, today=today)
    return rates_for(period=period, drafts=drafts, amount=recover, growth=growth, today=today)


def _amounts(months: Sequence[Priced]) -> Counter[tuple[str, int, str]]:
    sums: Counter[tuple[str, int, str]] = Counter()
    for month in months:
        for key, line in month.costs.items():
            sums[line.resource or key.source, key.cost_centre_id, key.group or whatif.NO_GROUP] += (
                line.amount_minor
            )
    return sums


def _solve(excess: Callable[[Decimal], int], slack: int) -> Decimal:
    """Find the factor with the least excess, by secants. Tiers and allocations of money bend the line."""
    tried: dict[Decimal, int] = {Decimal(0): excess(Decimal(0))}
    if tried[Decimal(0)] > 0:
        raise whatif.BadQuestion(
            "Fees, services and the rates that have no draft bring in more than that by themselves."
        )
    last, factor = Decimal(0), Decimal(1)
    for number in range(1, _MOST_TRIES):
        tried[factor] = excess(factor)
        rise, is_near = tried[factor] - tried[last], min(map(abs, tried.values())) <= slack
        low = max(each for each in tried if tried[each] <= 0)
        high = min((each for each in tried if tried[each] > 0), default=None)
        has_risen = len(set(tried.values())) > 1
        if not tried[factor] or (is_near and has_risen and not rise):
            break
        if number >= _TRIES and (is_near or high is None):
            break
        last, factor = factor, factor - tried[factor] * (factor - last) / rise if rise else 10 * factor
        if not low < factor < (high or factor + 1):
            factor = (low + high) / 2 if high else 10 * low
    if len(set(tried.values())) == 1:
        raise whatif.BadQuestion("These rates bring in nothing: no funded usage of the period has them.")
    return min(tried, key=lambda factor: abs(tried[factor]))


def _rates_table(drafts: Sequence[Draft], tiers: Sequence[TierValue], factor: Decimal) -> Table:
    names = ["resource", *whatif.SCOPE]
    if any(isinstance(rate, StorageRate) for rate in drafts):
        names += [name for name in whatif.STORAGE_TERMS if name not in names]
    names += ["above"] if tiers else []
    rows = []
    for rate in drafts:
        scope = {name: getattr(rate, name, None) or None for name in names} | (
            {"resource": Resource(rate.resource).value}
            if isinstance(rate, Rate)
            else {"resource": STORAGE, "free": sizes.spelt(rate.free) if rate.free else None}
        )
        own = [
            (each.price, {"above": each.threshold}) for each in tiers if RateKey.by(each) == RateKey.by(rate)
        ]
        rows += [
            scope | above | {"draft": Decimal(plain(price)), "price": Decimal(plain(_scaled(price, factor)))}
            for price, above in [(rate.price, {}), *own]
        ]
    texts = [Column(name, name.replace("_", " ").capitalize()) for name in names]
    return Table(
        f"Rates, × {factor:,.4f}", [*texts, Column("draft", "Draft", 8), Column("price", "Price", 8)], rows
    )
