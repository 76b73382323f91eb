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
        parser.add_argument("--all", action="store_true", help="Also lapsed months, as CSV and JSON have.")
        parser.add_argument("--format", choices=["table", "csv", "json"], default="table")

    def handle(self, *, group: str | None, format: str, **options: Any) -> None:
        on = day(options, "on") or timezone.localdate()
        self.warn((renames := Renames()).notes(group or ""))
        group = group and renames.today(group)
        found = balances(on=on, groups=[group] if group else None)
        shown = found if options["all"] or format != "table" else outlook.folded(found, on=on)
        table = outlook.for_people(shown) if format == "table" else outlook.balances_table(shown)
        self.write(as_format(format, table, data=lambda: outlook.as_data(table), caption=f"Balances on {on}"))
        if hidden := len(found) - len(shown):
            self.stdout.write(f"Earlier spans of allocations that renew: {hidden:,}. --all shows them.")
        self.warn([*outlook.gaps(shown), *KnownNames().check_group(group or "")])
