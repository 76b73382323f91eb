"""The marks that change with anything that could alter a price."""

from django.db.models import Model, Sum
from django.utils import timezone

from accounting.billing.currency import site_currency
from accounting.billing.models import Closing, Correction
from accounting.billing.rules.kinds import BILLED
from accounting.common import contents
from accounting.common.periods import first_fiscal_month
from accounting.storage.models import Picture
from accounting.usage.models import AppliedWeights, RollupZone
from accounting.usage.sums import stamps


def rules_mark() -> object:
    """Return what changes with `Rules.current()`, bar its imports and pictures, in a third of the time."""
    tables: list[type[Model]] = [*(kind.model for kind, _ in BILLED), AppliedWeights, RollupZone]
    return contents.mark(tables), site_currency(), first_fiscal_month()


def mark() -> object:
    """Return what changes with the rules, the usage, the storage, the bills and the day."""
    # What is issued never changes.
    issued = [
        each.objects.order_by("pk").values_list("pk", "digest").last() for each in (Closing, Correction)
    ]
    pictures = Picture.standing().aggregate(Sum("mark"))
    return rules_mark(), stamps.current(), pictures, issued, timezone.localdate()
