"""The commands of `hpcreport`: their list in the help, and the database that each one needs."""

import sys
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, ManagementUtility, call_command, get_commands
from django.db import connection
from django.utils.module_loading import import_string
from filelock import FileLock

from accounting.common.schema import lacks_migrations, start_if_new
from accounting.imports.rebuilding import finish_upgrade
from accounting.management.base import Job, Needs, SiteCommand
from accounting.operating.backups import require_restored
from hpcreport.environment import setting
from scheduler.models import Cluster

# Django's commands can't say these things themselves. The help lists those that the manual uses.
_DJANGO_SUMMARIES = {
    "createsuperuser": (Job.START, "Create a user who may do everything."),
    "changepassword": (Job.PEOPLE, "Set a user's password."),
    "axes_reset_username": (Job.PEOPLE, "Unlock a user name after failed logins."),
    "migrate": (Job.OPERATE, "Create the database's tables, or bring them up to date."),
    "shell": (Job.OPERATE, "Start Python with the site's models at hand."),
}
_DJANGO_NEEDS = {
    **dict.fromkeys(("makemigrations", "sqlmigrate"), Needs.NOTHING),
    **dict.fromkeys(("migrate", "showmigrations"), Needs.DATABASE),
    **dict.fromkeys(("createsuperuser", "loaddata", "runserver", "shell"), Needs.TABLES),
}
_ELSEWHERE = "For a site that is elsewhere, set HPCREPORT_DATA_DIR or HPCREPORT_DATABASE_URL."


class Program(ManagementUtility):
    """Django's runner of commands, with a help that groups them by job."""

    def main_help_text(self, commands_only: bool = False) -> str:
        if commands_only:
            return super().main_help_text(commands_only)
        # A command of ours that names no job or summary fails here, so none can be left out.
        ours = {
            name: import_string(f"accounting.management.commands.{name}.Command") for name in _our_names()
        }
        listed = {name: (command.job, command.summary) for name, command in ours.items()}
        listed |= _DJANGO_SUMMARIES
        width = max(map(len, listed))
        lines = [f"usage: {self.prog_name} COMMAND [OPTIONS]"]
        for job in Job:
            lines += ["", f"{job.value}:"]
            lines += [f"  {name:{width}}  {summary}" for name, (of, summary) in listed.items() if of is job]
        lines += [
            "",
            f"`{self.prog_name} COMMAND --help` shows a command's options.",
            f"`{self.prog_name} help --commands` also names the rest of Django's commands.",
        ]
        return "\n".join(lines)

    def fetch_command(self, subcommand: str) -> BaseCommand:
        """Load a command. For a misspelt name, suggest only a command that the help lists."""
        if subcommand in get_commands():
            return super().fetch_command(subcommand)
        listed = [*_our_names(), *_DJANGO_SUMMARIES]
        likely = [name for name in listed if name.startswith(subcommand)]
        likely += get_close_matches(subcommand, listed)
        guess = f" Did you mean {likely[0]}?" if likely else ""
        sys.exit(f"Unknown command: {subcommand!r}.{guess} `{self.prog_name} --help` lists the commands.")

    def execute(self) -> None:
        name = self.argv[1] if len(self.argv) > 1 else "help"
        if name in get_commands() and not {"--help", "-h"} & {*self.argv}:
            command = self.fetch_command(name)
            _prepare_database(
                command.needs if isinstance(command, SiteCommand) else _DJANGO_NEEDS.get(name, Needs.SITE)
            )
            if name == "migrate":
                _start(vars(command.create_parser(self.prog_name, name).parse_args(self.argv[2:])))
        super().execute()


def _our_names() -> list[str]:
    return sorted(name for name, app in get_commands().items() if app == "accounting")


def _start(options: dict[str, Any]) -> None:
    """Start a new database the quick way, unless the options of `migrate` ask for less than all of it."""
    partial = ("app_label", "fake", "plan", "check_unapplied", "prune")
    if not any(options[name] for name in partial) and start_if_new() and options["verbosity"]:
        print("Created the tables.")


def _prepare_database(needs: Needs) -> None:
    """Bring the database into the state that a command needs, or say why that can't be done."""
    if needs is Needs.NOTHING:
        return
    is_sqlite, name = connection.vendor == "sqlite", connection.settings_dict["NAME"]
    is_new = is_sqlite and not Path(name).exists()
    if not is_new:
        require_restored()
    if needs is Needs.DATABASE:
        return
    needs_data = needs is Needs.SITE
    if is_sqlite:
        if needs_data and (is_new or not connection.introspection.table_names()):
            raise ImproperlyConfigured(
                f"There is no database at {name}. Load a file to start one. {_ELSEWHERE}"
            )
        # Two first commands at once would otherwise both create the tables.
        with FileLock(settings.DATA_DIR / "migrate.lock"):
            if not start_if_new() and lacks_migrations():
                call_command("migrate", verbosity=0, interactive=False)
    elif lacks_migrations():
        raise ImproperlyConfigured("The database is not up to date. Run `hpcreport migrate`.")
    finish_upgrade(tell=lambda text: print(text, file=sys.stderr))
    if needs_data and not (setting("DATA_DIR") or setting("DATABASE_URL") or Cluster.objects.exists()):
        print(f"Nothing has been loaded into the database at {name}. {_ELSEWHERE}", file=sys.stderr)
