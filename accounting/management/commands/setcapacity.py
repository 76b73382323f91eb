from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError

from accounting.usage.operations import set_capacity
from accounting.usage.periods import parse_date
from accounting.usage.tables import printable


class Command(BaseCommand):
    help = "Sets the size of a cluster or queue from a day on. It replaces an entry of the same day."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("cluster", help="It is created if it is unknown.")
        parser.add_argument("--cores", type=int, required=True, help="0 retires it.")
        parser.add_argument("--gpus", type=int, default=0)
        parser.add_argument(
            "--availability", default="1", help="The share of time meant for jobs, such as 0.9."
        )
        parser.add_argument(
            "--from", required=True, metavar="DATE", help="The first day, such as 2026-01-01."
        )
        parser.add_argument("--queue", default="", help="Set this queue's own capacity.")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            first_date = parse_date(options["from"])
        except ValueError as error:
            raise CommandError(f"--from: {error}") from error
        try:
            capacity = set_capacity(
                cluster_name=options["cluster"],
                queue=options["queue"],
                first_date=first_date,
                cores=options["cores"],
                gpus=options["gpus"],
                availability=options["availability"],
            )
        except ValidationError as error:
            problems = (
                f"{'cluster' if name == 'name' else f'--{name}'}: {' '.join(texts)}"
                for name, texts in error.message_dict.items()
            )
            raise CommandError("\n".join(map(printable, problems))) from error
        self.stdout.write(
            printable(f"{capacity}, {capacity.gpus:,} GPUs, availability {capacity.availability}.")
        )
