"""Runs the comparisons, each in a scratch folder, and prints the table for docs/performance.md."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import backfill, centre, formats, gate, loading, sacct, scale, start, storage, units

COMPARISONS = {
    "gridengine": lambda folder, records: loading.grid_engine_into_mariadb(folder=folder, records=records),
    "harder": lambda folder, records: loading.harder_into_mariadb(folder=folder, records=records),
    "sacct": lambda folder, records: sacct.sacct_into_sqlite(folder=folder, rows=records // 5),
    "snapshot": lambda folder, records: backfill.snapshots_into_mariadb(folder=folder),
    "dumps": lambda folder, records: sacct.many_dumps(
        folder=folder, rows=records // 50, dumps=records // 1000
    ),
    "formats": lambda folder, records: formats.each_scheduler(folder=folder, records=records),
    "centre": lambda folder, records: centre.third_year(folder=folder, records=records),
    "units": lambda folder, records: units.with_and_without_weights(folder=folder, records=records),
    "storage": lambda folder, records: storage.a_year_of_pictures(folder=folder, records=records),
    "gate": lambda folder, records: gate.five_thousand_accounts(folder=folder, records=records),
    "start": lambda folder, records: start.first_command(folder=folder),
    "scale": lambda folder, records: scale.ten_times_the_records(folder=folder, records=records),
}


def main():
    parser = argparse.ArgumentParser(prog="bin/benchmark", description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000, help="default: %(default)s")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(COMPARISONS)}; default: all")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in COMPARISONS]:
        parser.error(f"there is no comparison {unknown[0]!r}; choose from {', '.join(COMPARISONS)}")
    print("| work | peer | its time | our time | ratio | our peak memory |\n|---|---|---|---|---|---|")
    for name in options.names or COMPARISONS:
        with tempfile.TemporaryDirectory(prefix="hpcreport-benchmark-") as folder:
            for row in COMPARISONS[name](Path(folder), options.records):
                memory = f"{row.peak_mib:,.0f} MiB" if row.peak_mib else ""
                times = (
                    f"{row.peer_seconds:.3g} s | {row.seconds:.3g} s | {row.seconds / row.peer_seconds:.3g}×"
                )
                print(f"| {row.work} | {row.peer} | {times} | {memory} |", flush=True)


if __name__ == "__main__":
    main()
