from argparse import ArgumentParser
from functools import partial
from typing import Any

from accounting.management import rule_changes
from accounting.management.base import Job, Needs, SiteCommand
from accounting.people.names import load_names


class Command(SiteCommand):
    job = Job.PEOPLE
    summary = "Load the names of people and groups."
    help = "One bad row refuses the file."
    needs = Needs.TABLES

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="Open XDMoD's names.csv, or a table with login, name and email.")
        rule_changes.add_dry_run(parser)

    def handle(self, *, file: str, dry_run: bool, **options: Any) -> None:
        change = partial(load_names, content=rule_changes.content_of(file), name=file)
        rule_changes.load(self, change, dry_run=dry_run, moves_money=False)
