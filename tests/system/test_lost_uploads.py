import pytest
from django.core.files.base import ContentFile

from accounting.imports.operations import new_entry
from accounting.imports.options import ImportOptions
from accounting.imports.queueing import queue_again
from tests.support.site import GRID_ENGINE_SAMPLE, fetch

# What a server leaves that is stopped between storing an upload and reading it.
CUT_OFF = f"""
from django.core.files import File
from accounting.imports.operations import ImportOptions, new_entry
entry = new_entry(name="accounting", options=ImportOptions())
entry.upload.save("a", File(open("{GRID_ENGINE_SAMPLE}", "rb")))
"""


@pytest.mark.both
def test_a_queued_import_says_that_its_file_is_missing_and_loads_once_it_is_back(transactional_db):
    entry = new_entry(name="accounting", options=ImportOptions())
    entry.upload = "uploads/elsewhere"
    entry.save()
    queue_again()
    entry.refresh_from_db()
    assert entry.status == "interrupted"
    assert "uploads/elsewhere: No such file" in entry.error and "HPCREPORT_FILES_DIR" in entry.error

    entry.upload.storage.save("uploads/elsewhere", ContentFile(GRID_ENGINE_SAMPLE.read_bytes()))
    queue_again()
    entry.refresh_from_db()
    assert (entry.status, entry.error) == ("finished", "")


def test_without_a_broker_the_next_server_finishes_an_upload(site):
    site.run("shell", "-c", CUT_OFF)
    token = {"Authorization": f"Token {site.superuser_token()}"}
    with site.serving("serve") as (url, server):
        server.wait_until(
            lambda: b'"status":"finished"' in fetch(f"{url}/api/v1/imports/1/", **token)[1], 60, pause=0.5
        )
        server.wait_until(lambda: not any((site.folder / "data/files/uploads").iterdir()))
        assert "Traceback" not in server.output
