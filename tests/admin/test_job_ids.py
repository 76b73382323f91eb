"""A job is found by every id that its scheduler prints."""

import pytest

from accounting.models import Run
from tests.billing.support import job
from tests.imports.support import load, sacct
from tests.scheduler.loadleveler.support import llsummary


@pytest.mark.full
@pytest.mark.both
def test_loadlevelers_ids_find_runs_jobs_and_steps(admin_client, file):
    load(file(llsummary(12, steps=2) + llsummary(112)), "--cluster", "ll")
    steps_by_id = {
        **dict.fromkeys(["12", "head.12", "HEAD.example.org.12", "head.example.org 12"], (0, 1)),
        **dict.fromkeys(["12.1", "head.12.1", "head.example.org.12.1"], (1,)),
        **dict.fromkeys(["other.12", "hea.12.1", "2.1"], ()),
    }
    for text, steps in steps_by_id.items():
        ids = [f"head.example.org.12.{step}" for step in steps]
        page = admin_client.get("/admin/search/", {"q": text})
        if len(ids) == 1:
            assert (
                page.get("Location") == f"/admin/accounting/run/{Run.objects.get(job_id=ids[0]).pk}/change/"
            )
        else:
            assert sorted(row[0]["text"] for row in page.context["runs"]["rows"]) == ids, text
        assert [name.partition(" ")[0] for name in listed(admin_client, "accounting/run", text)] == ids, text
        assert listed(admin_client, "scheduler/llstep", text) == ids, text
        assert listed(admin_client, "scheduler/lljob", text) == ["head.example.org.12"][: len(ids)], text


@pytest.mark.both
def test_a_slurm_steps_id_finds_its_job(admin_client, file):
    load(file(sacct(job(46, "2026-03-02T08:00", 1, 2, User="lab.21"))), "--cluster", "orion")
    for text in ("46.batch", "46.0"):
        assert listed(admin_client, "accounting/run", text) == ["46 on orion"]
        assert len(listed(admin_client, "scheduler/slurmjob", text)) == 1
    assert admin_client.get("/admin/search/?q=lab.2").url.endswith("?user=lab.21")


def listed(client, model, text):
    return sorted(map(str, client.get(f"/admin/{model}/", {"q": text}).context["cl"].result_list))
