"""A large centre in its third year, with storage and tiers: its closings, its pages and its next prices."""

from datetime import UTC, datetime

from dateutil.relativedelta import relativedelta

from benchmarks import data, pages
from benchmarks.measuring import ROUNDS, SECOND_RELEASE, Comparison, inside, measure_command, release
from tests.support.servers import mariadb
from tests.support.site import Site

GROUPS, USERS, NODES, MONTHS = 800, 4_000, 2_000, 24
# What a group spends in a year at the list price, with a million records.
SPENT_A_YEAR = 480


def third_year(*, folder, records):
    now = datetime.now(UTC)
    first = datetime(now.year, now.month, 1, tzinfo=UTC) - relativedelta(months=MONTHS + 1)
    months = [f"{first + relativedelta(months=n):%Y-%m}" for n in range(MONTHS + 1)]
    end, written = int(now.timestamp()), []

    def jobs(count, start):
        path, sizes = folder / f"jobs{len(written)}", {"groups": GROUPS, "users": USERS, "nodes": NODES}
        number = 1 + 2 * records * len(written)
        data.write_uniform_file(
            path, records=count, start=start, end=end, hours=8, first_number=number, **sizes
        )
        written.append(path)
        return path

    history, busy_day = jobs(records, int(first.timestamp())), jobs(records // 10, end - 86_400)
    work = [("loadaccounting", busy_day), ("closeperiod", months[-1])]
    with mariadb("--innodb-buffer-pool-size=1G") as server:

        def centre(name, **program):
            (folder / name).mkdir()
            database = {"DATABASE_URL": server.create_database(name, "utf8mb4")}
            site = Site(folder / name, **program, **database, TIME_ZONE="UTC", API_RATE=10**6)
            site.run("migrate")
            inside(site, "set_up_centre", str(first.date()), GROUPS)
            site.run("loadaccounting", history)
            return site

        earlier = centre("earlier", program=release(folder, SECOND_RELEASE))
        inside(earlier, "close", months[:MONTHS])
        before = pages.percentiles(earlier, work, month=months[-1])
        with server.connect() as connection:
            connection.query("DROP DATABASE earlier")

        site = centre("ours")
        _add_storage(site, folder / "pictures", first=first.date(), days=(now - first).days + 1)
        _add_tiers(site, first.date(), spent=records / 1_000_000 * SPENT_A_YEAR)
        yield from _closings(site, months)
        yield from pages.single(
            site,
            year=months[-1][:4],
            recent=[jobs(100, end - 86_400) for _ in range(2 * ROUNDS)],
            late=jobs(100, end - 32 * 86_400),
        )
        ours = pages.percentiles(site, work, month=months[-1])
        for state, theirs, seconds in zip(
            ("idle", "during an import and a closing"), before, ours, strict=True
        ):
            text = f"the 95th percentile of {pages.CLIENTS} clients, {state}"
            yield Comparison(work=text, peer=SECOND_RELEASE, peer_seconds=theirs, seconds=seconds)
        yield from _next_list(site, folder / "next.toml", year=months[12][:4])
        site.run("reconcile")


def _add_storage(site, folder, *, first, days):
    data.write_pictures(folder, first=first, days=days, users=USERS, groups=GROUPS)
    site.run("loadstorage", folder)
    site.run("setrate", "--resource=storage", "--price=8", "--free=1TB", f"--from={first}")


def _add_tiers(site, first, *, spent):
    """Give the rate two tiers, which a group reaches after a quarter and two fifths of its usual year."""
    for price, share in (("0.03", 0.25), ("0.02", 0.4)):
        tier = (f"--above={round(spent * share)}", "--above-unit=money", "--within=year")
        site.run("setrate", "--resource=unit", f"--price={price}", f"--from={first}", *tier)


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
