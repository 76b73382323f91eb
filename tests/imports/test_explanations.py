"""A load says why it adds no usage, and when it may count usage twice."""

import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command

from accounting.imports.models import Import
from scheduler.models import Cluster, SlurmStep
from tests.imports.support import SLURM, ge_line, load, sacct, total

pytestmark = pytest.mark.django_db
WAITING = {"State": "PENDING", "Start": "Unknown", "End": "Unknown", "Elapsed": "00:00:00"}


def test_ids_with_a_point_are_rejected(file):
    rows = [{"JobID": "41.0"}, {"JobID": "42_1", "JobIDRaw": "43.0"}, {"JobID": "44"}]
    result = load(file(sacct(*rows, {"JobID": "44.0", "User": ""})))

    assert (result.status, result.counts["rejected"], SlurmStep.objects.count()) == (3, 2, 1)
    assert ":2: its id '41.0'" in result.messages and "spreadsheet" in result.messages


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (sacct({"JobID": "41.0"}, without=["User"]), "41 into 41.0"),
        (sacct({"JobID": "1.batch", "User": ""}), "only steps"),
        (ge_line(pe="1.node2"), "only tasks"),
        (sacct(WAITING), "has started"),
        (ge_line(start=0, wallclock=0), "has started"),
        (sacct({"NCPUS": 0}), "no time or on no cores"),
    ],
)
def test_records_without_usage(file, text, cause):
    result = load(file(text))
    assert (result.status, total()) == (0, 0)
    assert "adds no usage" in result.messages and cause in result.messages


@pytest.mark.parametrize(("text", "cause"), [("", "is empty"), (sacct(), "no records")])
def test_a_file_without_records_creates_no_cluster(file, text, cause):
    result = load(file(text))
    assert (result.status, Cluster.objects.count(), Import.objects.get().status) == (0, 0, "finished")
    assert cause in result.messages


@pytest.mark.parametrize("names", [["x" * 120], ["orion", "x" * 101]])
def test_a_long_cluster_name_is_refused(file, names):
    path = file(sacct(*({"JobID": n, "Cluster": name} for n, name in enumerate(names, 1))))
    result = load(path)
    assert (result.status, Cluster.objects.count()) == (1, 0)
    assert "limit of 100" in result.messages

    assert load(path, "--cluster", "x" * 100, "--force").counts["new"] == len(names)


def test_a_repeat_and_a_snapshot_get_a_note_and_no_warning(file):
    path, out, err = file(ge_line()), io.StringIO(), io.StringIO()
    call_command("loadaccounting", path, path, SLURM / "late/scontrol-node.txt", stdout=out, stderr=err)

    first, _, _, again, _, nodes = out.getvalue().splitlines()
    assert "no usage" not in first + err.getvalue()
    assert "loaded before" in again and "holds no usage" in nodes


@pytest.mark.parametrize("texts", [[""], [sacct(WAITING)], [ge_line(), ge_line()]])
def test_the_admin_and_the_api_say_why(admin_client, settings, tmp_path, texts):
    settings.MEDIA_ROOT = tmp_path
    for text in texts:
        page = admin_client.post(
            "/admin/accounting/import/add/", {"file": SimpleUploadedFile("a", text.encode())}, follow=True
        )
    answer = admin_client.post("/api/v1/imports/", {"file": SimpleUploadedFile("a", text.encode())})

    for response in (page, answer):
        assert ("adds no usage" if text else "is empty") in response.text
    assert not Cluster.objects.exists() or text


def test_a_file_of_two_clusters_is_not_its_own_twin(file):
    path = file(sacct({"Cluster": "hpc1"}, {"Cluster": "hpc2"}))
    assert "cluster" not in load(path, path).messages.replace(str(path), "")


@pytest.mark.parametrize(("old", "new"), [("GE", "ge"), ("big-iron", "Big_Iron"), ("orion", "orionn")])
def test_a_name_near_another_clusters(file, old, new):
    Cluster.objects.create(name=old)
    assert f"There is also a cluster {old}." in load(file(ge_line()), "--cluster", new).messages
