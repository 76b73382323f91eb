"""What the commands that change billing's rules have in common."""

from argparse import ArgumentParser
from collections.abc import Callable
from typing import TypeVar

from django.core.management.base import BaseCommand
from django.db import transaction

from accounting.billing.effects import effect_on_closed_months
from accounting.usage.tables import as_text

T = TypeVar("T")


def add_dry_run(parser: ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="Show what would change, and store nothing.")


def apply(command: BaseCommand, change: Callable[[], T], *, dry_run: bool) -> T:
    """Prints the change's effect on closed months before it is made."""
    if (effect := effect_on_closed_months(change)).rows:
        command.stdout.write(as_text(effect) + "\n")
    with transaction.atomic():
        result = change()
        transaction.set_rollback(dry_run)
    if dry_run:
        command.stdout.write("Dry run: nothing was stored.")
    return result
