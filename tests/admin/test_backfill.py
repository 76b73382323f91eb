import csv
import io
import re
from datetime import datetime
from functools import partial
from itertools import combinations

import pytest
from django.contrib.auth.models import Permission
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounting.backfill.charts import time_ticks
from accounting.backfill.picture import View, draw
from accounting.models import Node, Plan, Run
from tests.backfill.support import TIMES, load_queue, queued, report
from tests.imports.support import SLURM, load

pytestmark = [pytest.mark.django_db, pytest.mark.full]
REPORT, SNAPSHOTS, API = "/admin/accounting/plan/", "/admin/accounting/snapshot/", "/api/v1/backfill/"


@pytest.fixture
def queue(file):
    return partial(load_queue, file)


@pytest.fixture
def series():
    for name in [
        *(name for name in TIMES if "scontrol-job" in name and "series/" in name),
        "late/sacct-all.txt",
    ]:
        load(SLURM / name, "--cluster", "orion", "--observed-at", TIMES[name])


def drawn(snapshot, **view):
    picture = draw(snapshot=snapshot, view=View(**view))
    return picture, {shape.plan.job_id: shape for shape in picture.shapes}


def test_rows_are_in_natural_order_and_boxes_to_scale(queue):
    snapshot = queue(
        0,
        queued(1, "n[1-2,10]", -600, 30, running=True),
        queued(2, "n[1-2]", 30, 45),
        queued(3, "n1", 90, 99),
    )
    Node.objects.create(
        cluster=snapshot.cluster, name="n9", cores=4, gpus=0, observed_at=snapshot.observed_at
    )
    picture, shapes = drawn(snapshot, horizon=3600)

    assert [band.label for band in picture.bands] == ["n1", "n2", "n9", "n10"]
    row, hour = picture.height / 4, picture.right - picture.now
    assert [(box.y / row, box.height / row) for box in shapes["1"].boxes] == [(0, 2), (3, 1)]
    (box,) = shapes["2"].boxes
    assert (box.x - picture.now, box.width) == pytest.approx((hour / 2, hour / 4))
    assert (picture.beyond, "3" in shapes, "3" in drawn(snapshot)[1]) == (1, False, True)


def test_jobs_that_share_a_node_do_not_cover_each_other(queue):
    jobs = [queued(n, "n[1-2]" if n % 2 else "n1", 5 * n, 5 * n + 17) for n in range(1, 9)]
    _, shapes = drawn(queue(0, *jobs, queued(9, "n1", 5, 22)))

    assert len(shapes) == 9
    for a, b in combinations([box for shape in shapes.values() for box in shape.boxes], 2):
        across = min(a.x + a.width, b.x + b.width) - max(a.x, b.x)
        down = min(a.y + a.height, b.y + b.height) - max(a.y, b.y)
        assert min(across, down) < 1e-6


def test_many_nodes_are_folded_and_can_be_zoomed_into(queue):
    snapshot = queue(
        0, queued(1, "n[0001-2000]", 0, 9, running=True), queued(2, "n[0021-0030]", 9, 20, partition="gpu")
    )
    picture, shapes = drawn(snapshot)
    assert (len(picture.bands), picture.bands[1].label, len(shapes["1"].boxes)) == (100, "n[0021-0040]", 1)

    picture, shapes = drawn(snapshot, first_node="n0031", last_node="n0033")
    assert ([band.label for band in picture.bands], list(shapes)) == (["n0031", "n0032", "n0033"], ["1"])

    picture, shapes = drawn(snapshot, partition="gpu")
    assert (picture.node_count, shapes["1"].elsewhere, shapes["2"].elsewhere) == (10, True, False)
    assert drawn(snapshot, partition="none")[0].bands == []


def test_huge_and_unexpandable_lists_stay_as_text(queue):
    lists = ["bg[000x011]", "m[1-60000]", "n[1-999999999]"]
    picture, shapes = drawn(queue(0, *(queued(n, nodes, 1, 2) for n, nodes in enumerate(lists, 1))))
    assert ([band.label for band in picture.bands], len(shapes)) == (lists, 3)


def test_the_smallest_jobs_give_way_and_are_counted(queue, monkeypatch):
    monkeypatch.setattr("accounting.backfill.picture.MOST_BOXES", 2)
    picture, shapes = drawn(queue(0, queued(1, "n1", 1, 9), queued(2, "n2", 1, 2), queued(3, "n3", 1, 8)))
    assert (list(shapes), picture.left_out) == (["1", "3"], 1)


def test_ticks_follow_the_site_clock_through_the_repeated_hour(settings):
    settings.TIME_ZONE = "Europe/Berlin"
    start = datetime.fromisoformat("2026-10-25T00:00+02:00").timestamp()
    labels = [label for _, label in time_ticks(start, start + 4 * 3600, most=4)]
    assert labels == ["Oct 25 00:00", "01:00", "02:00", "02:00", "03:00"]
    assert [(at - start) / 3600 for at, _ in time_ticks(start, start + 86400, most=4)] == [0, 7, 13, 19]


def test_an_earlier_snapshot_shows_the_plan_of_its_time(queue, admin_client, settings):
    settings.TIME_ZONE = "UTC"
    first, middle, last = (
        queue(minute, queued(7, nodes, 30, 40)) for minute, nodes in enumerate(["n1", "n2", "n3"])
    )

    page = admin_client.get(f"{SNAPSHOTS}{last.pk}/?at=2026-03-01T00:01:30&horizon=3600", follow=True)

    assert page.redirect_chain == [(f"{SNAPSHOTS}{middle.pk}/?horizon=3600", 302)]
    assert re.findall(r"Job 7, planned on (\w+)", page.text) == ["n2"]
    assert page.context["neighbours"] == {"Previous": first, "Next": last, "Latest": last}
    for bad in ("at=soon", "horizon=7"):
        assert admin_client.get(f"{SNAPSHOTS}{last.pk}/?{bad}").status_code == 400
    for at in ("0001-01-01T00:00%2B05:00", "9999-12-31T23:59-05:00"):
        assert admin_client.get(f"{SNAPSHOTS}{last.pk}/?at={at}").status_code == 400
        assert admin_client.get(f"{API}plans/?at={at}").status_code == 400


def test_the_real_series_in_pages_and_api(series, admin_client):
    expected = report()
    assert admin_client.get(API).json() == expected
    page = admin_client.get(REPORT)
    assert page.context["jobs"]["of"] == len(expected["rows"]) > 9
    rows = csv.DictReader(io.StringIO(admin_client.get(f"{REPORT}?format=csv").text))
    assert [row["job_id"] for row in rows] == [row["job_id"] for row in expected["rows"]]

    row = next(row for row in expected["rows"] if row["run"])
    link = f"{REPORT}of-record/{row['run']}/"
    page = admin_client.get(link, follow=True)
    assert f"on {row['nodes']}" in page.text
    for other in (
        f"/admin/accounting/run/{row['run']}/change/",
        f"/admin/scheduler/slurmjob/{row['run']}/change/",
    ):
        assert other in page.text
    assert link in admin_client.get(f"/admin/scheduler/slurmjob/{row['run']}/change/").text
    early = Run.objects.earliest("job_number")
    assert "No snapshot" in admin_client.get(f"{REPORT}of-record/{early.pk}/").text
    for plan in {plan.job_id: plan for plan in Plan.objects.all()}.values():
        assert admin_client.get(f"{REPORT}{plan.pk}/").status_code == 200


def test_a_planned_node_matches_whole_names(queue, admin_client):
    queue(
        0,
        queued(1, "n[1-3]", 5, 9),
        queued(2, "n10", 5, 9),
        queued(3, "n[9-11]", 9, 12),
        queued(4, "n1", 0, 5, running=True),
    )

    for node, numbers in {"n1": [1], "n2": [1], "n10": [2, 3], "n": []}.items():
        query = f"?planned_node={node}"
        for route in ("/api/v1/slurm-jobs/", f"{API}plans/"):
            assert (
                sorted(row["job_number"] for row in admin_client.get(route + query).json()["results"])
                == numbers
            )
        listed = admin_client.get(f"/admin/scheduler/slurmjob/{query}").context["cl"].result_list
        assert sorted(row.job_number for row in listed) == numbers
        assert [int(row["job_id"]) for row in admin_client.get(API + query).json()["rows"]] == numbers


def test_plans_at_a_snapshot_are_paged(queue, admin_client):
    queue(0, queued(1, "n1", 5, 9), queued(2, "n2", 5, 9))
    queue(1, queued(1, "n3", 5, 9), queued(2, "n2", 5, 9))
    at = admin_client.get(f"{API}snapshots/").json()["results"][1]["observed_at"]

    first = admin_client.get(f"{API}plans/", {"at": at, "page_size": 1}).json()
    second = admin_client.get(first["next"]).json()

    assert {page["results"][0]["nodes"] for page in (first, second)} == {"n2", "n3"}
    assert second["next"] is None
    assert len(admin_client.get(f"{API}plans/?job=1").json()["results"]) == 2
    for address in (f"{API}?period=x", f"{API}?colour=1", f"{API}plans/?at=x", f"{REPORT}?cluster=none"):
        assert admin_client.get(address).status_code == 400, address


def addresses(snapshot):
    pages = [REPORT, f"{REPORT}{Plan.objects.earliest('pk').pk}/", SNAPSHOTS, f"{SNAPSHOTS}{snapshot.pk}/"]
    return [*pages, API, f"{API}plans/", f"{API}snapshots/"]


def test_view_plan_opens_everything(queue, client, django_user_model):
    paths = addresses(queue(0, queued(1, "n1", 5, 9)))
    user = django_user_model.objects.create_user("clerk", is_staff=True)
    client.force_login(user)
    for codename, status in (("view_snapshot", 403), ("view_plan", 200)):
        user.user_permissions.set(Permission.objects.filter(codename__in=[codename, "see_all_groups"]))
        assert [client.get(path).status_code for path in paths] == [status] * len(paths)


def test_query_counts_do_not_grow(queue, admin_client):
    def counts(snapshot):
        for path in addresses(snapshot):
            with CaptureQueriesContext(connection) as queries:
                admin_client.get(path)
            yield len(queries)

    few = list(counts(queue(0, queued(1, "n1", 5, 9))))
    for minute in (1, 2, 3):
        snapshot = queue(minute, *(queued(n, f"n{n}", 5 + minute, 20) for n in range(1, 40)))
    assert list(counts(snapshot)) == few


def test_the_schema_has_no_warnings():
    out = io.StringIO()
    call_command("spectacular", "--fail-on-warn", "--validate", stdout=out)
    assert f"{API}plans/" in out.getvalue()
