"""The base class of our commands, with what the `hpcreport` program needs to know about each."""

import argparse
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser, DjangoHelpFormatter
from django.utils.encoding import force_bytes, force_str

from accounting.common.tables import printable


class Job(Enum):
    """The headings of `hpcreport --help`, in their order."""

    START = "Get started"
    LOAD = "Load accounting"
    REPORT = "Report"
    PRICE = "Set prices, funding and allocations"
    BILL = "Bill"
    PEOPLE = "Manage people and access"
    OPERATE = "Look after the site"
    SCHEDULE = "Run from cron, unless Celery beat is running"


class Needs(Enum):
    """The state in which a command expects the database."""

    NOTHING = auto()
    # Any database but one whose restore was cut off. Its tables may be missing or out of date.
    DATABASE = auto()
    # Up-to-date tables. On SQLite they are created first, so such a command can start a site.
    TABLES = auto()
    # A site that exists. In a new database the command has nothing to work on, so it was meant for another.
    SITE = auto()


class SiteCommand(BaseCommand):
    """A command of ours. Its `summary` is its line in `hpcreport --help`, and `help` may add to that."""

    job: Job
    summary: str
    needs = Needs.SITE
    # Django's checks import every page, which takes longer than most commands do.
    requires_system_checks: Any = ()

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        """Build the parser. Django's own options work, but the help leaves them out."""
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        parser.description = f"{self.summary} {self.help}"
        if not self.requires_system_checks:
            parser.add_argument("--skip-checks", action="store_true")
        for action in parser._actions:
            if DjangoHelpFormatter.show_last.intersection(action.option_strings):
                action.help = argparse.SUPPRESS
        return parser

    def say(self, line: str) -> None:
        """Print one line, with any control character in it spelt out."""
        self.stdout.write(printable(line))

    def tell(self, line: str) -> None:
        """Print one line in the same way to standard error, without colour."""
        self.stderr.write(printable(line), style_func=str)

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            self.stderr.write(printable(warning), self.style.WARNING)

    def write(self, content: str | bytes, *, output: str | Path | None = None) -> None:
        """Write a finished document to the file `output`, or else to standard output."""
        if not output:
            self.stdout.write(force_str(content), ending="")
            self.stdout.flush()
            return
        with failing_on(OSError):
            Path(output).write_bytes(force_bytes(content))


def failure(*lines: str) -> CommandError:
    """Return the error that prints these lines, with any control character in them spelt out."""
    return CommandError("\n".join(map(printable, lines)))


@contextmanager
def failing_on(*kinds: type[Exception], option: str = "") -> Iterator[None]:
    """Make such an exception the command's error. `option` names the one that is to blame."""
    try:
        yield
    except kinds as error:
        raise failure(f"{option}: {error}" if option else str(error)) from error


def as_option(field: str) -> str:
    return f"--{field.replace('_', '-')}"


def chosen_format(asked: str | None, *, output: str | None, formats: Collection[str]) -> str:
    """Return the format that was asked for, else the one that the file's suffix names, else `table`."""
    suffix = Path(output or "").suffix.lower().removeprefix(".")
    format = asked or (suffix if suffix in formats else "table")
    if format in ("xlsx", "pdf") and not output:
        raise CommandError(f"--format {format} needs --output FILE.")
    return format
