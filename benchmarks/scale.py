"""Ten times the records, and the pages at a hundred times the runs."""

import json
import re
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
reports = [reverse(f"admin:{name}") for name in ("index", "explorer", "capacity", "waste")]
lists = [reverse(f"admin:{m._meta.app_label}_{m._meta.model_name}_changelist") for m in admin.site._registry]
routes = client.get("/api/v1/schema/", headers={"accept": "application/json"}).json()["paths"]
from accounting.models import Run
run = Run.objects.select_related("owner").earliest("pk")
user, group = run.owner.user, run.owner.default_group
months = [f"period=2025-{month:02}" for month in (1, 6, 11)]
chosen = [f"user={user}", f"group={group}", *months, "outcome=failed"]
details = [
    *(f"/admin/{model}/{run.pk}/change/" for model in ("accounting/run", "scheduler/gejob")),
    f"/admin/group/?name={group}",
    *(f"/admin/{page}/?q={text}" for page in ("search", "accounting/run") for text in (user, run.job_id)),
    *(f"/{page}/?{query}" for page in ("admin/accounting/run", "api/v1/runs") for query in chosen),
    *(f"/admin/{page}/?period=2025" for page in ("explorer", "capacity", "waste")),
    *(f"/admin/scheduler/gejob/?q={text}" for text in (run.job_id, user, "Nobody")),
    f"/api/v1/runs/?user={user}&sort=usage",
]
routes = [route for route in routes if "{" not in route and "download" not in route]
times = {}
for address in [*lists, *reports, *details, *routes]:
    for _ in range(3):
        started = time.perf_counter()
        if client.get(address, follow=True).status_code == 200:
            times[address] = min(times.get(address, 1e9), time.perf_counter() - started)
print(json.dumps(list(times.items())))
"""
# These select runs in one order and list them in another, or have no index.
_NAMED = {
    "a month's runs in the API": r"/api/v1/runs/\?period=",
    "a month's runs in the admin": r"/admin/accounting/run/\?period=",
    "a group's runs in the API": r"/api/v1/runs/\?group=",
    "a group's runs in the admin": r"/admin/accounting/run/\?group=",
    "a group's page": r"/admin/group/",
    "a mirror searched by a user's name": r"/admin/scheduler/gejob/\?q=[a-z]",
    "a mirror searched for a name that it lacks": r"/admin/scheduler/gejob/\?q=Nobody",
}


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
    timed = [
        (large / small, address, small, large)
        for (_, small), (address, large) in zip(pages["small"], pages["large"], strict=True)
    ]
    for ratio, address, _, large in sorted(timed, reverse=True)[:14]:
        print(f"{ratio:.2f}× {large:.3f} s {address}", file=sys.stderr)
    # Of the early, the middle and the late month, the worst counts.
    chosen = {work: max(each for each in timed if re.match(page, each[1])) for work, page in _NAMED.items()}
    others = [each for each in timed if not any(re.match(page, each[1]) for page in _NAMED.values())]
    chosen[f"the worst of {len(others)} other pages and lists, `{max(others)[1]}`,"] = max(others)
    for work, (_, _, small, large) in chosen.items():
        yield Comparison(
            work=f"{work} at {10 * records:,} runs",
            peer=f"at {records // 10:,}",
            peer_seconds=small,
            seconds=large,
        )
