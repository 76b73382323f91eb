from argparse import ArgumentParser
from typing import Any

from django.utils import timezone

from accounting.billing.allocations import outlook
from accounting.billing.allocations.balances import balances
from accounting.common.files import as_format
from accounting.management.base import Job, SiteCommand
from accounting.management.rule_changes import day
from accounting.usage.groups.known_names import KnownNames
from accounting.usage.groups.renames import Renames


class Command(SiteCommand):
    job = Job.REPORT
    summary = "Show what is used and left of each allocation."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--group", help="Only this group's.")
        parser.add_argument("--on", metavar="DATE", help="With usage through this day; by default, today.")
        parser.add_argument("--format", choices=["table", "csv", "json"], default="table")

    def handle(self, *, group: str | None, format: str, **options: Any) -> None:
        on = day(options, "on") or timezone.localdate()
        self.warn((renames := Renames()).notes(group or ""))
        group = group and renames.today(group)
        table = outlook.balances_table(balances(on=on, groups=[group] if group else None), on=on)
        self.write(as_format(format, table, data=lambda: outlook.as_data(table), caption=f"Balances on {on}"))
        self.warn(KnownNames().check_group(group or ""))
