"""Gives usage reports their costs and cost centres, under today's rules and before any rounding."""

from datetime import date
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Any

from accounting.billing import money
from accounting.billing.rules import Rules
from accounting.billing.tariffs import COLUMNS, Tariff, Tariffs
from accounting.usage.reports.costing import Costing, Payer


class CurrentCosting(Costing):
    def __init__(self) -> None:
        rules = Rules.current()
        self._tariffs, self._rates = Tariffs(rules), {rate.pk: rate for rate in rules.rates}
        self.money_places = money.places(rules.currency)
        self.change_dates, self.waived_runs = self._tariffs.changes, rules.waived_runs
        self._payers = cache(self._work_out)

    def payers(self, owner: Any, outcome: str, day: date) -> list[Payer]:
        return self._payers(self._tariffs.of(owner, outcome, day))

    def _work_out(self, tariff: Tariff) -> list[Payer]:
        shares = {centre: Fraction(percent) / 100 for centre, percent in tariff.shares}
        shares[0] = 1 - sum(shares.values(), Fraction(0))
        prices: dict[int, list[Decimal]] = {}
        for key, column, hours in (*tariff.bookings, *tariff.unfunded):
            price = self._rates[key.rate_id or 0].price * hours.numerator / hours.denominator
            prices.setdefault(key.cost_centre_id, [Decimal(0)] * len(COLUMNS))[column] += price
        codes = {centre: self._tariffs.centres[centre].code if centre else "" for centre in shares}
        return [
            Payer(codes[centre], share, prices.get(centre)) for centre, share in shares.items() if share > 0
        ]
