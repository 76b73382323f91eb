"""A mark that changes with any row of some small tables, however that row was written."""

import hashlib
from collections.abc import Iterable

from django.db import connection
from django.db.models import Model


def mark(models: Iterable[type[Model]]) -> str:
    """Digest the tables in one query. The database spells the rows far sooner than Python reads them."""
    with connection.cursor() as cursor:
        cursor.execute(" UNION ALL ".join(map(_spelt, models)))
        return hashlib.sha256(ascii(cursor.fetchall()).encode()).hexdigest()


def _spelt(model: type[Model]) -> str:
    quoted, table = connection.ops.quote_name, model._meta.db_table
    values = [f"QUOTE({quoted(str(each.column))})" for each in model._meta.concrete_fields]
    if connection.vendor == "sqlite":
        text = "GROUP_CONCAT(" + " || ',' || ".join(values) + ")"
    else:
        # MySQL cuts a joined text short. Each row has its own key, so no two cancel out.
        row = f"CONCAT_WS(',', {', '.join(f'CAST({each} AS BINARY)' for each in values)})"
        text = f"BIT_XOR(CAST(CONV(LEFT(SHA2({row}, 256), 16), 16, 10) AS UNSIGNED))"
    return f"SELECT {text} FROM {quoted(table)}"
