from argparse import ArgumentParser
from typing import Any

from accounting.billing.operations import rate_change
from accounting.management import rule_changes
from accounting.management.base import Job, Needs, SiteCommand
from accounting.usage.resources import Resource

_AS_GIVEN = ("resource", "price", "queue", "qos", "gpu_type", "rate_class", "end_others")


class Command(SiteCommand):
    job = Job.PRICE
    summary = "Set a price from a day on."
    help = "It replaces a rate of the same scope and day."
    needs = Needs.TABLES

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--resource", required=True, choices=Resource.values, help="Memory is in GiB.")
        parser.add_argument(
            "--price", required=True, metavar="PER_HOUR", help="Such as 0.05. For unit, per service unit."
        )
        parser.add_argument("--from", required=True, metavar="DATE", help="The first day.")
        parser.add_argument(
            "--to", metavar="DATE", help="The last day. Then the earlier rate of this scope holds again."
        )
        parser.add_argument("--cluster", help="Only on this cluster.")
        parser.add_argument("--queue", default="", help="Only in this queue or partition.")
        parser.add_argument("--qos", default="", help="Only with this QOS.")
        parser.add_argument("--gpu-type", default="", help="Only for this type of GPU.")
        parser.add_argument(
            "--class", dest="rate_class", default="", help="Only for cost centres of this rate class."
        )
        parser.add_argument(
            "--end-others",
            action="store_true",
            help="With a rate per unit: end those per core, GPU, GiB and node.",
        )
        rule_changes.add_reason(parser)
        rule_changes.add_dry_run(parser)
        rule_changes.add_force(parser)

    def handle(self, *, dry_run: bool, reason: str, force: bool, **options: Any) -> None:
        change = rate_change(
            cluster_name=options["cluster"],
            first_date=rule_changes.day(options, "from"),
            last_date=rule_changes.day(options, "to"),
            **{name: options[name] for name in _AS_GIVEN},
        )
        with rule_changes.naming_options(rate_class="--class"):
            rate = rule_changes.apply(self, change, dry_run=dry_run, reason=reason, force=force)
        self.say(f"{rate} to {rate.last_date}." if rate.last_date else f"{rate}.")
