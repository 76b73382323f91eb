"""Where a command's result goes, and in which format."""

from collections.abc import Collection, Iterable
from pathlib import Path

from django.core.management.base import BaseCommand, CommandError
from django.utils.encoding import force_bytes, force_str

from accounting.common.tables import printable


def chosen_format(asked: str | None, *, output: str | None, formats: Collection[str]) -> str:
    """The one asked for, else the one that the file's suffix names, else a table."""
    suffix = Path(output or "").suffix.lower().removeprefix(".")
    format = asked or (suffix if suffix in formats else "table")
    if format in ("xlsx", "pdf") and not output:
        raise CommandError(f"--format {format} needs --output FILE.")
    return format


def write(command: BaseCommand, content: str | bytes, *, output: str | Path | None = None) -> None:
    if not output:
        command.stdout.write(force_str(content), ending="")
        command.stdout.flush()
        return
    try:
        Path(output).write_bytes(force_bytes(content))
    except OSError as error:
        raise CommandError(error) from error


def warn(command: BaseCommand, warnings: Iterable[str]) -> None:
    for warning in warnings:
        command.stderr.write(printable(warning), command.style.WARNING)
