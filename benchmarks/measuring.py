import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass

from tests.support.processes import ROOT

# The machine's speed drifts, so the two sides take turns, and the median round counts.
ROUNDS = int(os.environ.get("BENCHMARK_ROUNDS", 3))
# By then a server has prepared its pages.
QUIET_SECONDS = 15
FIRST_RELEASE, SECOND_RELEASE = "34ce837", "09bf556"
# Linux counts the memory of a process's parent in its peak, so a small one starts the command.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One row of the table."""

    work: str
    peer: str
    peer_seconds: float
    seconds: float
    peak_mib: float | None = None


def median_round(rounds):
    ratios = ", ".join(f"{each.seconds / each.peer_seconds:.3g}×" for each in rounds)
    print(f"The rounds gave {ratios}.", file=sys.stderr)
    return sorted(rounds, key=lambda each: each.seconds / each.peer_seconds)[len(rounds) // 2]


def seconds_for(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def best_of(action, *, times=3):
    return min(seconds_for(action) for _ in range(times))


def measure_command(site, *arguments):
    """Return a command's seconds, start-up included, and its peak resident memory in MiB."""
    command = [sys.executable, "-c", _MEASURE, *site.program, *arguments]
    printed = subprocess.check_output(command, env=site.environment, cwd=site.folder)
    seconds, peak_kib = map(float, printed.split())
    return seconds, peak_kib / 1024


def release(folder, commit):
    """Unpack an earlier release into the folder, and return its program."""
    (checkout := folder / commit).mkdir()
    packed = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x", "-C", checkout], input=packed.stdout, check=True)
    # What it needs and today's code no longer does goes beside its source, where it alone finds it.
    ours = {line.partition("==")[0] for line in (ROOT / "requirements.txt").read_text().splitlines()}
    theirs = (checkout / "requirements.txt").read_text().splitlines()
    if dropped := [line for line in theirs if "==" in line and line.partition("==")[0] not in ours]:
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", f"--target={checkout}"]
        subprocess.run([*install, *dropped], check=True, stdout=sys.stderr)
    return sys.executable, checkout / "manage.py"


def inside(site, function, *arguments):
    """Run a function of the site's own `inside.py`, and return its result."""
    code = f"import json, benchmarks.inside as i; print(json.dumps(i.{function}(*{arguments!r})))"
    return json.loads(site.run("shell", "--verbosity=0", "--command", code).stdout)


def drop_results(site):
    """Delete what the site's pages have worked out."""
    for path in site.settings["DATA_DIR"].glob("cache/*.djcache"):
        path.unlink(missing_ok=True)
