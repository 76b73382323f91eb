import json
from datetime import date

import pytest
from django.contrib.auth.models import Permission, User
from django.utils import timezone
from rest_framework.test import APIClient

from accounting.api.billing import shapes
from accounting.billing import exports
from accounting.models import Budget, Closing, CostCentre, ManualEntry
from tests.billing.support import close, fund, job, rate
from tests.imports.support import load, sacct

pytestmark = pytest.mark.django_db


def api_with(*codenames):
    user = User.objects.create_user(f"finance{User.objects.count()}")
    user.user_permissions.set(Permission.objects.filter(codename__in=[*codenames, "see_all_groups"]))
    client = APIClient()
    client.force_authenticate(user)
    return client


def get(client, path):
    response = client.get(path if "://" in path else f"/api/v1/{path}")
    assert response.status_code == 200, response.content
    return response.json()


def walk(client, path):
    page = get(client, path)
    return page["results"] + (walk(client, page["next"]) if page["next"] else [])


@pytest.fixture
def api(file):
    """In March geo uses 10 + 20 + 30 core-hours at 0.50, and in April 4."""
    march = (job(n, f"2026-03-0{n}T08:00:00", 10, cores=n) for n in (1, 2, 3))
    load(file(sacct(*march, job(4, "2026-04-02T08:00:00", 4)), "jobs.txt"))
    rate("0.50")
    fund("geo", {"0042": 75, "B": 25})
    return api_with(*(f"view_{name}" for name in ("statement", "rate", "costcentre", "budget", "closing")))


@pytest.mark.both
def test_rates_cost_centres_and_budgets(api):
    year = {"first_date": date(2026, 1, 1), "last_date": date(2026, 6, 30)}
    Budget.objects.create(group="geo", limit=100, **year)
    budget = Budget.objects.create(cost_centre=CostCentre.objects.get(code="B"), limit=8, **year)

    assert [(r["price"], r["cluster"]) for r in walk(api, "rates/?resource=core")] == [("0.5", None)]
    (centre,) = walk(api, "cost-centres/?code=0042&group=geo")
    (share,) = centre["funding"]
    assert {
        "group": "geo",
        "cluster": None,
        "share": "75",
        "first_date": "2026-01-01",
    }.items() <= share.items()
    assert [(b["cost_centre"], b["spent"], b["left"]) for b in walk(api, "budgets/?page_size=1")] == [
        (None, "32.00", "68.00"),
        ("B", "8.00", "0.00"),
    ]
    assert get(api, f"budgets/{budget.pk}/")["at_risk"] is True


def test_charges_of_open_months(api):
    centre = CostCentre.objects.get(code="B")
    ManualEntry.objects.create(cost_centre=centre, entry_date=date(2026, 3, 9), amount=-1, reason="Credit")

    march = get(api, "charges/?period=2026-03&page_size=1")
    assert (march["total"], march["proof"]["billed"]) == ("29.00", 60 * 3600)
    assert [(c["cost_centre"], c["amount"]) for c in walk(api, "charges/?period=2026-03&page_size=2")] == [
        ("0042", "22.50"),
        ("B", "-1.00"),
        ("B", "7.50"),
    ]
    assert get(api, "charges/?period=2026-03&group=geo&cost_centre=B")["total"] == "7.50"
    assert get(api, "charges/")["period"] == f"{timezone.localdate():%Y-%m}"
    close("2026-03")
    assert "is closed" in api.get("/api/v1/charges/?period=2026-03").json()["period"][0]


@pytest.mark.both
def test_polling_and_tracing(api, file):
    close("2026-03")
    first, last = walk(api, "statements/?page_size=1")
    assert (first["cost_centre"], first["total"], last["total"]) == ("0042", "22.50", "7.50")
    assert walk(api, f"statements/?after={last['id']}") == []
    load(file(sacct(job(5, "2026-03-09T08:00:00", 8))))
    close("2026-04")

    new = walk(api, f"statements/?after={last['id']}")
    assert [(each["period"], each["total"]) for each in new] == [("2026-04", "4.50"), ("2026-04", "1.50")]
    change = {"id": 3, "number": "S-000003", "is_correction": False, "amount": "3.00"}
    now = first | {"corrected_by": [change], "now_due": "22.50"}
    assert walk(api, "statements/?period=2026-03&cost_centre=0042") == [now] == [get(api, "statements/1/")]
    (line,) = walk(api, "statements/1/lines/")
    assert [line] == first["lines"]
    runs = walk(api, f"statements/1/lines/{line['id']}/runs/?page_size=2")
    assert sorted((run["job_id"], run["amount"], run["line"]) for run in runs) == [
        ("1", "3.75", 2),
        ("2", "7.50", 3),
        ("3", "11.25", 4),
    ]
    assert all(run["file"].endswith("jobs.txt") for run in runs)
    (later,) = walk(api, f"statements/1/lines/{line['id']}/adjustments/")
    assert (later["statement"], later["kind"], later["amount"]) == (3, "adjustment", "3.00")
    assert api.get(f"/api/v1/statements/2/lines/{line['id']}/runs/").status_code == 404
    for row, shape in ((first, shapes.IssuedSerializer()), (line, shapes.LineSerializer())):
        assert set(row) == {name for name, field in shape.fields.items() if field.required or field.read_only}


def test_downloads(api):
    close("2026-03")

    for path, count in [("statements/1/download/?", 1), ("statements/download/?period=2026-03&", 2)]:
        files = {
            name: api.get(f"/api/v1/{path}format={name}", HTTP_ACCEPT="application/pdf")
            for name in exports.FORMATS
        }
        assert all(file["Content-Disposition"].startswith("attachment") for file in files.values())
        assert files["pdf"].content.startswith(b"%PDF")
        assert b"22.50" in files["csv"].content
        unsent = {"posted": False, "batch": None, "delivery_status": None, "deliveries": []}
        exported = json.loads(files["json"].content)["statements"]
        assert [each | unsent for each in exported] == walk(api, "statements/")[:count]
    assert api.get("/api/v1/statements/download/?period=2026-04&format=csv").status_code == 404


def test_closing_needs_its_own_permission_and_can_be_repeated(api):
    closer, path = api_with("close_period"), "/api/v1/periods/2026-03/close/"
    fund("geo", {"0042": 75})
    preview = get(api, "periods/2026-03/preview/")
    assert (preview["statements"][0]["total"], preview["proof"]["unassigned"]) == ("22.50", 15 * 3600)

    assert api.post(path).status_code == 403
    refused = closer.post(path)
    assert (refused.status_code, refused.json()["reasons"]) == (409, preview["obstacles"])
    for body in ({"forced": True}, {"force": "maybe"}, [1]):
        assert closer.post(path, body, format="json").status_code == 400
    assert closer.post(f"{path}?dry_run=1", {"force": True}).status_code == 400
    assert not Closing.objects.exists()

    closed, again = closer.post(path, {"force": True}, format="json"), closer.post(path)
    assert (closed.status_code, again.status_code) == (200, 200)
    assert [closed.json()] == [again.json()] == walk(api, "periods/") == [get(api, "periods/2026-03/")]
    assert closed.json()["overridden"] == preview["obstacles"]
    assert api.get("/api/v1/periods/2026-03/preview/").status_code == 409
    assert closer.get("/api/v1/statements/").status_code == 403


def test_bad_parameters_are_named_and_nothing_can_be_written(api):
    close("2026-03")
    for path, name in {
        "statements/?period=26": "period",
        "statements/?after=x": "after",
        "statements/?cost_center=B": "cost_center",
        "statements/1/lines/?period=2026-03": "period",
        "statements/1/download/": "format",
        "statements/1/download/?format=doc": "format",
        "statements/download/?format=csv": "period",
        "charges/?period=March": "period",
        "charges/?group=": "group",
        "charges/?cursor=x": "cursor",
        "periods/2026-13/": "period",
        "periods/2026-04/preview/?force=1": "force",
        "rates/?cluster=nowhere": "cluster",
    }.items():
        response = api.get(f"/api/v1/{path}")
        assert (response.status_code, list(response.json())) == (400, [name]), path

    api.force_authenticate(User.objects.create_superuser("root"))
    for path in ("statements/", "statements/1/", "statements/1/lines/", "periods/2026-03/"):
        for method in (api.post, api.put, api.patch, api.delete):
            assert method(f"/api/v1/{path}").status_code == 405
