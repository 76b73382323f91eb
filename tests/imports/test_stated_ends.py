"""An attempt with no end holds up a closing, until staff say when it ended."""

import pytest
from django.contrib.auth.models import Group

from accounting.billing.closing.months import CannotClose
from accounting.billing.reconciling import disagreements
from accounting.models import Import, Run, StatementLine
from scheduler.models import PBSJob
from tests.billing.issued import must, run
from tests.billing.support import close, fund, rate
from tests.imports.support import MARCH_1, load, total
from tests.scheduler.pbs_and_lsf.support import HOUR, SYNTHETIC, pbs, stamped

pytestmark = pytest.mark.django_db
AT = "2026-03-02T{:02}:00:00+00:00".format


@pytest.fixture
def unended():
    assert "have no end" in load(SYNTHETIC / "torque-rerun-without-r.log").messages
    return Run.objects.earliest("started_at")


@pytest.mark.full
def test_a_stated_end_clears_the_way_and_can_be_corrected_and_withdrawn(unended, file, monkeypatch):
    monkeypatch.setenv("LOGNAME", "olga")
    rate("1"), fund("geo", {"A": 100})
    # A start that the next follows at once only failed to launch.
    load(file(pbs("S", 2) + pbs("E", 2, MARCH_1 + 50, 0)))
    with pytest.raises(CannotClose, match=r"unknown: 1\.srv on default\. Load"):
        close("2026-03")
    assert "1.srv" in must("endrun") and "2.server" not in must("endrun")
    must("endrun", "1", "--at", AT(3), "--reason=A trial", "--dry-run")
    assert total() == 10 * HOUR
    for hour in (9, 4, 9):
        must("endrun", "1.srv", "--at", AT(hour), "--reason=The node's log")
        assert total() == (hour + 1) * 10 * HOUR
    assert PBSJob.objects.values_list("stated_by", "stated_reason").get(event="end stated") == (
        "olga",
        "The node's log",
    )
    close("2026-03")
    assert StatementLine.objects.get().amount == 100
    must("withdrawimport", Import.objects.latest("pk").pk)
    assert total() == 50 * HOUR
    load(file(stamped(MARCH_1 + 26 * HOUR, "R", 1, offset=0)))
    assert total() == 30 * HOUR
    assert not disagreements()


def test_an_impossible_end_is_refused(unended):
    for arguments, reason in [
        (["1", "--at", AT(12), "--reason=x"], "--at: Give a time from"),
        (["1", "--at=soon", "--reason=x"], "--at: Enter a valid"),
        (["1", "--at", AT(2)], "--reason: "),
        (["2", "--at", AT(2), "--reason=x"], "No PBS attempt"),
    ]:
        assert reason in str(run("endrun", *arguments))
    assert Import.objects.count() == 1


def test_an_operator_states_it_in_the_admin_and_the_api(unended, client, django_user_model):
    user = django_user_model.objects.create(username="olga", is_staff=True)
    user.groups.add(Group.objects.get(name="Finance"))
    client.force_login(user)
    page, route = f"/admin/accounting/run/{unended.pk}/end/", f"/api/v1/runs/{unended.pk}/end/"

    def post(address, hour):
        body = {"content_type": "application/json"} if "api" in address else {}
        return client.post(address, {"ended_at": AT(hour), "reason": "The node's log"}, **body)

    assert [post(address, 5).status_code for address in (page, route)] == [403, 403]
    user.groups.add(Group.objects.get(name="Operator"))
    assert page in client.get(f"/admin/accounting/run/{unended.pk}/change/").text
    assert "Give a time from" in post(page, 12).text
    assert (post(page, 5).status_code, total()) == (302, 60 * HOUR)
    assert post(route, 12).status_code == 400
    assert post(route.replace(str(unended.pk), str(unended.pk + 1)), 11).status_code == 400
    answer = post(route, 7).json()
    assert (answer["elapsed"], answer["outcome"]) == (7 * HOUR, "requeued")
    assert Import.objects.get(pk=answer["import"]).requested_by == user
