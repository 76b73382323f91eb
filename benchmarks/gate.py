"""What `job_submit.lua` adds to a submission at a centre of 5,000 accounts, and what its file takes."""

import random
import statistics
import subprocess
import sys
from datetime import UTC, datetime, timedelta

from benchmarks.measuring import Comparison, inside, measure_command
from tests.slurm.controller import LUA, STAND_IN, literal
from tests.support.site import Site

ACCOUNTS, GROUPS, SUBMISSIONS = 5_000, 800, 5_000
QUEUES, QOS = ("batch", "gpu", "bigmem", "scavenge"), ("normal", "high", "low")
# The script that centres write for themselves: it looks for the account in a file of balances.
_RECIPE = """
function slurm_job_submit(job)
    local file, result = io.open(%s), slurm.SUCCESS
    for line in file:lines() do
        local account, left = line:match("^(%%S+) (%%S+)")
        if account == job.account then
            result = tonumber(left) > 0 and slurm.SUCCESS or slurm.ERROR
            break
        end
    end
    file:close()
    return result
end
"""
# Prints the seconds of the first submission, the mean of the others, and how many were refused.
_TIMING = """
local queues, refused, started, first = {"batch", "gpu"}, 0, os.clock(), nil
slurm.log_user, slurm.log_error = string.format, error
for number = 0, %(count)d do
    local account = "account" .. number * 7919 %% %(accounts)d
    local job = {account = account, user_name = "user" .. number, partition = queues[number %% 2 + 1]}
    job.time_limit, job.min_cpus, job.min_mem_per_cpu, job.tres_per_node = 60, 4, 2000, "gres:gpu:a100:1"
    refused = refused + (slurm_job_submit(job, partitions, 2001) == slurm.SUCCESS and 0 or 1)
    if not first then
        first, started = os.clock() - started, os.clock()
    end
end
print(first, (os.clock() - started) / %(count)d, refused)
"""


def five_thousand_accounts(*, folder, records):
    site = Site(folder, GATE_DIR=folder, TIME_ZONE="UTC")
    _write_jobs(folder / "jobs", max(records // 10, ACCOUNTS))
    site.run("loadaccounting", folder / "jobs", "--cluster=orion")
    inside(site, "set_up_gate", ACCOUNTS, GROUPS)
    site.run("slurmlimits", "--all-groups", "--check-time", f"--lua={folder / 'gate.lua'}")
    site.run("loadaccounting", _write_jobs(folder / "more", 10, first=records), "--cluster=orion")
    seconds, peak_mib = measure_command(site, "slurmlimits", "--apply")
    peer_seconds, _ = measure_command(site, "balance")
    (folder / "balances").write_text("".join(f"account{n} {n % 3}\n" for n in range(ACCOUNTS)))
    (folder / "recipe.lua").write_text(_RECIPE % literal(folder / "balances"))
    (_, theirs, _), (first, ours, refused) = (_timed(folder / name) for name in ("recipe.lua", "gate.lua"))
    if not 0 < refused < SUBMISSIONS:
        sys.exit(f"The gate refused {refused:.0f} of {SUBMISSIONS} jobs.")
    size = (folder / "orion.gate").stat().st_size
    print(f"The file has {size:,} bytes, and {refused:,.0f} jobs were refused.", file=sys.stderr)
    peer = {"peer": "a script that searches a file of balances", "peer_seconds": theirs}
    yield Comparison(work=f"a submission, with {ACCOUNTS:,} accounts", seconds=ours, **peer)
    yield Comparison(work="the first one after the file has changed", seconds=first, **peer)
    yield Comparison(
        work="`slurmlimits --apply`, after an import",
        peer="`balance`",
        peer_seconds=peer_seconds,
        seconds=seconds,
        peak_mib=peak_mib,
    )


def _write_jobs(path, count, first=0):
    chance, now = random.Random(1), datetime.now(UTC)
    lines = ["JobID|User|Account|Partition|QOS|State|Submit|Start|End|Elapsed|NCPUS"]
    for number in range(first, first + count):
        end = now - timedelta(minutes=chance.randrange(60 if first else 90 * 1440))
        times = "|".join(f"{each:%Y-%m-%dT%H:%M:%S}" for each in (*[end - timedelta(hours=1)] * 2, end))
        owner = f"user{number % ACCOUNTS}|account{number % ACCOUNTS}"
        place = f"{chance.choice(QUEUES)}|{chance.choice(QOS)}"
        lines.append(f"{number + 1}|{owner}|{place}|COMPLETED|{times}|01:00:00|8")
    path.write_text("\n".join(lines) + "\n")
    return path


def _timed(script):
    """Return the medians of five interpreters."""
    code = f"dofile({literal(STAND_IN)}) dofile({literal(script)})"
    code += _TIMING % {"count": SUBMISSIONS, "accounts": ACCOUNTS}
    rounds = [map(float, subprocess.check_output([LUA, "-e", code]).split()) for _ in range(5)]
    return map(statistics.median, zip(*rounds, strict=True))
