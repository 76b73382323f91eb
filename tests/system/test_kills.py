import json
import signal
import time
from random import Random

import pytest

from tests.support import servers
from tests.system.support import assert_exact, column, jobs, started, statuses

FEW, MANY = range(1, 500), range(1, 30_000)
WRITING = "SELECT COUNT(*) FROM accounting_import WHERE status = 'running' AND turn > {}"


def wait_for_a_new_import(site, job):
    (turn,) = column(site, "SELECT COALESCE(MAX(turn), 0) FROM accounting_import")
    job.wait_until(lambda: column(site, WRITING.format(turn)) == [1])


@pytest.mark.both
def test_a_killed_loader_stores_nothing_and_the_next_load_is_exact(site, file):
    site.run("loadaccounting", file(jobs(FEW)))
    path = file(jobs(MANY[100:]))

    with started(site, "loadaccounting", path) as loader:
        wait_for_a_new_import(site, loader)
        time.sleep(0.2)
        # Held still, it keeps its transaction and its lock.
        loader.process.send_signal(signal.SIGSTOP)
        report = json.loads(site.run("usagereport", "--format=json").stdout)
    assert sum(row["runs"] for row in report["rows"]) == len(FEW)
    assert "interrupted" in site.run("closeperiod", "2026-03", status=1).stderr

    chance = Random(1)
    for _ in range(3):
        with started(site, "loadaccounting", path) as loader:
            wait_for_a_new_import(site, loader)
            time.sleep(chance.uniform(0, 1))
        assert column(site, "SELECT COUNT(*) FROM accounting_run") in ([len(FEW)], [len(MANY)])
        if statuses(site)[-1] == "finished":
            break

    site.run("loadaccounting", path)
    assert set(statuses(site)) == {"finished", "repeated"}
    assert_exact(site, MANY)


@pytest.mark.mysql
def test_beat_brings_back_the_import_of_a_killed_worker(site, file):
    with servers.redis() as site.settings["BROKER_URL"]:
        site.run("loadaccounting", "--queue", file(jobs(MANY)))
        with site.worker() as worker:
            wait_for_a_new_import(site, worker)
            time.sleep(Random(2).uniform(0, 0.3))
        assert statuses(site) == ["running"]

        with site.worker(), site.beat() as beat:
            beat.wait_until(lambda: column(site, "SELECT upload FROM accounting_import") == [""])

    assert statuses(site) == ["finished"]
    assert_exact(site, MANY)


@pytest.mark.mysql
def test_a_change_of_weights_survives_a_kill_and_an_import_beside_it(site, file):
    site.run("loadaccounting", file(jobs(MANY[100:])))
    with started(site, "setweights", "--core=3", "--from=2026-01-01") as weigher:
        weigher.wait_until(lambda: column(site, "SELECT COUNT(*) FROM accounting_weight") == [1])
        time.sleep(0.2)
    site.run("reconcile")

    with started(site, "setweights", "--core=2", "--from=2026-01-01") as weigher:
        site.run("loadaccounting", file(jobs(MANY[:100])))
        assert weigher.process.wait(300) == 0
    report = site.run("usagereport", "--measure=units", "--by=cluster", "--format=json")
    (row,) = json.loads(report.stdout)["rows"]
    assert float(row["units"]) == pytest.approx(
        sum(2 * (n % 7 + 1) * (n % 5000 + 1) for n in MANY) / 3600, abs=0.001
    )
    assert_exact(site, MANY)
