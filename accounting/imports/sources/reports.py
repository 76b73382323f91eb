"""The following of a file or folder of storage reports."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from uuid import uuid4

from accounting.imports.files import SourceFile, rereadable
from accounting.imports.models import Import
from accounting.imports.operations import new_entry
from accounting.imports.options import StorageOptions
from accounting.imports.sources import allowed, marks
from accounting.imports.sources.following import MOST_FILES, SETTLED, conclude, listing
from accounting.imports.sources.marks import Mark
from accounting.imports.sources.models import Source
from accounting.imports.sources.output import Failed
from accounting.imports.storage import operations
from accounting.imports.storage.arrivals import Arrival, read


def follow(*, source: Source, now: datetime, retry_refused: bool) -> bool:
    """Load together all files that have changed and come to rest, and return whether none is left."""
    options = StorageOptions(filesystem=source.filesystem, rows=source.rows, partial=source.partial)
    known = (Mark(*mark) for mark in source.marks)
    done = {mark.stamp: mark for mark in known if not (mark.refusal and retry_refused)}
    listed, new, problems = listing(Path(source.path)), dict[Path, Arrival](), []
    for path in [path for path, stamp in listed.items() if stamp not in done][:MOST_FILES]:
        try:
            if arrival := _read(source, path, stamp=listed[path], options=options, now=now):
                new[path] = arrival
        except FileNotFoundError:
            continue
        except (OSError, Failed) as error:
            problems.append(f"{path}: {getattr(error, 'strerror', None) or error}")
    # What was refused may pass with the rest of its day, or now that the day before has been accepted.
    arrivals = [*_read_again(list(source.awaiting()), options), *new.values()]
    if arrivals:
        operations.load(arrivals)
    for entry in sorted((each.entry for each in arrivals if each.entry.pk), key=lambda entry: entry.pk):
        source.record(last_import=entry)
        if entry.status == Import.Status.FINISHED:
            entry.upload.delete()
            source.record(delivered_at=entry.finished_at)
    for path, arrival in new.items():
        is_kept = arrival.is_doubted and _keep(arrival.entry, path)
        done[listed[path]] = Mark(listed[path], refusal="" if is_kept else arrival.refusal)
    current = {path: done[stamp] for path, stamp in listed.items() if stamp in done}
    # A folder that is not mounted lists nothing, and its files will be back.
    if listed:
        source.record(marks=list(current.values()))
    problems += [f"{path}: {mark.refusal}" for path, mark in current.items() if mark.refusal]
    problems += [f"Import {each.pk} of {each.file_name} waits. {each.error}" for each in source.awaiting()]
    return conclude(source, listed, problems, complete=len(current) == len(listed), now=now)


def _read(
    source: Source, path: Path, *, stamp: str, options: StorageOptions, now: datetime
) -> Arrival | None:
    """Read a file, unless it may still be being written. A part of a report looks like a whole one."""
    with allowed.open_file(path) as stored:
        modified_at = os.fstat(stored.fileno()).st_mtime
        if abs(now.timestamp() - modified_at) <= SETTLED:
            return None
        entry = new_entry(name=str(path), options=options)
        entry.brought_by = source
        arrival = read(entry=entry, file=SourceFile(stored, modified_at=int(modified_at)))
        return arrival if marks.stamp(os.fstat(stored.fileno())) == stamp else None


def _read_again(entries: list[Import], options: StorageOptions) -> Iterator[Arrival]:
    for entry in entries:
        entry.options = asdict(options)
        with (
            suppress(FileNotFoundError),
            entry.upload.storage.open(entry.upload.name or "", "rb") as stored,
            rereadable(stored, modified_at=entry.file_modified_at or 0) as file,
        ):
            yield read(entry=entry, file=file)


def _keep(entry: Import, path: Path) -> bool:
    """Keep a copy for staff to accept, since the file may be overwritten before they look."""
    with suppress(FileNotFoundError), allowed.open_file(path) as stored:
        file = SourceFile(stored, modified_at=0)
        if file.checksums([])[file.size] == entry.checksum:
            entry.upload.save(uuid4().hex, file.as_upload(path.name))
    return bool(entry.upload)
