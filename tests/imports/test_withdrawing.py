import io
from datetime import timedelta

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command
from django.utils import timezone

from accounting.billing.closing.months import CannotClose
from accounting.billing.reconciling import disagreements
from accounting.billing.tracing import traced_runs
from accounting.imports.sources.models import due_sources, sources_behind
from accounting.imports.sources.operations import make_due
from accounting.models import (
    Capacity,
    Import,
    Owner,
    Plan,
    RejectedLine,
    Run,
    RunVersion,
    Sighting,
    Snapshot,
    Source,
    StatementLine,
)
from scheduler.models import Cluster, SlurmJob
from tests.billing.support import billed, close, fund, job, rate
from tests.imports.sources.support import run
from tests.imports.support import (
    GRID_ENGINE,
    MARCH_1,
    SLURM,
    assert_slurm_truth,
    ge_line,
    load,
    piece,
    sacct,
    total,
)

pytestmark = [pytest.mark.django_db, pytest.mark.full]
KEPT = (
    "Run",
    "DailyUsage",
    "MonthlyUsage",
    "MonthlyShape",
    "MonthlyWait",
    "IdleRun",
    "GEJob",
    "GETask",
    "SlurmJob",
    "SlurmStep",
)


def stored():
    models = (model for model in apps.get_models() if model.__name__ in KEPT)
    return {model.__name__: sorted(map(repr, model.objects.values())) for model in models}


def withdraw(result, *options):
    out = io.StringIO()
    call_command("withdrawimport", result.counts["imports"][0]["id"], *options, stdout=out)
    return out.getvalue()


@pytest.mark.full
@pytest.mark.mysql
def test_withdrawn_imports_leave_no_trace(small_blocks):
    paths = [SLURM / "early/sacct-narrow.txt", GRID_ENGINE / "accounting", SLURM / "late/sacct-all.txt"]
    steps = [(stored(), load(path, "--cluster", "orion")) for path in paths]
    for before, result in reversed(steps):
        withdraw(result)
        assert stored() == before
    assert load(paths[2], "--cluster", "orion").counts["new"] == 141
    assert_slurm_truth()


def test_a_wrong_zone_can_be_put_right_in_the_admin(admin_client):
    entry = load(SLURM / "late/sacct-xdmod.txt").counts["imports"][0]["id"]
    load(SLURM / "series/03-squeue-start.txt", "--cluster", "orion")
    address = f"/admin/accounting/import/{entry}/withdraw/"
    assert address in admin_client.get(f"/admin/accounting/import/{entry}/change/").text
    assert admin_client.get(address).status_code == 200 and total()
    assert admin_client.post(address).status_code == 302 and not total()
    assert load(SLURM / "late/sacct-xdmod.txt", "--timezone", "UTC").status == 0
    assert_slurm_truth()


@pytest.mark.both
def test_a_billed_import_is_credited_and_its_statement_keeps_its_runs(file):
    load(file(sacct(job(1, "2026-03-02T00:00", 10))))
    wrong = load(file(sacct(job(1, "2026-03-02T00:00", 10, 3), job(2, "2026-03-05T00:00", 5))))
    rate(1), fund("geo", {"c": 100})
    close("2026-03")
    withdraw(wrong)
    assert disagreements() == []
    close("2026-04")
    first, credit = StatementLine.objects.all()
    assert [(run.job_id, run.amount) for run in traced_runs(first)] == [("1", 30), ("2", 5)]
    assert [(run.job_id, run.amount) for run in traced_runs(credit)] == [("1", -20), ("2", -5)]
    assert (billed("code"), disagreements()) == ({"c": "10.00"}, [])


@pytest.mark.parametrize("remedy", ["load again", "withdraw"])
def test_an_interrupted_import_blocks_closing(file, monkeypatch, remedy):
    path = file(sacct(job(1, "2026-03-02T00:00", 10)))
    rate(1), fund("geo", {"c": 100})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("accounting.imports.runs.RunWriter.finish", lambda self: 1 / 0)
        load(path)
    assert (Import.objects.get().status, Run.objects.count()) == ("interrupted", 0)
    with pytest.raises(CannotClose, match="have not finished"):
        close("2026-03")
    if remedy == "withdraw":
        call_command("withdrawimport", Import.objects.get().pk, stdout=io.StringIO())
    else:
        load(file(path.read_text()))
    closed = close("2026-03", force=True)
    assert closed.statement_count == (remedy == "load again") and "not finished" not in str(closed.overridden)


def page_of(result):
    return f"/admin/accounting/import/{result.counts['imports'][0]['id']}/withdraw/"


@pytest.mark.parametrize(("chosen", "options"), [(0, ()), (1, ()), (1, ("--cluster", "default"))])
def test_a_file_that_was_loaded_twice_goes_with_either_import(file, chosen, options):
    path = file(sacct(job(1, "2026-03-02T00:00", 10)))
    loads = [load(path), load(path, *options)]
    assert "Runs removed: 1." in withdraw(loads[chosen])
    assert total() == 0
    with pytest.raises(CommandError, match="is withdrawn"):
        withdraw(loads[1 - chosen])
    with pytest.raises(CommandError, match="records a withdrawal"):
        call_command("withdrawimport", Import.objects.first().pk)


def test_the_same_file_with_its_right_time_stays(file):
    path = file(sacct(job(1, "2026-03-02T00:00", 10)))
    wrong, _ = load(path, "--observed-at", "2026-04-01T00:00"), load(path)
    assert "with another zone, time or release, stays" in withdraw(wrong)
    assert total() == 36_000


@pytest.mark.both
def test_a_grown_file_keeps_the_lines_that_it_began_with(file):
    start = ge_line(1) + "damage\n"
    first, grown = load(file(start)), load(file(start + ge_line(2)))
    assert "start of a longer one" in withdraw(first)
    assert (total(), RejectedLine.unreviewed().count()) == (400, 1)
    withdraw(grown)
    assert (total(), RejectedLine.unreviewed().count()) == (0, 0)


def test_an_earlier_import_is_previewed_confirmed_and_recorded(file, admin_client):
    load(file(sacct(job(1, "2026-03-02T00:00", 10))))
    wrong = load(file(sacct(*(job(number, "2026-03-02T00:00", 10, 3) for number in (1, 2, 3)))))
    load(file(sacct(job(3, "2026-03-02T00:00", 10, 3), job(4, "2026-03-05T00:00", 1))))
    rate(1), fund("geo", {"c": 100})
    close("2026-03")

    shown = admin_client.get(page_of(wrong))
    for text in (withdraw(wrong, "--dry-run"), shown.text):
        assert (
            "removed: 1. Restored to what other files say: 1. Kept, because other files say the same: 1."
            in text
        )
        assert text.count("-50.00") == 2  # core-hours, and money
    assert "Nothing was withdrawn" in admin_client.post(page_of(wrong)).text
    assert total() == 91 * 3600

    admin_client.post(page_of(wrong), {"confirmation": shown.context["preview"].confirmation})
    entry = Import.objects.get(status="withdrawn")
    assert (total(), entry.withdrawn_by.username, disagreements()) == (41 * 3600, "admin", [])
    assert "Runs removed: 1." in admin_client.get(f"/admin/accounting/import/{entry.pk}/change/").text
    # The restored run names the first import, yet March was billed as the wrong one had it.
    assert "30.00" in admin_client.get(f"/admin/accounting/run/{Run.objects.get(job_id='1').pk}/change/").text


@pytest.mark.both
def test_the_api_previews_and_withdraws(file, admin_client):
    wrong = load(file(sacct(job(1, "2026-03-02T00:00", 10))))
    rate(1), fund("geo", {"c": 100})
    close("2026-03")
    address = f"/api/v1/imports/{wrong.counts['imports'][0]['id']}/withdrawal/"
    shown = admin_client.get(address).json()
    assert (shown["runs_removed"], shown["usage"]) == (1, [{"month": "2026-03", "core_seconds": -36_000}])
    assert [row["amount"] for row in shown["closed_months"]] == ["-10.00"]
    assert (admin_client.post(address).status_code, total()) == (409, 36_000)
    assert admin_client.post(address, {"confirmation": shown["confirmation"]}).json() == shown
    assert (admin_client.get(address).status_code, total()) == (409, 0)


def test_imports_without_sightings_keep_what_they_changed_and_are_named(file):
    wrong = load(file(sacct(*(job(number, "2026-03-02T00:00", 1) for number in (1, 2, 3)))))
    later = file(sacct(job(1, "2026-03-02T00:00", 1), job(2, "2026-03-02T00:00", 1, 8)))
    entry = load(later).counts["imports"][0]["id"]
    Sighting.objects.all().delete()
    Import.objects.update(has_sightings=False, fingerprint="of another release")
    assert f"these files repeated: import {entry}. Load them again" in withdraw(wrong)
    assert total() == 8 * 3600
    load(later)
    assert total() == 9 * 3600


@pytest.mark.both
def test_unchanged_records_take_a_few_bytes(file):
    lines = "".join(ge_line(number) for number in range(1, 2001))
    load(file(lines)), load(file(ge_line(9999) + lines))
    assert 0 < sum(len(each.packed) for each in Sighting.objects.all()) < 2000


@pytest.mark.parametrize(("minute", "nodes"), [(10**6, "n1"), (10**6, "n9"), (15, "n9"), (5, "n1")])
@pytest.mark.full
def test_a_snapshot_with_a_wrong_time_leaves_the_history_of_plans(file, minute, nodes):
    def snapshot(at, *jobs):
        rows = [f"{number}|PENDING|{MARCH_1 + 9000}|{planned}||4|geo" for number, planned in jobs]
        text = "\n".join(["JOBID|STATE|START_TIME|SCHEDNODES|NODELIST|CPUS|ACCOUNT", *rows, ""])
        return load(file(text), "--observed-at", MARCH_1 + 60 * at)

    snapshot(10, (1, "n1"), (2, "n2"))
    wrong = snapshot(minute, (1, nodes), (2, "n2"), (3, "n3"))
    snapshot(20, (1, "n1"), (2, "n2"))
    snapshot(30, (2, "n4"))
    assert "leaves the history of plans" in withdraw(wrong)
    plans = Plan.objects.order_by("job_id", "first_seen_at")
    assert [
        (plan.job_id, plan.nodes, plan.first_seen_at.minute, plan.last_seen_at.minute) for plan in plans
    ] == [
        ("1", "n1", 10, 20),
        ("2", "n2", 10, 20),
        ("2", "n4", 30, 30),
    ]
    assert Snapshot.objects.count() == 3
    snapshot(40, (1, "n5"), (2, "n5"))
    assert dict(SlurmJob.objects.values_list("job_id", "sched_nodes")) == {1: "n5", 2: "n5"}


def test_the_preview_says_that_capacity_stays():
    nodes = load(next(SLURM.glob("*/scontrol*node*.txt")))
    assert "stays: nodes, capacity, downtime" in withdraw(nodes)
    assert Capacity.objects.exists()


@pytest.mark.both
def test_an_emptied_cluster_can_be_deleted_unless_it_was_billed(file, admin_client):
    def delete(name):
        address = f"/admin/scheduler/cluster/{Cluster.objects.get(name=name).pk}/delete/"
        return admin_client.post(address, {"post": "yes"}).text

    path = file(sacct(job(1, "2026-03-02T00:00", 10)))
    right, wrong, _ = (load(path, "--cluster", name, "--force") for name in ("ge", "GE", "GE"))
    assert "still has runs" in delete("GE")
    withdraw(wrong)
    rate(1), fund("geo", {"c": 100})
    close("2026-03")
    delete("GE")
    assert (Cluster.objects.get().name, Owner.objects.count(), RunVersion.objects.count()) == ("ge", 1, 0)
    assert (len(traced_runs(StatementLine.objects.get())), disagreements()) == (1, [])
    withdraw(right)
    assert "was billed on statement" in delete("ge")


def test_a_source_neither_refetches_nor_buries_a_wrong_import(file, admin_client, tmp_path, settings):
    wrong = load(file(ge_line(1) + ge_line(2), "by-hand"), "--cluster", "orion")
    (tmp_path / "logs").mkdir()
    settings.SOURCE_FOLDERS = [str(tmp_path / "logs")]
    source = Source.objects.create(
        name="logs", kind="files", cluster=Cluster.objects.get(), path=settings.SOURCE_FOLDERS[0]
    )
    for name, number in (("right", 2), ("stray", 3)):
        file(ge_line(number), f"logs/{name}")
        run(source)
    stray = Import.objects.first()

    def listed(origin):
        return admin_client.get(f"/admin/accounting/import/?origin={origin}").context["cl"].result_count

    assert (listed("staff"), listed(source.pk)) == (1, 2)
    withdraw(wrong)
    call_command("withdrawimport", stray.pk, stdout=io.StringIO())
    assert (run(source), Run.objects.get().job_id) == ("collected", "2")


def test_a_polled_source_waits_and_holds_closing_back(file):
    now = timezone.now()
    wrong = load(file(sacct(job(1, "2026-03-02T00:00", 10))))
    Import.objects.update(file_name="polled, 2026-03-02 00:00 to 2026-03-03 00:00 UTC")
    source = Source.objects.create(
        name="polled", kind="sacct", cluster=Cluster.objects.get(), reported_until=now
    )
    assert "The source polled waits" in withdraw(wrong)
    assert (due_sources(now=now + timedelta(days=30)), sources_behind(moment=now)) == ([], [source])
    make_due(source=source)
    assert due_sources(now=now) == [source]


def test_a_piece_that_joins_two_others_goes_last(file):
    load(*(file(piece(day)) for day in range(3)))
    last, middle, _ = Import.objects.all()
    before = total()
    with pytest.raises(CommandError, match="withdraw that first"):
        call_command("withdrawimport", middle.pk, stdout=io.StringIO())
    assert total() == before
    for entry in (last, middle):
        call_command("withdrawimport", entry.pk, stdout=io.StringIO())
    assert total() == 86_400
