"""Synthetic rates, weights, funding, allocations and budgets for the example, and its closed months."""

import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial

from django.db import transaction
from django.db.models import Sum
from django.utils import timezone

from accounting.billing.changes.applying import Change, apply
from accounting.billing.closing import close_month
from accounting.billing.models import Budget, CostCentre, Funding, ManualEntry, Rate, Waiver
from accounting.billing.operations import allocate
from accounting.billing.policies.examples import example
from accounting.billing.policies.replaying import Draft
from accounting.common.periods import Interval, Period, midnight
from accounting.example.storage import price_storage
from accounting.usage.groups.grouping import counted_between
from accounting.usage.models import DailyUsage, Owner, Run, Weight

_DEPARTMENTS = ("Natural Sciences", "Engineering", "Life Sciences")
_PARTNER = "09000"
_OWN_RULES = """
[issuer]
name = "Synthetic Computing Centre"
address = "1 Example Road\\nExample Town"
email = "billing@example.org"
revenue_code = "4400"
storage_revenue_code = "4410"
fees_revenue_code = "4420"
deferred_code = "2400"

[[rates]]
from = {raised}
resource = "unit"
price = 0.015

[[surcharges]]
from = {first_date}
class = "external"
factor = 2.5

[[weights]]
from = {first_date}
cluster = "synthetic-gpu"
core = 1
gpu = 32
combine = "max"
"""


def bill_example(*, first_date: date, now: datetime) -> None:
    """Enter the rules, and close every finished month but the last, which is left for the reader."""
    months = list(Period(first_date, timezone.localdate(now).replace(day=1)).split(Interval.MONTH))
    with transaction.atomic():
        _set_prices(first_date, raised=months[6].first_date)
        price_storage(first_date)
        centres = _fund_groups(first_date)
        _set_budgets(now)
        _allocate(first_date, now)
    for month in months[:-1]:
        if month == months[-2]:
            _correct_something(earlier=months[-3], month=month, centre=centres[0])
        closed_at = midnight(month.end_date, timezone.get_default_timezone()) + timedelta(days=2, hours=9)
        close_month(month=month, now=closed_at, closed_by="example")


def _set_prices(first_date: date, *, raised: date) -> None:
    """Take one of the shipped price lists as a centre would: with its own days, and more of its own."""
    listed = re.sub(r"^from = .*", f"from = {first_date}", example("spend-tiers"), flags=re.MULTILINE)
    text = listed + _OWN_RULES.format(first_date=first_date, raised=raised)
    apply(
        Change([Rate, Weight], lambda: Draft.stored(text.encode(), "spend-tiers.toml", prune=False)),
        follow_up=False,
    )


def _allocate(first_date: date, now: datetime) -> None:
    """Add a free tier, a prepayment, and awards for the two largest groups, of which one will run out."""
    last_date = Interval.MONTH.around(now.date() + timedelta(days=120)).last_date
    for_the_year = partial(allocate, first_date=first_date, last_date=last_date)
    allocate(
        every_group=True, amount=2000, every="month", first_date=first_date, reason="Synthetic free tier"
    )
    for_the_year(cost_centre=_PARTNER, unit="money", amount=2500, prepaid=True, reason="Synthetic order")
    for group, hours in _allowances(1.6, 0.5, since=date.min):
        for_the_year(group=group, amount=hours, reason="Synthetic award")


def _allowances(*headrooms: float, since: date) -> Iterator[tuple[str, int]]:
    """Yield the largest groups, each with its core-hours times a headroom, to the nearest thousand."""
    days = DailyUsage.objects.filter(date__gte=since)
    used = days.values_list("owner__default_group").annotate(seconds=Sum("core_seconds"))
    for (group, seconds), headroom in zip(used.order_by("-seconds"), headrooms, strict=False):
        yield group, int(round(int(seconds) * headroom / 3600, -3))


def _fund_groups(first_date: date) -> list[CostCentre]:
    groups = sorted(set(Owner.objects.values_list("default_group", flat=True)))
    centres = [
        CostCentre.objects.create(
            code=f"0{4100 + 10 * index}",
            name=f"Synthetic {group} fund",
            department=_DEPARTMENTS[index % len(_DEPARTMENTS)],
            address=f"Building {index + 1}\nExample Town",
            ledger_code="6300",
        )
        for index, group in enumerate(groups)
    ]
    partner = CostCentre.objects.create(
        code=_PARTNER,
        name="Synthetic industry partner",
        rate_class="external",
        order_reference="PO-0001",
        ledger_code="1200",
    )
    for group, centre in zip(groups, centres, strict=True):
        shares = {centre: 70, partner: 30} if centre is centres[0] else {centre: 100}
        for payer, share in shares.items():
            Funding.objects.create(group=group, cost_centre=payer, share=share, first_date=first_date)
    return centres


def _set_budgets(now: datetime) -> None:
    """Give the three largest groups a budget each, of which one will run out."""
    today = timezone.localdate(now)
    first = (today - timedelta(days=180)).replace(day=1)
    last = Interval.MONTH.around(today + timedelta(days=90)).last_date
    for group, limit in _allowances(1.15, 2, 2.5, since=first):
        Budget.objects.create(
            group=group, unit=Budget.Unit.CORE_HOURS, limit=Decimal(limit), first_date=first, last_date=last
        )


def _correct_something(*, earlier: Period, month: Period, centre: CostCentre) -> None:
    """Give the last closed month an adjustment and a credit."""
    ended = counted_between(earlier.first_date, earlier.end_date, timezone.get_default_timezone())
    for run in Run.objects.filter(ended, outcome="failed").order_by("-cores", "-elapsed")[:1]:
        Waiver.objects.create(run=run, reason="Synthetic: the file system was down.")
    ManualEntry.objects.create(
        cost_centre=centre,
        entry_date=month.first_date,
        amount=-50,
        reason="Synthetic: credit for testing new nodes",
    )
