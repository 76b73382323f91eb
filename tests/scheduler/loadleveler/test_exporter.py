import json
import time

import pytest

from accounting.usage.models import Run
from scheduler.models import LLJob, LLNode, LLStep
from tests.imports.support import load
from tests.scheduler.loadleveler.support import export, llsummary, runs


def empty_columns(row):
    return {field.name for field in row._meta.fields if getattr(row, field.name) is None}


@pytest.fixture
def exported(db, file):
    for what in ("jobs", "nodes"):
        assert load(file(export(what).stdout), "--observed-at", "2026-03-02T10:10:00Z").counts["new"] == 2


@pytest.mark.both
def test_every_field_reaches_the_mirrors(exported):
    step, idle = LLStep.objects.order_by("proc")
    node = LLNode.objects.first()

    assert empty_columns(LLJob.objects.get()) == empty_columns(node) == set()
    only_in_listings = {"eligibility_time", "host_count", "tasks", "task_cpus"}
    assert empty_columns(step) == only_in_listings | {
        "env",
        "completion_date",
        "completion_code",
        "waiting_at",
    }
    assert (step.status, idle.status, step.notification) == ("Running", "Idle", "Error")
    assert (step.image_size, step.wall_clk_hard_limit, node.disk) == (5_000_000_000, 100015, 5_000_000_003)
    assert (step.comment, idle.comment, step.stdout) == ('café "x"\n', "café", "the out")
    assert step.mach_usage[0]["dispatch_usage"][0]["event_usage"][0]["name"] == "started"
    assert runs() == [("pending", 0, 0), ("running", 600, 32)]
    assert Run.objects.get(pk=step.pk).cpu_seconds == 91.5


def test_history_finishes_an_exported_step(exported, file):
    load(file(llsummary(node_usage="not_shared")), "--timezone", "UTC")
    assert runs() == [("completed", 3600, 32), ("pending", 0, 0)]
    assert LLStep.objects.get(proc=0).tracker == "the tracker"


def test_a_step_counts_until_it_was_exported(db, file):
    before, output, after = int(time.time()), export("jobs").stdout, time.time()
    records = [json.loads(line) for line in output.splitlines()]
    assert before <= records[0]["observed_at"] <= after
    assert "hunter2" not in output

    load(file("".join(json.dumps(record | {"observed_at": 1772445900}) + "\n" for record in records)))
    assert runs() == [("pending", 0, 0), ("running", 300, 3)]


def test_failures_go_to_standard_error():
    failed, misused = export("jobs", LL_FAILURE="-2"), export("everything")
    assert (failed.returncode, failed.stdout, misused.returncode) == (1, "", 2)
    assert "-2: the central manager cannot be reached" in failed.stderr


@pytest.mark.both
def test_the_admin_shows_jobs_steps_and_nodes(exported, admin_client):
    def page(row):
        return admin_client.get(f"/admin/scheduler/{row._meta.model_name}/{row.pk}/change/").text

    def found(model, term):
        response = admin_client.get(f"/admin/scheduler/{model}/", {"q": term})
        return sorted(map(str, response.context["cl"].result_list))

    for step in LLStep.objects.all():
        assert f'/llstep/{step.pk}/change/">{step}</a>' in page(LLJob.objects.get())
        assert "the ckpt_dir" in page(step)
    assert "batch(2) short(1)" in page(LLNode.objects.first())
    assert found("llstep", "head.example.org.12.1") == found("llstep", "12.1") == ["head.example.org.12.1"]
    assert found("lljob", "12") == ["head.example.org.12"]
    assert found("llnode", "n2") == ["n2.example.org"]


@pytest.mark.both
def test_the_api_lists_them(exported, admin_client):
    def listed(query, field):
        return [row[field] for row in admin_client.get(f"/api/v1/{query}").json()["results"]]

    assert listed("ll-jobs/?job=12", "uid") == [1001]
    assert listed("ll-steps/?status=Idle", "proc") == [1]
    assert listed("ll-nodes/?nodename=n1.example.org", "steplist") == [["head.example.org.12.0"]]
    assert admin_client.get("/api/v1/ll-nodes/?job=12").status_code == 400
