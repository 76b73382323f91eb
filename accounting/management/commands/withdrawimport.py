from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from accounting.imports.models import Import
from accounting.imports.withdrawing import CannotWithdraw, withdraw
from accounting.usage.tables import printable


class Command(BaseCommand):
    help = "Takes back a cluster's latest import, or gives up one that never finished."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("id", type=int, help="as the admin and loadaccounting --json show it")

    def handle(self, *args: Any, id: int, **options: Any) -> None:
        entry = Import.objects.filter(pk=id).first()
        if entry is None:
            raise CommandError(f"There is no import {id}.")
        try:
            withdraw(entry=entry)
        except CannotWithdraw as error:
            raise CommandError(printable(str(error))) from error
        self.stdout.write(printable(f"Withdrew import {entry.pk} of {entry.file_name}."))
