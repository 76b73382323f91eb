import sys
from argparse import ArgumentParser
from typing import Any

from django.utils import timezone

from accounting.imports.sources.models import DEFAULT_QUEUE, Source
from accounting.imports.sources.operations import Outcome, collect, start_again
from accounting.management.base import Job, SiteCommand, failure
from accounting.operating.models import LastDone


class Command(SiteCommand):
    job = Job.SCHEDULE
    summary = "Fetch from the sources that are due."
    help = "It needs no broker, and exits with 1 if a source failed."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", nargs="*", metavar="NAME", help="Run these sources, due or not.")
        parser.add_argument("--all", action="store_true", help="Run every enabled source, due or not.")
        parser.add_argument("--again", action="store_true", help="Read those sources again from the start.")
        parser.add_argument(
            "--queues",
            type=lambda text: [name.strip() for name in text.split(",")],
            default=[DEFAULT_QUEUE],
            metavar="QUEUE,…",
            help=f"Take only these queues' sources. By default {DEFAULT_QUEUE}: those that name none.",
        )

    def handle(self, *, names: list[str], queues: list[str], **options: Any) -> None:
        known = {source.name: source for source in Source.objects.all()}
        if unknown := [name for name in names if name not in known]:
            raise failure(f"There is no source {unknown[0]}. There are: {', '.join(known) or 'none'}.")
        # Another machine can have a file or a program of the same name, with another cluster's jobs.
        if foreign := [known[name] for name in names if known[name].queue_name not in queues]:
            queue = foreign[0].queue_name
            raise failure(
                f"{foreign[0]} is in the queue {queue}. On that queue's machine, add --queues {queue}."
            )
        if options["again"] and not (names or options["all"]):
            raise failure("--again needs the sources' names, or --all.")
        if not (names or options["all"]):
            LastDone.note_tick(timezone.now())
        if unused := set(queues) - {DEFAULT_QUEUE, *(source.queue for source in known.values())}:
            self.tell(f"No source is in the queue {min(unused)}.")
        everything = options["all"] or not names
        failed = False
        for name, source in known.items():
            if name not in names and not (everything and source.enabled and source.queue_name in queues):
                continue
            if options["again"] and not start_again(source=source):
                failed = True
                self.tell(f"{name}: it is running. Try again in a minute.")
                continue
            outcome = collect(source=source, clock=timezone.now, force=options["all"] or bool(names))
            if outcome is Outcome.FAILED:
                failed = True
                for line in source.error.splitlines():
                    self.tell(f"{name}: {line}")
            elif outcome is not Outcome.NOT_DUE:
                self.stdout.write(f"{name}: {outcome}")
        if failed:
            sys.exit(1)
