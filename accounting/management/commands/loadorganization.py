from argparse import ArgumentParser
from functools import partial
from typing import Any

from accounting.billing.changes.applying import Change
from accounting.management import rule_changes
from accounting.management.base import Job, Needs, SiteCommand
from accounting.people.organization import load_organization
from accounting.usage.models import OrgUnit, Placement


class Command(SiteCommand):
    job = Job.PEOPLE
    summary = "Load the organization, and each group's place in it."
    help = "One bad row refuses all the files."
    needs = Needs.TABLES

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "files",
            nargs="+",
            metavar="FILE",
            help="hierarchy.csv and group-to-hierarchy.csv, or a table with group, org1, org2 and org3.",
        )
        parser.add_argument("--from", metavar="DATE", help="The groups' first day there; by default, always.")
        rule_changes.add_dry_run(parser)

    def handle(self, *, files: list[str], dry_run: bool, **options: Any) -> None:
        contents = [(name, rule_changes.content_of(name)) for name in files]
        make = partial(load_organization, contents=contents, first_date=rule_changes.day(options, "from"))
        self.say(rule_changes.apply(self, Change([OrgUnit, Placement], make), dry_run=dry_run).summary)
