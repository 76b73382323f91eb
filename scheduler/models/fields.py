from typing import Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import lookups

from scheduler.tables import NAME_LENGTH


class NameField(models.CharField[str, str]):
    """A name that compares exactly: MySQL's usual collations fold case and accents, and Unix doesn't."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs.setdefault("max_length", NAME_LENGTH)
        super().__init__(*args, **kwargs)

    def db_parameters(self, connection: BaseDatabaseWrapper) -> Any:
        collation = "utf8mb4_bin" if connection.vendor == "mysql" else None
        return {**super().db_parameters(connection), "collation": collation}


class _InAnyCase(lookups.BuiltinLookup[Any]):
    """A lookup that ignores case. MySQL leaves that to a column's collation, and a name's doesn't."""

    def process_lhs(self, compiler: Any, connection: BaseDatabaseWrapper, lhs: Any = None) -> Any:
        sql, params = super().process_lhs(compiler, connection, lhs)
        return f"{sql} COLLATE utf8mb4_general_ci" if connection.vendor == "mysql" else sql, params


for _lookup in (lookups.IExact, lookups.IContains, lookups.IStartsWith):
    NameField.register_lookup(type(_lookup.__name__, (_lookup, _InAnyCase), {}))


class GpuTypeField(NameField):
    """A type of GPU. It is the same in any letter case, so it is stored and looked up in lower case."""

    def to_python(self, value: Any) -> Any:
        text = super().to_python(value)
        return text and text.lower()

    def deconstruct(self) -> Any:
        # Migrations get a plain name, so that they can tell apart the spellings that were once stored.
        name, _, args, kwargs = super().deconstruct()
        return name, f"{NameField.__module__}.{NameField.__name__}", args, kwargs


class FreeTextField(models.TextField[Any, Any]):
    """Any Unicode text, whatever character set the MySQL database was created with."""

    def db_parameters(self, connection: BaseDatabaseWrapper) -> Any:
        collation = "utf8mb4_general_ci" if connection.vendor == "mysql" else None
        return {**super().db_parameters(connection), "collation": collation}


class RecordIdField(models.BigIntegerField[int, int]):
    """A key that loading assigns. As `integer`, SQLite makes it the row id and needs no index for it."""

    def db_type(self, connection: BaseDatabaseWrapper) -> str | None:
        return "integer" if connection.vendor == "sqlite" else super().db_type(connection)


def bulk_reference(to: type[models.Model] | str, **options: Any) -> Any:
    """Make a foreign key for a bulk-loaded table, where a constraint or index would slow every row."""
    return models.ForeignKey(to, models.DO_NOTHING, db_constraint=False, db_index=False, **options)
