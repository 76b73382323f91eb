"""One request, one user or one import must not hold up everyone."""

import sqlite3
import threading
from contextlib import closing

import pytest
from django.core.management import call_command
from django.db import connection

from accounting.common.locks import cluster_lock
from accounting.models import Import
from accounting.operating import busy
from tests.billing.support import close, fund, job, rate
from tests.imports.support import load, report, sacct


@pytest.mark.django_db
def test_a_large_answer_is_refused_with_a_way_to_get_it(file, admin_client, monkeypatch):
    load(file(sacct(*(job(n, f"2026-03-0{n}T10:00", 1) for n in range(1, 5)))))
    rate("1"), fund("geo", {"A": 50, "B": 50}), close("2026-03")
    monkeypatch.setattr("accounting.usage.reports.query.MAX_VALUES", 30)
    monkeypatch.setattr("accounting.billing.exports.MOST_DOWNLOADED_LINES", 1)
    assert admin_client.get("/api/v1/usage/?interval=day&to=2026-03-03").status_code == 200
    for path, command in (
        ("/api/v1/usage/?interval=day", "usagereport"),
        ("/admin/explorer/?period=2026-03&interval=day", "usagereport"),
        ("/api/v1/statements/download/?period=2026&format=csv", "statements"),
    ):
        refused = admin_client.get(path)
        assert refused.status_code == 400 and f"hpcreport {command}" in refused.text
    assert len(report("--interval=day")) == 4


@pytest.mark.django_db
@pytest.mark.both
def test_a_users_reports_take_turns(admin_client, admin_user, monkeypatch):
    monkeypatch.setattr(busy, "LONGEST_WAIT", 0.01)
    with busy.turn_of(admin_user):
        assert admin_client.get("/api/v1/usage/").status_code == 429
        assert admin_client.get("/health/").status_code == 200
    assert admin_client.get("/api/v1/usage/").status_code == 200


@pytest.mark.full
@pytest.mark.django_db(transaction=True)
def test_while_sqlite_is_written_people_sign_in_and_read_and_a_save_is_told(client, admin_user, monkeypatch):
    def sign_in(password):
        return client.post("/admin/login/", {"username": "admin", "password": password}).status_code

    monkeypatch.setattr("accounting.common.locks.REQUEST_SECONDS", 0.05)
    with closing(sqlite3.connect(connection.settings_dict["NAME"], check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        # So that a hang fails.
        timer = threading.Timer(60, other.rollback)
        timer.start()
        assert (sign_in("wrong"), sign_in("password")) == (200, 302)
        assert {
            client.get(path).status_code for path in ("/admin/", "/admin/accounting/run/", "/api/v1/usage/")
        } == {200}
        for path in ("/admin/accounting/costcentre/add/", "/api/v1/cost-centres/"):
            refused = client.post(
                path, {"code": "A"}, **({"content_type": "application/json"} if "api" in path else {})
            )
            assert refused.status_code == 503 and "The site is busy" in refused.text
        client.logout()
        assert [sign_in(password) for password in ["wrong"] * 5 + ["password"]][-1] == 429
        assert other.in_transaction
        timer.cancel()
    call_command("axes_reset")


@pytest.mark.mysql
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("held", ["an import", "a table"])
def test_a_request_gives_up_on_a_lock_of_mysql(admin_client, file, monkeypatch, held):
    def hold():
        with cluster_lock("orion"), connection.cursor() as cursor:
            if held == "a table":
                cursor.execute("LOCK TABLES accounting_costcentre READ")
            is_held.set()
            # So that a hang fails.
            is_done.wait(60)
        connection.close()

    load(file(sacct(job(1, "2026-03-01T10:00", 1))), "--cluster=orion")
    path = "cost-centres" if held == "a table" else f"imports/{Import.objects.get().pk}/withdrawal"
    body = {"code": "A"} if held == "a table" else {}
    monkeypatch.setattr("accounting.common.locks.REQUEST_SECONDS", 0.05)
    is_held, is_done, holder = threading.Event(), threading.Event(), threading.Thread(target=hold)
    holder.start(), is_held.wait()
    refused = admin_client.post(f"/api/v1/{path}/", body, content_type="application/json")
    is_done.set(), holder.join()

    assert refused.status_code == 503 and "The site is busy" in refused.text
    assert admin_client.post(f"/api/v1/{path}/", body, content_type="application/json").status_code < 300


@pytest.mark.django_db(transaction=True)
def test_a_save_on_a_full_disk_says_so(admin_client):
    with connection.cursor() as cursor:
        # SQLite raises this limit to the pages that it has, and then fails as it does on a full disk.
        cursor.execute("VACUUM"), cursor.execute("PRAGMA max_page_count = 1")
    body = {"code": "A", "address": "x" * 100_000}
    refused = admin_client.post("/api/v1/cost-centres/", body, content_type="application/json")
    connection.close()

    assert refused.status_code == 507 and "disk is full" in refused.text
