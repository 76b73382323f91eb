"""The queries that the product really sends, and the database's plans for them."""

from contextlib import contextmanager

from django.db import connection


@contextmanager
def statements():
    """Yield a list that fills with the block's SQL. Django's own log is slower, and stops at 9,000."""
    sent = []

    def note(execute, sql, *arguments):
        sent.append(sql)
        return execute(sql, *arguments)

    with connection.execute_wrapper(note):
        yield sent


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
