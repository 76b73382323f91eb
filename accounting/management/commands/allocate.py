from argparse import ArgumentParser
from functools import partial
from typing import Any

from accounting.billing.changes.applying import Change
from accounting.billing.models import Allocation
from accounting.billing.operations import allocate
from accounting.management import rule_changes
from accounting.management.base import Job, Needs, SiteCommand


class Command(SiteCommand):
    job = Job.PRICE
    summary = "Give a group or cost centre service units or money."
    help = "An allocation holds for a span of days."
    needs = Needs.TABLES

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("group", nargs="?", default="")
        parser.add_argument(
            "--every-group", action="store_true", help="Each gets its own amount, new ones too."
        )
        parser.add_argument("--cost-centre", metavar="CODE", help="Money, for this cost centre's charges.")
        parser.add_argument("--prepaid", action="store_true", help="Bill the cost centre for it.")
        parser.add_argument("--amount", required=True, metavar="N")
        parser.add_argument(
            "--unit", choices=Allocation.Unit.values, help="default: su; for a cost centre, money"
        )
        parser.add_argument("--from", required=True, metavar="DATE", help="The first day.")
        parser.add_argument("--to", metavar="DATE", help="The last day. What is left then lapses.")
        parser.add_argument("--cluster", help="Only for usage on this cluster.")
        parser.add_argument("--queue", default="", help="Only for usage in this queue or partition.")
        parser.add_argument("--qos", default="", help="Only for usage with this QOS.")
        parser.add_argument("--every", default="", choices=Allocation.Every.values, help="Renew the amount.")
        parser.add_argument("--reason", default="", help="Printed on statements.")
        parser.add_argument("--reference", default="", help="Your own number for it, which no other has.")
        parser.add_argument("--email", default="", help="For warnings; by default, leaders and cost centres.")
        rule_changes.add_dry_run(parser)
        rule_changes.add_force(parser)

    def handle(self, **options: Any) -> None:
        same = (
            "group",
            "every_group",
            "cost_centre",
            "prepaid",
            "amount",
            "queue",
            "qos",
            "every",
            "reason",
            "reference",
            "email",
        )
        make = partial(
            allocate,
            cluster_name=options["cluster"],
            unit=options["unit"] or ("money" if options["cost_centre"] else "su"),
            first_date=rule_changes.day(options, "from"),
            last_date=rule_changes.day(options, "to"),
            **{name: options[name] for name in same},
        )
        with rule_changes.naming_options():
            allocation = rule_changes.apply(
                self, Change([Allocation], make), dry_run=options["dry_run"], force=options["force"]
            )
        self.say(f"{allocation}.")
