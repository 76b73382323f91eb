import io
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from accounting.billing.changes.allocation_files import load_allocations
from accounting.management import rule_changes


class Command(BaseCommand):
    help = "Loads allocations from a CSV or XLSX file: all rows, or none."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "file", help="Columns: group or cost_centre, amount, from [, to, unit, every, …]."
        )
        rule_changes.add_dry_run(parser)

    def handle(self, *args: Any, file: str, dry_run: bool, **options: Any) -> None:
        content = rule_changes.content_of(file)
        rule_changes.load(
            self, lambda: load_allocations(file=io.BytesIO(content), name=file), dry_run=dry_run
        )
