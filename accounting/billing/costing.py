"""Prices for usage reports: today's rules, before any rounding."""

from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction

from accounting.billing import money
from accounting.billing.charges.tariffs import Tariff, Tariffs
from accounting.billing.currency import site_currency
from accounting.billing.lines import NOBODY
from accounting.billing.rules.snapshots import Rules
from accounting.usage.groups.owners import AnyOwner
from accounting.usage.reports import chart
from accounting.usage.reports.columns import Measure
from accounting.usage.reports.query import UsageQuery, UsageReport, usage_report
from accounting.usage.reports.targets import Costing, Payer
from accounting.usage.resources import COLUMNS


def priced_report(*, query: UsageQuery, now: datetime) -> UsageReport:
    """Return a usage report that can also give costs and cost centres."""
    return usage_report(query=query, now=now, costing=CurrentCosting() if query.needs_costing else None)


def heading(measure: Measure) -> str:
    return chart.heading(measure, site_currency() if measure.is_money else "")


class CurrentCosting(Costing):
    def __init__(self) -> None:
        rules = Rules.current()
        self._tariffs = Tariffs(rules)
        self.currency, self.money_places = rules.currency, money.places(rules.currency)
        self.change_dates, self.waived_runs = self._tariffs.changes, rules.waived_runs
        self.telling_bits = self._tariffs.telling_bits
        self.owner_fields = {name for row in rules.funding for name in row.PARTS if getattr(row, name)}
        self._prices: dict[tuple[object, ...], list[tuple[Fraction, list[Decimal] | None]]] = {}

    def terms(self, owner: AnyOwner, day: date) -> tuple[object, ...]:
        """Return all that decides an owner's prices. Groups that differ only in their payers share that."""
        shares, centres = self._tariffs.shares_of(owner, day), self._tariffs.payers.centres
        classes = tuple((centres[pk].rate_class, percent) for pk, percent in shares)
        return owner.cluster_id, owner.queue, owner.qos, owner.gpu_type, day, classes

    def payers(self, owner: AnyOwner, outcome: str, held: int, day: date) -> list[Payer]:
        shares, centres = self._tariffs.shares_of(owner, day), self._tariffs.payers.centres
        case = self.terms(owner, day), outcome, held
        if case not in self._prices:
            self._prices[case] = _prices(self._tariffs.of(owner, outcome, held, day))
        codes = [*(centres[pk].code for pk, _ in shares), ""]
        return [Payer(code, *part) for code, part in zip(codes, self._prices[case], strict=False)]


def _prices(tariff: Tariff) -> list[tuple[Fraction, list[Decimal] | None]]:
    """Return each share with its prices, and last any share that nobody funds."""
    shares = {centre: Fraction(percent) / 100 for centre, percent in tariff.shares}
    shares[NOBODY] = 1 - sum(shares.values(), Fraction(0))
    prices: dict[int, list[Decimal]] = {}
    for amount in tariff.price([1] * len(COLUMNS), unfunded=True):
        row = prices.setdefault(amount.key.cost_centre_id, [Decimal(0)] * len(COLUMNS))
        row[amount.column] += money.as_decimal(amount.money)
    return [(share, prices.get(centre)) for centre, share in shares.items() if share > 0]
