from argparse import ArgumentParser
from functools import partial
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.core.management.base import BaseCommand, CommandError

from accounting.billing.models import Resource
from accounting.billing.operations import set_rate
from accounting.management import rule_changes
from accounting.usage.periods import parse_date
from accounting.usage.tables import printable

_DATES = {"first_date": "from", "last_date": "to"}
_OPTIONS = {**_DATES, NON_FIELD_ERRORS: "from", "rate_class": "class", "gpu_type": "gpu-type"}


class Command(BaseCommand):
    help = "Sets a price from a day on. It replaces a rate of the same scope and day."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--resource", required=True, choices=Resource.values, help="Memory is in GiB.")
        parser.add_argument("--price", required=True, metavar="PER_HOUR", help="Such as 0.05.")
        parser.add_argument("--from", required=True, metavar="DATE", help="The first day.")
        parser.add_argument("--to", metavar="DATE", help="The last day, if it has one.")
        parser.add_argument("--cluster", help="Only on this cluster.")
        parser.add_argument("--queue", default="", help="Only in this queue or partition.")
        parser.add_argument("--qos", default="", help="Only with this QOS.")
        parser.add_argument("--gpu-type", default="", help="Only for this type of GPU.")
        parser.add_argument(
            "--class", dest="rate_class", default="", help="Only for cost centres of this rate class."
        )
        rule_changes.add_dry_run(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        values = {n: options[n] for n in ("resource", "price", "queue", "qos", "gpu_type", "rate_class")}
        for name, option in _DATES.items():
            try:
                values[name] = None if options[option] is None else parse_date(options[option])
            except ValueError as error:
                raise CommandError(f"--{option}: {error}") from error
        change = partial(set_rate, cluster_name=options["cluster"], **values)
        try:
            rate = rule_changes.apply(self, change, dry_run=options["dry_run"])
        except ValidationError as error:
            problems = (
                f"--{_OPTIONS.get(n, n)}: {' '.join(texts)}" for n, texts in error.message_dict.items()
            )
            raise CommandError("\n".join(map(printable, problems))) from error
        self.stdout.write(printable(f"{rate} to {rate.last_date}." if rate.last_date else f"{rate}."))
