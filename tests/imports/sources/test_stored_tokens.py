import json
import zipfile

from tests.imports.sources.support import TOKEN
from tests.support.site import Site

AS_THE_FIRST_RELEASE_STORED_IT = f"""
from django.core.management import call_command
from django.db import connection
from accounting.models import Source
from scheduler.models import Cluster
Source.objects.create(name="rest", cluster=Cluster.objects.create(name="orion"), token_address="https://a:443")
call_command("migrate", "accounting", "0001", verbosity=0)
connection.cursor().execute("UPDATE accounting_source SET token = '{TOKEN}'")
call_command("migrate", verbosity=0)
print(Source.objects.get().token)
"""


def test_a_token_from_before_the_upgrade_works_and_reaches_no_backup(site, tmp_path):
    assert site.run("shell", "-v0", "-c", AS_THE_FIRST_RELEASE_STORED_IT).stdout.strip() == TOKEN
    site.run("backup", tmp_path / "backup.zip")
    with zipfile.ZipFile(tmp_path / "backup.zip") as backup:
        assert len(json.loads(backup.read("accounting_source.jsonl"))) == 1
        contents = b"".join(map(backup.read, backup.namelist())).decode()
    assert TOKEN not in contents
    assert (site.folder / "data/secret-key").read_text().strip() not in contents

    (tmp_path / "elsewhere").mkdir()
    restored = Site(tmp_path / "elsewhere").run("restore", tmp_path / "backup.zip")
    assert "another secret key: rest. Enter them again" in restored.stderr
