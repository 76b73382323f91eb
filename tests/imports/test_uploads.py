import pytest
from django.core.files.base import ContentFile
from django.core.files.uploadedfile import SimpleUploadedFile

from accounting.imports.operations import new_entry
from accounting.imports.options import ImportOptions
from accounting.imports.queueing import queue_again, run_queued
from accounting.models import Import, RejectedLine
from tests.support.site import GRID_ENGINE_SAMPLE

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


def test_an_upload_that_always_stops_its_worker_says_so_after_twenty_tries(transactional_db, monkeypatch):
    entry = new_entry(name="accounting", options=ImportOptions())
    entry.upload.save("fatal", ContentFile(GRID_ENGINE_SAMPLE.read_bytes()))
    monkeypatch.setattr("scheduler.registry.choose", lambda *arguments: 1 / 0)
    for _ in range(20):
        with pytest.raises(ZeroDivisionError):
            run_queued(import_id=entry.pk)

    queue_again()

    entry.refresh_from_db()
    assert (entry.status, entry.deliveries) == ("interrupted", 20)
    assert "20 times" in entry.error
