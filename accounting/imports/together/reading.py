"""The reading of the short files that come next, ahead of their turn."""

import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from accounting.imports.files import SourceFile, opened
from accounting.imports.operations import UNNAMED
from accounting.imports.options import ImportOptions
from scheduler import registry
from scheduler.limits import Refused
from scheduler.models import Cluster
from scheduler.reading import frames
from scheduler.reading.batches import FILE, LINES_PER_FILE, Batch
from scheduler.reading.text import SHORT_BYTES
from scheduler.tables import Kind

MOST_FILES = 1_000
_MOST_TEXT = 2**24


@dataclass
class ShortFile:
    name: str
    number: int  # its `FILE`
    source: SourceFile
    text: str
    notes: Batch | None = None  # all that reading it gave, except the records
    clusters: set[str] = field(default_factory=set)


class Reading:
    """Files of one format, read as for one cluster. They are numbered by their place, from 1."""

    def __init__(
        self, names: Sequence[str], start: int, *, options: ImportOptions, cluster: Cluster, format: str
    ) -> None:
        self.options, self.cluster = options, cluster
        self.scheduler, self.format = registry.FORMATS[format]
        self._files: dict[int, ShortFile] = {}
        self._records: dict[str, list[pl.DataFrame]] = {table.model: [] for table in self.scheduler.tables}
        self.end, size = start, 0  # the place of the last file that it has looked at
        for name in names[start : start + MOST_FILES]:
            self.end += 1
            if file := self._opened(name, self.end):
                self._files[file.number] = file
                if (size := size + len(file.text)) > _MOST_TEXT:
                    break
        assert self.format.read_together
        texts = {number: file.text for number, file in self._files.items()}
        for batch in self.format.read_together(texts, options.reading(cluster, modified_at=0)):
            self._keep(batch)

    def file(self, number: int) -> ShortFile | None:
        """Return the file if it has no bad line, and nothing but records of the cluster."""
        if (file := self._files.get(number)) and not file.notes:
            with suppress(Refused):
                self._read_alone(file)
        if not (file and file.notes):
            self._files.pop(number, None)
            return None
        if self.options.cluster:
            return file if len(file.clusters) < 2 else None
        return file if file.clusters == {self.cluster.name} else None

    def records(self, files: Sequence[ShortFile]) -> dict[str, pl.DataFrame]:
        """Return these files' records for each table, with lines that tell their `FILE`."""
        wanted = FILE.is_in([file.number for file in files])
        found = {}
        for table in self.scheduler.tables:
            columns = {"line": Kind.INTEGER, "cluster": Kind.NAME, **table.columns}
            parts = [pl.DataFrame(schema=frames.schema(columns))]
            parts += [frames.complete(rows, columns).select(*columns) for rows in self._records[table.model]]
            found[table.model] = pl.concat(parts).filter(wanted).sort(FILE, maintain_order=True)
        return found

    def _opened(self, name: str, number: int) -> ShortFile | None:
        with suppress(Refused, OSError):
            # A pipe can be read only once.
            if name == "-" or not Path(name).is_file():
                return None
            with opened(Path(name)) as file:
                if file.size > SHORT_BYTES:
                    return None
                file.stream.seek(0)
                source = SourceFile(io.BytesIO(file.stream.read(file.size)), modified_at=file.modified_at)
            if text := (read := source.text()).whole():
                reading = self.options.reading(self.cluster, modified_at=source.modified_at)
                if registry.choose(self.options.format, read.head, reading)[1] == self.format:
                    return ShortFile(name, number, source, text)
        return None

    def _read_alone(self, file: ShortFile) -> None:
        reading = self.options.reading(self.cluster, modified_at=file.source.modified_at)
        notes, filled = Batch(), []
        for batch in self.format.read(file.source.text(), reading):
            notes.rejects += batch.rejects
            notes.warnings += batch.warnings
            notes.unshown |= batch.unshown
            if records := {name: rows for name, rows in batch.records.items() if len(rows)}:
                filled.append(records)
        # A file's later batch is merged with its earlier one, and that takes an import of its own.
        if notes.rejects or len(filled) > 1:
            return
        line = pl.col("line") + file.number * LINES_PER_FILE
        records = {name: rows.with_columns(line) for each in filled for name, rows in each.items()}
        self._keep(Batch(records, files={file.number: notes}))

    def _keep(self, batch: Batch) -> None:
        for number, notes in batch.files.items():
            self._files[number].notes = notes
        for name, read in batch.records.items():
            rows = frames.complete(read, {"cluster": Kind.NAME}).filter(FILE.is_in(list(batch.files)))
            self._records[name].append(rows)
            for number, cluster in rows.select(FILE, pl.col("cluster").fill_null(UNNAMED)).unique().rows():
                self._files[number].clusters.add(cluster)
