"""What loads and requests send to MySQL, and leave behind."""

import tempfile

import polars as pl
import pytest
from django.db import connection
from django.http import HttpResponse, StreamingHttpResponse

from accounting.common import inserts, locks

pytestmark = [pytest.mark.mysql, pytest.mark.django_db]


def ask(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchall()


def test_rows_on_their_way_to_the_server_are_in_no_named_file(tmp_path, monkeypatch):
    if not ask("SELECT @@local_infile")[0][0]:
        pytest.skip("This server takes no files.")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    ask("CREATE TEMPORARY TABLE people (name TEXT, number INT)")

    load = inserts.by_load_data(
        "people", pl.DataFrame({"name": ["ann", 'b,"o']}), {"number": "7"}, replace=False
    )
    assert list(tmp_path.iterdir()) == []
    load()
    assert ask("SELECT * FROM people") == (("ann", 7), ('b,"o', 7))


def test_a_request_limits_its_waiting_with_one_statement_and_a_download_waits_on():
    def sets():
        return int(ask("SHOW SESSION STATUS LIKE 'Com_set_option'")[0][1])

    before = sets()
    answer = locks.answer_promptly(lambda _: HttpResponse(ask("SELECT @@lock_wait_timeout")[0][0]), None)
    assert (answer.content, sets() - before) == (b"2", 1)

    locks.answer_promptly(lambda _: StreamingHttpResponse([]), None)
    assert ask("SELECT @@lock_wait_timeout") == ask("SELECT @@global.lock_wait_timeout")
