"""Statement lines in the FinOps Open Cost and Usage Specification (FOCUS), version 1.2."""

from datetime import UTC, date, timedelta

from django.utils import timezone

from accounting.billing import money
from accounting.billing.charges import SOURCES, is_one_off
from accounting.billing.closing.issuing import Draft
from accounting.billing.exports.sheets import table_of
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
    rows = (
        _account(draft.statement) | _charge(line, draft.statement) | _prices(line)
        for draft in drafts
        for line in draft.lines
    )
    return table_of("FOCUS", columns, rows)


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


def _charge(line: StatementLine, statement: Statement) -> dict[str, object]:
    labels = SOURCES[line.source].labels
    is_credit = line.is_credit or (is_one_off(line) and line.amount < 0 and not line.prepaid)
    last_date = line.days[1] or Interval.MONTH.around(line.usage_month).last_date
    return {
        "BilledCost": line.amount,
        # A prepayment takes effect as it is used.
        "EffectiveCost": money.from_minor(0, line.currency) if line.prepaid else line.amount,
        "ChargeCategory": "Credit" if is_credit else labels.charge_category,
        # That is every adjustment, and a manual entry for a month that was billed before.
        "ChargeClass": "Correction"
        if line.usage_month < statement.month or statement.correction_id
        else None,
        "ChargeDescription": line.item,
        "ChargeFrequency": labels.charge_frequency,
        "ChargePeriodStart": _instant(line.days[0] or line.usage_month),
        "ChargePeriodEnd": _instant(last_date + timedelta(days=1)),
        "ResourceId": line.cluster_name,
        "ResourceName": line.cluster_name,
        **dict(zip(("ServiceCategory", "ServiceSubcategory", "ServiceName"), labels.service, strict=True)),
        "SubAccountId": line.group,
        "SubAccountName": line.group,
        "x_LineKind": str(line.kind),
        "x_LineNumber": line.position,
    }


def _prices(line: StatementLine) -> dict[str, object]:
    prices: dict[str, object] = {"ListCost": line.amount, "ContractedCost": line.amount}
    if line.quantity is None or line.price is None or line.is_credit:
        return prices
    cost, price = line.price * line.quantity, plain(line.price)
    # A corrected price changes the amount and not the hours. A correction may leave both out.
    if line.kind == StatementLine.Kind.ADJUSTMENT and abs(cost - line.amount) > money.from_minor(
        2, line.currency
    ):
        return prices | {"SkuId": line.resource}
    return {
        # These must equal price × quantity, so they are not rounded.
        **dict.fromkeys(prices, plain(cost)),
        "SkuId": line.resource,
        # A rate can be corrected, but one id may have only one price.
        "SkuPriceId": f"{line.resource}-{line.rate_id}-{price}",
        **dict.fromkeys(("ListUnitPrice", "ContractedUnitPrice"), price),
        **dict.fromkeys(("PricingQuantity", "ConsumedQuantity"), plain(line.quantity)),
        **dict.fromkeys(("PricingUnit", "ConsumedUnit"), SOURCES[line.source].labels.units[line.resource]),
    }


def _instant(day: date) -> str:
    return f"{midnight(day, timezone.get_default_timezone()).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
