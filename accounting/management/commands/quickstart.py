import secrets
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command

from accounting.example.operations import has_real_data
from accounting.management import server
from accounting.management.base import Job, Needs, SiteCommand
from accounting.management.loading import SOME_REJECTED

USERNAME = "admin"


class Command(SiteCommand):
    job = Job.START
    summary = "Load files or the example, print a report and serve the admin."
    needs = Needs.TABLES
    requires_system_checks = "__all__"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", nargs="*", metavar="FILE", help="With none, a synthetic year is loaded.")
        server.add_bind_argument(parser)

    def handle(self, *, files: list[str], bind: server.Address, **options: Any) -> None:
        server.require_free(bind)
        if files:
            self._load(files)
        elif not has_real_data():
            call_command("loadexample")
        call_command("usagereport")
        password = _prepare_first_user()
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


def _prepare_first_user() -> str | None:
    """Create the superuser. Until it has logged in, return a new password, as the last may be lost."""
    user, _ = User.objects.get_or_create(username=USERNAME, defaults={"is_staff": True, "is_superuser": True})
    if user.last_login:
        return None
    password = secrets.token_urlsafe(12)
    user.set_password(password)
    user.save(update_fields=["password"])
    return password
