"""The site's currency and fiscal year, which the first closing fixes."""

from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core import checks
from django.db import Error

from accounting.billing.models import Closing


def site_currency() -> str:
    """Return the currency of the closings, else the setting. Prices are bare numbers, so it can't change."""
    return str(Closing.objects.values_list("currency", flat=True).first() or settings.CURRENCY)


def fixed_fiscal_month() -> int | None:
    return Closing.objects.values_list("fiscal_first_month", flat=True).first()


def conflicts() -> list[str]:
    """Name the settings that differ from what the closings have fixed."""
    found = []
    if (billed := site_currency()) != settings.CURRENCY:
        found.append(
            f"Earlier months were billed in {billed}, but HPCREPORT_CURRENCY is {settings.CURRENCY}."
        )
    if (month := fixed_fiscal_month()) not in (None, settings.FISCAL_YEAR_FIRST_MONTH):
        found.append(
            f"Earlier months were closed in a fiscal year that begins with month {month}, but "
            f"HPCREPORT_FISCAL_YEAR_FIRST_MONTH is {settings.FISCAL_YEAR_FIRST_MONTH}."
        )
    return found


def check(**arguments: Any) -> list[checks.Error]:
    # Checks also run before there are tables.
    with suppress(Error):
        hint = "Set it back. Another currency or fiscal year needs a new database."
        return [checks.Error(text, hint=hint, id="accounting.E001") for text in conflicts()]
    return []
