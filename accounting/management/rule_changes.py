"""What the commands that change billing's rules have in common."""

import getpass
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.core.management.base import BaseCommand, CommandError
from django.db import transaction

from accounting.billing.changes.effects import REASON_LENGTH, effect_on_closed_months
from accounting.common.periods import parse_date
from accounting.common.sheets.cells import MOST_BYTES, BadFile
from accounting.common.tables import as_text, printable
from accounting.management.output import warn

T = TypeVar("T")


def add_dry_run(parser: ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="Show what would change, and store nothing.")


def add_reason(parser: ArgumentParser) -> None:
    field = forms.CharField(max_length=REASON_LENGTH, required=False)

    def reason(text: str) -> str:
        try:
            return str(field.clean(text))
        except ValidationError as error:
            raise ArgumentTypeError(error.messages[0]) from error

    parser.add_argument("--reason", default="", type=reason, help="Printed with the adjustments that follow.")


def show_effect(command: BaseCommand, change: Callable[[], object]) -> None:
    if (effect := effect_on_closed_months(change)).rows:
        command.stdout.write(as_text(effect) + "\n")


def apply(command: BaseCommand, change: Callable[[], T], *, dry_run: bool, moves_money: bool = True) -> T:
    """Prints the change's effect on closed months before it is made."""
    if moves_money:
        show_effect(command, change)
    with transaction.atomic():
        result = change()
        transaction.set_rollback(dry_run)
    if dry_run:
        command.stdout.write("Dry run: nothing was stored.")
    return result


@contextmanager
def naming_options(**options: str) -> Iterator[None]:
    """Turns a ValidationError into a command's error. `options` names those that differ from their fields."""
    options = {"first_date": "from", "last_date": "to", NON_FIELD_ERRORS: "from"} | options
    try:
        yield
    except ValidationError as error:
        problems = (
            f"{_as_typed(options.get(name, name))}: {' '.join(texts)}"
            for name, texts in error.message_dict.items()
        )
        raise CommandError("\n".join(map(printable, problems))) from error


def _as_typed(name: str) -> str:
    """A name in capitals is that of a positional argument."""
    return name.lower() if name.isupper() else f"--{name.replace('_', '-')}"


def day(options: dict[str, Any], name: str) -> Any:
    """The date that an option gives, if any."""
    try:
        return None if options[name] is None else parse_date(options[name])
    except ValueError as error:
        raise CommandError(f"--{name}: {error}") from error


def content_of(name: str) -> bytes:
    """A change is made twice, and a pipe can be read only once."""
    try:
        with Path(name).open("rb") as file:
            return file.read(MOST_BYTES + 1)
    except OSError as error:
        raise CommandError(printable(f"{name}: {error.strerror}.")) from error


def load(command: BaseCommand, change: Callable[[], Any], *, dry_run: bool, moves_money: bool = True) -> None:
    """`apply` for a change that loads a file, and gives a `summary` and `warnings`."""
    try:
        result = apply(command, change, dry_run=dry_run, moves_money=moves_money)
    except BadFile as error:
        command.stderr.write("\n".join(map(printable, error.errors)))
        raise CommandError("Nothing was loaded.") from error
    warn(command, result.warnings)
    command.stdout.write(printable(result.summary))


def login() -> str:
    """Who runs the command. A container's user may have no name."""
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return ""
