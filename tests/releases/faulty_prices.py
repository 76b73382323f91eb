"""Usage: python -m tests.releases.faulty_prices CHECKOUT

Records a site on which 0.2.0, in CHECKOUT, has closed January with set-ups that it billed wrongly. The jobs
are synthetic.
"""

import gzip
import sys
import tempfile
from pathlib import Path

from tests.imports.support import sacct
from tests.support.site import Site
from tests.system.support import column

DATABASE = Path(__file__).parent / "2/faulty-prices.sqlite3.gz"
SETTINGS = {"FISCAL_YEAR_FIRST_MONTH": "7"}
# What it billed. The awards should have made the first two 50.00 and 0.00, and the others have a gap.
BILLED = {"tier": "150.00", "idle": "50.00", "gpu": "10.00", "acme": "30.00"}


def job(number, day, core_hours, group, gpus="", **more):
    times = {"Submit": f"2026-{day}T08:00:00", "Start": f"2026-{day}T08:00:00", "End": f"2026-{day}T18:00:00"}
    held = {"NCPUS": core_hours // 10, "AllocTRES": f"cpu={core_hours // 10},node=1{gpus}"}
    return {"JobID": number, "Account": group, "Elapsed": "10:00:00", **times, **held, **more}


def record(checkout):
    jobs = [
        job(1, "01-05", 15_000, "tier"),
        job(2, "01-05", 10_000, "idle", QOS="free"),
        job(3, "01-12", 5_000, "idle"),
        job(4, "01-12", 1_000, "gpu", ",gres/gpu=2,gres/gpu:h100=2"),
        job(5, "01-12", 1_000, "acme", Partition="bigmem"),
    ]
    shares = [f"{name},{name},100,2026-01-01,{'external' if name == 'acme' else ''}" for name in BILLED]
    with tempfile.TemporaryDirectory() as scratch:
        site = Site(Path(scratch), [sys.executable, checkout / "manage.py"], **SETTINGS)
        (site.folder / "sacct.txt").write_text(sacct(*jobs))
        (site.folder / "funding.csv").write_text("\n".join(["group,cost_centre,share,from,class", *shares]))
        site.run("loadaccounting", "sacct.txt"), site.run("loadfunding", "funding.csv")
        for command in (
            "setrate --resource=core --price=0.01",
            "setrate --resource=core --price=0 --qos=free",
            "setrate --resource=core --price=0.10 --queue=bigmem",
            "setrate --resource=core --price=0.03 --class=external",
            "setrate --resource=gpu --price=2 --gpu-type=a100",
            "allocate tier --amount=10000 --every=month",
            "allocate idle --amount=10000 --every=month",
        ):
            site.run(*command.split(), "--from=2026-01-01")
        site.run("closeperiod", "2026-01")
        column(site, f"VACUUM INTO '{scratch}/copy'")
        DATABASE.write_bytes(gzip.compress((site.folder / "copy").read_bytes(), mtime=0))


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
