"""The source `manual`: the charges and credits that staff enter for a cost centre."""

from datetime import date
from fractions import Fraction

from accounting.billing.charges.base import Charged, Labels, Source
from accounting.billing.lines import Charge, LineKey
from accounting.billing.models.prices import EntryValue
from accounting.common.periods import Period


class Manual(Source):
    name = "manual"
    labels = Labels("Other charges and credits", charge_category="Adjustment", charge_frequency="One-Time")
    is_one_off = True

    @property
    def first_date(self) -> date:
        return min((entry.entry_date for entry in self.rules.manual_entries), default=date.max)

    def charges(self, days: Period, *, by_day: bool = False) -> Charged:
        entries = self.rules.manual_entries
        return Charged(
            [self._charge(each) for each in entries if days.first_date <= each.entry_date < days.end_date]
        )

    def _charge(self, entry: EntryValue) -> Charge:
        key = LineKey(
            self.name, entry.month, entry.group, item_id=entry.pk, cost_centre_id=entry.cost_centre_id
        )
        return Charge(key, entry.reason, Fraction(entry.amount))
