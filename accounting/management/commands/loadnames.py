from argparse import ArgumentParser
from functools import partial
from typing import Any

from accounting.billing.changes.applying import Change
from accounting.management import rule_changes
from accounting.management.base import Job, Needs, SiteCommand
from accounting.people.names import load_names
from accounting.usage.models import FullName


class Command(SiteCommand):
    job = Job.PEOPLE
    summary = "Load the names of people and groups."
    help = "One bad row refuses the file."
    needs = Needs.TABLES

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="Open XDMoD's names.csv, or a table with login, name and email.")
        rule_changes.add_dry_run(parser)

    def handle(self, *, file: str, dry_run: bool, **options: Any) -> None:
        make = partial(load_names, content=rule_changes.content_of(file), name=file)
        self.say(rule_changes.apply(self, Change([FullName], make), dry_run=dry_run).summary)
