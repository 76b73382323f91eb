"""Prices past months under draft rates, beside what was billed. Nothing is stored."""

import copy
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from fractions import Fraction
from typing import Any

from django import forms
from django.db.models import Sum

from accounting.billing import adjustments, money, obstacles
from accounting.billing.models import Rate, StatementLine
from accounting.billing.pricing import Priced, Pricing
from accounting.billing.rules import Rules
from accounting.usage.periods import Interval, Period
from accounting.usage.tables import Column, Table
from scheduler.models import Cluster

MAX_YEARS = 10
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
    totals: dict[str, Any]
    notes: list[str]


def parse_span(*, period: str, until: str = "") -> Period:
    """Whole months, since those are what was billed."""
    try:
        return Period(Period.parse(period).first_date, Period.parse(until or period).end_date)
    except ValueError as error:
        raise BadQuestion(error) from None


def compare(*, period: Period, drafts: Sequence[Rate], today: date) -> Comparison:
    """Each draft replaces the stored rates of its scope for all of the period. Raises `BadQuestion`."""
    period, rules = _past_part(period, today), Rules.current()
    months = [month.first_date for month in period.split(Interval.MONTH)]
    closed = set(adjustments.closed_months()).intersection(months)
    drafted = Pricing(_with_drafts(rules, drafts, period)).period(period)
    current = Pricing(rules).period(period) if drafts else drafted
    lines = StatementLine.objects.filter(usage_month__in=closed, manual_id=None).order_by()
    billed = Counter(dict(lines.values_list("group").annotate(total=Sum("amount_minor"))))
    sums = {"billed": billed, "current": _by_group(current), "draft": _by_group(drafted)}
    comparable = _by_group([priced for month, priced in zip(months, drafted, strict=True) if month in closed])
    seconds: dict[str, Fraction] = defaultdict(Fraction)
    for priced in drafted:
        for group, used in priced.group_core_seconds.items():
            seconds[group] += used

    def row(name: str, groups: Sequence[str]) -> dict[str, Any]:
        minor = {key: sum(amounts[group] for group in groups) for key, amounts in sums.items()}
        minor["draft_less_billed"] = sum(comparable[group] for group in groups) - minor["billed"]
        minor["draft_less_current"] = minor["draft"] - minor["current"]
        amounts = {key: money.from_minor(units, rules.currency) for key, units in minor.items()}
        unknown = {} if closed else {"billed": None, "draft_less_billed": None}
        used = int(sum(seconds[group] for group in groups))
        return {"group": name, "core_seconds": used} | amounts | unknown

    groups = sorted({*seconds, *billed})
    columns = [Column("group", "Group"), Column("core_seconds", "Core-hours", 2, 3600)]
    columns += [Column(key, heading, money.places(rules.currency)) for key, heading in _AMOUNTS.items()]
    title = f"{period.first_date} to {period.last_date}, in {rules.currency}"
    notes = [
        f"{month:%Y-%m}: {gap}"
        for month, priced in zip(months, drafted, strict=True)
        for gap in obstacles.gaps(priced.proof)
    ]
    if unbilled := [f"{month:%Y-%m}" for month in months if month not in closed]:
        notes.insert(0, f"Not closed, and so not in the comparison with bills: {', '.join(unbilled)}.")
    return Comparison(Table(title, columns, [row(g, [g]) for g in groups]), row("Total", groups), notes)


def _past_part(period: Period, today: date) -> Period:
    if period.end_date <= period.first_date:
        raise BadQuestion("The period ends before it starts.")
    if period.first_date > today:
        raise BadQuestion("The period has not begun.")
    past = Period(period.first_date, min(period.end_date, Interval.MONTH.around(today).end_date))
    if (past.end_date - past.first_date).days > MAX_YEARS * 366:
        raise BadQuestion(f"The period can be at most {MAX_YEARS} years.")
    return past


def _with_drafts(rules: Rules, drafts: Sequence[Rate], period: Period) -> Rules:
    scopes = [draft.scope for draft in drafts]
    rates = [rate for rate in rules.rates if rate.scope not in scopes]
    for number, draft in enumerate(drafts, 1):
        if scopes.count(draft.scope) > 1:
            raise BadQuestion(f"Two draft rates per {draft.description} have the same scope.")
        rate = copy.copy(draft)
        # Lines are told apart by their rate's key, and no stored rate has a negative one.
        rate.pk, rate.first_date, rate.last_date = -number, period.first_date, None
        rates.append(rate)
    return replace(rules, rates=rates)


def _by_group(months: Sequence[Priced]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for priced in months:
        for line in priced.lines.values():
            totals[line.group] += line.amount_minor
    return totals
