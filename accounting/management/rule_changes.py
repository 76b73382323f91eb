"""What the commands that change billing's rules have in common."""

import getpass
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.core.management import CommandError
from django.db.models import Model

from accounting.billing.changes import applying
from accounting.billing.changes.applying import Change
from accounting.billing.changes.rule_files import load_rules
from accounting.billing.rules.kinds import kind_of
from accounting.billing.rules.reasons import REASON_LENGTH
from accounting.common.periods import parse_date
from accounting.common.sheets.cells import MOST_BYTES, BadFile
from accounting.common.sheets.storing import Summarized
from accounting.common.tables import Table, as_text, printable
from accounting.management.base import Needs, SiteCommand, as_option, failing_on, failure

T = TypeVar("T")


class LoadingCommand(SiteCommand):
    """The base of the commands that load one file of rules. `columns` is the help on that file."""

    help = "One bad row refuses the file."
    needs = Needs.TABLES
    model: type[Model]
    columns: str

    def load(self, content: bytes, name: str) -> Summarized:
        return load_rules(self.model, content=content, name=name)

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help=self.columns)
        if kind_of(self.model).billing:
            add_reason(parser)
        add_dry_run(parser)
        add_force(parser)

    def handle(self, *, file: str, dry_run: bool, force: bool, reason: str = "", **options: Any) -> None:
        content = content_of(file)
        change = Change([self.model], lambda: self.load(content, file))
        self.say(apply(self, change, dry_run=dry_run, reason=reason, force=force).summary)


def add_dry_run(parser: ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="Show what would change, and store nothing.")


def add_force(parser: ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="Store it even if it looks like a mistake.")


def add_reason(parser: ArgumentParser) -> None:
    field = forms.CharField(max_length=REASON_LENGTH, required=False)

    def reason(text: str) -> str:
        try:
            return str(field.clean(text))
        except ValidationError as error:
            raise ArgumentTypeError(error.messages[0]) from error

    parser.add_argument("--reason", default="", type=reason, help="Printed with the adjustments that follow.")


def apply(
    command: SiteCommand, change: Change[T], *, dry_run: bool = False, reason: str = "", force: bool = False
) -> T:
    """Apply a change, and print its effect on closed months and its warnings."""
    try:
        # A command does what must follow by itself, where its user sees the progress.
        outcome = applying.apply(
            change,
            reason=reason,
            dry_run=dry_run,
            with_effect=True,
            follow_up=False,
            force=force,
            forced_by=login(),
        )
    except applying.Doubtful as error:
        show_effect(command, error.outcome.effect)
        raise doubted(error.outcome.doubts) from error
    except BadFile as error:
        command.stderr.write("\n".join(map(printable, error.errors)))
        raise failure("Nothing was loaded.") from error
    report(command, outcome, dry_run=dry_run)
    return outcome.result


def report(command: SiteCommand, outcome: applying.Outcome[Any], *, dry_run: bool) -> None:
    show_effect(command, outcome.effect)
    if dry_run:
        command.stdout.write("Dry run: nothing was stored.")
    command.warn([*outcome.warnings, *(f"Forced: {each}" for each in outcome.doubts)])


def doubted(doubts: Iterable[str]) -> CommandError:
    lines = (f"- {each}" for each in doubts)
    return failure("This looks like a mistake, so nothing was stored:", *lines, "--force stores it.")


def show_effect(command: SiteCommand, effect: Table) -> None:
    if effect.rows:
        command.stdout.write(as_text(effect) + "\n")


@contextmanager
def naming_options(**options: str) -> Iterator[None]:
    """Turn a ValidationError into a command's error. `options` spells those that differ from their fields."""
    options = {"first_date": "--from", "last_date": "--to", NON_FIELD_ERRORS: "--from"} | options
    try:
        yield
    except ValidationError as error:
        problems = (
            f"{options.get(name, as_option(name))}: {' '.join(texts)}"
            for name, texts in error.message_dict.items()
        )
        raise failure(*problems) from error


def day(options: Mapping[str, Any], name: str) -> Any:
    """Return the date that an option gives, if any."""
    with failing_on(ValueError, option=f"--{name}"):
        return None if options[name] is None else parse_date(options[name])


def days(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields that --from and --to give."""
    return {"first_date": day(options, "from"), "last_date": day(options, "to")}


def given(options: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Return those of these options that the command line has."""
    return {name: options[name] for name in names if options[name] is not None and options[name] is not False}


def refuse(options: Mapping[str, Any], names: Iterable[str], *, beside: str) -> None:
    """Fail if any of these options is given, as it would mean nothing beside another."""
    if found := given(options, names):
        raise failure(*(f"{as_option(name)}: This does not go with {beside}." for name in found))


def content_of(name: str) -> bytes:
    """Read a file of rules, up to one byte past the limit of its size."""
    try:
        with Path(name).open("rb") as file:
            return file.read(MOST_BYTES + 1)
    except OSError as error:
        raise failure(f"{name}: {error.strerror}.") from error


def login() -> str:
    """Return who runs the command. A container's user may have no name."""
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return ""
