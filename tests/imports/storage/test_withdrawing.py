from datetime import date
from decimal import Decimal

import pytest

from accounting.billing.tracing import trace
from accounting.models import Filesystem, Import, Picture, StatementLine, StorageRate
from tests.billing.support import close, fund
from tests.imports.storage.support import command, held, load, table

pytestmark = pytest.mark.django_db


def last_id():
    return Import.objects.first().pk


@pytest.mark.both
def test_a_withdrawal_takes_the_repeats_along_and_the_file_can_come_back(file):
    load(file(table(geo=1)))
    load(wrong := file(table(geo=4)), wrong)
    packed = list(Picture.objects.values_list("packed", flat=True))
    _, preview = command("withdrawimport", last_id(), "--dry-run")

    assert ("-3.000" in preview, "Runs" in preview, held("2026-03-01")) == (True, False, {"geo": 4})
    command("withdrawimport", last_id())
    assert [each.status for each in Import.objects.all()] == ["withdrawn", "withdrawn", "finished"]
    assert (held("2026-03-01"), list(Picture.objects.values_list("packed", flat=True))) == (
        {"geo": 1},
        packed,
    )
    load(wrong)
    assert held("2026-03-01") == {"geo": 4}


def test_the_preview_says_if_the_rest_of_a_day_would_drop_most_owners(file):
    load(file(table(a=1, b=1, c=1)), file(table("2026-03-02", a=1)), file(table("2026-03-02", b=1, c=1)))
    assert "lacks 2 of the 3 groups" in command("withdrawimport", last_id(), "--dry-run")[1]


def test_the_effect_on_a_closed_month_must_be_confirmed_and_its_closing_still_reconciles(file, admin_client):
    StorageRate.objects.create(price=Decimal(10), first_date=date(2026, 1, 1))
    fund("geo", {"A": 100})
    load(file(table(geo=3)))
    close("2026-03")
    address = f"/api/v1/imports/{last_id()}/withdrawal/"
    preview = admin_client.get(address).json()

    assert [row["amount"] for row in preview["closed_months"]] == ["-30.00"]
    assert preview["storage"][0] == {"month": "2026-03", "filesystem": "scratch", "mean_bytes": -3 * 10**12}
    assert admin_client.post(address).status_code == 409
    page = f"/admin/accounting/import/{last_id()}/withdraw/"
    assert "Change in storage" in admin_client.get(page).text
    admin_client.post(page, {"confirmation": preview["confirmation"]})
    assert (held("2026-03-01"), command("reconcile")[0]) == ({}, 0)
    close("2026-04")
    assert command("reconcile")[0] == 0


@pytest.mark.both
def test_a_file_system_can_be_deleted_once_its_pictures_are_withdrawn_and_its_lines_still_trace(
    file, admin_client
):
    StorageRate.objects.create(price=Decimal(10), first_date=date(2026, 1, 1))
    fund("geo", {"A": 100})
    load(file(table(geo=3)))
    close("2026-03")
    page = f"/admin/accounting/filesystem/{Filesystem.objects.get().pk}/delete/"
    assert "scratch on 2026-03-01" in admin_client.post(page, {"post": "yes"}).text
    command("withdrawimport", last_id())
    admin_client.post(page, {"post": "yes"})
    close("2026-04")

    assert (Filesystem.objects.count(), command("reconcile")[0]) == (0, 0)
    assert [sum(each.amount for each in trace(line)) for line in StatementLine.objects.order_by("pk")] == [
        30,
        -30,
    ]
