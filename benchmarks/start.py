"""The first command on a new site, beside the second release's."""

from benchmarks.measuring import ROUNDS, SECOND_RELEASE, Comparison, measure_command, median_round, release
from tests.support.servers import mariadb
from tests.support.site import GRID_ENGINE_SAMPLE, Site

LOAD = ("loadaccounting", GRID_ENGINE_SAMPLE, "--cluster=orion")


def first_command(*, folder):
    programs = {"theirs": release(folder, SECOND_RELEASE), "ours": Site(folder).program}
    for program in programs.values():
        # An installed release has been compiled, and a checkout is as it first runs.
        Site(folder, program).run("check")

    def compare(work, command, settings):
        rounds = []
        for turn in range(ROUNDS):
            (peer_seconds, _), (seconds, peak_mib) = (
                measure_command(Site(folder, program, **settings(f"{side}{turn}")), *command)
                for side, program in programs.items()
            )
            times = {"peer_seconds": peer_seconds, "seconds": seconds}
            rounds.append(Comparison(work=work, peer="the second release", peak_mib=peak_mib, **times))
        return median_round(rounds)

    work = "the first command on a new site"
    rows = [compare(f"{work}: a short file into SQLite", LOAD, lambda name: {"DATA_DIR": folder / name})]
    with mariadb() as server:

        def database(name):
            return {"DATABASE_URL": server.create_database(name, "utf8mb4")}

        return [*rows, compare(f"{work}: `migrate` on MariaDB", ["migrate"], database)]
