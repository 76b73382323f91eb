"""A copy of every table that either kind of database can take back: a zip file of JSON lines."""

import json
import logging
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DatabaseError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from accounting.common.bulk import quote
from accounting.common.files import replacing
from accounting.common.locks import at_most, try_lock
from accounting.common.schema import create_tables
from accounting.operating.models import LastDone

_MANIFEST = "manifest.json"
# This table exists from the start of a restore to its end.
_UNFINISHED = "hpcreport_unfinished_restore"
_ROWS_AT_ONCE = 2_000
# A column named `packed` holds a whole frame, which can be some megabytes.
_PACKED_ROWS_AT_ONCE = 5
_NOTING_SECONDS = 10

logger = logging.getLogger(__name__)


class BadBackup(Exception):
    pass


def back_up(*, path: Path) -> int:
    """Write the tables as of one moment, while imports go on, and return the number of rows."""
    tables: dict[str, dict[str, Any]] = {}
    started = timezone.now()
    with (
        replacing(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        _one_moment(),
    ):
        for name, columns in _tables().items():
            tables[name] = {"columns": columns, "rows": 0}
            with archive.open(f"{name}.jsonl", "w", force_zip64=True) as member:
                for rows in _read(name, columns):
                    # Times and decimals become the text that both databases read.
                    member.write(json.dumps(rows, default=str).encode() + b"\n")
                    tables[name]["rows"] += len(rows)
        applied = sorted(MigrationExecutor(connection).loader.applied_migrations)
        archive.writestr(_MANIFEST, json.dumps({"migrations": applied, "tables": tables}))
    note_backup(at=started)
    return sum(table["rows"] for table in tables.values())


def note_backup(*, at: datetime) -> None:
    """Record a backup. It is good even if that fails, as on a replica or during an import into SQLite."""
    try:
        with at_most(_NOTING_SECONDS):
            LastDone.note(LastDone.Routine.BACKUP, at)
    except DatabaseError as error:
        logger.warning("The backup is whole, but its time could not be recorded: %s", error)


def restore(*, path: Path) -> int:
    """Build the tables as the backup's release had them, fill them, and migrate on from there."""
    try:
        with zipfile.ZipFile(path) as archive:
            if damaged := archive.testzip():
                raise BadBackup(f"{path}: {damaged} is damaged.")
            manifest = json.loads(archive.read(_MANIFEST))
            targets = [(app, name) for app, name in manifest["migrations"]]
            if unknown := set(targets) - MigrationLoader(None).graph.nodes.keys():
                raise BadBackup(f"{path} is from a newer release: it has the migration {min(unknown)}.")
            with _restoring():
                create_tables(targets)
                with connection.constraint_checks_disabled(), transaction.atomic():
                    for name, table in manifest["tables"].items():
                        _write(archive, name, table)
                call_command("migrate", verbosity=0, interactive=False)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
        raise BadBackup(f"{path} is not a backup of hpcreport: {error}") from error
    return sum(table["rows"] for table in manifest["tables"].values())


def require_restored() -> None:
    if _UNFINISHED in connection.introspection.table_names():
        raise ImproperlyConfigured(
            "A restore of this database has not finished. Run `hpcreport restore` again."
        )


@contextmanager
def _restoring() -> Iterator[None]:
    """Mark the database as unfinished until the block succeeds, since MySQL can't roll tables back."""
    with try_lock("restore") as is_free:
        if not is_free:
            raise BadBackup("Another process is restoring this database.")
        present = connection.introspection.table_names()
        if present and _UNFINISHED not in present:
            raise BadBackup("The database is not empty. Restore into a new one, before any other command.")
        with connection.constraint_checks_disabled(), connection.cursor() as cursor:
            cursor.execute(f"CREATE TABLE IF NOT EXISTS {_UNFINISHED} (id integer PRIMARY KEY)")
            for name in set(present) - {_UNFINISHED}:
                cursor.execute(f"DROP TABLE {quote(name)}")
        yield
        with connection.cursor() as cursor:
            cursor.execute(f"DROP TABLE {_UNFINISHED}")


def _tables() -> dict[str, list[str]]:
    present = set(connection.introspection.table_names())
    return {
        model._meta.db_table: [str(field.column) for field in model._meta.local_concrete_fields]
        for model in apps.get_models(include_auto_created=True)
        if not model._meta.proxy and model._meta.db_table in present
    }


@contextmanager
def _one_moment() -> Iterator[None]:
    """Open a transaction that only reads. Django's own would take SQLite's write lock."""
    with connection.cursor() as cursor:
        if connection.vendor == "mysql":
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        cursor.execute("BEGIN")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _read(table: str, columns: list[str]) -> Iterator[Sequence[object]]:
    if connection.vendor == "mysql":
        from MySQLdb.cursors import SSCursor

        # The usual cursor fetches a whole table at once.
        cursor = connection.connection.cursor(SSCursor)
    else:
        cursor = connection.connection.cursor()
    with closing(cursor):
        cursor.execute(f"SELECT {', '.join(map(quote, columns))} FROM {quote(table)}")
        while rows := cursor.fetchmany(_PACKED_ROWS_AT_ONCE if "packed" in columns else _ROWS_AT_ONCE):
            yield rows


def _write(archive: zipfile.ZipFile, name: str, table: dict[str, Any]) -> None:
    columns, count = table["columns"], 0
    names, marks = ", ".join(map(quote, columns)), ", ".join(["%s"] * len(columns))
    statement = f"INSERT INTO {quote(name)} ({names}) VALUES ({marks})"
    with archive.open(f"{name}.jsonl") as member, connection.cursor() as cursor:
        for line in member:
            rows = json.loads(line)
            cursor.executemany(statement, rows)
            count += len(rows)
    if count != table["rows"]:
        raise BadBackup(f"{name} has {count:,} rows where {table['rows']:,} were written.")
