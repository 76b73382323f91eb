"""What the commands that load files share: finding and opening them, and telling the result."""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from django import forms
from django.core.management.base import CommandError
from django.db import DatabaseError
from django.template.defaultfilters import pluralize

from accounting.common.tables import printable
from accounting.imports import explaining, files
from accounting.imports.files import SourceFile
from accounting.imports.models import Import
from accounting.management.base import Job, Needs, SiteCommand, as_option
from scheduler.reading.batches import Reject

COUNTS = ("records", "new", "updated", "unchanged", "rejected")
REFUSED, SOME_REJECTED = 1, 3
FAILED = (Import.Status.REFUSED, Import.Status.INTERRUPTED)


class LoadingCommand(SiteCommand):
    job = Job.LOAD
    help = "It exits with 3 if some lines were rejected, and with 1 if a file was refused."
    needs = Needs.TABLES

    def begin(self, form: forms.Form, given: dict[str, Any]) -> None:
        if not form.is_valid():
            name, errors = next(iter(form.errors.items()))
            raise CommandError(f"{as_option(name)}: {errors[0]}")
        self.given, self._entries, self._refused = given, list[Import](), list[str]()

    def refuse(self, name: str, error: Exception | str) -> None:
        cause = f"The database failed: {error}" if isinstance(error, DatabaseError) else error
        self._tell_lines(f"{name}: {cause}")
        self._refused.append(name)

    def report(self, entry: Import, rejects: Sequence[Reject]) -> None:
        for reject in rejects:
            self.tell(f"{entry.file_name}:{reject.line}: {reject.reason}")
        for warning in entry.warnings:
            self._tell_lines(f"{entry.file_name}: warning: {warning}")
        if entry.status in FAILED:
            return
        self._entries.append(entry)
        if self.given["json"]:
            return
        if entry.status == Import.Status.FINISHED:
            counts = ", ".join(f"{getattr(entry, count):,} {count}" for count in COUNTS[1:])
            place = f" for {entry.cluster}" if entry.cluster else ""
            result = f"{entry.records:,} record{pluralize(entry.records)}{place} ({entry.format}): {counts}"
        else:
            result = f"queued as import {entry.pk}"
        note = " (dry run: nothing stored)" if self.given["dry_run"] else ""
        self.say(f"{entry.file_name}: {result}{note}")
        for remark in explaining.remarks(entry):
            self.say(f"{entry.file_name}: {remark}")

    def end(self) -> None:
        totals = {count: sum(getattr(entry, count) for entry in self._entries) for count in COUNTS}
        if self.given["json"]:
            imports = [self._summary(entry) for entry in self._entries]
            self.stdout.write(json.dumps({**totals, "refused": self._refused, "imports": imports}))
        if self._refused or totals["rejected"]:
            sys.exit(REFUSED if self._refused else SOME_REJECTED)

    def _summary(self, entry: Import) -> dict[str, object]:
        own: dict[str, object] = (
            {"contents": entry.contents, "created_filesystems": entry.created_filesystems}
            if entry.is_storage
            else {"cluster": entry.cluster and entry.cluster.name, "created_cluster": entry.created_cluster}
        )
        return {
            "id": None if self.given["dry_run"] else entry.pk,
            "file": entry.file_name,
            **own,
            "format": entry.format,
            "status": entry.status,
            "warnings": entry.warnings,
            "note": explaining.note(entry),
        }

    def _tell_lines(self, message: str) -> None:
        self.stderr.write("\n".join(map(printable, message.split("\n"))), style_func=str)


def shown_name(name: str) -> str:
    return "standard input" if name == "-" else name


def named_files(names: list[str]) -> Iterator[str]:
    """Yield the files to load. A folder's come oldest first, since the later of two loads wins."""
    for name in names:
        folder = Path(name)
        if name == "-" or not folder.is_dir():
            yield name
            continue
        found = [
            path
            for path in folder.rglob("*")
            if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        ]
        if not found:
            raise CommandError(f"{name}: the folder has no files.")
        yield from map(str, sorted(found, key=lambda path: (int(path.stat().st_mtime), path)))


def open_named(name: str) -> AbstractContextManager[SourceFile]:
    if name == "-":
        return files.rereadable(sys.stdin.buffer, modified_at=int(time.time()))
    return files.opened(Path(name))
