"""The database's plans for the queries that the product really sends."""

from contextlib import contextmanager

from django.db import connection


@contextmanager
def plans(table):
    """Yield a list that, after the block, holds the plan of each SELECT that the block sent to the table.

    A plan has a line for each row of EXPLAIN, with spaces between its columns.
    """
    sent, found = [], []

    def note(execute, sql, parameters, many, context):
        if sql.startswith("SELECT") and f"FROM {connection.ops.quote_name(table)}" in sql:
            sent.append((sql, parameters))
        return execute(sql, parameters, many, context)

    with connection.execute_wrapper(note):
        yield found
    assert sent, f"Nothing was selected from {table}."
    with connection.cursor() as cursor:
        for sql, parameters in sent:
            cursor.execute(f"{connection.ops.explain_query_prefix()} {sql}", parameters)
            found.append("\n".join(" ".join(map(str, row)) for row in cursor.fetchall()))
