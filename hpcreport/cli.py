"""The `hpcreport` program, which `manage.py` runs too."""

import atexit
import gc
import io
import os
import sys
from pathlib import Path
from typing import Any, TextIO

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command, execute_from_command_line, get_commands
from django.db import InterfaceError, OperationalError, connection
from filelock import FileLock

from hpcreport import __version__
from hpcreport.environment import setting

_NEED_NO_DATABASE = {"help", "makemigrations", "restore", "sqlmigrate"}
_NEED_NO_TABLES = {"check", "migrate", "showmigrations"}
# Any other command has nothing to work on in a new database, so it was meant for another one.
_START_A_SITE = {
    *("allocate", "createsuperuser", "quickstart", "runserver", "serve", "shell"),
    *("loadaccounting", "loadallocations", "loaddata", "loadexample", "loadfunding", "loadnames"),
    *("loadorganization", "setcapacity", "setrate", "setweights"),
}
_ELSEWHERE = "For a site that is elsewhere, set HPCREPORT_DATA_DIR or HPCREPORT_DATABASE_URL."


def main() -> None:
    command = sys.argv[1] if len(sys.argv) > 1 else "help"
    sys.stdout, sys.stderr = _outlasting_its_reader(sys.stdout), _outlasting_its_reader(sys.stderr)
    if command == "version" or "--version" in sys.argv:
        sys.stdout.write(f"hpcreport {__version__}\n")
        return
    # Starting up and loading make many objects and little garbage. Looking for it takes a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        django.setup()
        if command in get_commands().keys() - _NEED_NO_DATABASE and not {"--help", "-h"} & {*sys.argv}:
            _prepare_database(command)
        execute_from_command_line(sys.argv)
        sys.stdout.flush()
    except (ImproperlyConfigured, OperationalError, InterfaceError, OSError) as error:
        if "--traceback" in sys.argv:
            raise
        sys.exit(f"hpcreport: {error}")


def _prepare_database(command: str) -> None:
    from accounting.imports.rebuilding import finish_upgrade, lacks_migrations
    from accounting.operating.backups import require_restored
    from scheduler.models import Cluster

    is_sqlite, name = connection.vendor == "sqlite", connection.settings_dict["NAME"]
    is_new = is_sqlite and not Path(name).exists()
    if not is_new:
        require_restored()
    if command in _NEED_NO_TABLES:
        return
    needs_data = command not in _START_A_SITE
    if is_sqlite:
        if needs_data and (is_new or not connection.introspection.table_names()):
            raise ImproperlyConfigured(
                f"There is no database at {name}. Load a file to start one. {_ELSEWHERE}"
            )
        # Two first commands at once would otherwise both create the tables.
        with FileLock(settings.DATA_DIR / "migrate.lock"):
            if lacks_migrations():
                call_command("migrate", verbosity=0, interactive=False)
    elif lacks_migrations():
        raise ImproperlyConfigured("The database is not up to date. Run `hpcreport migrate`.")
    finish_upgrade(tell=lambda text: print(text, file=sys.stderr))
    if needs_data and not (setting("DATA_DIR") or setting("DATABASE_URL") or Cluster.objects.exists()):
        print(f"Nothing has been loaded into the database at {name}. {_ELSEWHERE}", file=sys.stderr)


class _Output(io.FileIO):
    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError as error:
            # What is still buffered would fail once more as Python exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            if isinstance(error, BrokenPipeError):
                return len(content)
            raise


def _outlasting_its_reader(stream: TextIO) -> TextIO:
    """A load or a closing must not stop halfway because `head` has seen enough of what it prints."""
    raw = _Output(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, stream.errors, line_buffering=True)
