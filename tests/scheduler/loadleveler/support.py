"""Writes synthetic listings, and runs the exporter against the stand-in module."""

import os
import subprocess
from pathlib import Path

from accounting.usage.models import Run
from tests.support.processes import ROOT

STEP = {
    "Job Step Id": "head.example.org.12.0",
    "Owner": "user1",
    "Queue Date": "Mon Mar  2 09:00:00 2026",
    "Status": "Running",
    "Dispatch Time": "Mon Mar  2 10:00:00 2026",
    "Completion Date": "",
    "Env": "TOKEN=hunter2",
    "In": "/dev/null",
    "Step Type": "General Parallel",
    "Node Usage": "shared",
    "Class": "batch",
    "Unix Group": "geo",
    "Step Cpus": "0",
}
RULE = "-" * 80


def at(clock):
    return f"Mon Mar  2 {clock}:00 2026"


def _labelled(fields, changes):
    fields = fields | {name.replace("_", " ").title(): value for name, value in changes.items()}
    return [f"{label:>20}: {value}" for label, value in fields.items()]


def llq(*, tasks=4, **changes):
    """Return the listing of one step on the hosts n1 and n2."""
    lines = [
        f"===== Job Step {changes.get('job_step_id', STEP['Job Step Id'])} =====",
        *_labelled(STEP, changes),
    ]
    if tasks:
        lines += [
            RULE,
            "Node",
            "----",
            "",
            "   Allocated Hosts : n1::en0(1,MPI)",
            "                   + n2::",
        ]
        lines += [
            "   Master Task",
            "   -----------",
            "      Num Task Inst: 1",
            "      Task Instance: n1:-1:,",
        ]
        lines += ["   Task", "   ----", f"      Num Task Inst: {tasks}"]
        lines += [*(f"      Task Instance: n1:{task}:," for task in range(tasks)), RULE]
    return "\n".join([*lines, "", "1 job step(s) in query, 0 waiting, 0 pending, 1 running, 0 held", ""])


def llsummary(number=12, *, steps=1, **changes):
    lines = [f"====== Job head.example.org {number} ======", f"Job Id: head.example.org {number}"]
    lines += ["Job Name: model", "Owner: user1", "Unix Group: geo", f"Number of Steps: {steps}"]
    for proc in range(steps):
        name = f"head.example.org.{number}.{proc}"
        fields = {label: value for label, value in STEP.items() if label not in ("Owner", "Unix Group")}
        fields |= {"Job Step Id": name, "Status": "Completed", "Completion Date": at("11:00")}
        fields |= {"Completion Code": "0", "Alloc. Host Count": "2", "Step User Time": "0+00:01:30.500000"}
        lines += [f"------ Step {name} ------", *_labelled(fields, changes)]
    return "\n".join(lines) + "\n"


def llstatus(cpus=16, *, stamp="08:00", state="Running"):
    return "".join(
        f"{'=' * 79}\nName = n{n}.example.org\nMachine = n{n}.example.org\nState = {state}\nCpus = {cpus}\n"
        f"Memory = 64 gb\nLoadAvg = 0.5\nConfiguredClasses = batch(2)\n     short(1)\nAvailableClasses = \n"
        f"TimeStamp = {at(stamp)}\n"
        for n in (1, 2)
    )


def export(*arguments, **environment):
    command = ["perl", "-I", Path(__file__).parent / "standin", ROOT / "scheduler/loadleveler/ll_export.pl"]
    return subprocess.run(
        [*command, *arguments], env=os.environ | environment, capture_output=True, text=True, check=False
    )


def runs():
    return sorted(Run.objects.values_list("outcome", "elapsed", "cores"))
