"""Previews a withdrawal with its effect on closed months, and makes it once that is confirmed."""

from typing import NamedTuple

from django.db import transaction

from accounting.access.visibility import AnyUser
from accounting.billing.changes.effects import effect_on_closed_months, fingerprint
from accounting.common.tables import Table
from accounting.imports.log import lock_of
from accounting.imports.models import Import
from accounting.imports.withdrawing import Withdrawal, take_back, withdraw

PERMISSIONS = ("accounting.view_import", "accounting.withdraw_import")


class Preview(NamedTuple):
    withdrawal: Withdrawal
    effect: Table

    @property
    def confirmation(self) -> str:
        """Return the text that accepts this very effect. It is empty if no closed month moves."""
        return fingerprint(self.effect) if self.effect.rows else ""


def preview(entry: Import) -> Preview:
    """Work out what withdrawing would do, by doing it and rolling back. Raises `CannotWithdraw`."""
    tried: list[Withdrawal] = []
    # The lock comes before the transaction, as it does for an import.
    with lock_of(entry), transaction.atomic():
        effect = effect_on_closed_months(lambda: tried.append(take_back(entry=entry)))
        withdrawal = tried[0] if tried else take_back(entry=entry)
        transaction.set_rollback(True)
    return Preview(withdrawal, effect)


def withdraw_if_confirmed(*, entry: Import, user: AnyUser, confirmation: str | None) -> tuple[Preview, bool]:
    """Withdraw the import if its effect is confirmed, and return the preview and whether it was.

    No import can come between the preview and the withdrawal.
    """
    with lock_of(entry):
        found = preview(entry)
        if is_confirmed := found.confirmation in ("", confirmation):
            withdraw(entry=entry, user=user)
    return found, is_confirmed
