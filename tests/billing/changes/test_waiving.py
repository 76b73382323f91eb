"""Waiving the runs that were on a node during the last hour of March."""

from urllib.parse import urlencode

import pytest

from accounting.models import Waiver
from tests.billing.issued import must
from tests.billing.support import job
from tests.imports.support import load, sacct

pytestmark = pytest.mark.django_db
FAULT = {"node": "n1", "running_from": "2026-03-31T22:00", "running_to": "2026-03-31T23:00"}


def by_command(client, filters):
    must(
        "waive", "--reason=A fault", *(f"--{key.replace('_', '-')}={value}" for key, value in filters.items())
    )


def in_the_admin(client, filters):
    address = f"/admin/accounting/run/waive/?{urlencode(filters)}"
    client.post(address, {"reason": "A fault", "fingerprint": client.get(address).context["fingerprint"]})


def in_the_api(client, filters):
    client.post(
        f"/api/v1/runs/waive/?{urlencode(filters)}", {"reason": "A fault"}, content_type="application/json"
    )


@pytest.mark.parametrize(
    ("waive", "period"),
    [(by_command, "2026-03"), (in_the_admin, "2026-03"), (in_the_api, "2026-03"), (in_the_admin, "2026-02")],
)
def test_it_takes_the_runs_that_ran_in_that_hour_whenever_they_ended(admin_client, file, waive, period):
    times = {1: ("21:00", 1), 2: ("23:00", 1), 3: ("21:00", 30), 4: ("22:00", 1), 5: ("22:00", 0)}
    runs = (job(n, f"2026-03-31T{start}", hours, NodeList="n1") for n, (start, hours) in times.items())
    load(file(sacct(*runs)))
    waive(admin_client, {"period": period, **FAULT})
    assert sorted(each.run.job_id for each in Waiver.objects.all()) == ["3", "4", "5"]
