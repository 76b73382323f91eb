"""A rejected line waits for its own run."""

import pytest
from django.contrib.auth.models import Permission

from accounting.models import Import, RejectedLine
from tests.imports.support import MARCH_1, ge_line, load, sacct
from tests.scheduler.pbs_and_lsf.support import lsf, pbs

pytestmark = [pytest.mark.django_db, pytest.mark.full]
RUNNING = {"State": "RUNNING", "End": "Unknown"}
NEXT_ATTEMPT = {"Submit": "2026-03-02T11:00:00", "Start": "2026-03-02T11:00:00", "End": "2026-03-02T12:00:00"}
# A file with a bad line, one with a record much like it, and one with its own run.
CASES = {
    "Grid Engine, another task": (
        ge_line(9) + ge_line(4711, task=3, cpu="x"),
        ge_line(9) + ge_line(4711, task=1),
        ge_line(4711, task=3),
    ),
    "Grid Engine, a line that lost its task": (
        ge_line(9) + ge_line(4711, task=3)[:90] + "\n",
        ge_line(4711, task=1),
        ge_line(9) + ge_line(4711, task=3),
    ),
    "LSF, another task": (
        lsf(9) + lsf(4711, idx=3, status="x"),
        lsf(9) + lsf(4711, idx=1),
        lsf(4711, idx=3),
    ),
    "Slurm, another task": (
        sacct({}, {"JobID": "4711_3", "NCPUS": "x"}),
        sacct({}, {"JobID": "4711_1"}),
        sacct({"JobID": "4711_3"}),
    ),
    "Slurm, the job while it ran": (
        sacct({}, {"JobID": 4711, "NCPUS": "x"}),
        sacct({}, {"JobID": 4711} | RUNNING),
        sacct({"JobID": 4711}),
    ),
    "Slurm, a line of a running job": (
        sacct({}, {"JobID": 4711, "NCPUS": "x"} | RUNNING),
        sacct({"JobID": 4712} | RUNNING),
        sacct({"JobID": 4711} | RUNNING),
    ),
    "Slurm, the attempt before": (
        sacct({}, {"JobID": 4711, "NCPUS": "x"} | NEXT_ATTEMPT),
        sacct({"JobID": 4711, "State": "REQUEUED"}),
        sacct({"JobID": 4711} | NEXT_ATTEMPT),
    ),
    "PBS, the start record": (
        pbs("E", 9) + pbs("E", 4711, Exit_status="x"),
        pbs("E", 9) + pbs("S", 4711),
        pbs("E", 4711),
    ),
    "PBS, the next attempt's start": (
        pbs("E", 9) + pbs("R", 4711, Exit_status="x"),
        pbs("S", 4711) + pbs("E", 10) + pbs("S", 4711, MARCH_1 + 7200),
        pbs("R", 4711),
    ),
    "PBS, a bad start": (pbs("E", 9) + pbs("S", 4711, ctime="x"), pbs("S", 4712), pbs("S", 4711)),
}


@pytest.mark.parametrize(("bad", "similar", "own"), CASES.values(), ids=CASES)
def test_a_line_waits_for_its_own_run(file, bad, similar, own):
    assert load(file(bad)).counts["rejected"] == 1
    assert load(file(similar)).counts["new"]
    assert RejectedLine.unreviewed().count() == 1
    load(file(own))
    assert not RejectedLine.unreviewed().exists()


def test_a_line_of_a_second_cluster_is_mended_there(file):
    vega = {"Cluster": "vega", "JobID": 4711}
    load(file(sacct({"Cluster": "orion"}, vega | {"JobID": 7}, vega | {"NCPUS": "x"})))
    load(file(sacct(vega)))
    assert not RejectedLine.unreviewed().exists()


def test_reading_a_file_again_asks_nothing_twice(file):
    """An earlier release rejected line 2, which is now passed over. Line 3 is bad, and was reviewed."""
    lines = [ge_line(1), "# a remark\n", "damage\n"]
    load(file("".join(lines)))
    RejectedLine.objects.update(reviewed=True)
    RejectedLine.objects.create(found_by=Import.objects.get(), line=2, reason="?", text=lines[1].strip())
    Import.objects.update(fingerprint="of an earlier release")
    assert load(file("".join(lines) + ge_line(2))).counts["rejected"] == 1
    assert not RejectedLine.unreviewed().exists()


def test_a_line_is_marked_on_its_own_page(file, client, django_user_model):
    load(file(ge_line(1) + "damage\n"))
    page = f"/admin/accounting/rejectedline/{RejectedLine.objects.get().pk}/change/"
    user = django_user_model.objects.create_user("ann", is_staff=True)
    client.force_login(user)
    user.user_permissions.set(Permission.objects.filter(codename__in=["view_rejectedline", "see_all_groups"]))
    shown = client.get(page).text
    assert "damage" in shown and "Mark as" not in shown
    assert client.post(page, {"reviewed": "yes"}).status_code == 403
    user.user_permissions.add(Permission.objects.get(codename="change_rejectedline"))
    assert "Mark as reviewed" in client.get(page).text
    assert "Mark as not reviewed" in client.post(page, {"reviewed": "yes"}, follow=True).text
    assert not RejectedLine.unreviewed().exists()
    client.post(page, {"reviewed": "no"})
    assert RejectedLine.unreviewed().exists()
