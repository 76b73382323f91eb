"""Prices past months under draft rates, beside what was billed. Nothing is stored."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from fractions import Fraction

from django import forms
from django.db.models import Sum

from accounting.billing import money
from accounting.billing.closing import adjustments
from accounting.billing.models import Rate
from accounting.billing.models.prices import RateValue
from accounting.billing.pricing.months import Priced, Pricing
from accounting.billing.rules.checks import rate_warnings, units_in_use
from accounting.billing.rules.naming import name_now
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval, Period
from accounting.common.tables import Column, Table
from accounting.usage.groups.known_names import KnownNames
from accounting.usage.reports.columns import service_units
from accounting.usage.resources import Resource
from scheduler.filters import error_texts
from scheduler.models import Cluster

MAX_YEARS = 10
SCOPE = ("cluster", "queue", "qos", "gpu_type", "rate_class")
_AMOUNTS = {
    "billed": "Billed",
    "current": "Today's rates",
    "draft": "Draft rates",
    "draft_less_billed": "Draft − billed",
    "draft_less_current": "Draft − today's",
}


class BadQuestion(ValueError):
    pass


class DraftRateForm(forms.ModelForm[Rate]):
    """Checks a draft rate, for the page and the command. It is never saved."""

    cluster = forms.ModelChoiceField(
        Cluster.objects.all(), to_field_name="name", required=False, empty_label="any"
    )

    class Meta:
        model = Rate
        fields = ["price", "resource", "cluster", "queue", "qos", "gpu_type", "rate_class"]


@dataclass
class Comparison:
    table: Table
    totals: dict[str, object]
    notes: list[str]

    def as_data(self) -> dict[str, object]:
        """Return the comparison as JSON values, with decimals as strings."""
        *rows, totals = (
            {key: str(value) if isinstance(value, Decimal) else value for key, value in row.items()}
            for row in (*self.table.rows, self.totals)
        )
        return {"rows": rows, "totals": totals, "notes": self.notes}


def parse_span(*, period: str, until: str = "") -> Period:
    """Return the months from `period` to the end of `until`. They must be whole, as billing is by month."""
    try:
        return Period(Period.parse(period).first_date, Period.parse(until or period).end_date)
    except ValueError as error:
        raise BadQuestion(error) from None


def parse_draft(text: str) -> Rate:
    """Read a draft rate from `RESOURCE=PRICE[,NAME=VALUE…]`, or raise `BadQuestion`."""
    (resource, price), *scope = (map(str.strip, part.partition("=")[::2]) for part in text.split(","))
    values = {name.lower().replace("-", "_"): value for name, value in scope}
    if unknown := [name for name, value in values.items() if name not in SCOPE or not value]:
        raise BadQuestion(f"--rate {text}: {unknown[0]!r} is not NAME=VALUE with one of {', '.join(SCOPE)}.")
    form = DraftRateForm(values | {"resource": resource.lower(), "price": price})
    if not form.is_valid():
        raise BadQuestion(f"--rate {text}: {' '.join(error_texts(form.errors))}")
    return form.instance


def compare(*, period: Period, drafts: Sequence[Rate], today: date) -> Comparison:
    """Compare each group's cost as billed, at today's rates and at the drafts, or raise `BadQuestion`.

    A draft replaces the stored rates of its scope for all of the period.
    """
    period, rules = past_part(period, today), Rules.current()
    months = [month.first_date for month in period.split(Interval.MONTH)]
    closed = set(adjustments.closed_months()).intersection(months)
    drafted = Pricing(with_drafts(rules, drafts, period)).period(period)
    current = Pricing(rules).period(period) if drafts else drafted
    lines = adjustments.regular_lines().filter(usage_month__in=closed, prepaid=False).order_by()
    billed: Counter[str] = Counter()
    for group, statement, total in lines.values_list("group", "statement").annotate(Sum("amount_minor")):
        billed[name_now(group, statement, rules.renames)] += total
    sums = {"billed": billed, "current": _by_group(current), "draft": _by_group(drafted)}
    comparable = _by_group([priced for month, priced in zip(months, drafted, strict=True) if month in closed])
    seconds: dict[str, Fraction] = defaultdict(Fraction)
    units: dict[str, Fraction] = defaultdict(Fraction)
    for priced in drafted:
        for group in (who for who in priced.usage.core_seconds if isinstance(who, str)):
            seconds[group] += priced.usage.core_seconds[group]
            units[group] += priced.usage.units[group]

    def row(name: str, groups: Sequence[str]) -> dict[str, object]:
        minor = {key: sum(amounts[group] for group in groups) for key, amounts in sums.items()}
        minor["draft_less_billed"] = sum(comparable[group] for group in groups) - minor["billed"]
        minor["draft_less_current"] = minor["draft"] - minor["current"]
        amounts = {key: money.from_minor(amount, rules.currency) for key, amount in minor.items()}
        unknown = {} if closed else {"billed": None, "draft_less_billed": None}
        used = int(sum(seconds[group] for group in groups))
        weighed = service_units(sum((units[group] for group in groups), Fraction(0)))
        return {"group": name, "core_seconds": used, "units": weighed} | amounts | unknown

    groups = sorted({*seconds, *billed, *sums["draft"]})
    columns = [Column("group", "Group"), Column("core_seconds", "Core-hours", 2, 3600)]
    if units_in_use() or any(draft.resource == Resource.UNIT for draft in drafts):
        columns.append(Column("units", "Service units", 1))
    columns += [Column(key, heading, money.places(rules.currency)) for key, heading in _AMOUNTS.items()]
    title = f"{period.first_date} to {period.last_date}, in {rules.currency}"
    known = KnownNames()
    notes = [
        f"Draft rate per {draft.description}: {warning}"
        for draft in drafts
        for warning in rate_warnings(draft, known=known)
    ]
    notes += [
        f"{month:%Y-%m}: {gap}" for month, priced in zip(months, drafted, strict=True) for gap in priced.gaps
    ]
    if unbilled := [f"{month:%Y-%m}" for month in months if month not in closed]:
        notes.insert(0, f"Not closed, and so not in the comparison with bills: {', '.join(unbilled)}.")
    return Comparison(Table(title, columns, [row(g, [g]) for g in groups]), row("Total", groups), notes)


def past_part(period: Period, today: date) -> Period:
    if period.end_date <= period.first_date:
        raise BadQuestion("The period ends before it starts.")
    if period.first_date > today:
        raise BadQuestion("The period has not begun.")
    past = Period(period.first_date, min(period.end_date, Interval.MONTH.around(today).end_date))
    if (past.end_date - past.first_date).days > MAX_YEARS * 366:
        raise BadQuestion(f"The period can be at most {MAX_YEARS} years.")
    return past


def with_drafts(rules: Rules, drafts: Sequence[Rate], period: Period) -> Rules:
    scopes = [draft.scope for draft in drafts]
    rates = [rate for rate in rules.rates if rate.scope not in scopes]
    for number, draft in enumerate(drafts, 1):
        if scopes.count(draft.scope) > 1:
            raise BadQuestion(f"Two draft rates per {draft.description} have the same scope.")
        # Lines are told apart by their rate's key, and no stored rate has a negative one.
        price, first = Decimal(draft.price), period.first_date
        rates.append(RateValue(pk=-number, price=price, first_date=first, last_date=None, **draft.scope))
    return replace(rules, rates=rates)


def _by_group(months: Sequence[Priced]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for priced in months:
        for key, line in priced.costs.items():
            totals[key.group] += line.amount_minor
    return totals
