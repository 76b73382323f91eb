from argparse import ArgumentParser
from typing import Any

from accounting.billing.models.fees import Every
from accounting.billing.operations import fee_change
from accounting.management import rule_changes
from accounting.management.base import Job, Needs, SiteCommand

_AS_GIVEN = ("group", "cost_centre", "description", "amount", "per")


class Command(SiteCommand):
    job = Job.PRICE
    summary = "Charge a group or cost centre so much a month or a year."
    help = "It replaces a fee of the same holder, description and first day. Repeat it with --to to end it."
    needs = Needs.TABLES

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("group", nargs="?", default="", help="Its funding pays.")
        parser.add_argument("--cost-centre", metavar="CODE", help="In place of a group.")
        parser.add_argument("--description", required=True, metavar="TEXT", help="Printed on statements.")
        parser.add_argument("--amount", required=True, metavar="N")
        parser.add_argument("--per", required=True, choices=Every.values)
        parser.add_argument("--from", required=True, metavar="DATE", help="The first day.")
        parser.add_argument("--to", metavar="DATE", help="The last day.")
        rule_changes.add_reason(parser)
        rule_changes.add_dry_run(parser)
        rule_changes.add_force(parser)

    def handle(self, *, dry_run: bool, reason: str, force: bool, **options: Any) -> None:
        change = fee_change(**rule_changes.days(options), **{name: options[name] for name in _AS_GIVEN})
        with rule_changes.naming_options():
            fee = rule_changes.apply(self, change, dry_run=dry_run, reason=reason, force=force)
        self.say(f"{fee}.")
