"""Fees and sheets of services: each is stored once, or refused with the reason."""

import shlex
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection

from accounting.models import Closing, CostCentre, Fee, MonthLock, Service, StorageAllocation, StorageRate
from tests.billing.issued import run
from tests.billing.rules.examples import set_up_site
from tests.billing.rules.test_storage_rules import JAN, MAR, RATE, SPACE, post, refused, warned

pytestmark = pytest.mark.django_db
FEE = "setfee geo --description 'A node' --amount 980"
HEADER = "date,group,cost_centre,description,quantity,price,reference\n"
ROW = "2026-02-05,geo,,Advice,3,45,"


@pytest.fixture
def load(tmp_path):
    def load(*rows, force=False):
        (path := tmp_path / "s.csv").write_text(HEADER + "\n".join(rows))
        return "".join(run("loadcharges", path, *["--force"] * force)[1:])

    return load


def stored():
    return sorted(Service.objects.values_list("quantity", "price", "reference"))


@pytest.mark.both
def test_a_fee_is_replaced_ended_and_followed_but_not_doubled():
    warned(f"{FEE} --per year {JAN}"), warned(f"{FEE} --per year {JAN}")
    assert "12 times more than the 980 a year" in refused(f"{FEE} --per month {JAN}")
    assert "both would be billed from 2026-03-01" in refused(f"{FEE.replace('A n', 'a  N')} --per year {MAR}")
    warned(f"{FEE} --per year {JAN} --to 2026-02-28"), warned(f"{FEE} --per year {MAR}")
    assert "would no longer end" in refused(f"{FEE} --per year {JAN}")
    assert list(Fee.objects.values_list("last_date", flat=True)) == [date(2026, 2, 28), None]


def test_a_fee_that_outlives_its_cost_centre_is_named_whichever_comes_first(admin_client):
    centre, fee = CostCentre.objects.create(code="A"), FEE.replace("geo", "--cost-centre A")
    assert warned(f"{fee} --per year {JAN}") == ""
    path = f"/api/v1/cost-centres/{centre.pk}/"
    assert "goes on" in admin_client.patch(path, {"last_date": "2026-06-30"}, "application/json").text
    assert "goes on" in warned(f"{fee} --per year {JAN} --to 2026-07-01")
    assert warned(f"{fee} --per year {JAN} --to 2026-06-30") == ""


@pytest.mark.both
def test_a_sheet_loads_once_and_a_reference_corrects(load):
    rows = ROW, ROW.replace(",3,", ",2,"), "2026-02-05,geo,,Disk  swap,1,80,T-1"
    assert "3 new" in load(*rows) and "3 unchanged" in load(*rows)
    assert "1 changed" in load("2026-02-06,geo,,Disk swap,1,90,T-1")
    assert "would move to 2026-03-06" in load("2026-03-06,geo,,Disk swap,1,90,T-1")
    assert "would go to bio" in load("2026-02-06,bio,,Disk swap,1,90,T-1")
    assert stored() == [(1, 90, "T-1"), (2, 45, ""), (3, 45, "")]


def test_a_row_that_may_be_a_second_one_is_neither_doubled_nor_dropped_in_silence(load):
    assert "s.csv:3: Line 2 is the same service. Give each a reference" in load(ROW, ROW)
    load(ROW)
    more = ROW.replace(",3,", ",4,")
    assert "Forcing corrects that one" in load(more)
    assert "Forcing adds the row" in load(ROW.replace("Advice", "Advise"))
    assert stored() == [(3, 45, "")]
    assert "1 changed" in load(more, force=True)
    assert "1 new, 1 changed" in load(more + "a", more + "b")
    assert "could correct service" in (error := load(ROW)) and "Give it a reference" in error
    assert stored() == [(4, 45, "a"), (4, 45, "b")]


def test_a_service_that_would_not_be_billed_is_refused(file, load):
    set_up_site(file)
    MonthLock.objects.create(closing=Closing.objects.get())
    CostCentre.objects.filter(code="C").update(last_date=date(2026, 1, 31))
    error = load(ROW.replace("2026-02", "2025-12"), ROW.replace("-02", "-01"), ROW.replace("geo,", ",C"))
    reasons = "before the first closed month, 2026-01", "in a locked month", "after that cost centre's end"
    assert all(reason in line for reason, line in zip(reasons, error.splitlines()[-4:], strict=False))
    assert stored() == []


def test_a_second_click_stores_nothing(admin_client):
    service = {
        "group": "geo",
        "description": "Advice",
        "entry_date": "2026-02-05",
        "quantity": 3,
        "price": 45,
    }
    fee = {"group": "geo", "description": "A node", "first_date": "2026-02-05", "amount": 3, "per": "year"}
    for route, fields in (("services", service), ("fees", fee)):
        assert [post(admin_client, route, **fields).status_code for _ in "12"] == [201, 409]
    assert "looks like a mistake" in admin_client.post("/admin/accounting/service/add/", service).text
    for _ in "12":
        sheet = SimpleUploadedFile("s.csv", f"{HEADER}2026-03-05,geo,,Disk,1,80,T-1".encode())
        assert admin_client.post("/admin/accounting/service/upload/", {"file": sheet}).status_code == 302
    assert "has that reference already" in post(admin_client, "services", **service, reference="T-1").text
    assert stored() == [(1, 80, "T-1"), (3, 45, "")]
    for query, quantity in (("from=2026-03-01", "1"), ("to=2026-02-05", "3"), ("reference=T-1", "1")):
        found = admin_client.get(f"/api/v1/services/?{query}").json()["results"]
        assert [each["quantity"] for each in found] == [quantity]


@pytest.mark.mysql
@pytest.mark.django_db(transaction=True)
def test_simultaneous_changes_store_one_row(tmp_path):
    def give(line):
        run(*shlex.split(line))
        connection.close()

    (sheet := tmp_path / "s.csv").write_text(HEADER + ROW)
    lines = {
        Fee: f"{FEE} --per year {JAN}",
        Service: f"loadcharges {sheet}",
        StorageAllocation: f"{SPACE} 1TB {JAN}",
        StorageRate: f"{RATE} 8 {JAN}",
    }
    for model, line in lines.items():
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(give, [line] * 4))
        assert model.objects.count() == 1
