"""A new site's first command, killed at each of its stages."""

import sys

import pytest
from django.db import connection

from tests.releases.test_databases import SCHEMA
from tests.support.processes import ROOT
from tests.support.site import Site
from tests.support.template import unmigrated
from tests.system.support import column

pytestmark = [pytest.mark.both, pytest.mark.full, pytest.mark.django_db(transaction=True)]
# The program dies as it is about to send the first statement that has some text.
DYING = f"""
import os, sys
sys.path.insert(0, {str(ROOT)!r})
from django.db.backends.signals import connection_created
from hpcreport.cli import main

def die(execute, sql, *others, text=sys.argv.pop(1)):
    return os._exit(9) if text in sql else execute(sql, *others)

def watch(connection, **signal):
    connection.execute_wrappers.append(die)

connection_created.connect(watch)
main()
"""


def test_a_start_that_is_cut_off_is_redone_and_one_that_has_ended_never_is(tmp_path):
    quoted = connection.ops.quote_name
    with unmigrated(tmp_path) as site:
        dying = Site(tmp_path, (sys.executable, "-c", DYING), **site.settings)
        dying.run(f"CREATE TABLE {quoted('auth_group')}", "migrate", status=9)
        # By now it has all tables, and the roles.
        dying.run(f"FROM {quoted('accounting_sumsformat')}", "migrate", status=9)
        assert "hpcreport migrate" in site.run("check").stderr
        dying.run("DROP TABLE IF EXISTS hpcreport_unfinished_start", "migrate", "--no-input", status=9)
        site.run("createsuperuser", "--no-input", "--username=root", "--email=root@example.org")
        assert "Created" not in site.run("migrate").stdout
        assert column(site, "SELECT username FROM auth_user") == ["root"]
        assert column(site, "SELECT COUNT(DISTINCT group_id) FROM auth_group_permissions") == [5]
        with connection.cursor() as cursor:
            cursor.execute(query := SCHEMA[connection.vendor])
            assert set(column(site, query)) == {text for (text,) in cursor.fetchall()}
