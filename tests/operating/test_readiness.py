"""A site whose upgrade was cut off shows no figure until the upgrade has finished."""

import json
import sqlite3
from contextlib import closing

import pytest
from django.core import checks

from accounting.models import SumsFormat
from accounting.operating.readiness import require_ready_once
from tests.support.servers import run_script
from tests.support.template import unmigrated
from tests.system.support import jobs


@pytest.mark.django_db
def test_the_web_refuses(admin_client):
    SumsFormat.objects.all().delete()
    require_ready_once.cache_clear()

    for path in ("/admin/", "/api/v1/usage/"):
        refused = admin_client.get(path)
        assert refused.status_code == 503 and "hpcreport migrate" in refused.text
    assert admin_client.get("/health/").json() == {"failing": ["database"]}


def test_a_command_finishes_it(site, file):
    site.run("loadaccounting", file(jobs([9])))
    with closing(sqlite3.connect(site.settings["DATA_DIR"] / "hpcreport.sqlite3")) as database, database:
        for table in ("sumsformat", "dailyusage", "monthlyusage"):
            database.execute(f"DELETE FROM accounting_{table}")

    result = site.run("usagereport", "--format=json")

    assert [row["core_seconds"] for row in json.loads(result.stdout)["rows"]] == [3 * 10]
    assert "Finishing the upgrade" in result.stderr


@pytest.mark.mysql
@pytest.mark.django_db
@pytest.mark.parametrize("change", ["ALTER DATABASE", "ALTER TABLE auth_group CONVERT TO"])
def test_a_character_set_that_lacks_characters_is_warned_of(tmp_path, change):
    assert not checks.run_checks(tags=["database"], databases=["default"])
    with unmigrated(tmp_path) as site:
        script = f"CREATE TABLE auth_group (name varchar(9)); {change} CHARACTER SET latin1;"
        run_script(site.settings["DATABASE_URL"], script.encode())
        warning = site.run("check", "--database=default").stderr

    assert "character set latin1" in warning and "CHARACTER SET utf8mb4" in warning
