"""Accidents that would change a bill unnoticed."""

import io
import json
import re
from datetime import date
from importlib import import_module

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command
from rest_framework.test import APIClient

from accounting.billing.closing.months import CannotClose, parse_month, preview
from accounting.billing.reconciling import disagreements
from accounting.imports.withdrawing import withdraw
from accounting.models import Closing, CostCentre, Funding, GroupAlias, Import, Policy, Rate, Run, Waiver
from tests.billing.support import LATER, billed, close, fund, job, rate
from tests.imports.support import MARCH_1, ge_line, load, sacct

pytestmark = pytest.mark.django_db
JOBS = job(1, "2026-03-02T00:00", 10), job(2, "2026-03-03T00:00", 4)


@pytest.fixture
def march(file):
    load(file(sacct(*JOBS)))
    rate(1), fund("geo", {"c": 100})


def warnings(month="2026-03"):
    found = preview(month=parse_month(month), now=LATER).warnings
    return "\n".join(each for each in found if not each.startswith(("No issuer", "These cost centres")))


def test_a_waiver_follows_its_run_through_a_withdrawal(march, file):
    Waiver.objects.create(run=Run.objects.get(job_id="2"), reason="A bad node.")
    close("2026-03")
    withdraw(entry=Import.objects.get())
    assert "waived runs were withdrawn, and have not come back: 2 on default" in warnings("2026-04")
    load(file(sacct(*JOBS)))
    assert "waived" not in " ".join(close("2026-04").warnings)
    assert (billed("kind"), Waiver.objects.get().run.job_id, disagreements()) == ({"usage": "10.00"}, "2", [])


def test_the_migration_mends_a_waiver_that_the_first_release_lost(march, file):
    waiver = Waiver.objects.create(run=Run.objects.get(job_id="2"))
    withdraw(entry=Import.objects.get())
    load(file(sacct(*JOBS)))
    Waiver.objects.update(run_id=waiver.run_id)
    import_module("accounting.migrations.0003_reattach_waivers").reattach_waivers(apps, None)
    assert Waiver.objects.get().run.job_id == "2"


def test_a_waiver_finds_a_task_under_its_raw_id_but_not_its_sibling(file):
    first, second = job("7_1", "2026-03-02T00:00", 1), job("7_2", "2026-03-02T00:00", 1)
    load(file(sacct(first)))
    waiver = Waiver.objects.create(run=Run.objects.get())
    withdraw(entry=Import.objects.get())
    load(file(sacct(second)))
    assert Waiver.objects.get().run_id == waiver.run_id
    withdraw(entry=Import.objects.first())
    load(file(sacct(first | {"JobIDRaw": 8}, without=["JobID"])))
    assert Waiver.objects.get().run.job_id == "8"


def test_a_waiver_does_not_pass_to_another_attempt(file):
    attempts = [ge_line(start=MARCH_1 + at, end=MARCH_1 + at + 50) for at in (100, 900)]
    load(file(attempts[0]))
    Waiver.objects.create(run=Run.objects.get())
    withdraw(entry=Import.objects.get())
    load(file(attempts[1])), load(file(attempts[0]))
    assert Waiver.objects.get().run.started_at.timestamp() == MARCH_1 + 100


@pytest.mark.parametrize(
    "accident",
    [
        lambda file: (
            fund("geo-lab", {"c": 100}, "2026-04-01"),
            GroupAlias.objects.create(name="geo", group="geo-lab"),
        ),
        lambda file: Rate.objects.update(first_date=date(2026, 3, 3)),
        lambda file: CostCentre.objects.update(last_date=date(2026, 3, 2)),
        lambda file: load(file(sacct(JOBS[1] | {"Account": "typo"}))),
        # The late job outweighs the loss.
        lambda file: (Funding.objects.update(share=90), load(file(sacct(job(3, "2026-03-04T00:00", 1))))),
    ],
)
def test_a_refund_of_usage_that_lost_its_funding_or_rate_needs_force(march, file, accident):
    close("2026-03")
    accident(file)
    with pytest.raises(CannotClose, match="Billed usage of 2026-03 would be refunded"):
        close("2026-04")
    assert "would be refunded" in close("2026-04", force=True).overridden[0]
    Waiver.objects.create(run=Run.objects.get(job_id="1"))
    assert close("2026-05").overridden == []


def test_refunds_that_were_meant_need_no_force(march, file):
    close("2026-03")
    load(file(sacct(job(3, "2026-03-04T00:00", 1, Account="unfunded"))))
    Waiver.objects.create(run=Run.objects.get(job_id="2"))
    Policy.objects.create(outcome="completed", share=50, first_date=date(2026, 1, 1))
    fund("geo", {"d": 100})
    close("2026-04")
    assert billed("code") == {"d": "5.00"}


def test_the_admin_closes_what_it_showed_or_asks_again(march, admin_client):
    def form():
        page = admin_client.get("/admin/accounting/closing/preview/?month=2026-03").text
        return dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', page))

    shown = form()
    Rate.objects.update(price=10)
    page = admin_client.post("/admin/accounting/closing/close/", shown, follow=True).text
    assert "The total is now 140.00 USD" in page and not Closing.objects.exists()
    admin_client.post("/admin/accounting/closing/close/", form())
    assert billed("code") == {"c": "140.00"}


def test_the_api_and_the_command_take_a_fingerprint(march, admin_user):
    api, out = APIClient(), io.StringIO()
    api.force_authenticate(admin_user)
    shown = api.get("/api/v1/periods/2026-03/preview/").json()["fingerprint"]
    fund("geo", {"d": 100})
    assert api.post("/api/v1/periods/2026-03/close/", {"fingerprint": shown}).status_code == 409
    with pytest.raises(CommandError, match="changed since the preview"):
        call_command("closeperiod", "2026-03", "--fingerprint", shown)
    call_command("closeperiod", "2026-03", "--dry-run", "--json", stdout=out)
    call_command("closeperiod", "2026-03", "--fingerprint", json.loads(out.getvalue())["fingerprint"])
    assert billed("code") == {"d": "14.00"}


def test_the_preview_says_when_gpus_are_free(file):
    load(file(sacct(job(1, "2026-03-02T00:00", 10, AllocTRES="cpu=1,gres/gpu=4,gres/gpu:a100=4"))))
    rate(1), fund("geo", {"c": 100})
    assert warnings().startswith("GPUs are free") and "40.00 GPU-hours of type a100" in warnings()
    typo = rate(2, resource="gpu", gpu_type="a1000")
    assert "GPUs are free" not in warnings()
    assert re.search("a1000.*a100", warnings())
    Rate.objects.filter(pk=typo.pk).update(gpu_type="a100")
    assert warnings() == ""


def test_a_rate_class_that_no_cost_centre_has_is_a_warning(march):
    CostCentre.objects.update(rate_class="external")
    rate(5, rate_class="External")
    assert re.search("class 'External'.*nearest is 'external'", warnings())
    assert re.search("class 'external'.*nearest is 'External'", warnings())


def test_a_rated_resource_that_a_file_cannot_show_is_a_warning(march):
    assert warnings() == ""
    rate(2, resource="gpu")
    assert "2 runs come from files that can't show that resource" in warnings()
    assert warnings("2026-04") == ""


def test_the_first_closing_fixes_the_currency(march, settings, admin_user):
    close("2026-03")
    call_command("check", stdout=io.StringIO())
    settings.CURRENCY, api = "JPY", APIClient()
    api.force_authenticate(admin_user)
    assert api.get("/api/v1/rates/").json()["results"][0]["currency"] == "USD"
    assert api.get("/api/v1/charges/?period=2026-04").json()["currency"] == "USD"
    assert disagreements() == ["Earlier months were billed in USD, but HPCREPORT_CURRENCY is JPY."]
    with pytest.raises(CommandError, match="billed in USD"):
        call_command("check")
    with pytest.raises(CannotClose, match="billed in USD"):
        close("2026-04", force=True)


def test_the_earlier_rate_holds_again_after_one_with_a_last_day(march):
    rate(3, "2026-03-01", last_date=date(2026, 3, 2))
    close("2026-03")
    assert billed("price") == {3: "30.00", 1: "4.00"}
