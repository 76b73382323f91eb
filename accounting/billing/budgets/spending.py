"""What has been spent of each budget, and when it will run out."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from decimal import ROUND_DOWN, Decimal
from fractions import Fraction
from functools import cache

from django.db.models import Min
from django.utils import timezone

from accounting.billing import adjustments, money
from accounting.billing.models import Budget, StatementLine
from accounting.billing.pricing import Lines, Pricing
from accounting.billing.rules import Rules
from accounting.usage.models import DailyUsage
from accounting.usage.periods import DAY, Interval, Period, midnight

# By unit, and by a group's name or a cost centre's id: minor units of money, or core-seconds.
_Sums = dict[str, dict[str | int | None, Fraction]]


@dataclass(frozen=True)
class Status:
    budget: Budget
    unit: str  # the currency, or "core-hours"
    limit: Decimal
    spent: Decimal
    runs_out_date: date | None  # None if it will last, or is used up already

    @property
    def left(self) -> Decimal:
        return self.limit - self.spent

    @property
    def percent(self) -> Decimal:
        """Rounded down, so that it shows a threshold only once that is reached."""
        return (100 * self.spent / self.limit).quantize(Decimal("0.1"), ROUND_DOWN)

    @property
    def at_risk(self) -> bool:
        return self.left <= 0 or self.runs_out_date is not None

    @property
    def outlook(self) -> str:
        if self.left <= 0:
            return "used up"
        return f"runs out on {self.runs_out_date}" if self.runs_out_date else "within its limit"


def statuses(budgets: Iterable[Budget], *, now: datetime) -> list[Status]:
    """In the order of `budgets`. A month that several of them cover is priced once."""
    if not (budgets := list(budgets)):
        return []
    spending = _Spending(today=timezone.localdate(now))
    currency, found = spending.pricing.rules.currency, []
    for budget in budgets:
        total = spending.of(budget)
        if budget.unit == Budget.Unit.MONEY:
            unit, spent = currency, money.from_minor(int(total), currency)
        else:
            unit, spent = "core-hours", Decimal(money.round_half_up(total / 36)).scaleb(-2)
        limit = Decimal(budget.limit)
        shown = limit.quantize(spent) if limit == limit.quantize(spent) else limit
        found.append(Status(budget, unit, shown, spent, _runs_out(budget, spent, now)))
    return found


def current(now: datetime, *, grace_days: int = 0) -> list[Budget]:
    """The budgets that have begun, and did not end more than `grace_days` ago."""
    today = timezone.localdate(now)
    budgets = Budget.objects.filter(first_date__lte=today, last_date__gte=today - grace_days * DAY)
    return list(budgets.select_related("cost_centre").prefetch_related("alerts"))


def _runs_out(budget: Budget, spent: Decimal, now: datetime) -> date | None:
    """At the average pace since its first day."""
    if not 0 < spent < budget.limit:
        return None
    elapsed = timezone.localtime(now) - midnight(budget.first_date, timezone.get_current_timezone())
    # The first hours alone would give a wild pace.
    days = int(Fraction(max(elapsed / DAY, 1)) * Fraction(budget.limit) / Fraction(spent))
    return budget.first_date + days * DAY if days <= (budget.last_date - budget.first_date).days else None


class _Spending:
    def __init__(self, *, today: date) -> None:
        self.pricing, self._today, self._sums = Pricing(Rules.current()), today, cache(self._price)
        days = [entry.entry_date for entry in self.pricing.rules.manual_entries]
        self._earliest = min([*days, DailyUsage.objects.aggregate(day=Min("date"))["day"] or today])

    def of(self, budget: Budget) -> Fraction:
        days = Period(
            max(budget.first_date, self._earliest.replace(day=1)), min(budget.last_date, self._today) + DAY
        )
        holder = budget.group or budget.cost_centre_id
        return sum(
            (self._sums(part)[budget.unit].get(holder, Fraction(0)) for part in days.split(Interval.MONTH)),
            Fraction(0),
        )

    def _price(self, days: Period) -> _Sums:
        (priced,), rules = self.pricing.period(days), self.pricing.rules
        lines: Lines = priced.lines
        if days.first_date in rules.locked_months and days == Interval.MONTH.around(days.first_date):
            lines = adjustments.billed(
                StatementLine.objects.filter(usage_month=days.first_date, manual_id=None)
            )
        lines |= self.pricing.manual_lines(
            entry for entry in rules.manual_entries if days.first_date <= entry.entry_date < days.end_date
        )
        amounts: dict[str | int | None, Fraction] = defaultdict(Fraction)
        for key, line in lines.items():
            amounts[key.group] += line.amount_minor
            amounts[key.cost_centre_id] += line.amount_minor
        seconds: list[tuple[str | int | None, Fraction]] = [
            *priced.group_core_seconds.items(),
            *priced.centre_core_seconds.items(),
        ]
        return {Budget.Unit.MONEY: amounts, Budget.Unit.CORE_HOURS: dict(seconds)}
