"""Jobs on very many nodes."""

import json
import os
import subprocess
import sys

import pytest

from accounting.models import RejectedLine
from tests.imports.support import ge_line, load
from tests.support.processes import ROOT

SHARE_OUT = r"""
import json, re, polars as pl
from accounting.usage.sums.node_shares import NodeShares

def shared(nodes):
    lists = pl.Series("hosts", [f"n[{job + 1}-{job + nodes}]" for job in range(20)])
    sums = [f"sum{n}" for n in range(8)]
    amounts = dict.fromkeys(sums, pl.lit(nodes, pl.Int64))
    rows = pl.concat([lists] * 3).to_frame().with_columns(date=1, **amounts)
    found = pl.concat(NodeShares(lists).of(rows, ["date"], sums)).group_by("node").agg(pl.sum("sum0"))
    return dict(found.rows()), int(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1]) // 1024

(_, before), (shares, after) = shared(2), shared(20_000)
print(json.dumps([shares, after - before]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_memory_does_not_grow_with_jobs_times_nodes():
    environment = os.environ | {"POLARS_MAX_THREADS": "2"}
    printed = subprocess.check_output([sys.executable, "-c", SHARE_OUT], cwd=ROOT, env=environment)
    shares, mebibytes = json.loads(printed)
    assert shares == {f"n{n}": 3 * min(n, 20, 20_020 - n) for n in range(1, 20_020)}
    # It takes 60 to 85. Holding all rows at once takes 380.
    assert mebibytes < 150


@pytest.mark.mysql
@pytest.mark.django_db
def test_long_bad_lines_fit_the_servers_packet(file):
    load(file(ge_line() + ("x" * 900_000 + "\n") * 20))
    assert RejectedLine.objects.count() == 20
