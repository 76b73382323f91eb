"""A leader sets the budgets of their own groups, and of no other."""

from datetime import date

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone

from accounting.access.granting import appoint
from accounting.models import Budget, BudgetAlert, CostCentre, GroupLeader, OrgUnit, Placement, UnitHead
from accounting.usage.groups.renames import Renames
from tests.access.world import person
from tests.billing.support import job
from tests.imports.support import load, sacct

pytestmark = pytest.mark.django_db
API, ADMIN, JSON = "/api/v1/budgets/", "/admin/accounting/budget/", "application/json"
YEAR = {"first_date": "2026-01-01", "last_date": "2026-12-31", "limit": "10", "unit": "money"}


def lead(client, letter, *groups):
    user = person(letter)
    user.email = "lead@example.org"
    user.save()
    for group in groups:
        appoint(leader=GroupLeader(user=user, group=group))
    client.force_login(user)
    return user


def stored():
    return list(Budget.objects.order_by("pk").values())


def test_a_leader_adds_changes_and_deletes_and_is_told_of_no_other_group(client, file):
    load(file(sacct(job(1, "2026-03-02T08:00", 1, 1, Account="geology2"))), "--cluster", "orion")
    CostCentre.objects.create(code="zzcentre")
    user = lead(client, "N", "geology")

    form = client.get(f"{ADMIN}add/").text
    added = client.post(f"{ADMIN}add/", YEAR | {"group": "geology", "email": user.email}, follow=True).text
    assert "zzcentre" not in form and "geology2" not in form + added
    for end in ("?dry_run=true", ""):
        answer = client.post(API + end, YEAR | {"group": "geology"}, JSON).json()
        assert (answer["warnings"], answer["is_limit"]) == ([], False)
    first, second = Budget.objects.order_by("pk")
    BudgetAlert.objects.create(budget=first, threshold=80, sent_at=timezone.now())

    alerts = {"alerts-TOTAL_FORMS": 1, "alerts-INITIAL_FORMS": 1, "alerts-0-budget": first.pk}
    alerts |= {"alerts-0-id": first.alerts.get().pk, "alerts-0-DELETE": "on"}
    smuggled = {"group": "geology2", "is_limit": "on", "cost_centre": CostCentre.objects.get().pk}
    client.post(f"{ADMIN}{first.pk}/change/", YEAR | alerts | smuggled | {"limit": 20})
    client.patch(f"{API}{second.pk}/", {"limit": 30}, JSON)
    assert [(row["group"], row["limit"], row["is_limit"], row["cost_centre_id"]) for row in stored()] == [
        ("geology", 20, False, None),
        ("geology", 30, False, None),
    ]
    assert first.alerts.count() == 1

    client.post(f"{ADMIN}{first.pk}/delete/", {"post": "yes"}), client.delete(f"{API}{second.pk}/")
    assert stored() == []
    assert [each.history_user for each in Budget.history.all()] == [user] * 6


@pytest.mark.parametrize("letter", "NRO")
def test_a_leader_gets_no_further_with_a_role_that_sees_every_group(client, letter):
    centre, days = CostCentre.objects.create(code="cc"), {"first_date": date(2026, 1, 1), "limit": 5}
    own, *others = (
        Budget.objects.create(last_date=date(2026, 12, 31), **days, **holder)
        for holder in (
            {"group": "geo"},
            {"group": "geo", "is_limit": True},
            {"group": "bio"},
            {"cost_centre": centre},
        )
    )
    lead(client, letter, "geo", "chem")
    before = stored()

    wrong = [{"group": "bio"}, {"is_limit": True}, {"email": "x@example.org"}]
    for change in (*wrong, {"group": "", "cost_centre": "cc"}):
        assert client.post(API, YEAR | {"group": "geo"} | change, JSON).status_code in (400, 403)
        assert client.patch(f"{API}{own.pk}/", change, JSON).status_code in (400, 403)
    assert "stays with its group" in client.patch(f"{API}{own.pk}/", {"group": "chem"}, JSON).text
    for change in (wrong[0], wrong[2]):
        assert client.post(f"{ADMIN}add/", YEAR | {"group": "geo"} | change).context["errors"]
    for row in others:
        taken = YEAR | {"group": "geo", "is_limit": False, "cost_centre": None}
        assert client.patch(f"{API}{row.pk}/", taken, JSON).status_code in (403, 404)
        assert client.delete(f"{API}{row.pk}/").status_code in (403, 404)
        for page in ("change", "delete", f"history/{row.history.get().pk}"):
            assert client.post(f"{ADMIN}{row.pk}/{page}/", YEAR | {"post": "yes"}).status_code in (403, 404)
    chosen = {"action": "delete_selected", "post": "yes", "_selected_action": [row["id"] for row in before]}
    assert client.post(ADMIN, chosen).status_code == 403
    assert stored() == before
    if letter == "N":
        real, unreal = (client.post(API, YEAR | {"cost_centre": code}, JSON).text for code in ("cc", "dd"))
        assert real == unreal.replace("dd", "cc")


def test_only_finance_marks_a_limit_and_neither_a_head_nor_a_leader_without_the_role_sets_any(client):
    Placement.objects.create(group="geo", unit=(unit := OrgUnit.objects.create(code="u")))
    appoint(leader=UnitHead(user=lead(client, "N"), unit=unit))
    assert client.post(API, YEAR | {"group": "geo"}, JSON).status_code == 403
    lead(client, "R", "geo").groups.remove(Group.objects.get(name="Group leader"))
    assert client.post(API, YEAR | {"group": "geo"}, JSON).status_code == 403

    lead(client, "F")
    client.post(f"{ADMIN}add/", YEAR | {"group": "geo", "is_limit": "on", "email": "x@example.org"})
    assert [row["is_limit"] for row in client.get(API).json()["results"]] == [True]


def test_a_leader_is_not_told_which_group_once_had_their_groups_name(client, monkeypatch):
    monkeypatch.setattr(Renames, "earlier_bearer", lambda *arguments: "zzearlier")
    lead(client, "N", "geo")
    answers = [client.post(path, YEAR | {"group": "geo"}, follow=True).text for path in (API, f"{ADMIN}add/")]
    assert len(stored()) == 2 and "zzearlier" not in str(answers)
    lead(client, "F")
    assert "zzearlier" in client.post(API, YEAR | {"group": "geo", "first_date": "2026-02-01"}).text
