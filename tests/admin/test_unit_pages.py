"""Weights and allocations in the admin, and credits in the exports."""

import csv
import io
import json
import re

import pypdfium2
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from accounting.billing import exports
from accounting.models import Allocation, Run, Statement, Weight
from tests.billing.support import allocate, close, fund, job, rate, weigh
from tests.imports.support import SLURM, load, report, sacct

pytestmark = pytest.mark.django_db


@pytest.fixture
def run(file):
    """16 cores, 64 GiB and 2 A100s, for 2 hours."""
    tres = "cpu=16,mem=64G,node=1,gres/gpu=2,gres/gpu:a100=2"
    load(file(sacct(job(1, "2026-03-02T08:00", 2, 16, AllocTRES=tres))))
    return Run.objects.get()


def test_a_formula_is_entered_followed_and_spelt_out(run, admin_client, django_capture_on_commit_callbacks):
    form = {"first_date": "2026-01-01", "core": "0.8", "memory": "0.102", "gpu_types": "a100=8"}
    form |= {"combine": "max", "minimum_seconds": 3 * 3600, "factor": "0.5"}
    assert (
        "a100: " in admin_client.post("/admin/accounting/weight/add/", form | {"gpu_types": "a100=-1"}).text
    )
    with django_capture_on_commit_callbacks(execute=True):
        assert admin_client.post("/admin/accounting/weight/add/", form).status_code == 302

    assert [row["units"] for row in report("--measure", "units")] == ["24"]
    page = admin_client.get(f"/admin/accounting/run/{run.pk}/change/")
    assert "max(0.8 × 16 cores, 0.102 × 64 GiB, 8 × 2 GPUs) × 0.5" in page.text
    assert "up to the minimum of 10,800 s" in page.text
    assert "Top groups, in service units" in admin_client.get("/admin/").text


def test_weights_and_allocations_are_uploaded(run, admin_client):
    def upload(model, content, **fields):
        data = {"file": SimpleUploadedFile("a.txt", content), **fields}
        return admin_client.post(f"/admin/accounting/{model}/upload/", data, follow=True).text

    partitions = (SLURM / "late/scontrol-partition.txt").read_bytes()
    upload("weight", partitions, cluster=run.cluster_id, first_date="2026-01-01", force="on")
    assert Weight.objects.get(queue="gpu").formula == "1 × cores + 0.125 × GiB + 16 × GPUs"
    assert "a.txt:2: amount" in upload("allocation", b"group,amount,from\ngeo,-5,2026-01-01\n")
    assert "1 new" in upload("allocation", b"group,amount,from\ngeo,50,2026-01-01\n")
    assert Allocation.objects.get().history.get().history_user.username == "admin"


def test_credits_and_balances_reach_pages_and_exports(run, admin_client):
    weigh(core=1, gpu=2), rate(2, resource="unit"), fund("geo", {"a": 100})
    award = allocate(30, group="geo", reason="Award")
    closed = close("2026-03")

    def exported(format):
        return exports.export(exports.drafts_of(Statement.objects.all()), format=format, name="x").content

    (statement,) = json.loads(exported("json"))["statements"]
    assert [(line["kind"], line["quantity"], line["amount"]) for line in statement["lines"]] == [
        ("usage", "40", "80.00"),
        ("credit", "-30", "-60.00"),
    ]
    assert [(each["opening"], each["closing"]) for each in statement["balances"]] == [("30", "0")]
    focus = csv.DictReader(io.StringIO(exported("focus").decode()))
    assert [(row["ChargeCategory"], row["PricingUnit"]) for row in focus] == [
        ("Usage", "Service Units"),
        ("Credit", ""),
    ]
    printed = pypdfium2.PdfDocument(exported("pdf"))[0].get_textpage().get_text_range()
    assert "Covered by allocations" in printed and "30.00 30.00 0.00" in printed
    assert b"Opening" in exported("table") and exported("xlsx")
    page = admin_client.get(f"/admin/accounting/closing/{closed.pk}/change/").text
    assert re.search("Charges.*80.00.*Credits.*-60.00.*Adjustments.*0.00.*Due.*20.00", page, re.DOTALL)
    assert "else the Unix group" in page
    for address in (
        "/admin/group/?name=geo&tab=allocations",
        f"/admin/accounting/allocation/{award.pk}/change/",
    ):
        assert "Left of the allocations (units)" in admin_client.get(address).text
