"""Runs the comparisons, each in a scratch folder, and prints the table for docs/performance.md."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import backfill, closing, loading

COMPARISONS = {
    "gridengine": lambda folder, options: [
        loading.grid_engine_into_mariadb(folder=folder, records=options.records)
    ],
    "snapshot": lambda folder, options: backfill.snapshots_into_mariadb(folder=folder),
    "closing": lambda folder, options: [
        closing.month_into_statements(folder=folder, records=options.records)
    ],
}


def main():
    parser = argparse.ArgumentParser(prog="bin/benchmark", description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000, help="default: %(default)s")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(COMPARISONS)}; default: all")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in COMPARISONS]:
        parser.error(f"there is no comparison {unknown[0]!r}; choose from {', '.join(COMPARISONS)}")
    rows = []
    for name in options.names or COMPARISONS:
        with tempfile.TemporaryDirectory(prefix="hpcreport-benchmark-") as folder:
            rows += COMPARISONS[name](Path(folder), options)
    print("| work | peer | its time | our time | ratio | our peak memory |\n|---|---|---|---|---|---|")
    for row in rows:
        print(
            f"| {row.work} | {row.peer} | {row.peer_seconds:.1f} s | {row.seconds:.1f} s "
            f"| {row.seconds / row.peer_seconds:.2f}× | {row.peak_mib:,.0f} MiB |"
        )


if __name__ == "__main__":
    main()
