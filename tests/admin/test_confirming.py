"""Whatever can change a bill shows its effect on closed months first, and is recorded."""

from datetime import date

import pytest
from django.contrib.auth.models import Group

from accounting.models import Closing, CostCentre, GroupAlias, ManualEntry, MonthLock, Rate, RollupZone
from scheduler.models import Cluster
from tests.admin.support import ROOT, confirm, moves, rows
from tests.billing.support import billed, close, fund, job, rate
from tests.imports.support import load, sacct
from tests.support.databases import built_once
from tests.usage.rows import command

pytestmark = pytest.mark.django_db

DELETE = {"post": "yes"}


@pytest.fixture
@built_once
def closed(file):
    """January: 16 core-hours of `geo` and a manual 5.00 for c, and 4 of `bio`, joined to `life`, for d."""
    jobs = (
        job(1, "2026-01-02T00:00", 16, Group="staff"),
        job(2, "2026-01-20T00:00", 4, Account="bio", Group="staff"),
    )
    load(file(sacct(*jobs)))
    rate(1), fund("geo", {"c": 100}), fund("life", {"d": 100}), fund("staff", {"e": 100})
    GroupAlias.objects.create(name="bio", group="life")
    centre = CostCentre.objects.get(code="c")
    ManualEntry.objects.create(cost_centre=centre, entry_date=date(2026, 1, 9), amount=5, reason="Disk")
    close("2026-01")


def at(model, page):
    return f"/admin/{model._meta.app_label}/{model._meta.model_name}/{model.objects.get().pk}/{page}/"


def bulk_delete(model):
    data = {"action": "delete_selected", "_selected_action": [model.objects.get().pk], **DELETE}
    return f"{ROOT}{model._meta.model_name}/", data


def revert(model):
    return at(model, f"history/{model.history.earliest().history_id}")


def cluster_form(client, **changes):
    form = client.get(at(Cluster, "change")).context["adminform"].form
    return {field.name: field.value() for field in form if field.value()} | changes


def entry(amount):
    centre = CostCentre.objects.get(code="c").pk
    return {"cost_centre": centre, "entry_date": "2026-01-09", "amount": amount, "reason": "Disk"}


def alias(name, group):
    return {"name": name, "group": group}


REGROUPED = {"c": "-16.00", "d": "-4.00", "e": "20.00"}
CHANGES = {
    "add alias": lambda _: (
        GroupAlias,
        ROOT + "groupalias/add/",
        alias("geo", "life"),
        {"c": "-16.00", "d": "16.00"},
    ),
    "change alias": lambda _: (
        GroupAlias,
        at(GroupAlias, "change"),
        alias("bio", "geo"),
        {"c": "4.00", "d": "-4.00"},
    ),
    "delete alias": lambda _: (GroupAlias, at(GroupAlias, "delete"), DELETE, {"d": "-4.00"}),
    "delete aliases": lambda _: (GroupAlias, *bulk_delete(GroupAlias), {"d": "-4.00"}),
    "revert alias": lambda _: (
        GroupAlias,
        revert(GroupAlias),
        alias("bio", "geo"),
        {"c": "4.00", "d": "-4.00"},
    ),
    "group field": lambda client: (
        Cluster,
        at(Cluster, "change"),
        cluster_form(client, group_field="unix_group"),
        REGROUPED,
    ),
    "revert cluster": lambda client: (
        Cluster,
        revert(Cluster),
        cluster_form(client, group_field="unix_group"),
        REGROUPED,
    ),
    "change entry": lambda _: (ManualEntry, at(ManualEntry, "change"), entry(7), {"c": "2.00"}),
    "delete entry": lambda _: (ManualEntry, at(ManualEntry, "delete"), DELETE, {"c": "-5.00"}),
    "delete entries": lambda _: (ManualEntry, *bulk_delete(ManualEntry), {"c": "-5.00"}),
    "revert entry": lambda _: (ManualEntry, revert(ManualEntry), entry(1), {"c": "-4.00"}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_shown_first_then_recorded_and_billed(closed, admin_client, admin_user, change):
    model, path, data, effect = CHANGES[change](admin_client)
    before = list(model.objects.values()), model.history.count()

    question = admin_client.post(path, data)

    assert question.status_code == 200
    assert moves(question) == [("2026-01", code, amount) for code, amount in effect.items()]
    assert (list(model.objects.values()), model.history.count()) == before
    assert not list(question.context["messages"])
    assert confirm(admin_client, question).status_code == 302
    assert model.history.latest().history_user == admin_user
    close("2026-02", force=True)
    assert billed("code", month="2026-02") == effect


@pytest.mark.parametrize("in_bulk", [False, True])
def test_locking_and_unlocking_show_what_is_held_back(closed, admin_client, in_bulk):
    Rate.objects.update(price=2)
    differences = [["2026-01", "c", "geo", "16.00"], ["2026-01", "d", "life", "4.00"]]

    question = admin_client.post(ROOT + "monthlock/add/", {"closing": Closing.objects.get().pk})
    assert question.status_code == 200
    assert rows(question, "table") == [[*row, "no: the month is locked"] for row in differences]
    confirm(admin_client, question)

    question = admin_client.post(*(bulk_delete(MonthLock) if in_bulk else (at(MonthLock, "delete"), DELETE)))
    assert rows(question, "table") == [[*row, "at the next closing"] for row in differences]
    assert MonthLock.objects.exists()
    confirm(admin_client, question)
    close("2026-02")
    assert billed("code", month="2026-02") == {"c": "16.00", "d": "4.00"}


@pytest.mark.parametrize("setting", [{"gpu_consumable": "gpu"}, {"time_zone": "Asia/Tokyo"}])
def test_an_operator_is_told_what_the_next_load_will_do(closed, client, django_user_model, setting):
    user = django_user_model.objects.create_user("operator", is_staff=True)
    user.groups.add(Group.objects.get(name="Operator"))
    client.force_login(user)
    # As in a database from before clusters had a history.
    Cluster.history.all().delete()
    ((field, value),) = setting.items()

    question = client.post(at(Cluster, "change"), cluster_form(client, **setting))

    assert "is loaded again" in question.text
    assert "2026-01, for which 20.00 USD was billed" in question.text
    assert getattr(Cluster.objects.get(), field) == ""
    confirm(client, question)
    assert list(Cluster.history.values_list(field, "history_user")) == [(value, user.pk), ("", None)]
    assert client.post(at(Cluster, "change"), cluster_form(client, description="New")).status_code == 302


def test_a_rebuild_in_another_zone_shows_what_it_moves(file, settings):
    settings.TIME_ZONE = "UTC"
    load(file(sacct(job(1, "2026-01-31T10:00", 12))))
    rate(1), fund("geo", {"c": 100}), close("2026-01")
    # In Tokyo, January ends at 15:00 UTC.
    settings.TIME_ZONE = "Asia/Tokyo"

    assert "-7.00" in command("rebuildusage", "--dry-run")
    assert RollupZone.objects.get().name == "UTC"
    assert "-7.00" in command("rebuildusage")
    assert RollupZone.objects.get().name == "Asia/Tokyo"
