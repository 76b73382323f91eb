"""The following of a growing file with its rotated copies, or of a folder."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sized
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import IO

from accounting.imports.files import SourceFile
from accounting.imports.operations import import_collected
from accounting.imports.options import ImportOptions
from accounting.imports.sources import allowed, marks
from accounting.imports.sources.marks import Mark
from accounting.imports.sources.models import Source
from accounting.imports.sources.output import Failed
from scheduler import registry
from scheduler.limits import Refused
from scheduler.reading import compression
from scheduler.reading.batches import ReadOptions

# A file that has not changed for so many seconds is no longer being written.
SETTLED = 600
MOST_FILES = 500
_ROTATED = r"(?:[._-](?:\d[\w.:-]*|old))?(?:\.(?:gz|bz2|xz|zst|zip))?"


class _BeingWritten(Exception):
    pass


def follow(*, source: Source, now: datetime, retry_refused: bool) -> bool:
    """Load what is new, and return whether all has been read. One bad file does not hold up the others."""
    known = [Mark(*mark) for mark in source.marks]
    finished = {mark.stamp: mark for mark in known if not (mark.refusal and retry_refused)}
    listed = listing(Path(source.path))
    current: list[Mark] = []
    problems, opened, complete = [], 0, True
    for path, stamp in listed.items():
        try:
            if not (mark := finished.get(stamp)):
                if (opened := opened + 1) > MOST_FILES:
                    complete = False
                    continue
                mark = _read(source, path, known, now)
                if mark not in known:
                    known.append(mark)
                    source.record(marks=known)
            current.append(mark)
            if mark.refusal:
                problems.append(f"{path}: {mark.refusal}")
        except (FileNotFoundError, _BeingWritten):
            complete = False
        except (OSError, Failed) as error:
            problems.append(f"{path}: {getattr(error, 'strerror', None) or error}")
    # A rotation during the run may have carried unread lines to a name that was not listed.
    complete = complete and _inodes(listing(Path(source.path))) == _inodes(listed)
    if complete and listed:
        source.record(marks=current)
    return conclude(source, listed, problems, complete=complete, now=now)


def conclude(source: Source, listed: Sized, problems: list[str], *, complete: bool, now: datetime) -> bool:
    """End a run over files: raise `Failed` for its problems, or note how far the source has reported."""
    # Rotated copies are still read, but they say nothing of the jobs since.
    if not Path(source.path).exists():
        problems.insert(0, f"{source.path} does not exist.")
    elif complete and not listed:
        problems.append(f"{source.path} holds no files.")
    if problems:
        raise Failed("\n".join(problems[:10]))
    if complete:
        source.record(reported_until=now)
    return complete


def _inodes(listed: dict[Path, str]) -> dict[Path, str]:
    return {path: stamp.partition("/")[0] for path, stamp in listed.items()}


def listing(given: Path) -> dict[Path, str]:
    """Return each file's stamp, oldest first, since the later load wins where two disagree."""
    if allowed.path(given).is_dir():
        paths = list(_below(given))
    else:
        copies = re.compile(re.escape(given.name) + _ROTATED)
        paths = [path for path in given.parent.iterdir() if copies.fullmatch(path.name)]
    found = {}
    for path in paths:
        with suppress(FileNotFoundError):
            found[path] = path.stat()
    order = sorted(found, key=lambda path: (found[path].st_mtime_ns, path))
    return {path: marks.stamp(found[path]) for path in order}


def _below(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith("."):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _below(path)
        else:
            yield path


def _read(source: Source, path: Path, known: list[Mark], now: datetime) -> Mark:
    with allowed.open_file(path) as stored:
        status = os.fstat(stored.fileno())
        settled = now.timestamp() - status.st_mtime > SETTLED
        try:
            with _unpacked(stored, settled) as plain:
                file = SourceFile(plain, modified_at=int(status.st_mtime))
                mark, is_done = _read_new(source, path, file, known, settled or plain is not stored)
        except Refused as error:
            return Mark(marks.stamp(status), refusal=str(error))
    return mark._replace(stamp=marks.stamp(status) if is_done else "")


@contextmanager
def _unpacked(stored: IO[bytes], settled: bool) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as copy:
        try:
            if (stream := compression.unpack(stored)) is not stored:
                shutil.copyfileobj(stream, copy)
                copy.flush()
        except compression.DAMAGE as error:
            if getattr(error, "errno", None):
                raise
            raise compression.refusal(error) if settled else _BeingWritten from error
        yield stored if stream is stored else copy


def _read_new(
    source: Source, path: Path, file: SourceFile, known: list[Mark], settled: bool
) -> tuple[Mark, bool]:
    """Load the new part of a file, and return its new mark and whether nothing is left to read."""
    text, plain, cluster = file.text(), file.stream, source.own_cluster
    if not file.size or not (settled or "\n" in text.head or text.head.rstrip().endswith(("}", ">"))):
        return Mark(), not file.size
    # Staff cannot force a format, which would show any file's text as rejected lines.
    _, format = registry.choose("auto", text.head, ReadOptions(cluster.zone, file.modified_at))
    if not (format.resumable and text.seekable):
        checksum = file.checksums([])[file.size]
        if all(mark.digest != checksum for mark in known):
            import_collected(source, name=str(path), file=file, options=ImportOptions(cluster=cluster.name))
        return Mark(digest=checksum), True

    mark = marks.furthest(known, plain, file.size)
    end, lines = marks.whole_lines(plain, mark.offset, file.size)
    reached = Mark(offset=end, line=mark.line + lines, digest=marks.digest(plain, end))
    # A line cut in its last field can pass for a whole one, so it waits until no more will come.
    until = file.size if settled else end
    if until > mark.offset:
        part = marks.part(plain, mark.offset, until)
        new = SourceFile(part, modified_at=file.modified_at, first_line=mark.line)
        options = ImportOptions(cluster=cluster.name, format=format.name)
        import_collected(source, name=str(path), file=new, options=options)
    return reached, until == file.size
