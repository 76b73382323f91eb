"""What has been spent of each budget, and when it will run out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from decimal import ROUND_DOWN, Decimal
from fractions import Fraction
from functools import cache
from operator import attrgetter
from typing import Literal, NamedTuple, cast

from django.db.models import QuerySet
from django.utils import timezone

from accounting.billing import money
from accounting.billing.closing import adjustments
from accounting.billing.currency import site_currency
from accounting.billing.models import Budget
from accounting.billing.pricing.present import Present
from accounting.billing.pricing.summaries import RememberingPricing, amounts_of, holder
from accounting.common.periods import DAY, Interval, Period, midnight
from accounting.usage.resources import Resource


@dataclass(frozen=True)
class Status:
    budget: Budget
    unit: str  # the currency, or "core-hours"
    limit: Decimal
    spent: Decimal
    runs_out_date: date | None  # None if it will last, or is used up already
    is_complete: bool = True  # else some of its usage has no amount, and `spent` is only the least

    @property
    def left(self) -> Decimal:
        return self.limit - self.spent

    @property
    def percent(self) -> Decimal:
        """Return the share spent, rounded down, so that it shows a threshold only once that is reached."""
        return (100 * self.spent / self.limit).quantize(Decimal("0.1"), ROUND_DOWN)

    @property
    def at_risk(self) -> bool:
        return self.left <= 0 or self.runs_out_date is not None

    @property
    def outlook(self) -> str:
        if self.left <= 0:
            return "used up"
        if not self.is_complete:
            latest = f"runs out by {self.runs_out_date}" if self.runs_out_date else "unknown"
            return f"{latest}: some of its usage has no rate or no payer"
        return f"runs out on {self.runs_out_date}" if self.runs_out_date else "within its limit"

    def shown(self, figure: Literal["limit", "spent", "left"]) -> str:
        bound = "" if self.is_complete else {"limit": "", "spent": "at least ", "left": "at most "}[figure]
        return f"{bound}{getattr(self, figure):,}"


class _Question(NamedTuple):
    """All that decides what is spent of a budget."""

    group: str
    cost_centre_id: int | None
    first_date: date
    last_date: date
    unit: str


_question = attrgetter(*_Question._fields)


def statuses(budgets: Iterable[Budget], *, now: datetime) -> list[Status]:
    """Return each budget's status, in order. A month that several of them cover is priced once."""
    if not (budgets := list(budgets)):
        return []
    local, asked = timezone.localtime(now), list(map(_question, budgets))
    # Pages ask for many choices of the running budgets, which then share one result.
    running = list(_running(today := local.date()).order_by("pk").values_list(*_Question._fields))
    asked = running if set(running).issuperset(asked) else asked
    present = Present()

    def work_out() -> dict[tuple[object, ...], tuple[Fraction, bool]]:
        spending, questions = _Spending(present.pricing, today=today), map(_Question._make, asked)
        return {tuple(each): (spending.of(each), spending.is_complete(each)) for each in questions}

    answers = present.remembered(("spending", today, asked), work_out)
    currency, found = site_currency(), []
    for budget in budgets:
        total, is_complete = answers[_question(budget)]
        if budget.unit == Budget.Unit.MONEY:
            unit, spent = currency, money.from_minor(int(total), currency)
        else:
            per_hour = (Resource.UNIT if budget.unit == Budget.Unit.UNITS else Resource.CORE).per_hour
            unit, spent = (
                budget.get_unit_display(),
                Decimal(money.round_half_up(100 * total / per_hour)).scaleb(-2),
            )
        limit = Decimal(budget.limit)
        shown = limit.quantize(spent) if limit == limit.quantize(spent) else limit
        found.append(Status(budget, unit, shown, spent, _runs_out(budget, spent, local), is_complete))
    return found


def current(now: datetime, *, grace_days: int = 0) -> list[Budget]:
    """Return the budgets that have begun, and did not end more than `grace_days` ago."""
    return list(_running(timezone.localdate(now), grace_days).select_related("cost_centre"))


def _running(today: date, grace_days: int = 0) -> QuerySet[Budget]:
    return Budget.objects.filter(first_date__lte=today, last_date__gte=today - grace_days * DAY)


def _runs_out(budget: Budget, spent: Decimal, local: datetime) -> date | None:
    """Return the day on which a budget runs out, at its average pace since its first day."""
    if not 0 < spent < budget.limit:
        return None
    elapsed = local - midnight(budget.first_date, cast(tzinfo, local.tzinfo))
    # The first hours alone would give a wild pace.
    days = int(Fraction(max(elapsed / DAY, 1)) * Fraction(budget.limit) / Fraction(spent))
    return budget.first_date + days * DAY if days <= (budget.last_date - budget.first_date).days else None


class _Spending:
    def __init__(self, pricing: RememberingPricing, *, today: date) -> None:
        self.pricing, self._today = pricing, today
        self._earliest = min(self.pricing.first_date, today).replace(day=1)
        self._parts, self._uncosted = cache(self._figures), cache(self._holders_uncosted)

    def of(self, budget: _Question) -> Fraction:
        """Return what is spent of a budget, in minor units of money, core-seconds or stored units."""
        who = holder(budget.group, budget.cost_centre_id)
        values = (part[who] for part in self._parts(self._days(budget), budget.unit) if who in part)
        return Fraction(sum(each if isinstance(each, int) else Fraction(each) for each in values))

    def is_complete(self, budget: _Question) -> bool:
        who = holder(budget.group, budget.cost_centre_id)
        return budget.unit != Budget.Unit.MONEY or who not in self._uncosted(self._days(budget))

    def _days(self, budget: _Question) -> Period:
        return Period(budget.first_date, min(budget.last_date, self._today) + DAY)

    def _months(self, days: Period) -> list[Period]:
        return list(Period(max(days.first_date, self._earliest), days.end_date).split(Interval.MONTH))

    def _holders_uncosted(self, days: Period) -> set[str]:
        months = (month for month in self._months(days) if not self._is_locked(month))
        return {who for month in months for who in self.pricing.summary(month).uncosted}

    def _is_locked(self, days: Period) -> bool:
        month = days.first_date
        return month in self.pricing.rules.locked_months and days == Interval.MONTH.around(month)

    def _figures(self, days: Period, unit: str) -> list[Mapping[str, int | str]]:
        months = self._months(days)
        if unit != Budget.Unit.MONEY:
            summaries = map(self.pricing.summary, months)
            return [each.units if unit == Budget.Unit.UNITS else each.core_seconds for each in summaries]
        return [*map(self._amounts, months), amounts_of(self.pricing.one_offs(days))]

    def _amounts(self, days: Period) -> Mapping[str, int]:
        rules, month = self.pricing.rules, days.first_date
        if self._is_locked(days) and not self.pricing.is_settled(month):
            return amounts_of(adjustments.billed_in(month, rules.renames))
        return self.pricing.summary(days).amounts
