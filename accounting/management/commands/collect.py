import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.utils import timezone

from accounting.common.tables import printable
from accounting.imports.sources.models import Source
from accounting.imports.sources.operations import Outcome, collect, start_again


class Command(BaseCommand):
    help = "Runs the sources that are due, once and without a broker. Exits with 1 if one failed."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("names", nargs="*", metavar="NAME", help="run these sources, due or not")
        parser.add_argument("--all", action="store_true", help="run every enabled source, due or not")
        parser.add_argument("--again", action="store_true", help="read those sources again from the start")

    def handle(self, *args: Any, names: list[str], **options: Any) -> None:
        known = {source.name: source for source in Source.objects.all()}
        if unknown := [name for name in names if name not in known]:
            raise CommandError(
                printable(f"There is no source {unknown[0]}. There are: {', '.join(known) or 'none'}.")
            )
        if options["again"] and not (names or options["all"]):
            raise CommandError("--again needs the sources' names, or --all.")
        everything = options["all"] or not names
        failed = False
        for name, source in known.items():
            if name not in names and not (everything and source.enabled):
                continue
            if options["again"] and not start_again(source=source):
                failed = True
                self.stderr.write(f"{name}: it is running. Try again in a minute.", style_func=str)
                continue
            outcome = collect(source=source, clock=timezone.now, force=options["all"] or bool(names))
            if outcome is Outcome.FAILED:
                failed = True
                for line in source.error.splitlines():
                    self.stderr.write(printable(f"{name}: {line}"), style_func=str)
            elif outcome is not Outcome.NOT_DUE:
                self.stdout.write(f"{name}: {outcome}")
        if failed:
            sys.exit(1)
