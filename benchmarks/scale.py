"""Ten times the records, and the pages at a hundred times the runs."""

import json
import sys

from benchmarks import data
from benchmarks.measuring import Comparison, measure_command
from tests.support.servers import mariadb
from tests.support.site import Site

# Run inside the site. Each page's best time of three, without the network.
_TIME_PAGES = """
import json, time
from django.contrib import admin
from django.contrib.auth.models import User
from django.test import Client
from django.urls import reverse
client = Client(headers={"host": "localhost"})
client.force_login(User.objects.create_superuser("root"))
lists = [reverse(f"admin:{m._meta.app_label}_{m._meta.model_name}_changelist") for m in admin.site._registry]
reports = [reverse(f"admin:{name}") for name in ("index", "explorer", "capacity", "waste")]
routes = client.get("/api/v1/schema/", headers={"accept": "application/json"}).json()["paths"]
from accounting.models import Run
run = Run.objects.select_related("owner").earliest("pk")
user, group = run.owner.user, run.owner.default_group
chosen = [f"user={user}", f"group={group}", "period=2025-06", "outcome=failed"]
details = [
    *(f"/admin/{model}/{run.pk}/change/" for model in ("accounting/run", "scheduler/gejob")),
    f"/admin/group/?name={group}",
    *(f"/admin/{page}/?q={text}" for page in ("search", "accounting/run") for text in (user, run.job_id)),
    *(f"/{page}/?{query}" for page in ("admin/accounting/run", "api/v1/runs") for query in chosen),
    *(f"/admin/{page}/?period=2025" for page in ("explorer", "capacity", "waste")),
    f"/admin/scheduler/gejob/?q={run.job_id}",
]
routes = [route for route in routes if "{" not in route and "download" not in route]
times = {}
for address in [*lists, *reports, *details, *routes, f"/admin/scheduler/gejob/?q={user}"]:
    for _ in range(3):
        started = time.perf_counter()
        if client.get(address, follow=True).status_code == 200:
            times[address] = min(times.get(address, 1e9), time.perf_counter() - started)
print(json.dumps(list(times.items())))
"""


def ten_times_the_records(*, folder, records):
    middle = folder / "middle"
    data.write_grid_engine_file(middle, records=records)
    data.copy_records(middle, folder / "small", records=records, every=10)
    data.multiply_records(middle, folder / "large", times=10)
    loads, pages = {}, {}
    with mariadb("--innodb-buffer-pool-size=1G") as server:
        for size in ("small", "middle", "large"):
            site = Site(folder, DATABASE_URL=server.create_database(size), TIME_ZONE="UTC")
            site.run("migrate")
            loads[size] = measure_command(site, "loadaccounting", folder / size)
            if size != "middle":
                pages[size] = json.loads(site.run("shell", "--verbosity=0", "--command", _TIME_PAGES).stdout)
    seconds, peak_mib = loads["large"]
    yield Comparison(
        work=f"{10 * records:,} records",
        peer=f"our {records:,}",
        peer_seconds=loads["middle"][0],
        seconds=seconds,
        peak_mib=peak_mib,
    )
    *timed, search = [
        (large / small, address, small, large)
        for (_, small), (address, large) in zip(pages["small"], pages["large"], strict=True)
    ]
    timed.sort(reverse=True)
    for ratio, address, _, large in timed[:8]:
        print(f"{ratio:.2f}× {large:.3f} s {address}", file=sys.stderr)
    for work, (_, address, small, large) in {
        f"the worst of {len(timed)} pages and lists": timed[0],
        "a mirror searched by name": search,
    }.items():
        yield Comparison(
            work=f"{work} at {10 * records:,} runs: `{address}`",
            peer=f"the same at {records // 10:,}",
            peer_seconds=small,
            seconds=large,
        )
