from argparse import ArgumentParser
from typing import Any

from accounting.billing.models.storage import STORAGE, Basis, Per
from accounting.billing.operations import rate_change, storage_rate_change
from accounting.management import rule_changes
from accounting.management.base import Job, Needs, SiteCommand
from accounting.usage.resources import Resource

_OF_COMPUTE = ("cluster", "queue", "qos", "gpu_type", "end_others")
_OF_STORAGE = ("per", "filesystem", "basis", "on_day", "free")


class Command(SiteCommand):
    job = Job.PRICE
    summary = "Set a price from a day on."
    help = "It replaces a rate of the same scope and day."
    needs = Needs.TABLES

    def add_arguments(self, parser: ArgumentParser) -> None:
        resources = [*Resource.values, STORAGE]
        parser.add_argument("--resource", required=True, choices=resources, help="Memory is in GiB.")
        parser.add_argument(
            "--price", required=True, help="Such as 0.05: per hour, per service unit, or as --per says."
        )
        parser.add_argument("--from", required=True, metavar="DATE", help="The first day.")
        parser.add_argument(
            "--to", metavar="DATE", help="The last day. Then the earlier rate of this scope holds again."
        )
        parser.add_argument(
            "--class", dest="rate_class", default="", help="Only for cost centres of this rate class."
        )
        compute = parser.add_argument_group("for compute")
        compute.add_argument("--cluster", help="Only on this cluster.")
        compute.add_argument("--queue", help="Only in this queue or partition.")
        compute.add_argument("--qos", help="Only with this QOS.")
        compute.add_argument("--gpu-type", help="Only for this type of GPU.")
        compute.add_argument(
            "--end-others",
            action="store_true",
            help="With a rate per unit: end those per core, GPU, GiB and node.",
        )
        storage = parser.add_argument_group("for storage")
        storage.add_argument("--per", type=str.lower, choices=Per.values, help="default: tb-month")
        storage.add_argument("--filesystem", metavar="NAME", help="Only on this file system.")
        storage.add_argument("--basis", choices=Basis.values, help="What is billed. default: use")
        storage.add_argument("--on-day", metavar="N", help="Bill the whole month by this day's figure.")
        storage.add_argument(
            "--free", metavar="SIZE", help="Each group's allowance on each file system, such as 20TB."
        )
        rule_changes.add_reason(parser)
        rule_changes.add_dry_run(parser)
        rule_changes.add_force(parser)

    def handle(self, *, resource: str, dry_run: bool, reason: str, force: bool, **options: Any) -> None:
        own, others = (_OF_STORAGE, _OF_COMPUTE) if resource == STORAGE else (_OF_COMPUTE, _OF_STORAGE)
        rule_changes.refuse(options, others, beside=f"--resource {resource}")
        fields = rule_changes.given(options, [*own, "price", "rate_class"]) | rule_changes.days(options)
        change: Any = (
            storage_rate_change(**fields)
            if resource == STORAGE
            else rate_change(resource=resource, cluster_name=fields.pop("cluster", None), **fields)
        )
        with rule_changes.naming_options(rate_class="--class"):
            rate = rule_changes.apply(self, change, dry_run=dry_run, reason=reason, force=force)
        self.say(f"{rate} to {rate.last_date}." if rate.last_date else f"{rate}.")
