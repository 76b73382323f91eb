"""Prices past months under draft rates, beside what was billed. Nothing is stored."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Any

from django import forms
from django.db.models import Sum

from accounting.billing import money
from accounting.billing.closing import adjustments
from accounting.billing.models import Rate, StorageRate
from accounting.billing.models.prices import RateValue, in_force
from accounting.billing.models.storage import STORAGE, Basis, Per, StorageRateValue
from accounting.billing.models.tiers import RateKey, TierValue, factors_in_force, tiers_in_force
from accounting.billing.planning.redating import counting_start
from accounting.billing.pricing.months import Priced, Pricing
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules.checks import rate_warnings, units_in_use
from accounting.billing.rules.doubts import lost_terms
from accounting.billing.rules.naming import name_now
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY, Interval, Period, end_after
from accounting.common.tables import Column, Table, plain
from accounting.storage import sizes
from accounting.usage.groups.known_names import KnownNames
from accounting.usage.reports.columns import service_units
from accounting.usage.resources import Resource
from scheduler.filters import error_texts
from scheduler.models import Cluster

MAX_YEARS = 10
SCOPE = ("cluster", "queue", "qos", "gpu_type", "rate_class")
STORAGE_TERMS = ("per", "filesystem", "rate_class", "basis", "on_day", "free")
# What stands for the group of a cost centre's own fees and services.
NO_GROUP = "(no group)"
Draft = Rate | StorageRate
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


class DraftStorageForm(forms.ModelForm[StorageRate]):
    """The same for a draft rate of storage."""

    class Meta:
        model = StorageRate
        fields = ["price", *STORAGE_TERMS]


class Costs(Counter[str]):
    """Each group's cost, in minor units."""

    # The groups with usage that has no rate or no payer.
    uncosted: Collection[str | int] = ()

    def of(self, groups: Sequence[str]) -> int | None:
        """Return what some groups cost together, or None if that is nothing only for want of an amount."""
        total = sum(self[group] for group in groups)
        return None if not total and any(group in self.uncosted for group in groups) else total


def less(new: int | None, old: int | None) -> int | None:
    return None if new is None or old is None else new - old


def in_money(minor: Mapping[str, int | None], currency: str) -> dict[str, Decimal | None]:
    return {name: None if each is None else money.from_minor(each, currency) for name, each in minor.items()}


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


def parse_draft(text: str) -> Draft:
    """Read a draft rate from `RESOURCE=PRICE[,NAME=VALUE…]`, or raise `BadQuestion`."""
    (resource, price), *scope = (map(str.strip, part.partition("=")[::2]) for part in text.split(","))
    values = {name.lower().replace("-", "_"): value for name, value in scope}
    names = STORAGE_TERMS if resource.lower() == STORAGE else SCOPE
    if unknown := [name for name, value in values.items() if name not in names or not value]:
        raise BadQuestion(f"--rate {text}: {unknown[0]!r} is not NAME=VALUE with one of {', '.join(names)}.")
    form: forms.ModelForm[Any] = DraftRateForm(values | {"resource": resource.lower(), "price": price})
    if names == STORAGE_TERMS:
        values["per"] = values.get("per", Per.TB_MONTH).lower()
        # A bare number is in the rate's unit. The form says what is wrong with anything else.
        with suppress(KeyError, ValueError):
            values["free"] = sizes.spelt(sizes.parse(values["free"], bare=Per(values["per"]).size))
        form = DraftStorageForm({"basis": Basis.USE, **values, "price": price})
    if not form.is_valid():
        raise BadQuestion(f"--rate {text}: {' '.join(error_texts(form.errors))}")
    return form.instance


def compare(*, period: Period, drafts: Sequence[Draft], today: date) -> Comparison:
    """Compare each group's cost as billed, at today's rates and at the drafts, or raise `BadQuestion`.

    A draft replaces the stored rates of its scope for all of the period.
    """
    period, rules = past_part(period, today), Rules.current()
    draft, notes = with_drafts(rules, drafts, period), list(draft_notes(drafts, rules, period))
    tiers = last_tiers(rules, drafts, period)
    notes += [
        f"Draft rate per {each.description}: It is the list price. Its tiers keep their prices."
        for each in drafts
        if RateKey.by(each) in tiers
    ]
    return compare_rules(period=period, rules=rules, draft=draft, today=today, notes=notes)


def compare_rules(*, period: Period, rules: Rules, draft: Rules, today: date, notes: list[str]) -> Comparison:
    """Compare each group's cost in some past months as billed, and under two sets of rules."""
    months = [month.first_date for month in period.split(Interval.MONTH)]
    closed = set(adjustments.closed_months()).intersection(months)
    drafted = so_far(RememberingPricing(draft), period, today)
    current = so_far(RememberingPricing(rules), period, today) if draft != rules else drafted
    lines = adjustments.regular_lines().filter(usage_month__in=closed, prepaid=False).order_by()
    billed = Costs()
    for group, statement, total in lines.values_list("group", "statement").annotate(Sum("amount_minor")):
        billed[name_now(group, statement, rules.renames) or NO_GROUP] += total
    sums = {"billed": billed, "current": by_group(current), "draft": by_group(drafted)}
    comparable = by_group([priced for month, priced in zip(months, drafted, strict=True) if month in closed])
    seconds: dict[str, Fraction] = defaultdict(Fraction)
    units: dict[str, Fraction] = defaultdict(Fraction)
    for priced in drafted:
        for group in (who for who in priced.usage.core_seconds if isinstance(who, str)):
            seconds[group] += priced.usage.core_seconds[group]
            units[group] += priced.usage.units[group]

    def row(name: str, groups: Sequence[str]) -> dict[str, object]:
        minor = {key: amounts.of(groups) for key, amounts in sums.items()}
        minor["draft_less_billed"] = less(comparable.of(groups), minor["billed"])
        minor["draft_less_current"] = less(minor["draft"], minor["current"])
        amounts = in_money(minor, rules.currency)
        unknown = {} if closed else {"billed": None, "draft_less_billed": None}
        used = int(sum(seconds[group] for group in groups))
        weighed = service_units(sum((units[group] for group in groups), Fraction(0)))
        return {"group": name, "core_seconds": used, "units": weighed} | amounts | unknown

    groups = sorted({*seconds, *billed, *sums["current"], *sums["draft"]})
    columns = [Column("group", "Group"), Column("core_seconds", "Core-hours", 2, 3600)]
    if units_in_use() or draft.weights or any(rate.resource == Resource.UNIT for rate in draft.rates):
        columns.append(Column("units", "Service units", 1))
    columns += [Column(key, heading, money.places(rules.currency)) for key, heading in _AMOUNTS.items()]
    title = f"{period.first_date} to {period.last_date}, in {rules.currency}"
    notes = notes + [
        f"{month:%Y-%m}: {gap}" for month, priced in zip(months, drafted, strict=True) for gap in priced.gaps
    ]
    if unbilled := [f"{month:%Y-%m}" for month in months if month not in closed]:
        notes.insert(0, f"Not closed, and so not in the comparison with bills: {', '.join(unbilled)}.")
    return Comparison(Table(title, columns, [row(g, [g]) for g in groups]), row("Total", groups), notes)


def draft_notes(drafts: Sequence[Draft], rules: Rules, period: Period) -> Iterator[str]:
    """Name what a draft matches nothing by, and the terms, tiers and surcharges that it goes without."""
    tiers, factors = last_tiers(rules, drafts, period), factors_in_force(rules.surcharges, period.last_date)
    known, stored = KnownNames(), in_force(rules.storage_rates, period.last_date)
    for draft in drafts:
        warnings = rate_warnings(draft, known=known)
        for old in stored:
            if isinstance(draft, StorageRate) and old.scope == draft.scope:
                warnings += (f"It {text}." for text in lost_terms(draft, old).values())
        key = RateKey.by(draft)
        for other in tiers if key not in tiers else ():
            if key.is_within(other):
                warnings.append(f"Its usage leaves the tiers of the rate per {other.description}.")
        if factor := factors.get(draft.rate_class):
            warnings.append(
                f"It is the class's own rate, so its surcharge of × {plain(factor)} is not added."
            )
        yield from (f"Draft rate per {draft.description}: {warning}" for warning in warnings)


def last_tiers(rules: Rules, drafts: Sequence[Draft], period: Period) -> dict[RateKey, list[TierValue]]:
    """Return the tiers of a period's last day, by what they price: a stored rate, or else a draft."""
    day = period.last_date
    rates: list[Any] = [*drafts, *in_force(rules.rates, day), *in_force(rules.storage_rates, day)]
    return tiers_in_force(rules.tiers, {RateKey.by(rate): rate for rate in rates}.values(), day)


def so_far(pricing: Pricing, period: Period, today: date) -> list[Priced]:
    """Price each month. Jobs of days to come are unknown, so their storage and fees are left out too."""
    return [pricing.so_far(month, today=today) for month in period.split(Interval.MONTH)]


def past_part(period: Period, today: date) -> Period:
    if period.end_date <= period.first_date:
        raise BadQuestion("The period ends before it starts.")
    if period.first_date > today:
        raise BadQuestion("The period has not begun.")
    past = Period(period.first_date, min(period.end_date, Interval.MONTH.around(today).end_date))
    if (past.end_date - past.first_date).days > MAX_YEARS * 366:
        raise BadQuestion(f"The period can be at most {MAX_YEARS} years.")
    return past


def with_drafts(rules: Rules, drafts: Sequence[Draft], period: Period) -> Rules:
    """Return the rules with each draft in place of its scope's rates. Earlier months keep their prices."""
    scopes, tiered = [draft.scope for draft in drafts], set(map(RateKey.by, rules.tiers))
    rates: list[Any] = list(rules.rates)
    storage: list[Any] = list(rules.storage_rates)
    for number, draft in enumerate(drafts, 1):
        if scopes.count(draft.scope) > 1:
            raise BadQuestion(f"Two draft rates per {draft.description} have the same scope.")
        own = rates if isinstance(draft, Rate) else storage
        value: Any = RateValue if isinstance(draft, Rate) else StorageRateValue
        replaced = [
            rate for rate in own if rate.scope == draft.scope and rate.first_date >= period.first_date
        ]
        days: list[tuple[date, date | None]] = [(period.first_date, None)]
        if RateKey.by(draft) in tiered:
            # Tiers count from the start of their span, and a rate's first day tells which of them hold.
            start = counting_start(rules, period)
            replaced = [
                rate for rate in own if rate.scope == draft.scope and end_after(rate.last_date) > start
            ]
            days = [(rate.first_date, rate.last_date) for rate in replaced]
            days.append((min([start, *(first for first, _ in days)]) - DAY, None))
        # Lines are told apart by their rate's key, and no stored rate has a negative one.
        given: dict[str, Any] = {each.name: getattr(draft, each.name) for each in fields(value)}
        given |= {"pk": -number, "price": Decimal(draft.price)}
        own[:] = [rate for rate in own if rate not in replaced]
        own += (value(**given | {"first_date": first, "last_date": last}) for first, last in days)
    return replace(rules, rates=rates, storage_rates=storage)


def by_group(months: Sequence[Priced]) -> Costs:
    totals = Costs()
    totals.uncosted = {who for priced in months for who in priced.uncosted}
    for priced in months:
        for key, line in priced.costs.items():
            totals[key.group or NO_GROUP] += line.amount_minor
    return totals
