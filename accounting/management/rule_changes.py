"""What the commands that change billing's rules have in common."""

import getpass
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.core.management.base import CommandError

from accounting.billing.changes import applying
from accounting.billing.changes.applying import Change
from accounting.billing.changes.effects import effect_on_closed_months
from accounting.billing.rules.reasons import REASON_LENGTH
from accounting.common.periods import parse_date
from accounting.common.sheets.cells import MOST_BYTES, BadFile
from accounting.common.tables import Table, as_text, printable
from accounting.management.base import SiteCommand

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


def show_effect(command: SiteCommand, change: Callable[[], object]) -> None:
    _print(command, effect_on_closed_months(change))


def apply(command: SiteCommand, change: Change[T], *, dry_run: bool = False, reason: str = "") -> T:
    """Apply a change, and print its effect on closed months and its warnings."""
    try:
        # A command does what must follow by itself, where its user sees the progress.
        outcome = applying.apply(change, reason=reason, dry_run=dry_run, with_effect=True, follow_up=False)
    except BadFile as error:
        command.stderr.write("\n".join(map(printable, error.errors)))
        raise CommandError("Nothing was loaded.") from error
    _print(command, outcome.effect)
    if dry_run:
        command.stdout.write("Dry run: nothing was stored.")
    command.warn(outcome.warnings)
    return outcome.result


def _print(command: SiteCommand, effect: Table) -> None:
    if effect.rows:
        command.stdout.write(as_text(effect) + "\n")


@contextmanager
def naming_options(**options: str) -> Iterator[None]:
    """Turn a ValidationError into a command's error. `options` names those that differ from their fields."""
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
    """Spell a field as its option. A name in capitals is that of a positional argument."""
    return name.lower() if name.isupper() else f"--{name.replace('_', '-')}"


def day(options: Mapping[str, Any], name: str) -> Any:
    """Return the date that an option gives, if any."""
    try:
        return None if options[name] is None else parse_date(options[name])
    except ValueError as error:
        raise CommandError(f"--{name}: {error}") from error


def content_of(name: str) -> bytes:
    """Read a file of rules, up to one byte past the limit of its size."""
    try:
        with Path(name).open("rb") as file:
            return file.read(MOST_BYTES + 1)
    except OSError as error:
        raise CommandError(printable(f"{name}: {error.strerror}.")) from error


def login() -> str:
    """Return who runs the command. A container's user may have no name."""
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return ""
