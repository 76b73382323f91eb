from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import ValidationError

from accounting.billing.changes.applying import saving
from accounting.billing.models import GroupRename
from accounting.management import rule_changes
from accounting.management.base import Job, SiteCommand, failure


class Command(SiteCommand):
    job = Job.PEOPLE
    summary = "Rename a group, and move no money."
    help = "Its usage, funding, budgets, allocations, leaders and display name follow."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("old")
        parser.add_argument("new")
        rule_changes.add_dry_run(parser)
        rule_changes.add_force(parser)

    def handle(self, *, old: str, new: str, dry_run: bool, force: bool, **options: Any) -> None:
        change = saving(GroupRename(old_name=old, new_name=new))
        try:
            rename = rule_changes.apply(self, change, dry_run=dry_run, force=force)
        except ValidationError as error:
            raise failure(" ".join(error.messages)) from error
        self.say(f"{'Would rename' if dry_run else 'Renamed'} {rename}.")
