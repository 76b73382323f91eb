from argparse import ArgumentParser
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError

from accounting.common.locks import all_clusters_locked
from accounting.common.tables import printable
from accounting.management import rule_changes
from accounting.people.renaming import rename_group


class Command(BaseCommand):
    help = "Carries a group's usage, funding, budgets, allocations and leaders to a new name."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("old")
        parser.add_argument("new")
        rule_changes.add_dry_run(parser)

    def handle(self, *args: Any, old: str, new: str, dry_run: bool, **options: Any) -> None:
        try:
            with all_clusters_locked():
                rename = rule_changes.apply(
                    self, partial(rename_group, old_name=old, new_name=new), dry_run=dry_run
                )
        except ValidationError as error:
            raise CommandError(printable(" ".join(error.messages))) from error
        self.stdout.write(printable(f"{'Would rename' if dry_run else 'Renamed'} {rename}."))
