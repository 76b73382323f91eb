"""`sacct` rows into SQLite, beside slurm2sql."""

import csv
import itertools
import json
import math
import sqlite3
import subprocess
import sys
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime

import slurm2sql

from accounting.example.workload import Machine, finished_jobs
from benchmarks import data
from benchmarks.measuring import ROUNDS, Comparison, measure_command, median_round, seconds_for
from tests.support.site import Site

_COLUMNS = list(
    dict.fromkeys([*slurm2sql.COLUMNS_EXTRA, *(name for name in slurm2sql.COLUMNS if name[0] != "_")])
)
# It finishes some ten jobs a day, so that a window is about a day long.
_SMALL_MACHINE = {"cores": 48, "median_hours": 6}


def _jobs(count, **changes):
    shape = {"cores": 4096, "job_sizes": [1, 1, 2, 4, 8, 32], "median_hours": 1, "users": 400} | changes
    machine = Machine(name="benchmark", array_share=0, **shape)
    return list(itertools.islice(finished_jobs(machine, start=int(data.START.timestamp())), count))


def _table(jobs, *, with_steps=True, now=math.inf):
    rows = (row for job in jobs for row in itertools.islice(_rows(job, now), 1 + with_steps))
    return [_COLUMNS, *([row.get(name, "") for name in _COLUMNS] for row in rows)]


def _text(table):
    return "".join("|".join(map(str, row)) + "\n" for row in table)


def _as_printed(jobs):
    return sorted(jobs, key=lambda job: (job.submitted, job.serial))


def _windows(jobs, count):
    """Yield a dump for each of so many windows: the jobs that ran in it, as they stood at its end."""
    first, last = min(job.started for job in jobs), max(job.ended for job in jobs)
    length, shown = (last - first) // count + 1, defaultdict(list)
    for job in _as_printed(jobs):
        for window in range((job.started - first) // length, (job.ended - first) // length + 1):
            shown[window].append(job)
    for window in range(count):
        yield _text(_table(shown[window], now=first + (window + 1) * length - 1))


def many_dumps(*, folder, rows, dumps):
    jobs, step = _jobs(rows // 2), rows // 2 // dumps
    parts = [_text(_table(_as_printed(jobs[at : at + step]))) for at in range(0, len(jobs), step)]
    joined = {"joined dumps": "".join(parts)}
    yield from _beside_one_dump(folder / "apart", jobs, dumps, joined | {"daily files": parts})
    jobs = _jobs(rows // 2, **_SMALL_MACHINE)
    overlapping = {"daily files that overlap": list(_windows(jobs, dumps))}
    yield from _beside_one_dump(folder / "overlapping", jobs, dumps, overlapping)


def _beside_one_dump(folder, jobs, dumps, contents):
    """Load each content, which is a file's text or a folder's texts, into a site of its own."""
    times = {}
    for name, content in ({"one": _text(_table(jobs))} | contents).items():
        (folder / f"site {name}").mkdir(parents=True)
        if isinstance(content, str):
            (folder / name).write_text(content)
        else:
            (folder / name).mkdir()
            for number, part in enumerate(content):
                (folder / name / f"{number:04}").write_text(part)
        site = Site(folder / f"site {name}", TIME_ZONE="UTC")
        site.run("migrate")
        times[name] = measure_command(site, "loadaccounting", folder / name, "--json", "--cluster=benchmark")
        if (found := _core_seconds(site)) != (expected := sum(job.cores * job.elapsed for job in jobs)):
            sys.exit(f"The jobs have {expected} core-seconds, but as {name} they give {found}.")
    peer, _ = times.pop("one")
    for name, (seconds, peak_mib) in times.items():
        work = f"{2 * len(jobs):,} `sacct` rows as {dumps:,} {name}"
        yield Comparison(work=work, peer="one dump", peer_seconds=peer, seconds=seconds, peak_mib=peak_mib)


def sacct_into_sqlite(*, folder, rows):
    workloads = {
        f"{rows:,} `sacct` jobs with no steps": _table(_jobs(rows), with_steps=False),
        f"{rows // 2:,} `sacct` jobs with a step each": _table(_jobs(rows // 2)),
    }
    for number, (work, table) in enumerate(workloads.items()):
        (files := folder / str(number)).mkdir()
        for name, delimiter in (("sacct.csv", ","), ("sacct.txt", "|")):
            with (files / name).open("w") as file:
                csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(table)
        yield median_round([_round(files, files / f"round{each}", work) for each in range(ROUNDS)])


def _core_seconds(site):
    return sum(
        row["core_seconds"] for row in json.loads(site.run("usagereport", "--format=json").stdout)["rows"]
    )


def _round(files, folder, work):
    folder.mkdir()
    peer = [
        sys.executable,
        "-m",
        "slurm2sql",
        folder / "peer.sqlite3",
        "--quiet",
        "--csv-input",
        files / "sacct.csv",
    ]
    peer_seconds = seconds_for(lambda: subprocess.run(peer, check=True))
    site = Site(folder, TIME_ZONE="UTC")
    site.run("migrate")
    seconds, peak_mib = measure_command(site, "loadaccounting", files / "sacct.txt")
    with closing(sqlite3.connect(folder / "peer.sqlite3")) as database:
        ((expected,),) = database.execute("SELECT SUM(CPUTime) FROM slurm WHERE JobStep IS NULL")
    if (found := _core_seconds(site)) != expected:
        sys.exit(f"slurm2sql has {expected} core-seconds and hpcreport {found}.")
    return Comparison(
        work=f"{work}, into SQLite",
        peer="slurm2sql",
        peer_seconds=peer_seconds,
        seconds=seconds,
        peak_mib=peak_mib,
    )


def _rows(job, now):
    """A job and its batch step, as they stand at that time."""
    resources = f"billing={job.cores},cpu={job.cores},mem={2 * job.cores}G,node=1"
    times = {"Submit": job.submitted, "Start": job.started, "End": job.ended}
    shared = {name: f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%S}" for name, time in times.items()}
    shared |= dict.fromkeys(["NCPUS", "ReqCPUS", "AllocCPUS"], job.cores) | dict.fromkeys(
        ["NNodes", "ReqNodes", "AllocNodes"], 1
    )
    shared |= dict.fromkeys(["TotalCPU", "UserCPU"], _duration(job.cores * job.elapsed * 3 // 4))
    shared |= {
        "Account": job.group,
        "State": "COMPLETED",
        "ExitCode": "0:0",
        "NodeList": f"n{job.serial % 128:03}",
    }
    shared |= {
        "Elapsed": _duration(job.elapsed),
        "CPUTime": _duration(job.cores * job.elapsed),
        "AllocTRES": resources,
    }
    if job.ended > now:
        shared |= {"State": "RUNNING", "End": "Unknown", "Elapsed": _duration(now - job.started)}
        shared |= {
            "CPUTime": _duration(job.cores * (now - job.started)),
            "TotalCPU": "00:00:00",
            "UserCPU": "00:00:00",
        }
    own = {"JobName": job.name, "User": job.user, "Group": "users", "Partition": job.queue, "Priority": 1000}
    own |= {"Timelimit": _duration(job.time_limit), "ReqTRES": resources, "ReqMem": f"{2 * job.cores}G"}
    yield (
        shared
        | own
        | dict.fromkeys(["JobID", "JobIDRaw"], job.serial)
        | {"SubmitLine": f"sbatch {job.name}.sh"}
    )
    step = {
        "JobName": "batch",
        "Submit": shared["Start"],
        "NTasks": 1,
        "MaxRSS": f"{job.memory_bytes // 1024}K",
    }
    yield shared | step | dict.fromkeys(["JobID", "JobIDRaw"], f"{job.serial}.batch")


def _duration(seconds):
    minutes, hours = seconds // 60, seconds // 3600
    return f"{hours // 24}-{hours % 24:02}:{minutes % 60:02}:{seconds % 60:02}".removeprefix("0-")
