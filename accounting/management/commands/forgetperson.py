from argparse import ArgumentParser
from collections import Counter
from typing import Any

from accounting.management.base import Job, SiteCommand, failing_on
from accounting.people.forgetting import CannotForget, Request, forget


class Command(SiteCommand):
    job = Job.PEOPLE
    summary = "Replace a person's login and name with a pseudonym."
    help = "It also holds for later loads, and can't be undone."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("login")
        parser.add_argument(
            "--known-as",
            action="append",
            default=[],
            metavar="TEXT",
            help="A name or an e-mail address of theirs that isn't on record. It can be repeated.",
        )
        parser.add_argument(
            "--also",
            action="append",
            default=[],
            choices=["group", "text"],
            help="The login also means them as a group that others use, or as a word in any text.",
        )
        parser.add_argument("--dry-run", action="store_true", help="Count what would change; store nothing.")

    def handle(
        self, *, login: str, known_as: list[str], also: list[str], dry_run: bool, **options: Any
    ) -> None:
        request = Request(login, known_as, also_group="group" in also, also_text="text" in also)
        with failing_on(CannotForget):
            result = forget(request=request, dry_run=dry_run)
        self._list(
            "These get back a name that an earlier release took for the login. If months are closed, run "
            "`hpcreport correct` to bill the rates that missed.",
            _counted(result.restored),
        )
        self._list("Changed:", _counted(result.changed))
        self._list(
            "Left, since the login or a part of their name may mean something else there. Edit those that "
            "mean them, or run this again with --also text, --also group or --known-as.",
            result.left,
        )
        for note in result.notes:
            self.say(note)
        self.say("Dry run: nothing was stored." if dry_run else f"The pseudonym is {result.pseudonym}.")

    def _list(self, heading: str, lines: list[str]) -> None:
        if lines:
            self.stdout.write("\n".join([heading, *lines]))


def _counted(counts: Counter[str]) -> list[str]:
    return [f"{count:>9,} {kind}" for kind, count in sorted(counts.items())]
