"""Statement lines in the FinOps Open Cost and Usage Specification (FOCUS), version 1.2."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, date, timedelta

from django.utils import timezone

from accounting.billing import money
from accounting.billing.charges import SOURCES, revenue_labels
from accounting.billing.charges.manual import Manual
from accounting.billing.charges.prepayments import Prepayments
from accounting.billing.charges.settlements import Lapses
from accounting.billing.closing.adjustments import key_of
from accounting.billing.closing.issuing import Draft
from accounting.billing.exports.sheets import table_of
from accounting.billing.lines import LineKey
from accounting.billing.models import Statement, StatementLine
from accounting.common.periods import Interval, midnight
from accounting.common.tables import Column, Table, plain

_COLUMNS = """
    BilledCost BillingAccountId BillingAccountName BillingCurrency BillingPeriodEnd BillingPeriodStart
    ChargeCategory ChargeClass ChargeDescription ChargeFrequency ChargePeriodEnd ChargePeriodStart
    ConsumedQuantity ConsumedUnit ContractedCost ContractedUnitPrice EffectiveCost InvoiceId InvoiceIssuerName
    ListCost ListUnitPrice PricingQuantity PricingUnit ProviderName PublisherName ResourceId ResourceName
    ServiceCategory ServiceName ServiceSubcategory SkuId SkuMeter SkuPriceDetails SkuPriceId
    SubAccountId SubAccountName x_LineKind x_LineNumber x_OrderReference
"""


def table(drafts: list[Draft]) -> Table:
    columns = [
        Column(name, name, 0 if name.endswith(("Cost", "Price", "Quantity", "Number")) else None)
        for name in _COLUMNS.split()
    ]
    return table_of("FOCUS", columns, (row for draft in drafts for row in _rows(draft)))


def _rows(draft: Draft) -> Iterator[dict[str, object]]:
    """Yield a row for each line, but take what a prepayment pays off the billed cost of the covered row."""
    statement, account = draft.statement, _account(draft.statement)
    keys = [key_of(line, statement.cost_centre_id) for line in draft.lines]
    present = set(keys)
    paid: Counter[LineKey] = Counter()
    own = []
    for key, line in zip(keys, draft.lines, strict=True):
        if line.prepaid and line.is_credit and key.credited in present:
            paid[key.credited] += line.amount_minor
        else:
            own.append((key, line))
    for key, line in own:
        charge = _charge(line, draft)
        costs = {
            "BilledCost": money.from_minor(line.amount_minor + paid[key], line.currency),
            # A prepayment takes effect in the rows that it pays for.
            "EffectiveCost": money.from_minor(0 if line.prepaid else line.amount_minor, line.currency),
        }
        yield account | charge | costs | _prices(line, charge)


def _account(statement: Statement) -> dict[str, object]:
    issuer = statement.issuer_name or "Computing centre"
    return {
        "BillingAccountId": statement.code,
        "BillingAccountName": statement.name or statement.code,
        "BillingCurrency": statement.currency,
        "BillingPeriodStart": _instant(statement.month),
        "BillingPeriodEnd": _instant(Interval.MONTH.around(statement.month).end_date),
        "InvoiceId": statement.number if statement.pk else None,
        **dict.fromkeys(("InvoiceIssuerName", "ProviderName", "PublisherName"), issuer),
        "x_OrderReference": statement.order_reference,
    }


def _category(line: StatementLine) -> str:
    if line.prepaid and not line.is_credit:
        return Prepayments.labels.charge_category
    if line.discount and line.amount > 0 and line.kind == StatementLine.Kind.DISCOUNT:
        return "Adjustment"
    is_given = line.discount or (
        not line.prepaid if line.is_credit else line.source == Manual.name and line.amount < 0
    )
    return "Credit" if is_given else SOURCES[line.source].labels.charge_category


def _charge(line: StatementLine, draft: Draft) -> dict[str, object]:
    labels = SOURCES[line.source].labels
    last_date = line.days[1] or Interval.MONTH.around(line.usage_month).last_date
    return {
        "ChargeCategory": _category(line),
        # That is every adjustment, and a manual entry for a month that was billed before.
        "ChargeClass": "Correction"
        if line.usage_month < draft.statement.month or draft.is_correction
        else None,
        "ChargeDescription": line.item,
        "ChargeFrequency": labels.charge_frequency,
        "ChargePeriodStart": _instant(line.days[0] or line.usage_month),
        "ChargePeriodEnd": _instant(last_date + timedelta(days=1)),
        **dict.fromkeys(("ResourceId", "ResourceName"), line.cluster_name or line.filesystem),
        **dict(
            zip(
                ("ServiceCategory", "ServiceSubcategory", "ServiceName"),
                revenue_labels(line).service,
                strict=True,
            )
        ),
        "SubAccountId": line.group,
        "SubAccountName": line.group,
        "x_LineKind": str(line.kind),
        "x_LineNumber": line.position,
    }


def _prices(line: StatementLine, charge: Mapping[str, object]) -> dict[str, object]:
    # A change in how a charge is paid leaves its price as it was.
    listed = money.from_minor(0, line.currency) if line.prepaid and line.is_credit else line.amount
    prices: dict[str, object] = {"ListCost": listed, "ContractedCost": listed}
    measured = ("Pricing", "Consumed") if charge["ChargeCategory"] == "Usage" else ("Pricing",)
    if line.source in (Prepayments.name, Lapses.name) and not charge["ChargeClass"]:
        # FOCUS wants a quantity and a price for every purchase, and for all usage.
        return prices | {
            "SkuId": line.source,
            "SkuPriceId": f"{line.source}-{line.item_id}-{plain(listed)}",
            **dict.fromkeys(("ListUnitPrice", "ContractedUnitPrice"), listed),
            **{f"{each}Quantity": 1 for each in measured},
            **{f"{each}Unit": "Units" for each in measured},
        }
    if line.quantity is None or line.price is None or line.is_credit:
        return prices
    cost, price, sku = line.price * line.quantity, plain(line.price), line.resource or line.source
    unit = SOURCES[line.source].labels.units[line.unit or line.resource]
    # A corrected price changes the amount and not the hours. A correction may leave both out.
    if line.kind == StatementLine.Kind.ADJUSTMENT and abs(cost - line.amount) > money.from_minor(
        2, line.currency
    ):
        return prices | {"SkuId": sku}
    return {
        # These must equal price × quantity, so they are not rounded.
        **dict.fromkeys(prices, plain(cost)),
        "SkuId": sku,
        # A rate can be corrected, but one id may have only one price.
        "SkuPriceId": "-".join(map(str, filter(None, (sku, line.rate_id or line.item_id, line.unit, price)))),
        **dict.fromkeys(("ListUnitPrice", "ContractedUnitPrice"), price),
        **{f"{each}Quantity": plain(line.quantity) for each in measured},
        **{f"{each}Unit": unit for each in measured},
    }


def _instant(day: date) -> str:
    return f"{midnight(day, timezone.get_default_timezone()).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
