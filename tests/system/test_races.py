import json
from contextlib import ExitStack
from decimal import Decimal

import pytest

from tests.support import servers
from tests.system.support import assert_exact, column, jobs, started, statuses

# Three files of one cluster that overlap, and one of another.
FILES = [
    ("a", range(1, 4500)),
    ("b", range(10_000, 14_500)),
    ("a", range(2000, 6500)),
    ("a", range(4000, 10_000)),
]
ALL = range(1, 14_500)
DELIVER_AGAIN = "from accounting.tasks import run_import\nfor pk in (1, 1, 2, 3, 4): run_import.delay(pk)"


@pytest.mark.both
def test_overlapping_loads_and_a_closing_all_succeed_and_bill_each_second_once(site, file):
    funding = file("group,cost_centre,share,from\n" + "".join(f"g{n},1,100,2026-01-01\n" for n in range(3)))
    # One core-second costs a cent, so nothing is rounded.
    site.run_all(["setrate", "--resource=core", "--price=36", "--from=2026-01-01"], ["loadfunding", funding])
    loads = [("loadaccounting", "--cluster", cluster, file(jobs(numbers))) for cluster, numbers in FILES]

    with ExitStack() as running:
        racers = [running.enter_context(started(site, *load)) for load in loads]
        racers[0].wait_until(lambda: statuses(site))
        racers.append(running.enter_context(started(site, "closeperiod", "2026-03", "--force")))
        assert [racer.process.wait() for racer in racers] == [0] * 5, [racer.output for racer in racers]

    _, *months = site.run_all(
        ["closeperiod", "2026-04", "--force"],
        *(["statements", "--format=json", "--period", month] for month in ("2026-03", "2026-04")),
    )
    billed = sum(Decimal(each["total"]) for month in months for each in json.loads(month)["statements"])
    assert billed * 100 == sum((n % 7 + 1) * (n % 5000 + 1) for n in ALL)
    assert_exact(site, ALL)


@pytest.mark.mysql
def test_workers_share_files_and_clusters_and_a_second_delivery_changes_nothing(site, file):
    with servers.redis() as site.settings["BROKER_URL"]:
        site.run_all(
            *(
                ["loadaccounting", "--queue", "--cluster", name, file(jobs(numbers))]
                for name, numbers in FILES[:1]
            ),
            ["shell", "--command", DELIVER_AGAIN],
            *(
                ["loadaccounting", "--queue", "--cluster", name, file(jobs(numbers))]
                for name, numbers in FILES[1:]
            ),
            ["shell", "--command", DELIVER_AGAIN],
        )
        with site.worker(processes=3) as worker:
            worker.wait_until(lambda: worker.output.count("succeeded in") >= 14)
            worker.wait_until(lambda: set(statuses(site)) == {"finished"}, pause=0.3)

    assert statuses(site) == ["finished"] * 4
    assert sum(column(site, "SELECT new FROM accounting_import")) == len(ALL)
    assert_exact(site, ALL)
