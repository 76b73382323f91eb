from argparse import ArgumentParser
from typing import Any

from accounting.common.tables import as_text
from accounting.imports.models import Import
from accounting.imports.withdrawing import CannotWithdraw, withdraw
from accounting.management.base import Job, SiteCommand, failing_on, failure
from accounting.management.rule_changes import add_dry_run
from accounting.operating.withdrawing import preview


class Command(SiteCommand):
    job = Job.LOAD
    summary = "Take back one import, and keep all the others."
    help = "It also gives up an import that never finished."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("id", type=int, help="The import's number, from the admin or a load's --json.")
        add_dry_run(parser)

    def handle(self, *, id: int, dry_run: bool, **options: Any) -> None:
        entry = Import.objects.filter(pk=id).first()
        if entry is None:
            raise failure(f"There is no import {id}.")
        with failing_on(CannotWithdraw):
            withdrawal, effect = preview(entry)
            if not dry_run:
                withdrawal = withdraw(entry=entry)
        if tables := [table for table in (withdrawal.usage(), withdrawal.storage, effect) if table.rows]:
            self.stdout.write(as_text(*tables) + "\n")
        done = f"Withdrew import {entry.pk} of {entry.file_name}."
        for sentence in (*withdrawal.sentences(), "Dry run: nothing was withdrawn." if dry_run else done):
            self.say(sentence)
