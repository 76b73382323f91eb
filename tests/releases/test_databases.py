"""What a release wrote opens whole, reconciles, and closes the next month to that release's own amounts."""

import gzip
import json
import sqlite3
import zipfile
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest
from django.db import connection

from tests.imports.sources.support import TOKEN
from tests.releases.record import MISCOUNTED
from tests.support.servers import run_script
from tests.support.template import migrated, unmigrated
from tests.system.support import column, kill_a_restore

pytestmark = [pytest.mark.full, pytest.mark.django_db(transaction=True)]
RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/backup.zip"))
PLAIN_TOKEN = """
INSERT INTO accounting_source (
    token, name, kind, enabled, cluster_id, first_date, created_at, marks, failures, token_address,
    path, program, cluster_name, url, api_version, user_name, token_file, error
) VALUES (
    ?, 'rest', 'slurmrestd-queue', 0, 1, '2026-01-01', '2026-01-01 00:00:00', '{}', 0, 'https://a:443',
    '', '', '', '', '', '', '', ''
)
"""
LOAD_AGAIN = """
from pathlib import Path
from accounting.imports.operations import import_file
from accounting.imports.options import ImportOptions
from accounting.imports.withdrawing import withdraw
withdraw(entry=Import.objects.get(pk={forged}))
for cluster, paths in {files}.items():
    for path in paths:
        import_file(path=Path(path), options=ImportOptions(cluster=cluster, timezone="UTC"))
"""
# Each column and each index or constraint, as one text.
SCHEMA = {
    "sqlite": """
        SELECT printf('%s.%s %s %s %s', t.name, c.name, c.type, c."notnull", c.dflt_value)
        FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'
        UNION ALL SELECT sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL
        UNION ALL SELECT printf('%s.%s refers to %s.%s', t.name, k."from", k."table", k."to")
        FROM sqlite_master t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table'
        UNION ALL SELECT printf('%s has the %s key %s', t.name, i.origin, GROUP_CONCAT(c.name))
        FROM sqlite_master t, pragma_index_list(t.name) i, pragma_index_info(i.name) c
        WHERE t.type = 'table' AND i.origin != 'c' GROUP BY t.name, i.name
        UNION ALL SELECT printf('%s has %d bytes of definition', name, LENGTH(REPLACE(sql, ' ', '')))
        FROM sqlite_master WHERE type = 'table'
    """,
    "mysql": """
        SELECT CONCAT_WS(' ', table_name, column_name, column_type, is_nullable, collation_name LIKE '%bin',
            column_default, extra)
        FROM information_schema.columns WHERE table_schema = DATABASE()
        UNION ALL
        SELECT CONCAT_WS(' ', table_name, non_unique, GROUP_CONCAT(column_name ORDER BY seq_in_index))
        FROM information_schema.statistics WHERE table_schema = DATABASE()
        GROUP BY table_name, index_name, non_unique
        UNION ALL
        SELECT CONCAT_WS(' ', table_name, column_name, referenced_table_name, referenced_column_name)
        FROM information_schema.key_column_usage WHERE table_schema = DATABASE()
        UNION ALL
        SELECT CONCAT_WS(' ', table_name, check_clause)
        FROM information_schema.check_constraints WHERE constraint_schema = DATABASE()
        -- MariaDB drops this check as it alters a column. The column's type is unsigned anyway.
        AND check_clause NOT LIKE '%>= 0'
    """,
}
# The rows that migrations and their signals leave.
ROWS = """
import json
from django.db.migrations.recorder import MigrationRecorder
print(json.dumps([sorted(rows) for rows in (
    MigrationRecorder.Migration.objects.values_list("app", "name"),
    ContentType.objects.values_list("app_label", "model"),
    Permission.objects.values_list("content_type__model", "codename"),
    Group.objects.values_list("name", "permissions__codename"),
    SumsFormat.objects.values_list(),
)]))
"""


def unpacked(path):
    return gzip.decompress(path.read_bytes())


def open_database(site, release):
    if url := site.settings.get("DATABASE_URL"):
        run_script(url, unpacked(release / "mariadb.sql.gz"))
        site.run("migrate")
    else:
        (site.folder / "data").mkdir()
        (site.folder / "data/hpcreport.sqlite3").write_bytes(unpacked(release / "hpcreport.sqlite3.gz"))
        if release == RELEASES[0]:
            upgrade_with_a_plain_token(site)


def upgrade_with_a_plain_token(site):
    """Check that a source's token, which the first release stored as text, works and reaches no backup."""
    with closing(sqlite3.connect(site.folder / "data/hpcreport.sqlite3")) as database, database:
        database.execute(PLAIN_TOKEN, [TOKEN])
    assert site.run("shell", "-v0", "-c", "print(Source.objects.get().token)").stdout.strip() == TOKEN
    site.run("backup", "backup.zip")
    with zipfile.ZipFile(site.folder / "backup.zip") as backup:
        assert len(json.loads(backup.read("accounting_source.jsonl"))) == 1
        contents = b"".join(map(backup.read, backup.namelist())).decode()
    assert TOKEN not in contents
    assert (site.folder / "data/secret-key").read_text().strip() not in contents


def restore_backup(site, release):
    if release == RELEASES[-1]:
        kill_a_restore(site, release / "backup.zip")
    site.run("restore", release / "backup.zip")


def put_right_what_was_miscounted(site):
    """Follow the changelog: load the same files again, but withdraw one with forged records first."""
    (forged,) = column(site, "SELECT id FROM accounting_import WHERE file_name LIKE '%record-in-a-name.txt'")
    script = LOAD_AGAIN.format(
        forged=forged, files={name: [*map(str, each)] for name, each in MISCOUNTED.items()}
    )
    report, *_ = site.run_all(
        ["shell", "--verbosity=0", "--command", script],
        ["usagereport", "--by=cluster,group", "--interval=total", "--format=json"],
        ["correct", "--reason=Counted again", "--force"],
        ["reconcile"],
    )[1:]
    rows = {(row["cluster"], row["group"]): row for row in json.loads(report)["rows"]}
    core_hours = {
        ("released", "geo"): 1001,
        ("truncated", "phys"): 482,
        ("requeued", "phys"): 200,
        ("forged", "phys"): 100,
    }
    assert {key: rows[key]["core_seconds"] / 3600 for key in core_hours} == core_hours
    assert rows["compound", "lab"]["gpu_seconds"] == 8 * 3600


def part(found, like):
    """Return `found` with only the keys of `like`, as later releases may add some, and no time of issue."""
    if isinstance(like, dict):
        return {key: part(found[key], like[key]) for key in like if key != "issued_at"}
    if isinstance(like, list):
        return [part(*pair) for pair in zip(found, like, strict=True)]
    return found


@pytest.mark.parametrize(
    ("start", "release"),
    [
        *(pytest.param(open_database, release, marks=pytest.mark.both) for release in RELEASES),
        # A restored backup goes on as its release's database does. test_servers.py restores to servers.
        *((restore_backup, release) for release in RELEASES),
    ],
    ids=lambda each: getattr(each, "name", None),
)
def test_the_next_month_closes_as_the_release_closed_it(tmp_path, start, release):
    expected = json.loads(unpacked(release / "statements.json.gz"))
    with unmigrated(tmp_path) as site:
        start(site, release)
        *_, statements, _ = site.run_all(
            ["reconcile"],
            ["repricing", "--decline"],
            ["closeperiod", "2026-03", "--force"],
            ["statements", "--period=2026", "--format=json"],
            ["reconcile"],
        )
        # A new database gets its tables at once, and must have the very ones that the migrations lead to.
        with connection.cursor() as cursor:
            cursor.execute(query := SCHEMA[connection.vendor])
            assert set(column(site, query)) == {text for (text,) in cursor.fetchall()}
        if release.name == "1" and start is open_database:
            (tmp_path / "new").mkdir()
            with migrated(tmp_path / "new") as new:
                ours, theirs = (
                    json.loads(each.run("shell", "-v0", "-c", ROWS).stdout) for each in (new, site)
                )
            assert all(ours) and ours == theirs
        if release.name == "2" and start is open_database:
            put_right_what_was_miscounted(site)

    kinds = {line["kind"] for statement in expected["statements"] for line in statement["lines"]}
    assert kinds == {"usage", "adjustment", "manual"} | ({"credit"} if release.name != "1" else set())
    found = json.loads(statements)
    if release.name == "2":
        # Its rate and weight for "A100" now meet a100. In each of three months, two GPU-hours cost 0.80 and
        # not 0.45, and are 30 units each and not 10, at 0.02.
        more = 3 * 2 * (Decimal("0.80") - Decimal("0.45") + (30 - 10) * Decimal("0.02"))
        assert take_out_orions_march(found) - take_out_orions_march(expected) == more
    assert part(found, expected) == part(expected, expected)


def take_out_orions_march(document):
    """Remove orion's lines of March and what depends on them, and return their sum."""
    amount = 0
    for statement in (each for each in document["statements"] if each["period"] == "2026-03"):
        taken = sum(Decimal(line["amount"]) for line in statement["lines"] if line["cluster"] == "orion")
        lines = [line | {"id": 0, "position": 0} for line in statement["lines"] if line["cluster"] != "orion"]
        statement |= {"lines": lines, "total": Decimal(statement["total"]) - taken, "corrects": None}
        amount += taken
    return amount
