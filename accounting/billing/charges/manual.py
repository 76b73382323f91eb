"""The source `manual`: the charges and credits that staff enter for a cost centre."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from fractions import Fraction

from accounting.billing.charges.base import Charged, Labels, Source
from accounting.billing.lines import Accruals, Charge, LineKey
from accounting.billing.models import ManualEntry, StatementLine
from accounting.billing.models.prices import EntryValue
from accounting.common.periods import Interval, Period


@dataclass(frozen=True, kw_only=True)
class _Entries(Charged):
    # The dates of the charges to cost centres that have prepaid. Nothing else can cover one.
    dates: Mapping[LineKey, date]

    def accruals(self, funded: Iterable[Charge], days: Period) -> Accruals:
        spread = (
            each._replace(days=Interval.DAY.around(self.dates[each.key]))
            for each in funded
            if each.key in self.dates
        )
        return super().accruals(spread, days)


class Manual(Source):
    name = "manual"
    labels = Labels("Other charges and credits", charge_category="Adjustment", charge_frequency="One-Time")
    is_one_off, kind, rule = True, StatementLine.Kind.MANUAL, ManualEntry

    @property
    def first_date(self) -> date:
        return min((entry.entry_date for entry in self.rules.manual_entries), default=date.max)

    def charges(self, days: Period, *, by_day: bool = False) -> Charged:
        entries = self.rules.manual_entries
        own = {
            self._charge(each): each.entry_date
            for each in entries
            if days.first_date <= each.entry_date < days.end_date
        }
        prepaying = self.rules.prepaying
        return _Entries(
            list(own), dates={each.key: own[each] for each in own if each.key.cost_centre_id in prepaying}
        )

    def _charge(self, entry: EntryValue) -> Charge:
        key = LineKey(
            self.name, entry.month, entry.group, item_id=entry.pk, cost_centre_id=entry.cost_centre_id
        )
        return Charge(key, entry.reason, Fraction(entry.amount))
