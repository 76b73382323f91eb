"""The first view of a group's page, for each role."""

from datetime import UTC, date, datetime

import pytest
from django.contrib.auth.models import Group, User

from accounting.access.granting import appoint
from accounting.common.periods import Period
from accounting.models import Budget, GroupLeader, LimitedGroup, OrgUnit, Placement, UnitHead
from tests.billing.centre import ran, used
from tests.billing.reviewing import send
from tests.billing.support import allocate, close, fund, rate, weigh
from tests.reporting.support import leader
from tests.support.databases import built_once

pytestmark = pytest.mark.django_db
YEAR = {"first_date": date(2026, 1, 1), "last_date": date(2026, 12, 31)}


@pytest.fixture(autouse=True)
def may_10(monkeypatch):
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2026, 5, 10, 20, tzinfo=UTC))


@pytest.fixture
@built_once
def busy(file):
    """At 0.10, geo uses 100 core-hours in March, 240 in April and 60 in May. An award covers 15.00."""
    ran(file, used("03-02", 100), used("04-20", 240), used("05-03", 60))
    weigh(core=1), rate("0.10"), fund("geo", {"GRANT-7": 100})
    fund("geo", {"GRANT-7": 60}, first="2026-06-01")
    allocate(15, group="geo", unit="money", reason="Award")
    allocate(9, "2026-02-01", "2026-02-28", group="geo", reason="Pilot")
    Budget.objects.create(group="geo", limit=1000, is_limit=True, **YEAR)
    close("2026-03")


def seen_by(client, user, group="geo"):
    if isinstance(user, str):
        role, user = Group.objects.get(name=user), User.objects.create_user(user)
        user.groups.add(role)
    client.force_login(user)
    return client.get("/admin/group/", {"name": group})


def actions(page):
    return {heading: [label for label, _ in links] for heading, links in page.context["actions"]}


def tabs(page):
    return [label for label, _, _ in page.context["tabs"]]


def test_a_leader_sees_what_is_left_the_cost_and_what_needs_an_answer(busy, client):
    LimitedGroup.objects.create(group="geo")
    page = seen_by(client, leader("geo"))

    # Of 40.00 in all, 25.00 were not covered.
    assert [(each.name, each.figure, each.of) for each in page.context["gauges"]] == [
        ("Award", "Nothing", "left of 15 USD"),
        ("Limit", "975", "left of 1,000 USD"),
    ]
    assert "Group geo is stopped for jobs on" in page.text
    # The last 30 days had 10 core-hours a day, and 21 days are to come.
    assert all(f"<strong>{amount} USD</strong>" in page.text for amount in ("6.00", "27.00", "19.00"))
    assert "Last month (draft)" in page.text and "Needs your answer" in page.text
    (gap,) = page.context["questions"]
    assert gap["text"].startswith("Nobody pays for 40% of this group from 2026-06-01.")
    assert list(actions(page)) == ["Requests", "Bill", "Who pays", "Budgets", "Deputies"]
    assert actions(page)["Who pays"] == ["GRANT-7: 100%, until 2026-05-31", "All payers"]
    links = [address for _, own in page.context["actions"] for _, address in own if address]
    for address in (gap["address"], page.context["why_last"], *links):
        assert client.get(address).status_code == 200, address


def test_a_draft_under_review_and_a_request_are_shown(busy, client):
    user = leader("geo")
    send(date(2026, 5, 15), Period.parse("2026-04"))
    client.force_login(user)
    asked = {
        "group": "geo",
        "kind": "storage",
        "size": "2TB",
        "first_date": "2026-06-01",
        "reason": "More data",
    }
    assert client.post("/admin/accounting/grouprequest/add/?group=geo&kind=storage", asked).status_code == 302
    page = seen_by(client, user)

    draft = page.context["questions"][0]
    assert draft["text"] == "The draft for April 2026, of 19.00 USD, is out for review until 2026-05-15."
    assert client.get(draft["address"]).status_code == 200
    assert "2 TB" in page.text and "All its requests" in page.text


def test_each_role_gets_its_own_part(busy, client):
    operator = seen_by(client, "Operator")
    assert tabs(operator) == ["Overview", "Allocations and budgets", "Usage", "Runs", "Names"]
    everything = operator.text + client.get("/admin/group/?name=geo&tab=bills").text
    assert not any(text in everything for text in ("GRANT-7", "will cost", "Nobody pays", "S-0000"))

    finance = seen_by(client, "Finance")
    assert list(actions(finance)) == ["Bill", "Who pays", "Budgets"] and "Needs an answer" in finance.text
    assert "Slurm does not stop" in finance.text
    assert "Rename it" in client.get("/admin/group/?name=geo&tab=names").text

    unit, user = OrgUnit.objects.create(code="SCI"), User.objects.create_user("dean")
    Placement.objects.create(group="geo", unit=unit, first_date=date(2026, 1, 1))
    user.groups.add(Group.objects.get(name="Group leader")), UnitHead.objects.create(user=user, unit=unit)
    head = seen_by(client, user)
    assert "27.00 USD" in head.text
    assert not any(
        text in head.text for text in ("Ask for", "Ask to", "Set a budget", "deputy", "your answer")
    )


def test_a_new_group_has_no_figures_and_can_ask(busy, client):
    appoint(leader=GroupLeader(user=(user := User.objects.create_user("pi")), group="new"))
    page = seen_by(client, user, "new")
    assert tabs(page) == ["Overview", "Bills and payers"]
    assert "This group has used nothing" in page.text and "Nobody pays for 100% of this group." in page.text
    assert "0.00" not in page.text.partition('id="content-main"')[2].partition("<svg")[0]
    assert actions(page)["Requests"] == ["Ask for an allocation", "Ask for storage", "Ask to change who pays"]
