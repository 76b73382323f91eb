from argparse import ArgumentParser
from typing import Any

from accounting.billing.changes.applying import Change
from accounting.billing.changes.rule_files import load_rules
from accounting.billing.models import Allocation
from accounting.management import rule_changes
from accounting.management.base import Job, Needs, SiteCommand


class Command(SiteCommand):
    job = Job.PRICE
    summary = "Load allocations from a CSV or XLSX file."
    help = "One bad row refuses the file."
    needs = Needs.TABLES

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "file", help="Columns: group or cost_centre, amount, from [, to, unit, every, …]."
        )
        rule_changes.add_reason(parser)
        rule_changes.add_dry_run(parser)

    def handle(self, *, file: str, dry_run: bool, reason: str, **options: Any) -> None:
        content = rule_changes.content_of(file)
        change = Change([Allocation], lambda: load_rules(Allocation, content=content, name=file))
        self.say(rule_changes.apply(self, change, dry_run=dry_run, reason=reason).summary)
