"""The sources `fee`, which recurs, and `service`, which is a quantity at a price on one day."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from fractions import Fraction

from accounting.billing.charges.base import Charged, Labels, Source
from accounting.billing.lines import NOBODY, Charge, LineKey
from accounting.billing.models import StatementLine
from accounting.billing.models.fees import Every
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval, Period, end_after
from accounting.storage import sizes

_LABELS = Labels(
    "Fees and services",
    charge_category="Purchase",
    charge_frequency="Recurring",
    posting="Fees and services",
    revenue="fees_revenue_code",
    service=("Other", "Other (Other)", "Fees and services"),
    units={Every.MONTH: "Months", Every.YEAR: "Years", "": "Units"},
)


class _Owed(Source):
    """Charges to a group, which its funding splits, or to one cost centre."""

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self._ends = {centre.pk: end_after(centre.last_date) for centre in rules.centres}

    def _parts(self, key: LineKey, first: date, end: date) -> Iterator[tuple[LineKey, Period]]:
        """Yield a key with its days. Those after its cost centre's end have nobody to pay for them."""
        until = self._ends.get(key.cost_centre_id, date.max)
        if first < min(end, until):
            yield key, Period(first, min(end, until))
        if max(first, until) < end:
            yield key._replace(cost_centre_id=NOBODY), Period(max(first, until), end)


class Fees(_Owed):
    name, kind = "fee", StatementLine.Kind.FEE
    labels = _LABELS._replace(note="A fee is in proportion by days, and a month is a twelfth of a year.")

    @property
    def first_date(self) -> date:
        return min((first for _, _, _, _, first, _ in self._fees(date.min)), default=date.max)

    def charges(self, days: Period, *, by_day: bool = False) -> Charged:
        month, found = Interval.MONTH.around(days.first_date), []
        for whole, description, price, per, first, last in self._fees(month.first_date):
            for key, own in self._parts(
                whole, max(first, days.first_date), min(end_after(last), days.end_date)
            ):
                quantity = Fraction(own.length, month.length * (12 if per == Every.YEAR else 1))
                found.append(
                    Charge(key, description, quantity * Fraction(price), own, quantity, price, unit=per)
                )
        return Charged(found)

    def _fees(self, month: date) -> Iterator[tuple[LineKey, str, Decimal, str, date, date | None]]:
        """Yield each fee, and that of each bought space, whose allocation takes the place of a rate."""
        for fee in self.rules.fees:
            key = LineKey(
                self.name, month, fee.group, item_id=fee.pk, cost_centre_id=fee.cost_centre_id or NOBODY
            )
            yield key, fee.description, fee.amount, fee.per, fee.first_date, fee.last_date
        for space in self.rules.storage_allocations:
            if space.fee:
                where = f" on {space.filesystem}" if space.filesystem else ""
                text = f"{sizes.spelt(space.size)} of storage{where}" + (
                    f" ({space.reason})" if space.reason else ""
                )
                key = LineKey(self.name, month, space.group, rate_id=space.pk)
                yield key, text, space.fee, space.per, space.first_date, space.last_date


class Services(_Owed):
    name, kind = "service", StatementLine.Kind.SERVICE
    labels = _LABELS._replace(charge_frequency="One-Time")

    @property
    def first_date(self) -> date:
        return min((each.entry_date for each in self.rules.services), default=date.max)

    def charges(self, days: Period, *, by_day: bool = False) -> Charged:
        month, found = days.first_date.replace(day=1), list[Charge]()
        for each in (
            each for each in self.rules.services if days.first_date <= each.entry_date < days.end_date
        ):
            payer, quantity = each.cost_centre_id or NOBODY, Fraction(each.quantity)
            whole = LineKey(self.name, month, each.group, item_id=each.pk, cost_centre_id=payer)
            amount = quantity * Fraction(each.price)
            found += (
                Charge(key, each.description, amount, own, quantity, each.price, takes_surcharge=True)
                for key, own in self._parts(whole, each.entry_date, end_after(each.entry_date))
            )
        return Charged(found)
