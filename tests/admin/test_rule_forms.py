"""Entries that can't be meant are refused, and those that match nothing get a warning."""

import io
from datetime import date

import pytest
from django.contrib.auth.models import Group
from django.core.management import call_command

from accounting.models import Budget, CostCentre, GroupAlias, GroupLeader, ManualEntry, ScheduledReport
from tests.admin.support import ROOT
from tests.billing.support import fund, rate
from tests.usage.rows import alias, cluster, owner

pytestmark = pytest.mark.django_db

FROM = {"first_date": "2026-01-01"}
GROUP = "No job so far has the group 'Smith'. The nearest is 'smith'."
QUEUE = "No job so far has the queue 'lnog'. The nearest is 'long'."


@pytest.fixture(autouse=True)
def centre():
    owner(group="smith", queue="long"), owner(group="jones")
    return CostCentre.objects.create(code="c", rate_class="external")


def warnings(response):
    assert response.redirect_chain
    return [str(message) for message in response.context["messages"] if message.level_tag == "warning"]


def add(client, model, **data):
    return client.post(f"{ROOT}{model}/add/", data, follow=True)


@pytest.mark.both
def test_forms_warn_of_a_name_that_matches_nothing(admin_client, admin_user, centre):
    rate(1, rate_class="external")
    budget = {
        "last_date": "2026-12-31",
        "unit": "money",
        "limit": 1,
        "alerts-TOTAL_FORMS": 0,
        "alerts-INITIAL_FORMS": 0,
    }
    entry = {"cost_centre": centre.pk, "entry_date": "2026-01-01", "amount": 1, "reason": "Disk"}
    price = {"resource": "core", "price": 1}
    size = {"cluster": cluster().pk, "cores": 1, "gpus": 0, "availability": 1}
    no_centre = "No cost centre has the rate class 'External'. The nearest is 'external'."
    no_rate = (
        "No rate has the class 'Externl', so the rates without a class apply. The nearest is 'external'."
    )
    for model, data, field, right, wrong, warning in [
        ("funding", {"cost_centre": centre.pk, "share": 100}, "group", "smith", "Smith", GROUP),
        ("groupleader", {"user": admin_user.pk}, "group", "smith", "Smith", GROUP),
        ("manualentry", entry, "group", "", "Smith", GROUP),
        ("rate", price, "queue", "long", "lnog", QUEUE),
        ("rate", price | {"resource": "gpu"}, "rate_class", "external", "External", no_centre),
        ("groupalias", {"group": "wu"}, "name", "jones", "SMITH", GROUP.replace("Smith", "SMITH")),
        ("budget", budget, "group", "smith", "Smith", GROUP),
        ("capacity", size, "queue", "long", "lnog", QUEUE.replace("'.", "' on alpha.", 1)),
    ]:
        assert warnings(add(admin_client, model, **FROM, **data, **{field: right})) == [], model
        assert warnings(add(admin_client, model, **FROM, **data, **{field: wrong})) == [warning], model
    assert warnings(add(admin_client, "costcentre", code="d", rate_class="Externl")) == [no_rate]


@pytest.mark.parametrize(
    "command",
    [
        "setrate --resource core --price 1 --from 2026-01-01 --queue lnog --dry-run",
        "whatif --period 2026-01 --rate core=1,queue=lnog",
        "setcapacity alpha --cores 1 --from 2026-01-01 --queue lnog",
    ],
)
def test_commands_offer_the_nearest_name(command):
    errors = io.StringIO()
    call_command(*command.split(), stdout=io.StringIO(), stderr=errors)
    assert "The nearest is 'long'." in errors.getvalue()


def test_the_page_of_draft_rates_offers_the_nearest_name(admin_client):
    page = admin_client.get(ROOT + "rate/what-if/?period=2026-01&resource=core&price=1&queue=lnog")
    assert any(QUEUE in note for note in page.context["notes"])


@pytest.mark.parametrize(
    ("new", "refusal"),
    [
        ({"name": "jones", "group": "jones"}, "to itself"),
        ({"name": "jones", "group": "smith"}, "don’t chain"),
        ({"name": "lab", "group": "institute"}, "don’t chain"),
        ({"name": "lab", "group": "smith"}, "don’t chain"),
        ({"name": "jones", "group": "smith", "last_date": "2025-12-31"}, None),
        ({"name": "jones", "group": "lab"}, None),
        # This exempts one cluster from the alias for all.
        ({"name": "smith", "group": "smith", "cluster": "alpha"}, None),
    ],
)
def test_an_alias_to_itself_or_in_a_chain_is_refused(admin_client, new, refusal):
    alias("smith", "lab", first="2026-01-01")
    page = add(admin_client, "groupalias", **new | ({"cluster": cluster().pk} if "cluster" in new else {}))
    assert GroupAlias.objects.count() == (1 if refusal else 2)
    assert refusal is None or refusal in page.text


@pytest.mark.parametrize(
    ("currency", "amount", "stored"),
    [
        ("USD", "10.005", 0),
        ("USD", "-10.010", 1),
        ("JPY", "10.5", 0),
        ("JPY", "100", 1),
        ("KWD", "10.005", 1),
    ],
)
@pytest.mark.both
def test_a_manual_charge_has_the_currencys_places(admin_client, settings, centre, currency, amount, stored):
    settings.CURRENCY = currency
    add(
        admin_client,
        "manualentry",
        cost_centre=centre.pk,
        entry_date="2026-01-01",
        amount=amount,
        reason="Disk",
    )
    assert ManualEntry.objects.count() == stored


@pytest.mark.both
def test_joining_a_name_lists_what_stays_behind(admin_client, admin_user, client, django_user_model):
    leader, operator = (django_user_model.objects.create_user(name, is_staff=True) for name in ("ada", "op"))
    leader.groups.add(Group.objects.get(name="Group leader"))
    operator.groups.add(Group.objects.get(name="Operator"))
    for group in ("smith", "smithy"):
        fund(group, {"<b>": 100})
        Budget.objects.create(group=group, first_date=date(2026, 1, 1), last_date=date(2026, 6, 30), limit=1)
        ScheduledReport.objects.create(name=f"For {group}", owner=leader, view=f"by=user&group={group}")
    GroupLeader.objects.create(user=leader, group="smith")

    found = "\n".join(warnings(add(admin_client, "groupalias", name="smith", group="jones")))

    for text in (
        "smith: 100% by &lt;b&gt;",
        "smith, 2026-01-01 to 2026-06-30",
        "ada leads smith",
        "For smith",
    ):
        assert text in found
    assert "smithy" not in found
    link = '<a href="/admin/group/?name=jones">jones</a>'
    assert link in admin_client.get("/admin/group/?name=smith").text

    client.force_login(leader)
    page = client.get("/admin/group/?name=smith").text
    assert "jones" in page
    assert link not in page

    GroupAlias.objects.all().delete()
    client.force_login(operator)
    found = "\n".join(warnings(add(client, "groupalias", name="smith", group="jones")))
    assert found.count("1 that you may not open") == 3
    assert "ada" not in found


def test_a_name_with_nothing_left_still_leads_to_its_group(admin_client):
    alias("smith", "lab")
    assert "/admin/group/?name=lab" in admin_client.get("/admin/group/?name=smith").text


def test_other_regrouping_lists_what_stays_behind(admin_client):
    fund("lab", {"c": 100}), fund("jones", {"c": 100})
    joined = alias("smith", "lab")
    (found,) = warnings(
        admin_client.post(f"{ROOT}groupalias/{joined.pk}/delete/", {"post": "yes"}, follow=True)
    )
    assert "lab: 100%" in found

    found = warnings(add(admin_client, "groupalias", name="smith", group="Lab"))
    assert found == ["'Lab' is a new group. The nearest is 'lab'."]

    path = f"/admin/scheduler/cluster/{cluster().pk}/change/"
    form = admin_client.get(path).context["adminform"].form
    data = {field.name: field.value() for field in form if field.value()} | {"group_field": "project"}
    (found,) = warnings(admin_client.post(path, data, follow=True))
    assert "jones: 100%" in found
