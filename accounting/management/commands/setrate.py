from argparse import ArgumentParser
from typing import Any

from accounting.billing.changes.applying import Change
from accounting.billing.models.storage import STORAGE, Basis, Per
from accounting.billing.models.tiers import Counting, Within
from accounting.billing.operations import rate_change, storage_rate_change, surcharge_change, tier_change
from accounting.management import rule_changes
from accounting.management.base import Job, Needs, SiteCommand, failure
from accounting.usage.resources import Resource

_OF_COMPUTE = ("cluster", "queue", "qos", "gpu_type", "end_others")
_OF_STORAGE = ("per", "filesystem", "basis", "on_day", "free")
_OF_TIERS = ("above", "above_unit", "within")


class Command(SiteCommand):
    job = Job.PRICE
    summary = "Set a price, a tier or a surcharge from a day on."
    help = "It replaces one of the same scope and day."
    needs = Needs.TABLES

    def add_arguments(self, parser: ArgumentParser) -> None:
        resources = [*Resource.values, STORAGE]
        parser.add_argument("--resource", choices=resources, help="Memory is in GiB.")
        parser.add_argument("--price", help="Such as 0.05: per hour, per service unit, or as --per says.")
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
        tier = parser.add_argument_group("for a tier of the rate with the same scope")
        tier.add_argument("--above", metavar="N", help="A group's usage beyond this has the price.")
        tier.add_argument("--above-unit", choices=Counting.values, help="What N counts. default: quantity")
        tier.add_argument("--within", choices=Within.values, help="The span in which it is counted.")
        parser.add_argument_group("for a surcharge").add_argument(
            "--factor", metavar="F", help="With --class alone: multiply the prices that name no class."
        )
        rule_changes.add_reason(parser)
        rule_changes.add_dry_run(parser)
        rule_changes.add_force(parser)

    def handle(self, *, dry_run: bool, reason: str, force: bool, **options: Any) -> None:
        change = _rate(options) if options["factor"] is None else _surcharge(options)
        with rule_changes.naming_options(rate_class="--class"):
            rate = rule_changes.apply(self, change, dry_run=dry_run, reason=reason, force=force)
        self.say(f"{rate} to {rate.last_date}." if rate.last_date else f"{rate}.")


def _rate(options: dict[str, Any]) -> Change[Any]:
    _require(options, "resource", "price")
    resource, is_tier = options["resource"], bool(rule_changes.given(options, _OF_TIERS))
    own, others = (_OF_STORAGE, _OF_COMPUTE) if resource == STORAGE else (_OF_COMPUTE, _OF_STORAGE)
    rule_changes.refuse(options, others, beside=f"--resource {resource}")
    fields = rule_changes.given(options, [*own, *_OF_TIERS, "price", "rate_class"]) | rule_changes.days(
        options
    )
    if is_tier:
        _require(options, "above", "within")
        rule_changes.refuse(options, ("end_others", "basis", "on_day", "free"), beside="--above")
    elif resource == STORAGE:
        return storage_rate_change(**fields)
    make = tier_change if is_tier else rate_change
    return make(resource=resource, cluster_name=fields.pop("cluster", None), **fields)


def _surcharge(options: dict[str, Any]) -> Change[Any]:
    rule_changes.refuse(
        options, ("resource", "price", *_OF_COMPUTE, *_OF_STORAGE, *_OF_TIERS), beside="--factor"
    )
    return surcharge_change(
        **rule_changes.given(options, ["factor", "rate_class"]), **rule_changes.days(options)
    )


def _require(options: dict[str, Any], *names: str) -> None:
    if missing := [name for name in names if options[name] is None]:
        raise failure(*(f"--{name}: This is required." for name in missing))
