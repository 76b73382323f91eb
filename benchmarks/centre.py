"""A large centre in its third year: its pages, its closings, and twenty clients while it works."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

from dateutil.relativedelta import relativedelta

from benchmarks import data
from benchmarks.measuring import Comparison, measure_command
from tests.support.servers import mariadb
from tests.support.site import Site, fetch

GROUPS, USERS, NODES, MONTHS, CLIENTS = 800, 4_000, 2_000, 24, 20
# What a group spends in a year at the list price, with a million records.
SPENT_A_YEAR = 480
_PLAIN, _FIRST, _BUDGETS = "/admin/accounting/costcentre/", "/admin/", "/admin/accounting/budget/"


def inside(site, function, *arguments):
    """Runs a function of `inside.py` in the site, and gives its result."""
    code = f"import json, benchmarks.inside as i; print(json.dumps(i.{function}(*{arguments!r})))"
    return json.loads(site.run("shell", "--verbosity=0", "--command", code).stdout)


def third_year(*, folder, records, with_tiers=False):
    now = datetime.now(UTC)
    first = datetime(now.year, now.month, 1, tzinfo=UTC) - relativedelta(months=MONTHS + 1)
    months = [f"{first + relativedelta(months=n):%Y-%m}" for n in range(MONTHS + 1)]
    sizes = {"groups": GROUPS, "users": USERS, "nodes": NODES, "hours": 8}
    end = int(now.timestamp())
    data.write_uniform_file(folder / "all", records=records, start=int(first.timestamp()), end=end, **sizes)
    for number, count in ((1, 100), (2, records // 10)):
        more = {"first_number": number * 2 * records, "start": end - 86_400, "end": end}
        data.write_uniform_file(folder / f"more{number}", records=count, **more, **sizes)
    with mariadb("--innodb-buffer-pool-size=1G") as server:
        site = Site(folder, DATABASE_URL=server.create_database("hpcreport"), TIME_ZONE="UTC", API_RATE=10**6)
        site.run("migrate")
        inside(site, "set_up_centre", str(first.date()), GROUPS)
        measure_command(site, "loadaccounting", folder / "all")
        if with_tiers:
            yield from _tiered(site, months, spent=records / 1_000_000 * SPENT_A_YEAR)
            yield from _next_list(site, folder / "next.toml", year=months[12][:4])
        else:
            yield from _closings(site, months)
            yield from _pages(site, folder / "more1", months[-1][:4])
            yield _clients(site, folder / "more2", months[-1])
        site.run("reconcile")


def _tiered(site, months, *, spent):
    """Give the rate two tiers, which a group reaches after a quarter and after a half of its usual year."""
    report = ("usagereport", f"--period={months[12][:4]}", "--measure=cost")
    listed, _ = measure_command(site, *report)
    for price, share in (("0.03", 0.25), ("0.02", 0.4)):
        tier = (f"--above={round(spent * share)}", "--above-unit=money", "--within=year")
        site.run("setrate", "--resource=unit", f"--price={price}", f"--from={months[0]}-01", *tier)
    yield from (replace(each, work=f"{each.work}, with tiers") for each in _closings(site, months))
    seconds, peak_mib = measure_command(site, *report)
    yield Comparison(
        work="a year's cost by group, with tiers",
        peer="without",
        peer_seconds=listed,
        seconds=seconds,
        peak_mib=peak_mib,
    )


def _next_list(site, path, *, year):
    """Try a list that is still to begin, with another formula and price, beside a draft price alone."""
    day = f"from = {datetime.now(UTC).year + 1}-01-01"
    path.write_text(f'[[weights]]\n{day}\ncore = 2\n[[rates]]\n{day}\nresource = "unit"\nprice = 0.04\n')
    whatif = ("whatif", f"--period={year}")
    for work, ours, peer, theirs in (
        (
            "previewing next year's list",
            ("applypolicy", path, "--dry-run"),
            "previewing its rate",
            ("setrate", "--resource=unit", "--price=0.04", f"--from={day[-10:]}", "--dry-run"),
        ),
        (
            "replaying a year under it",
            (*whatif, "--policy", path),
            "under its rate",
            (*whatif, "--rate=unit=0.04"),
        ),
    ):
        (peer_seconds, _), (seconds, peak_mib) = measure_command(site, *theirs), measure_command(site, *ours)
        yield Comparison(work=work, peer=peer, peer_seconds=peer_seconds, seconds=seconds, peak_mib=peak_mib)


def _closings(site, months):
    def last_of(some):
        inside(site, "close", some[:-1])
        closing = measure_command(site, "closeperiod", some[-1])
        return closing, measure_command(
            site, "setrate", "--resource=unit", "--price=0.06", f"--from={some[-1]}-01", "--dry-run"
        )

    early, late = last_of(months[:2]), last_of(months[2:MONTHS])
    for work, (peer, _), (seconds, peak_mib) in zip(
        ("closing", "previewing a rate for"), early, late, strict=True
    ):
        yield Comparison(
            work=f"{work} month {MONTHS}",
            peer="month 2",
            peer_seconds=peer,
            seconds=seconds,
            peak_mib=peak_mib,
        )


def _pages(site, more, year):
    usage = f"/api/v1/usage/?period={year}&interval=year"
    named = {
        "the first page": _FIRST,
        "the list of budgets": _BUDGETS,
        **{f"a year's cost by {by}": f"{usage}&measure=cost&by={by}" for by in ("group", "user")},
    }
    extra = [*named.values(), f"{usage}&by=user", f"{usage}&by=node"]
    times = inside(site, "time_pages", extra)
    for address, (cold, best) in sorted(times.items(), key=lambda item: -item[1][1])[:12]:
        print(f"{best:.3f} s, at first {cold:.3f} s: {address}", file=sys.stderr)
    worst = max(times.keys() - extra, key=lambda address: times[address][1])
    named[f"the slowest other page of the menu, `{worst}`"] = worst
    plain = {"peer": "a plain admin list", "peer_seconds": times[_PLAIN][1]}
    for work, address in named.items():
        yield Comparison(work=work, seconds=times[address][1], **plain)
    yield Comparison(
        work=f"a year by {NODES:,} nodes",
        peer="by user",
        peer_seconds=times[extra[-2]][1],
        seconds=times[extra[-1]][1],
    )
    site.run("loadaccounting", more)
    yield Comparison(
        work="the first page, once after each import",
        seconds=inside(site, "time_pages", [], [_FIRST])[_FIRST][0],
        **plain,
    )


def _clients(site, more, month):
    sessions = inside(site, "sessions", CLIENTS)
    paths = ["/admin/accounting/run/", "/api/v1/statements/?page_size=10", "/health/", _BUDGETS]
    paths += [f"/api/v1/usage/?period={month}", "/admin/group/?name=group7", _PLAIN, _FIRST]

    def client(number, goes_on):
        times = []
        while goes_on(times):
            path, started = paths[(number + len(times)) % len(paths)], time.perf_counter()
            status, body = fetch(address + path, Cookie=f"sessionid={sessions[number]}")
            if status != 200:
                raise RuntimeError(f"{path} gave {status}: {body[:200]}")
            times.append(time.perf_counter() - started)
            time.sleep(2)
        return times

    def percentile(goes_on, work=()):
        with ThreadPoolExecutor(CLIENTS) as threads:
            clients = [threads.submit(client, number, goes_on) for number in range(CLIENTS)]
            try:
                for command in work:
                    subprocess.run(
                        [*site.program, *command], env=site.environment, stdout=subprocess.DEVNULL, check=True
                    )
            finally:
                done.append(True)
            times = sorted(seconds for each in clients for seconds in each.result())
        print(
            f"{len(times):,} requests, with no error; the median took {times[len(times) // 2]:.2f} s.",
            file=sys.stderr,
        )
        return times[len(times) * 95 // 100]

    with site.serving("serve") as (address, _):
        done = []
        quiet = percentile(lambda times: len(times) < len(paths))
        done.clear()
        busy = percentile(lambda times: not done, [("loadaccounting", more), ("closeperiod", month)])
    work = f"the 95th percentile of {CLIENTS} clients, during an import and a closing"
    return Comparison(work=work, peer="with neither", peer_seconds=quiet, seconds=busy)
