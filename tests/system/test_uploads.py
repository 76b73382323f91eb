"""Uploads to a real server, with and without a broker."""

import http.client
import json

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from tests.support import servers
from tests.support.site import GRID_ENGINE_SAMPLE, fetch

RECORDS = GRID_ENGINE_SAMPLE.read_bytes().count(b"\n") - 4
# What a server leaves that is stopped between storing an upload and reading it.
CUT_OFF = f"""
from django.core.files import File
from accounting.imports.operations import new_entry
from accounting.imports.options import ImportOptions
entry = new_entry(name="accounting", options=ImportOptions())
entry.upload.save("a", File(open("{GRID_ENGINE_SAMPLE}", "rb")))
"""


def form(**fields):
    upload = SimpleUploadedFile("accounting", GRID_ENGINE_SAMPLE.read_bytes())
    return {"data": encode_multipart(BOUNDARY, {"file": upload, **fields}), "Content-Type": MULTIPART_CONTENT}


def test_without_a_broker_the_next_server_finishes_an_upload(site, monkeypatch):
    monkeypatch.delenv("GUNICORN_CMD_ARGS")
    site.run("shell", "-c", CUT_OFF)
    token = {"Authorization": f"Token {site.superuser_token()}"}
    with site.serving("serve") as (url, server):
        server.wait_until(
            lambda: b'"status":"finished"' in fetch(f"{url}/api/v1/imports/1/", **token)[1], 60, pause=0.5
        )
        server.wait_until(lambda: not any((site.folder / "data/files/uploads").iterdir()))
        assert "Traceback" not in server.output


def test_a_celery_worker_imports_an_upload(site):
    token = {"Authorization": f"Token {site.superuser_token()}"}
    with servers.redis() as site.settings["BROKER_URL"], site.serving("serve") as (url, _):
        status, body = fetch(f"{url}/api/v1/imports/", **form(cluster="ge"), **token)
        uploads = site.folder / "data/files/uploads"
        assert (status, json.loads(body)["status"], len(list(uploads.iterdir()))) == (202, "queued", 1)

        def entry():
            return json.loads(fetch(f"{url}/api/v1/imports/{json.loads(body)['id']}/", **token)[1])

        with site.worker() as process:
            # The worker deletes the upload last, after it has logged the import as finished.
            process.wait_until(lambda: not any(uploads.iterdir()))

        assert (entry()["status"], entry()["new"]) == ("finished", RECORDS)


def test_a_server_refuses_what_it_cannot_take(site):
    token = {"Authorization": f"Token {site.superuser_token()}"}
    site.settings["BROKER_URL"] = f"redis+socket://{site.folder}/stopped-redis"
    with site.serving("serve", host="127.0.0.2") as (url, _):
        for path in ("/api/v1/imports/", "/admin/accounting/import/add/"):
            # The body is never sent, so only an answer from the headers can arrive.
            client = http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
            client.request("POST", path, headers={"Content-Length": 2**31 + 2**20, **token})
            response = client.getresponse()
            assert (response.status, b"2 GiB" in response.read()) == (413, True)
            client.close()

        assert fetch(f"{url}/api/v1/imports/", **form(), **token)[0] == 503
        assert fetch(f"{url}/admin/login/", Host="elsewhere.example")[0] == 400
        assert "Choose another" in site.run("serve", "--bind", url.removeprefix("http://"), status=1).stderr
