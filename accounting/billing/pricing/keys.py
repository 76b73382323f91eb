"""A digest of all that a month's pricing depends on. While it stays the same, so does the result."""

import hashlib
from functools import cache

from accounting.billing.allocations import pots
from accounting.billing.charges.usage import Source
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY, Period
from accounting.usage import stamps

# Raise it when a correction changes what the same usage and rules come to.
_PRICING_VERSION = 2


class MonthKeys:
    def __init__(self, rules: Rules, source: Source) -> None:
        self._rules, self._source, self.stamps = rules, source, stamps.current()
        self._rows = sorted(rules.dated_texts())
        self.of = cache(self._work_out)

    def _work_out(self, days: Period) -> str:
        """For days of one month. It includes the key of the days before, if a balance carries over."""
        rules, first, month = self._rules, days.first_date, days.first_date.replace(day=1)
        valid = b"".join(
            text for begins, ends, text in self._rows if begins < days.end_date and ends >= month
        )
        carries = first > self._source.first_date and pots.carry_into(rules.allocations, first)
        return stamps.key_of(
            *(_PRICING_VERSION, days, self.stamps.get(month), rules.currency, rules.zone),
            *rules.undated(),
            hashlib.sha256(valid).digest(),
            sorted(use for use in self._source.waived(days) if any(use.amounts)),
            carries and self.of(Period((first - DAY).replace(day=1), first)),
        )
