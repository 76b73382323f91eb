"""A site's pages over HTTP: one at a time, after an import and a restart, and for twenty clients at once."""

import json
import re
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from benchmarks.measuring import QUIET_SECONDS, ROUNDS, Comparison, best_of, drop_results, inside, seconds_for
from tests.support.site import fetch

CLIENTS = 20
_PLAIN, _FIRST, _BUDGETS = "/admin/accounting/costcentre/", "/admin/", "/admin/accounting/budget/"
_COMPLETE = f"{_FIRST}?wait"


def _get(address, session, path):
    status, body = fetch(address + path, Cookie=f"sessionid={session}")
    if status != 200:
        raise RuntimeError(f"{path} gave {status}: {body[:200]}")
    return body.decode()


@contextmanager
def _started(site, session):
    """Yield a function that gets a path, from a new server that has answered one check of its health."""
    with site.serving("serve") as (address, _):
        _get(address, session, "/health/")
        yield partial(_get, address, session)


@contextmanager
def fresh_reports(site):
    """Yield a function that gives the best time of a usage report in the API, with nothing kept."""
    token = site.superuser_token()

    def timed(query, *, is_right, times):
        def ask():
            drop_results(site)
            status, body = fetch(f"{address}/api/v1/usage/?{query}", Authorization=f"Token {token}")
            if status != 200 or not is_right(json.loads(body)):
                sys.exit(f"The report failed: {status} {body[:200]}")

        return best_of(ask, times=times)

    with site.serving("serve") as (address, _):
        time.sleep(QUIET_SECONDS)
        yield timed


def _menu(get):
    found = re.findall(r'<th[^>]*><a href="(/admin/[^"]+)"', get(_PLAIN))
    return [path for path in dict.fromkeys(found) if not path.endswith("/change/")]


def single(site, *, year, recent, late):
    """Compare pages with a plain list. `recent` has two files of today's jobs for each round."""
    (session,), times = inside(site, "sessions", 1), {}

    def once(path):
        return seconds_for(lambda: get(path))

    def again(path):
        return best_of(lambda: get(path), times=5)

    def after(file, *paths, pause=0):
        site.run("loadaccounting", file)
        time.sleep(pause)
        taken = [once(path) for path in paths]
        time.sleep(0 if pause else QUIET_SECONDS)
        return taken

    drop_results(site)
    with _started(site, session) as get:
        times["the first page, after an upgrade, with nothing kept"] = once(_FIRST)
        menu = _menu(get)
        for path in (_COMPLETE, *menu):
            get(path)
        time.sleep(QUIET_SECONDS)
        plain = [again(_PLAIN)]
        times["the first page"] = again(_FIRST)
        others = {path: again(path) for path in menu}
        for path in sorted(others, key=others.get)[-8:]:
            print(f"{others[path]:.3f} s {path}", file=sys.stderr)
        worst = max(others, key=others.get)
        times[f"the slowest other page of the menu, `{worst}`"] = others[worst]
        groups = [once(f"/admin/group/?name=group{number}") for number in range(100, 105)]
        times["a group's page, the first time"] = statistics.median(groups)
        path = f"/api/v1/usage/?period={year}&measure=cost&by=user"
        times["a year's cost by user and month, the first time"] = once(path)
        plain.append(again(_PLAIN))
        times["a year's cost by user and month, again"] = again(path)
        later = [after(file, _FIRST, pause=QUIET_SECONDS)[0] for file in recent[ROUNDS:]]
        times[f"the first page, {QUIET_SECONDS} seconds after an import"] = statistics.median(later)
        at_once = [after(file, _FIRST, _COMPLETE) for file in recent[:ROUNDS]]
        times["the first page, as an import ends"] = statistics.median(each[0] for each in at_once)
        times["the same, until its figures are there"] = statistics.median(map(sum, at_once))
        times["the same, with late jobs in last month"] = sum(after(late, _FIRST, _COMPLETE))
        plain.append(again(_PLAIN))
    restarts = []
    for _ in range(ROUNDS):
        with _started(site, session) as get:
            restarts.append(once(_FIRST))
    times["the first page, after a restart"] = statistics.median(restarts)
    peer = {"peer": "a plain admin list", "peer_seconds": statistics.median(plain)}
    return [Comparison(work=work, seconds=seconds, **peer) for work, seconds in times.items()]


def percentiles(site, work, *, month):
    """Return the clients' 95th percentile on an idle site, and while it runs the commands of `work`."""
    sessions = inside(site, "sessions", CLIENTS)
    paths = ["/admin/accounting/run/", "/api/v1/statements/?page_size=10", "/health/", _BUDGETS]
    paths += [f"/api/v1/usage/?period={month}", "/admin/group/?name=group{}", _PLAIN, _FIRST]

    def client(number, goes_on):
        times = []
        while goes_on(times):
            path = paths[(number + len(times)) % len(paths)].format(number)
            started = time.perf_counter()
            # A browser asks at once for what the first page lacks.
            if 'class="later"' in _get(address, sessions[number], path):
                _get(address, sessions[number], _COMPLETE)
            times.append(time.perf_counter() - started)
            time.sleep(2)
        return times

    def percentile(goes_on, commands=()):
        with ThreadPoolExecutor(CLIENTS) as threads:
            clients = [threads.submit(client, number, goes_on) for number in range(CLIENTS)]
            try:
                for command in commands:
                    site.run(*command)
            finally:
                done.append(True)
            times = sorted(seconds for each in clients for seconds in each.result())
        print(f"{len(times):,} requests; the median took {statistics.median(times):.2f} s.", file=sys.stderr)
        return times[len(times) * 95 // 100]

    with site.serving("serve") as (address, _):
        for path in (_COMPLETE, *paths):
            _get(address, sessions[0], path.format(CLIENTS))
        time.sleep(QUIET_SECONDS)
        done = []
        idle = percentile(lambda times: len(times) < len(paths))
        done.clear()
        return idle, percentile(lambda times: not done, work)
