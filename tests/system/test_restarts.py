import pytest

from tests.support import servers
from tests.support.site import Site
from tests.support.template import as_if_migrated
from tests.system.support import assert_exact, column, jobs, started, statuses

pytestmark = pytest.mark.mysql
FIRST, SECOND = range(1, 30_000), range(30_000, 60_000)
WRITTEN = "SELECT COALESCE(MAX(trx_rows_modified), 0) FROM information_schema.innodb_trx"


def wait_for_writes(site, job):
    # The server renews that table only after a tenth of a second in which nobody has read it.
    job.wait_until(lambda: column(site, WRITTEN)[0] > 1000, pause=0.15)


def test_a_database_that_crashes_midway(tmp_path, file):
    with servers.mariadb("--innodb-file-per-table=0") as server, servers.redis() as broker:
        site = Site(tmp_path, DATABASE_URL=server.create_database("site"), BROKER_URL=broker)
        as_if_migrated(site)
        path = file(jobs(FIRST))
        with started(site, "loadaccounting", path) as loader:
            wait_for_writes(site, loader)
            server.close()
            assert loader.process.wait() == 1
            assert loader.output.startswith(f"{path}: The database failed")
        server.start()
        site.run("loadaccounting", path)

        site.run("loadaccounting", "--queue", file(jobs(SECOND)))
        with site.worker() as worker:
            wait_for_writes(site, worker)
            server.restart()
            worker.wait_until(lambda: "succeeded in" in worker.output)

        assert statuses(site) == ["repeated", "finished", "finished"]
        assert_exact(site, [*FIRST, *SECOND])


def test_a_broker_that_restarts_midway_and_forgets_its_tasks(site, file):
    with servers.redis_server() as (redis, site.settings["BROKER_URL"]):
        site.run("loadaccounting", "--queue", file(jobs(FIRST)), file(jobs(SECOND[:100])))
        with site.worker() as worker:
            worker.wait_until(lambda: statuses(site) == ["running", "queued"])
            redis.restart()
            with site.beat():
                worker.wait_until(lambda: statuses(site) == ["finished", "finished"])

    assert_exact(site, [*FIRST, *SECOND[:100]])
