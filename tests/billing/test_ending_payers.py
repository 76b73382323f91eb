"""The notice that a group gets before one of its payers ends."""

from datetime import UTC, date, datetime

import pytest
from django.contrib.auth.models import User
from django.core import mail

from accounting.access.granting import appoint
from accounting.billing.budgets import send_alerts
from accounting.models import Budget, CostCentre, FallbackPayer, GroupLeader, Issuer
from scheduler.models import Cluster
from tests.billing.issued import must, run
from tests.billing.support import fund, job, rate
from tests.imports.support import load, sacct
from tests.support.databases import built_once

pytestmark = pytest.mark.django_db
ENDS = "Cost centre grant pays 60% of the usage of geo until 2026-06-30. After that, "


@pytest.fixture
@built_once
def grant(file):
    """A grant that ends on June 30 pays for 60% of geo, which has a leader, and for all of secretlab."""
    load(file(sacct(job(1, "2026-03-02T00:00", 10))), "--cluster=orion")
    fund("geo", {"grant": 60, "dept": 40}), fund("secretlab", {"grant": 100})
    CostCentre.objects.create(code="school", email="school@example.org")
    CostCentre.objects.filter(code="grant").update(last_date=date(2026, 6, 30), email="grant@example.org")
    Issuer.objects.create(name="Example Computing", email="hpc@example.org")
    appoint(leader=GroupLeader(user=User.objects.create_user("pi", "pi@example.org"), group="geo"))


@pytest.fixture(autouse=True)
def june_10(monkeypatch):
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2026, 6, 10, 12, tzinfo=UTC))


def check(day):
    """Return the e-mails of a check on that day, by their recipient."""
    mail.outbox.clear()
    assert not send_alerts(now=datetime.fromisoformat(f"{day}T12:00Z")).failed
    return {", ".join(each.to): each.body for each in mail.outbox}


def end(day):
    CostCentre.objects.filter(code="grant").update(last_date=day)


def fall_back(**days):
    school = CostCentre.objects.get(code="school")
    FallbackPayer.objects.create(group="geo", cost_centre=school, first_date=date(2026, 1, 1), **days)


@pytest.mark.both
def test_each_group_is_told_once_30_days_before_and_again_if_the_end_moves(grant):
    assert check("2026-05-30") == {}
    told = check("2026-05-31")
    assert told["pi@example.org"].startswith(f"{ENDS}dept pays 40% and 60% has no payer.\n")
    assert "secretlab" not in told["pi@example.org"]
    assert "secretlab until 2026-06-30. After that, it has no payer." in told["grant@example.org"]
    must("renamegroup", "geo", "earth")
    assert check("2026-06-01") == {}
    end("2026-09-30")
    assert check("2026-06-02") == {}
    end("2026-06-30")
    assert len(check("2026-06-03")) == 2
    end("2026-07-02")
    assert len(check("2026-06-04")) == 2
    assert check("2026-07-03") == {}


def test_it_says_who_pays_then(grant):
    fall_back()
    assert f"{ENDS}dept pays 40% and school (the fallback payer) pays 60%." in must(
        "checkbudgets", "--dry-run"
    )
    fund("geo", {"dept": 100}, "2026-07-01")
    assert f"{ENDS}dept pays 100%." in must("checkbudgets", "--dry-run")
    fund("geo", {"dept": 100}, "2026-06-20")
    assert "geo" not in must("checkbudgets", "--dry-run")
    assert not mail.outbox


def test_clusters_and_projects_with_shares_of_their_own_are_in_the_one_mail(grant):
    fund("geo", {"dept": 100}, cluster=Cluster.objects.get()), fund("geo", {"grant": 100}, project="p7")
    assert check("2026-06-10")["pi@example.org"].split("\n\n")[:-1] == [
        "Cost centre grant pays 60% of the usage of geo on other clusters until 2026-06-30. "
        "After that, dept pays 40% and 60% has no payer.",
        "Cost centre grant pays 100% of the usage of project p7 in geo on orion until 2026-06-30. "
        "After that, dept pays 100%.",
        "Cost centre grant pays 100% of the usage of project p7 in geo on other clusters until 2026-06-30. "
        "After that, dept pays 40% and 60% has no payer.",
    ]


def test_a_fallback_payer_ends_too(grant):
    fall_back(last_date=date(2026, 8, 31))
    assert "school pays 60% of the usage of geo until 2026-08-31" in check("2026-08-15")["pi@example.org"]


def test_a_mail_without_an_address_fails_and_is_tried_again(grant, settings):
    settings.DEFAULT_FROM_EMAIL = "site@example.org"
    CostCentre.objects.update(email=""), Issuer.objects.update(email="")
    assert (run("checkbudgets")[0], len(mail.outbox)) == (1, 1)
    Issuer.objects.update(email="hpc@example.org")
    assert list(check("2026-06-11")) == ["hpc@example.org"]


def test_the_groups_page_says_it(grant, client, admin_client):
    fall_back()
    client.force_login(User.objects.get(username="pi"))
    page = client.get("/admin/group/?name=geo").text
    assert ENDS in page and "secretlab" not in page
    assert (
        "Fallback payer, for what the shares leave"
        in admin_client.get("/admin/group/?name=geo&tab=bills").text
    )


def test_a_budgets_mail_reaches_the_fallback_payer_of_the_other_clusters(grant):
    Cluster.objects.create(name="vega")
    (
        fund("geo", {}),
        fund("geo", {"dept": 100}, cluster=Cluster.objects.get(name="vega")),
        fall_back(),
        rate(1),
    )
    Budget.objects.create(group="geo", first_date=date(2026, 1, 1), last_date=date(2026, 12, 31), limit=12)
    assert list(check("2026-04-01")) == ["school@example.org"]
