"""An award or a manual charge that is entered again is not doubled, and a file changes only what it means."""

from datetime import date

import pytest
from django.contrib.auth.models import User

from accounting.models import Allocation, CostCentre, FallbackPayer, ForcedChange, Funding, ManualEntry
from tests.admin.support import ROOT
from tests.billing.issued import must, run
from tests.billing.support import billed, close, job, rate
from tests.imports.support import load, sacct

pytestmark = pytest.mark.django_db
AWARD = ("allocate", "geo", "--amount=1000", "--from=2026-01-01", "--to=2026-12-31", "--reason=Award")
END = date(2026, 12, 31)


def stored(*names):
    return list(
        Allocation.objects.order_by("pk").values_list(*names or ("amount", "reason"), flat=len(names) == 1)
    )


@pytest.fixture
def sheet(file):
    return lambda text, *options: run("loadallocations", file(text, "a.csv"), *options)


@pytest.mark.both
def test_each_repeat_of_an_allocation_is_refused_until_it_is_forced():
    must(*AWARD)
    for count in (1, 2):
        status, _, err = run(*AWARD, "--reason=The award")
        assert (status, "is there already: 1000 units for geo" in err, stored("amount")) == (
            1,
            True,
            [1000] * count,
        )
        must(*AWARD, "--force")
    assert (stored("amount"), ForcedChange.objects.count()) == ([1000] * 3, 2)


def test_references_tell_equal_allocations_apart_and_are_unique():
    must(*AWARD, "--reference=A-1"), must(*AWARD, "--reference=A-2")
    assert "--reference: Allocation" in run(*AWARD, "--amount=5", "--reference=A-1", "--force")[2]
    assert stored("reference") == ["A-1", "A-2"]


@pytest.mark.parametrize(
    ("model", "route", "row"),
    [
        (Allocation, "allocations", {"amount": 50, "unit": "money", "first_date": "2026-01-01"}),
        (ManualEntry, "manual-entries", {"amount": 50, "entry_date": "2026-01-01"}),
    ],
)
def test_the_admin_and_the_api_refuse_a_repeat_and_let_a_forced_one_be_edited(
    admin_client, model, route, row
):
    def post(**more):
        return admin_client.post(f"/api/v1/{route}/", row | more | {"cost_centre": "A"}, "application/json")

    form = row | {"reason": "training ", "cost_centre": CostCentre.objects.create(code="A").pk}
    assert [post(reason="Training").status_code for _ in "12"] == [201, 409]
    assert "is there already" in admin_client.post(f"{ROOT}{model._meta.model_name}/add/", form).text
    assert model.objects.count() == 1
    second = post(reason="Training", force=True).json()["id"]
    edited = admin_client.patch(f"/api/v1/{route}/{second}/", {"reason": "training"}, "application/json")
    assert (edited.status_code, model.objects.count()) == (200, 2)
    assert post(reason="Another person's training").status_code == (201 if model is ManualEntry else 409)


@pytest.mark.parametrize(
    ("row", "forcing", "forced"),
    [
        ("1000,2026-01-01,2026-12-31,The award", "corrects", [(1000, "The award")]),
        ("200,2026-01-01,2026-12-31,Award", "corrects", [(200, "Award")]),
        ("200,2026-01-01,2026-12-31,", "corrects", [(200, "Award")]),
        ("1000,2026-02-01,2026-12-31,Award", "corrects", [(1000, "Award")]),
        ("200,2026-01-01,2026-12-31,Top-up", "adds", [(1000, "Award"), (200, "Top-up")]),
    ],
)
def test_a_row_that_could_correct_or_add_is_refused_and_says_what_forcing_does(sheet, row, forcing, forced):
    must(*AWARD)
    status, _, err = sheet(text := f"group,amount,from,to,reason\ngeo,{row}\n")
    assert (status, stored()) == (1, [(1000, "Award")])
    assert "a.csv:2: " in err and f"Forcing {forcing}" in err
    assert (sheet(text, "--force")[0], stored()) == (0, forced)
    assert "0 new, 0 changed, 1 unchanged" in sheet(text)[1]


def test_a_top_up_is_added_beside_its_award_in_the_file_or_by_a_reference(sheet):
    must(*AWARD)
    both = "group,amount,from,reason\ngeo,200,2026-01-01,Top-up\ngeo,1000,2026-01-01,Award\n"
    assert "1 new, 0 changed, 1 unchanged" in sheet(both)[1]
    assert "1 new" in sheet("group,amount,from,reason,ref\ngeo,300,2026-01-01,Award,T-2\n")[1]
    assert stored("amount") == [1000, 200, 300]
    assert "could correct allocation" in sheet("group,amount,from\ngeo,5,2026-01-01\n", "--force")[2]
    assert stored("amount") == [1000, 200, 300]


def test_an_absent_column_keeps_what_is_stored_and_an_empty_end_is_none(sheet):
    must(*AWARD, "--queue=gpu", "--qos=high", "--every=month", "--reference=A-1")
    names = "amount", "last_date", "queue", "qos", "every", "reason", "reference"
    assert "0 new, 0 changed, 1 unchanged" in sheet("group,amount,from\ngeo,1000,2026-01-01\n")[1]
    sheet("reference,amount,from\nA-1,1200,2026-01-01\n")
    assert stored(*names) == [(1200, END, "gpu", "high", "month", "Award", "A-1")]
    sheet("group,amount,from,to,reason\ngeo,1200,2026-01-01,,\n")
    assert stored(*names) == [(1200, None, "gpu", "high", "month", "Award", "A-1")]


def test_a_stored_award_takes_a_reference_and_keeps_its_holder(sheet):
    must(*AWARD)
    text = "group,amount,from,reason,reference\n{},2026-01-01,Award,A-1\n"
    assert "0 new, 1 changed" in sheet(text.format("geo,1000"))[1]
    assert "0 new, 1 changed" in sheet(text.format("geo,900"))[1]
    assert "which would go to bio" in sheet(text.format("bio,900"))[2]
    assert (
        "a.csv:3: Line 2 is the same" in sheet(text.format("geo,1") + "geo,2,2026-03-01,,A-1\n", "--force")[2]
    )
    assert stored("group", "amount", "reference") == [("geo", 900, "A-1")]


def test_the_rows_of_a_file_get_their_kinds_doubts(sheet):
    text = "group,amount,from,reason\ngeo,1000,2026-01-01,Award\ngeo,1000,2026-01-01,The award\n"
    assert "a.csv:3: Allocation" in sheet(text)[2] and stored() == []
    assert "2 new" in sheet(text, "--force")[1] and "2 unchanged" in sheet(text)[1]


def test_a_file_takes_prepayments_and_a_qos(sheet):
    CostCentre.objects.create(code="A")
    text = "group,cost centre,amount,from,QOS,Prepaid\n,A,500,2026-01-01,,{}\ngeo,,7,2026-01-01,low,no\n"
    assert "a.csv:2: prepaid: 'paid' is neither yes nor no." in sheet(text.format("paid"))[2]
    sheet(text.format("TRUE"))
    assert stored("unit", "qos", "prepaid") == [("money", "", True), ("su", "low", False)]


FUNDING = "group,cost_centre,share,from,late_days\ngeo,A,60,2026-01-01,30\ngeo,B,Rest,2026-01-01,\n"


def test_a_funding_file_names_who_pays_the_rest(file):
    load(file(sacct(job(1, "2026-03-02T10:00", 10)))), rate(1)
    _, out, err = run("loadfunding", file(FUNDING))
    assert ("Fallback payers: 1 new" in out, err) == (True, "")
    assert dict(CostCentre.objects.values_list("code", "late_days")) == {"A": 30, "B": 90}
    must("loadfunding", file("group,cost_centre,share,from,to\ngeo,B,fallback,2026-01-01,2026-12-31\n"))
    assert "Fallback payers: 0 new, 0 changed, 1 unchanged" in must("loadfunding", file(FUNDING))
    assert FallbackPayer.objects.get().last_date == END
    close("2026-03")
    assert billed("code") == {"A": "6.00", "B": "4.00"}


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("C,rest,2026-01-01,,,", "Line 2 already gives geo a fallback payer"),
        ("C,rest,2026-02-01,2026-01-31,,", "to: This is before the first day."),
        ("C,rest,2026-02-01,,p7,", "A fallback payer is for all of a group."),
        ("C,100,2026-02-01,2026-03-01,,", "to: Shares have no last day"),
        ("C,100,2026-02-01,,,1.5", "late_days: '1.5' is not a whole number of days."),
        ("C,100,2026-02-01,,,10000", "late_days: '10000': Ensure"),
    ],
)
def test_a_bad_row_about_the_rest_refuses_the_file(file, row, reason):
    text = f"group,cost_centre,share,from,to,project,late_days\ngeo,B,rest,2026-01-01,,,\ngeo,{row}\n"
    assert f"f.csv:3: {reason}" in run("loadfunding", file(text, "f.csv"))[2]
    assert not CostCentre.objects.exists()


def test_an_upload_with_a_fallback_payer_needs_the_right_to_set_one(client, log_in_with, file):
    def upload():
        with file(FUNDING).open() as opened:
            return client.post(f"{ROOT}funding/upload/", {"file": opened})

    rights = ["add_funding", "change_funding", "delete_funding", "add_costcentre", "change_costcentre"]
    log_in_with(*rights)
    assert ":3: You may not add and change fallback payers." in upload().text and not Funding.objects.exists()
    User.objects.all().delete(), log_in_with(*rights, "add_fallbackpayer", "change_fallbackpayer")
    assert (upload().status_code, FallbackPayer.history.get().history_user.username) == (302, "clerk")
