import re
from datetime import UTC, datetime
from html import unescape

import pytest
from django.contrib.auth.models import Group, User
from django.core.management import call_command
from django.utils import timezone
from django.utils.html import strip_tags

from accounting.models import Import, Source
from scheduler.models import Cluster
from tests.billing.support import job
from tests.imports.support import load, sacct
from tests.reporting.support import leader


@pytest.mark.both
def test_the_first_page_its_link_and_the_metrics_count_the_same_rejected_lines(admin_client, file):
    for number in (1, 2):
        load(file(sacct(job(number, "2026-03-02T08:00", 1, 2)) + f"bad{number}|x\n"), "--cluster", "orion")
    call_command("withdrawimport", Import.objects.first().pk)
    page = admin_client.get("/admin/")
    assert page.context["health"]["rejected"]["count"] == 1
    link = page.text.partition("Rejected lines to review")[2].split('"')[1].replace("&amp;", "&")
    assert [line.text for line in admin_client.get(link).context["cl"].result_list] == ["bad1|x"]
    assert 'hpcreport_rejected_lines{cluster="orion"} 1.0' in admin_client.get("/api/v1/metrics/").text


def test_a_failing_source_shows_before_it_is_stale(admin_client):
    failing = {"cluster": Cluster.objects.create(name="orion"), "kind": "files", "failures": 2}
    Source.objects.create(name="log", succeeded_at=timezone.now(), error="No such file", **failing)
    Source.objects.create(name="retired", enabled=False, **failing)
    text = " ".join(strip_tags(admin_client.get("/admin/").text).split())
    assert "The source log is failing" in text and "No such file" in text
    assert "Failing or stale sources 1" in text


def test_no_cluster_vanishes_from_the_first_page(admin_client, client, file, monkeypatch):
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2026, 5, 20, tzinfo=UTC))
    for number, (name, day) in enumerate(
        {"busy": "2026-05-02", "late": "2026-01-02", "old": "2024-03-02"}.items()
    ):
        load(file(sacct(job(number + 1, f"{day}T08:00", 1))), "--cluster", name)
    Cluster.objects.create(name="new")
    text = " ".join(strip_tags(admin_client.get("/admin/").text).split())
    assert "new (no jobs are loaded); old (the last was in 2024-03)." in text
    assert "late no usage in 2026-05 The last was in 2026-01." in text
    client.force_login(leader("geo"))
    assert [each["name"] for each in client.get("/admin/").context["usage"]["quiet"]] == ["old"]


@pytest.mark.parametrize("page", ["", "explorer/?period=2026-03", "accounting/utilization/"])
def test_a_hint_leads_to_its_form(admin_client, client, file, page):
    load(file(sacct(job(1, "2026-03-02T08:00", 1))), "--cluster", "orion")
    text = admin_client.get(f"/admin/{page}").text
    assert "hpcreport setcapacity orion" not in text
    (link,) = re.findall('href="([^"]+)">Add a capacity', text)
    given = admin_client.get(unescape(link)).context["adminform"].form.initial
    assert (given["cluster"], given["first_date"]) == (str(Cluster.objects.get().pk), "2026-03-01")
    (reader := User.objects.create_user("reader", is_staff=True)).groups.add(
        Group.objects.get(name="Finance")
    )
    client.force_login(reader)
    assert "An operator can add a capacity." in client.get(f"/admin/{page}").text
