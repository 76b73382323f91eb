"""The site's currency, which the first closing fixes."""

from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core import checks
from django.db import Error

from accounting.billing.models import Closing


def site_currency() -> str:
    """Return the currency of the closings, else the setting. Prices are bare numbers, so it can't change."""
    return str(Closing.objects.values_list("currency", flat=True).first() or settings.CURRENCY)


def conflicts() -> list[str]:
    if (billed := site_currency()) == settings.CURRENCY:
        return []
    return [f"Earlier months were billed in {billed}, but HPCREPORT_CURRENCY is {settings.CURRENCY}."]


def check(**arguments: Any) -> list[checks.Error]:
    # Checks also run before there are tables.
    with suppress(Error):
        hint = "Set it back. Another currency needs a new database."
        return [checks.Error(text, hint=hint, id="accounting.E001") for text in conflicts()]
    return []
