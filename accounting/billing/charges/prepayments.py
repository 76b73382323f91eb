"""The source `prepayment`: what a cost centre pays in advance, billed in the month of its first day."""

from datetime import date
from fractions import Fraction

from accounting.billing.charges.base import Charged, Labels, Source
from accounting.billing.lines import NOBODY, Charge, LineKey
from accounting.billing.models import Allocation, StatementLine
from accounting.billing.models.allocations import AllocationValue
from accounting.common.periods import Period


class Prepayments(Source):
    name = "prepayment"
    labels = Labels(
        "Prepayments", charge_category="Purchase", charge_frequency="One-Time", posting="Prepayment"
    )
    is_one_off, kind, rule = True, StatementLine.Kind.PREPAYMENT, Allocation

    @property
    def first_date(self) -> date:
        return min((each.first_date for each in self.rules.allocations if each.prepaid), default=date.max)

    def charges(self, days: Period, *, by_day: bool = False) -> Charged:
        paid = (each for each in self.rules.allocations if each.prepaid)
        return Charged(
            [self._charge(each) for each in paid if days.first_date <= each.first_date < days.end_date]
        )

    def _charge(self, given: AllocationValue) -> Charge:
        month, payer = given.first_date.replace(day=1), given.cost_centre_id or NOBODY
        key = LineKey(self.name, month, "", item_id=given.pk, cost_centre_id=payer, prepaid=True)
        return Charge(key, given.title, Fraction(given.amount))
