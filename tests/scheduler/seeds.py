"""A short, valid file in each format."""

import gzip
import json
from functools import cache

from tests.imports.support import MARCH_1, SAMPLES
from tests.scheduler.loadleveler import support as loadleveler
from tests.scheduler.pbs_and_lsf.support import PBSNODES, PRO, lsf, pbs, printed, qstat, stamped

_FIRST_LINES = {
    "gridengine/accounting": 12,
    "gridengine/qhost.xml": None,
    "gridengine/qhost-q.xml": None,
    "slurm/early/sacct-all.txt": 7,
    "slurm/late/sacct-narrow.txt": 8,
    "slurm/late/sacct-narrow-epoch.txt": 8,
    "slurm/late/sacct-xdmod.txt": 5,
    "slurm/late/sacctmgr-assoc.txt": None,
    "slurm/late/sacctmgr-event.txt": None,
    "slurm/late/scontrol-node.txt": None,
    "slurm/series/03-scontrol-job.txt.gz": 70,
    "slurm/series/03-squeue-all.txt.gz": 6,
    "slurm/series/03-squeue-plan-epoch.txt": 6,
    "slurm/series/03-squeue-start.txt": 6,
}
_GRID_ENGINE_JSON = {
    **{"job_number": 1, "task_number": 0, "qname": "all.q", "hostname": "node1", "owner": "user1"},
    **{"group": "geo", "job_name": "job", "slots": 2, "failed": 0, "exit_status": 0},
    **{"submission_time": 1772323200000000, "start_time": 1772323260000000, "end_time": 1772323360000000},
    "usage": {"rusage": {"ru_wallclock": 100}, "eusage": {"cpu": 1.5, "maxrss": 2**30}},
}


def _sample(name):
    data = (SAMPLES / name).read_bytes()
    return (gzip.decompress(data) if name.endswith(".gz") else data).decode(errors="replace")


@cache
def seeds():
    texts = {name: "".join(_sample(name).splitlines(True)[:count]) for name, count in _FIRST_LINES.items()}
    for name in ("slurm/late/sacct.json.gz", "slurm/series/03-squeue.json.gz"):
        document = json.loads(_sample(name))
        texts[name] = json.dumps(document | {"jobs": document["jobs"][:2]}, indent=1)
    fixed = ["JobID   Submit              Start               End                 NCPUS"]
    fixed += [
        "------- " + "------------------- " * 3 + "-----",
        "1       " + "2026-03-01T10:00:00 " * 3 + "    4",
    ]
    return texts | {
        "slurm/fixed width": "\n".join(fixed) + "\n",
        "gridengine/json": json.dumps(_GRID_ENGINE_JSON) + "\n",
        "pbs": pbs("S", 1) + stamped(MARCH_1 + 9, "R", 1) + pbs("S", 2, **PRO) + pbs("E", "3[1]", **PRO),
        "pbs/qstat": qstat(MARCH_1, j1={"job_state": "Q", "estimated": {"start_time": printed(MARCH_1)}}),
        "pbs/pbsnodes": PBSNODES,
        "lsf": lsf(1) + lsf(2, hosts=["4*a"], slots=["a", "b"], request="rusage[ngpus_physical=1]"),
        "llq": loadleveler.llq(),
        "llsummary": loadleveler.llsummary(steps=2),
        "llstatus": loadleveler.llstatus(),
        **{f"ll_export {what}": loadleveler.export(what).stdout for what in ("jobs", "nodes")},
    }
