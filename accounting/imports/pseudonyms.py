"""Replaces forgotten logins in what is loaded."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import polars as pl

from accounting.usage.models import Pseudonym
from scheduler.columns import Kind
from scheduler.facts import QUEUE
from scheduler.reading import Batch
from scheduler.tables import Store, Table

_WORD = re.compile(r"\w(?:[\w.-]*\w)?")


def digest(salt: str, login: str) -> str:
    return hashlib.sha256(ascii([salt, login]).encode()).hexdigest()


def as_word(text: str) -> str:
    """A pattern, for Python and polars alike. It leaves longer words that hold the text alone."""
    return rf"\b{pl.escape_regex(text)}\b" if re.fullmatch(r"\w(.*\w)?", text) else pl.escape_regex(text)


def scrubbed(rows: pl.DataFrame, logins: Mapping[str, str], *, texts: Iterable[str]) -> pl.DataFrame:
    """In the columns `texts`, each login as a word. In the others, only a value that is the login."""
    strings = [name for name, kind in rows.schema.items() if kind == pl.String and name != "cluster"]
    free = set(texts).intersection(strings)
    rows = rows.with_columns(pl.col(name).replace(logins) for name in strings if name not in free)
    for login, pseudonym in logins.items():
        rows = rows.with_columns(pl.col(name).str.replace_all(as_word(login), pseudonym) for name in free)
    return rows


def free_text(table: Table) -> list[str]:
    return [name for name, kind in table.columns.items() if kind in (Kind.TEXT, Kind.JSON)]


class Pseudonyms:
    """Only digests are stored, so a login is found where it stands alone, and then replaced everywhere."""

    def __init__(self) -> None:
        rows = list(Pseudonym.objects.all())
        self._names, self._salt = {row.digest: row.name for row in rows}, rows[0].salt if rows else ""
        self._seen: dict[str, str] = {}

    def among(self, names: Iterable[str]) -> dict[str, str]:
        """The forgotten ones, with their pseudonyms."""
        found = ((name, self._names.get(digest(self._salt, name))) for name in names if self._names)
        return {name: pseudonym for name, pseudonym in found if pseudonym}

    def applied(
        self, batch: Batch, tables: Iterable[Table], store: Store | None = None, *, cluster_id: int = 0
    ) -> Batch:
        if not self._names:
            return batch
        texts = {table.model: free_text(table) for table in tables} | {QUEUE: ["name"]}
        for key, rows in batch.records.items():
            names = (
                name
                for name, kind in rows.schema.items()
                if kind == pl.String and name not in texts.get(key, ())
            )
            self._seen |= self.among({each for name in names for each in rows[name].drop_nulls().unique()})
        self._seen |= self.among({word for each in batch.rejects for word in _WORD.findall(each.text)})
        if not self._seen:
            return batch
        return replace(
            batch,
            records={
                key: scrubbed(rows, self._seen, texts=texts.get(key, ()))
                for key, rows in batch.records.items()
            },
            rejects=[
                each._replace(text=self._in(each.text), reason=self._in(each.reason))
                for each in batch.rejects
            ],
            warnings=list(map(self._in, batch.warnings)),
        )

    def _in(self, text: str) -> str:
        for login, pseudonym in self._seen.items():
            text = re.sub(as_word(login), pseudonym, text)
        return text
