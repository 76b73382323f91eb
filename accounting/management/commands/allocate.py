from argparse import ArgumentParser
from functools import partial
from typing import Any

from accounting.billing.changes.applying import Change
from accounting.billing.models import Allocation, StorageAllocation
from accounting.billing.models.allocations import COVERABLE
from accounting.billing.models.fees import Every
from accounting.billing.models.storage import STORAGE
from accounting.billing.operations import allocate, allocate_storage
from accounting.management import rule_changes
from accounting.management.base import Job, Needs, SiteCommand, failure

_OF_ALL = ("group", "every_group", "amount", "reason")
# By field, the option that may be repeated.
_LISTS = {"matching": "matching", "excepting": "except", "factors": "factor"}
_OF_STORAGE = ("filesystem", "fee", "per")
_OF_OTHERS = (
    *("cost_centre", "prepaid", "covers", "cluster", "queue", "qos", "every", "reference", "email"),
    "priority",
)


class Command(SiteCommand):
    job = Job.PRICE
    summary = "Give a group or cost centre service units, money, storage or storage-hours."
    help = "An allocation holds for a span of days."
    needs = Needs.TABLES

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("group", nargs="?", default="")
        parser.add_argument(
            "--every-group", action="store_true", help="Each gets its own amount, new ones too."
        )
        for option, text in (("--matching", "only those"), ("--except", "not those")):
            parser.add_argument(
                option,
                action="append",
                metavar="PATTERN",
                help=f"With --every-group: {text} with a name such as 'lab-*'. It may be repeated.",
            )
        parser.add_argument("--cost-centre", metavar="CODE", help="Money, for this cost centre's charges.")
        parser.add_argument("--prepaid", action="store_true", help="Bill the cost centre for it.")
        parser.add_argument("--amount", required=True, metavar="N", help="For storage, a size such as 20TB.")
        parser.add_argument(
            "--unit", choices=[*Allocation.Unit.values, STORAGE], help="default: su; for a cost centre, money"
        )
        parser.add_argument("--from", required=True, metavar="DATE", help="The first day.")
        parser.add_argument("--to", metavar="DATE", help="The last day. What is left then lapses.")
        parser.add_argument("--cluster", help="Only for usage on this cluster.")
        parser.add_argument("--queue", help="Only for usage in this queue or partition.")
        parser.add_argument("--qos", help="Only for usage with this QOS.")
        parser.add_argument("--every", choices=Allocation.Every.values, help="Renew the amount.")
        parser.add_argument("--priority", metavar="N", help="The lower is drawn first. default: 0")
        parser.add_argument(
            "--factor",
            action="append",
            metavar="FILESYSTEM=N",
            help="For storage-hours: a TB-hour there draws N, and elsewhere 1. It may be repeated.",
        )
        parser.add_argument("--reason", default="", help="Printed on statements.")
        parser.add_argument("--reference", help="Your own number for it, which no other has.")
        parser.add_argument("--email", help="For warnings; by default, leaders and cost centres.")
        parser.add_argument(
            "--covers",
            metavar="LIST",
            help=f"For money: any of {','.join(COVERABLE)}. default: compute; for a prepayment, all",
        )
        storage = parser.add_argument_group("for storage")
        storage.add_argument("--filesystem", metavar="NAME", help="Only on this file system; else on each.")
        storage.add_argument("--fee", metavar="N", help="What the group pays for all of the space.")
        storage.add_argument("--per", choices=Every.values, help="What the fee is for.")
        rule_changes.add_dry_run(parser)
        rule_changes.add_force(parser)

    def handle(self, *, unit: str | None, dry_run: bool, force: bool, **options: Any) -> None:
        unit = unit or ("money" if options["cost_centre"] else "su")
        own, others = (_OF_STORAGE, (*_OF_OTHERS, "factor")) if unit == STORAGE else (_OF_OTHERS, _OF_STORAGE)
        rule_changes.refuse(options, others, beside=f"--unit {unit}")
        fields = rule_changes.given(options, [*own, *_OF_ALL]) | rule_changes.days(options)
        for name, option in _LISTS.items():
            # A shell variable that is not set must not make it one for all groups.
            if not all(map(str.strip, items := options[option] or ())):
                raise failure(f"--{option}: This is empty.")
            fields |= {name: ", ".join(items)} if items else {}
        if unit == STORAGE:
            make = partial(allocate_storage, size=fields.pop("amount"), **fields)
            change: Change[Any] = Change([StorageAllocation], make)
        else:
            cluster = fields.pop("cluster", None)
            change = Change([Allocation], partial(allocate, unit=unit, cluster_name=cluster, **fields))
        with rule_changes.naming_options(size="--amount", excepting="--except", factors="--factor"):
            allocation = rule_changes.apply(self, change, dry_run=dry_run, force=force)
        self.say(f"{allocation}.")
