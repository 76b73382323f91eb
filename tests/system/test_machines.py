"""Two machines with a server, a worker and a data folder each share a database, a broker and uploads."""

import http.client
import json
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart
from redis import Redis

from tests.support import servers
from tests.support.site import Site, fetch
from tests.system.support import assert_exact, column, jobs, started

pytestmark = pytest.mark.mysql
UPLOADS = [range(1, 200), range(200, 30_000), range(30_000, 30_100), range(30_100, 30_200)]
LOGS = {"north": range(40_000, 40_100), "south": range(50_000, 50_200)}
ADD_SOURCE = """
cluster = Cluster.objects.create(name={name!r})
Source.objects.create(name={name!r}, queue={name!r}, kind="files", cluster=cluster, path={path!r})
"""
HOLD_ORION = """
import time
from accounting.common.locks import cluster_lock
with cluster_lock("orion"):
    print("held", flush=True)
    time.sleep(3600)
"""
OF_UPLOADS = "SELECT {} FROM accounting_import WHERE file_name = 'upload' ORDER BY id"


def form(numbers):
    file = SimpleUploadedFile("upload", jobs(numbers).encode())
    return encode_multipart(BOUNDARY, {"file": file, "cluster": "orion"})


def has_open(job, text):
    """Say whether a child of the process has a file open whose path has this text."""
    pid = job.process.pid
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        for link in Path(f"/proc/{child}/fd").iterdir():
            with suppress(OSError):
                if text in str(link.readlink()):
                    return True
    return False


def test_a_busy_cluster_stops_no_other_and_kills_lose_nothing(site, tmp_path):
    token = {"Authorization": f"Token {site.superuser_token()}"}
    posting = {"Content-Type": MULTIPART_CONTENT, **token}

    def report(url):
        status, body = fetch(f"{url}/api/v1/usage/?by=cluster&period=2026", **token)
        assert status == 200
        return {row["cluster"]: row["core_seconds"] for row in json.loads(body)["rows"]}

    def core_seconds(*ranges):
        return sum((n % 7 + 1) * (n % 5000 + 1) for numbers in ranges for n in numbers)

    def collected():
        return column(site, "SELECT name FROM accounting_source WHERE delivered_at IS NOT NULL ORDER BY 1")

    with ExitStack() as stack:
        redis, broker = stack.enter_context(servers.redis_server())
        shared = {"BROKER_URL": broker, "FILES_DIR": tmp_path / "shared", "SECRET_KEY": "k" * 50}
        shared["DATABASE_URL"], machines, script = site.settings["DATABASE_URL"], {}, ""
        for name, numbers in LOGS.items():
            (logs := tmp_path / name / "logs").mkdir(parents=True)
            (logs / "accounting").write_text(jobs(numbers))
            machines[name] = Site(logs.parent, SOURCE_FOLDERS=logs, **shared)
            script += ADD_SOURCE.format(name=name, path=str(logs / "accounting"))
        north, south = machines.values()
        holder = stack.enter_context(started(site, "shell", "--command", script + HOLD_ORION))
        workers = [stack.enter_context(south.worker("--queues=celery,south", "-n=south", processes=2))]
        north_url, north_server = stack.enter_context(north.serving("serve"))
        south_url, _ = stack.enter_context(south.serving("serve"))
        holder.wait_until(lambda: "held" in holder.output)

        # More uploads wait for one cluster than there are slots.
        for url, numbers in zip((north_url, south_url, north_url), UPLOADS, strict=False):
            assert fetch(f"{url}/api/v1/imports/", form(numbers), **posting)[0] == 202
        workers[0].wait_until(lambda: workers[0].output.count("Another process holds the lock") >= 2)
        beat = stack.enter_context(south.beat())
        workers[0].wait_until(lambda: collected() == ["south"])
        assert report(north_url) == report(south_url) == {"south": core_seconds(LOGS["south"])}
        beat.wait_until(lambda: workers[0].output.count("start_due_sources[") >= 8)
        assert column(site, OF_UPLOADS.format("CONCAT(status, deliveries)")) == ["queued0"] * 3
        with Redis(unix_socket_path=str(redis.socket)) as client:
            assert client.llen("north") == 1

        workers.append(stack.enter_context(north.worker("--queues=celery,north", "-n=north", processes=2)))
        workers[1].wait_until(lambda: collected() == ["north", "south"])

        # One server dies with half an upload, which its sender then gives to the other.
        body = form(UPLOADS[3])
        with closing(http.client.HTTPConnection(north_url.removeprefix("http://"), timeout=60)) as client:
            headers = posting | {"Content-Length": len(body)}
            client.request("POST", "/api/v1/imports/", body[: len(body) // 2], headers)
            assert report(north_url).keys() == {"north", "south"}
            north_server.end()
        assert fetch(f"{south_url}/api/v1/imports/", body, **posting)[0] == 202

        holder.end()
        beat.wait_until(lambda: column(site, OF_UPLOADS.format("status"))[1] == "running", pause=0.01)
        (big,) = column(site, OF_UPLOADS.format("upload"))[1:2]
        (loader,) = [worker for worker in workers if has_open(worker, big)]
        loader.end()
        north_url, _ = stack.enter_context(north.serving("serve"))
        beat.wait_until(lambda: not any(column(site, OF_UPLOADS.format("upload"))))

        assert column(site, OF_UPLOADS.format("status")) == ["finished"] * 4
        assert column(site, OF_UPLOADS.format("deliveries")) == [1, 2, 1, 1]
        turns = column(site, OF_UPLOADS.format("turn"))
        assert turns == sorted(set(turns))
        expected = {name: core_seconds(numbers) for name, numbers in LOGS.items()}
        assert report(north_url) == report(south_url) == expected | {"orion": core_seconds(*UPLOADS)}
        assert column(site, "SELECT failed_at FROM accounting_source") == [None, None]
    assert_exact(site, [n for numbers in (*UPLOADS, *LOGS.values()) for n in numbers])
