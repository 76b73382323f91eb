"""Runs each comparison in a scratch folder, and prints the table for docs/performance.md."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import loading

COMPARISONS = [loading.grid_engine_into_mariadb]


def main():
    parser = argparse.ArgumentParser(prog="bin/benchmark", description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000, help="default: %(default)s")
    records = parser.parse_args().records
    rows = []
    for compare in COMPARISONS:
        with tempfile.TemporaryDirectory(prefix="hpcreport-benchmark-") as folder:
            rows.append(compare(folder=Path(folder), records=records))
    print("| work | peer | its time | our time | ratio | our peak memory |\n|---|---|---|---|---|---|")
    for row in rows:
        print(
            f"| {row.work} | {row.peer} | {row.peer_seconds:.1f} s | {row.seconds:.1f} s "
            f"| {row.seconds / row.peer_seconds:.2f}× | {row.peak_mib:,.0f} MiB |"
        )


if __name__ == "__main__":
    main()
