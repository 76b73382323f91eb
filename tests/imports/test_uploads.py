import http.client
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from accounting.models import Import, RejectedLine
from tests.support import servers
from tests.support.site import GRID_ENGINE_SAMPLE, fetch

SAMPLE = GRID_ENGINE_SAMPLE.read_bytes()
LINES = SAMPLE.count(b"\n")
RECORDS = LINES - 4
DAMAGED = SAMPLE + b"<b>not</b> a record\n"


def upload(content=SAMPLE, **fields):
    return {"file": SimpleUploadedFile("accounting", content), **fields}


@pytest.mark.both
def test_the_api_loads_a_file_and_lists_its_bad_lines(admin_client):
    response = admin_client.post("/api/v1/imports/", upload(DAMAGED, cluster="ge", strict="0"))
    entry = admin_client.get(response["Location"]).json()
    lines = admin_client.get(response["Location"] + "rejected-lines/").json()["results"]

    assert (response.status_code, response.json()) == (202, entry)
    expected = {"status": "finished", "cluster": "ge", "new": RECORDS, "rejected": 1, "requested_by": "admin"}
    assert entry.items() >= expected.items()
    assert [(line["line"], line["text"]) for line in lines] == [(LINES + 1, "<b>not</b> a record")]


def test_a_refusal_shows_in_the_import(admin_client):
    entry = admin_client.post("/api/v1/imports/", upload(DAMAGED, strict="true")).json()

    assert (entry["status"], entry["new"]) == ("refused", 0)
    assert str(LINES + 1) in entry["error"]


@pytest.mark.parametrize(
    "field", [{"clutser": "ge"}, {"timezone": "Mars"}, {"strict": "maybe"}, {"file": "text"}]
)
def test_a_bad_field_is_a_400_that_names_it(admin_client, field):
    response = admin_client.post("/api/v1/imports/", upload(**field))

    assert (response.status_code, response.json().keys()) == (400, field.keys())
    assert not Import.objects.exists()


def test_a_bad_line_is_reviewed_from_its_import(admin_client):
    admin_client.post("/admin/accounting/import/add/", upload(DAMAGED, cluster="other"))
    again = upload(DAMAGED, cluster="ge", force="on")
    page = admin_client.post("/admin/accounting/import/add/", again, follow=True)
    review = f"/admin/accounting/rejectedline/?import={page.context['original'].pk}"
    (line,) = admin_client.get(review).context["cl"].result_list

    admin_client.post(review, {"action": "mark_reviewed", "_selected_action": line.pk})

    assert review in page.text
    assert "&lt;b&gt;not&lt;/b&gt; a record" in page.text
    assert RejectedLine.objects.get(reviewed=True).found_by.cluster.name == "ge"


def test_a_celery_worker_imports_an_upload(site):
    token = {"Authorization": f"Token {site.superuser_token()}"}
    form = {"data": encode_multipart(BOUNDARY, upload(cluster="ge")), "Content-Type": MULTIPART_CONTENT}
    with servers.redis() as site.settings["BROKER_URL"], site.serving("serve") as (url, _):
        status, body = fetch(f"{url}/api/v1/imports/", **form, **token)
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

        form = {"data": encode_multipart(BOUNDARY, upload()), "Content-Type": MULTIPART_CONTENT}
        assert fetch(f"{url}/api/v1/imports/", **form, **token)[0] == 503
        assert fetch(f"{url}/admin/login/", Host="elsewhere.example")[0] == 400
        assert "Choose another" in site.run("serve", "--bind", url.removeprefix("http://"), status=1).stderr
