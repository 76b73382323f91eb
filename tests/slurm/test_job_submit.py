"""`job_submit.lua` on the files that `slurmlimits` writes. geo has used its 10 units for queue batch."""

import stat
from datetime import UTC, date, datetime, timedelta

import pytest
from django.utils import timezone

from accounting.billing.changes.applying import apply, saving
from accounting.models import Allocation, Budget, CostCentre, Funding, GroupAlias, Import
from scheduler.models import Cluster
from tests.billing.issued import must, run
from tests.billing.support import allocate, fund, job, rate, weigh
from tests.imports.support import load, sacct
from tests.slurm.controller import Controller, literal

pytestmark = [pytest.mark.django_db, pytest.mark.full]
NOON = datetime(2026, 3, 31, 12, tzinfo=UTC)


@pytest.fixture
def folder(tmp_path, settings, file, monkeypatch):
    monkeypatch.setattr(timezone, "now", lambda: NOON)
    settings.GATE_DIR = str(folder := tmp_path / 'the "gate" 100%\\')
    folder.mkdir()
    row = job(1, "2026-03-02T00:00", 10, Partition="batch", User="ann", WCKey="p7", Group="earth")
    load(file(sacct(row, job(2, "2026-03-02T00:00", 1, Account="bio", User="bo"))), "--cluster=orion")
    allocate(10, group="geo", queue="batch"), allocate(100, group="geo", queue="gpu")
    return folder


@pytest.fixture(params=["lua5.1"])
def slurm(request, folder):
    must("slurmlimits", "--opt-in=geo", "--ask-at=help@example.org", "--apply", f"--lua={folder}/gate.lua")
    controller = Controller(folder / "gate.lua", request.param)
    controller.set_clock(NOON)
    with controller.process:
        yield controller


each_lua = pytest.mark.parametrize("slurm", ["lua5.1", "lua5.4"], indirect=True)


@each_lua
def test_a_job_is_judged_where_it_would_run(slurm, folder):
    assert slurm.submit() == (
        False,
        "",
        "Group geo is stopped for jobs in partition batch with QOS normal: no allocation that covers them "
        "has anything left. Balance: 0 of 10 units left for queue batch, 100 of 100 units left for queue "
        "gpu. Ask for more at help@example.org",
    )
    assert stat.S_IMODE((folder / "orion.gate").stat().st_mode) == 0o640
    weigh(qos="low", factor=0), must("slurmlimits", "--apply")
    passing = [{"partition": "gpu"}, {"account": "bio"}, {"account": "new"}, {"qos": "LOW"}]
    passing += [{"default_qos": "low"}, {"default_account": None}]
    assert {slurm.submit(**each)[::2] for each in passing} == {(True, "")}
    refused = [{"account": "GEO"}, {"partition": "new"}, {"qos": "low,normal"}, {"partition": "batch,new"}]
    assert not any(slurm.submit(**each).passes for each in refused)
    assert slurm.submit(partition="batch,gpu,new")[:2] == (True, "gpu")
    told = [slurm.submit(default_account="bio", account="geo", user_name=name) for name in ("ann", "bo")]
    assert [(each.passes, "Balance" in each.said) for each in told] == [(False, True), (False, False)]

    record = {"account": "geo", "partition": "gpu", "qos": "normal", "time_limit": 60}
    assert not slurm.modify(record, partition="batch").passes
    assert not slurm.modify(record | {"account": "bio", "partition": "batch"}, account="geo").passes
    assert slurm.modify(record, uid=0, partition="batch").passes
    waiting = record | {"partition": "batch"}
    assert slurm.modify(waiting, name="x", time_limit=4294967294) == (True, "", "")
    assert slurm.modify(waiting, qos="low").passes and slurm.modify(waiting, time_limit=5).passes

    own = f"slurm_job_submit = nil local gate = loadfile({literal(folder / 'gate.lua')})('module')"
    slurm.do(f"{own} assert(not slurm_job_submit) slurm_job_submit = gate.submit")
    assert not slurm.submit().passes


@each_lua
def test_names_are_data(slurm):
    name = 'a"]] os.exit() --%s%n\\\n\tü'
    (
        GroupAlias.objects.create(name="bio", group=name),
        allocate(1, group=name, queue="%s\t\n", first="2026-03-05"),
    )
    must("slurmlimits", "--all-groups", "--ask-at=100%s", "--apply")
    answer = slurm.submit(default_account="bio", partition="%d\n\x1b")
    assert answer.said.startswith(
        'Group a"]] os.exit() --%s%n\\%0A%09ü is stopped for jobs in partition %d%0A%1B '
    )
    assert answer.said.endswith("1 of 1 units left for queue %s\\t\\n. Ask for more at 100%s")


def test_a_file_that_cannot_be_trusted_lets_jobs_pass_and_is_logged_once(slurm, folder):
    path, whole = folder / "orion.gate", (folder / "orion.gate").read_bytes()
    damaged = {
        "cut short": [whole[:-1], whole[: whole.index(b"\n") + 1], whole + b"\n"],
        "another format": [b"", b"os.exit()", whole[:20], whole.replace(b"gate 1", b"gate 2")],
        "checksum": [whole.replace(b"stop", b"pots"), whole[:-9] + bytes(9)],
        "can't be read": [None],
    }
    for reason, contents in damaged.items():
        for content in contents:
            path.write_bytes(content) if content is not None else path.unlink()
            slurm.do(f"dofile({literal(folder / 'gate.lua')})")
            first, second = slurm.submit(), slurm.submit()
            assert first.passes and reason in first.said and second == (True, "", "")
    slurm.set_clock(NOON + timedelta(minutes=10))
    assert "jobs pass unchecked" in slurm.submit().said
    path.write_bytes(whole)
    assert slurm.submit().said.startswith("info: hpcreport: jobs are checked again|Group geo is stopped")
    for seconds, logged in ((86399, "stopped"), (86400, "a day old"), (-7200, "check the clocks")):
        slurm.set_clock(NOON + timedelta(seconds=seconds))
        assert logged in slurm.submit().said


def test_stale_accounting_lets_a_top_up_through_but_the_file_ages(slurm, monkeypatch):
    Import.objects.update(finished_at=NOON - timedelta(hours=2))
    monkeypatch.setattr(timezone, "now", lambda: NOON + timedelta(hours=23))
    allocate(1, group="geo", queue="batch", first="2026-04-01")
    assert run("slurmlimits", "--apply")[0] == 1
    slurm.set_clock(NOON + timedelta(hours=23))
    assert [slurm.submit(partition=name).passes for name in ("batch", "other")] == [True, False]
    slurm.set_clock(NOON + timedelta(hours=24))
    assert "stale" in slurm.submit(partition="other").said


def test_midnight_renews_and_lapses_with_no_new_file(slurm):
    Allocation.objects.filter(queue="batch").update(every="month")
    Allocation.objects.filter(queue="gpu").update(last_date=date(2026, 3, 31))
    must("slurmlimits", "--apply")
    midnight = datetime(2026, 4, 1, tzinfo=timezone.get_current_timezone())
    for moment, expected in ((midnight - timedelta(seconds=1), [False, True]), (midnight, [True, False])):
        slurm.set_clock(moment)
        assert [slurm.submit(partition=name).passes for name in ("batch", "gpu")] == expected


def test_parts_have_their_own_payers_and_other_fields_can_name_the_group(slurm):
    rate(1), fund("geo", {"A": 100}), (rich := CostCentre.objects.create(code="B"))
    allocate(500, cost_centre=rich, unit="money", prepaid=True)
    for centre, part in ((rich, {"user": "cy"}), (CostCentre.objects.get(code="A"), {"project": "p8"})):
        Funding.objects.create(group="geo", cost_centre=centre, first_date=date(2026, 1, 1), **part)
    must("slurmlimits", "--apply")
    jobs = [{}, {"user_name": "cy"}, {"user_name": "cy", "wckey": "p8"}, {"user_name": "cy", "wckey": "p9"}]
    assert [slurm.submit(**each).passes for each in jobs] == [False, True, False, True]
    for field, group, own in (
        ("project", "p7", {"wckey": "p7"}),
        ("unix_group", "earth", {"user_name": "ann"}),
    ):
        Cluster.objects.update(group_field=field), must("slurmlimits", f"--opt-in={group}", "--apply")
        assert slurm.submit(**own).said.startswith(f"Group {group} is stopped")
        assert slurm.submit(user_name="bo").passes


@each_lua
def test_a_site_can_refuse_what_would_pass_what_is_left(slurm):
    def longest(minutes, **job):
        job = {"partition": "gpu"} | job
        return [slurm.submit(time_limit=each, **job).passes for each in (minutes, minutes + 1)] == [
            True,
            False,
        ]

    assert slurm.submit(partition="gpu", time_limit=10**6).passes
    weigh(queue="gpu", core=1, memory="0.25", gpu=5, gpu_types={"a100": "20"}, combine="max")
    weigh(queue="gpu", min_nodes=10, factor="0.5"), must("slurmlimits", "--check-time", "--apply")
    # 100 units are left, so 4 an hour last for 1,500 minutes.
    assert longest(1500, min_cpus=4) and longest(1500, num_tasks=2, cpus_per_task=2)
    assert longest(1500, min_mem_per_node=16384) and longest(1200, min_nodes=10)
    assert longest(600, tres_per_node="gres:gpu:2") and longest(150, tres_per_job="gres/gpu:A100=2")
    assert longest(1000, array_inx="0,3-9:3,20-21%2")
    assert [slurm.submit(partition="gpu", min_cpus=each).passes for each in (10, 11)] == [True, False]
    assert "It asks for 101.00 hours, and what is left pays for 100.00 hours. Balance:" in (
        slurm.submit(partition="gpu", time_limit=6060).said
    )
    assert not slurm.modify({"account": "geo", "partition": "gpu", "time_limit": 60}, time_limit=6001).passes
    slurm.do("partitions.gpu = {default_time = 5, max_time = 4294967295}")
    assert slurm.submit(partition="gpu", time_limit=4294967294).passes
    assert "It has no time limit" in slurm.submit(partition="gpu", time_limit=4294967295).said
    # At 2 a unit, 50 in money are another 25 hours, and a limit of 30 adds 15 once nothing else is needed.
    rate(2, resource="unit", queue="gpu"), allocate(50, group="geo", unit="money")
    days = {"first_date": date(2026, 3, 10), "last_date": date(2026, 12, 31), "is_limit": True}
    Budget.objects.create(group="geo", limit=30, **days), must("slurmlimits", "--apply")
    assert longest(125 * 60)
    must("slurmlimits", "--billed-afterwards=geo", "--apply")
    assert longest(140 * 60)
    Budget.objects.create(group="geo", limit=7, unit="core_hours", **days), must("slurmlimits", "--apply")
    assert longest(7 * 60)


def test_a_change_of_rules_replaces_the_file(slurm, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        apply(saving(Allocation(group="geo", amount=1, first_date=date(2026, 3, 31))))
    assert slurm.submit().passes


def test_the_command_names_what_keeps_it_from_writing(folder, settings):
    (own := folder / "job_submit.lua").write_text("-- The site's own.")
    assert "is another script" in run("slurmlimits", f"--lua={own}")[2] and own.read_text().endswith("own.")
    assert "Group geo is stopped for jobs in any queue but gpu" in must("slurmlimits", "--opt-in=geo")
    assert not (folder / "orion.gate").exists()
    settings.GATE_DIR = str(folder / "missing")
    assert run("slurmlimits", "--apply")[::2] == (
        1,
        f"{folder}/missing/orion.gate can't be written: No such file or directory.",
    )
