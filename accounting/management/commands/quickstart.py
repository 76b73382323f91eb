from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandParser

from accounting.example.operations import has_real_data
from accounting.management import server
from accounting.management.commands.loadaccounting import SOME_REJECTED
from accounting.management.server import USERNAME, prepare_first_user


class Command(BaseCommand):
    help = "Loads the files (with none, a synthetic year), prints the report and serves the admin."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", nargs="*", metavar="FILE")
        server.add_bind_argument(parser)

    def handle(self, *, files: list[str], bind: server.Address, **options: Any) -> None:
        server.require_free(bind)
        if files:
            self._load(files)
        elif not has_real_data():
            call_command("loadexample")
        call_command("usagereport")
        password = prepare_first_user()
        self.stdout.write(
            f"\nData:     {settings.DATA_DIR}\n"
            f"Address:  {bind.url}\n"
            f"User:     {USERNAME}\n"
            f"Password: {password or f'unchanged; `hpcreport changepassword {USERNAME}` sets a new one'}\n"
            "Press Ctrl-C to stop."
        )
        server.serve(bind)

    def _load(self, files: list[str]) -> None:
        try:
            call_command("loadaccounting", "--", *files)
        except SystemExit as ending:
            if ending.code != SOME_REJECTED:
                raise
