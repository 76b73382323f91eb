"""How LoadLeveler's mirrors are listed and shown."""

import re

from django.contrib import admin
from django.contrib.admin.utils import display_for_value
from django.db.models import Q
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from scheduler.loadleveler.fields import EVENTS, JOB, LIMITS
from scheduler.loadleveler.states import API_NAMES
from scheduler.models import LLJob, LLNode, LLStep
from scheduler.web.admin import MirrorAdmin
from scheduler.web.meanings import BYTES, KIB, MIB, SECONDS, bits, code, each, guesses
from scheduler.web.mirrors import MirrorList

_JOB_ID = r"((?P<from_host>[0-9]+(\.[0-9]+){3}|(?=[0-9.]*[^0-9. ])\S{1,255}?)[. ])?(?P<number>[0-9]{1,18})"
_STEP_COLUMNS = ["step_name", "stepclass", "status", "dispatch_time", "completion_date"]
_FLAGS = {
    1: "system hold",
    2: "user hold",
    11: "parallel",
    15: "interactive",
    18: "nodes not shared",
    22: "Blue Gene",
}
_STEP_MEANINGS = {
    **{name: SECONDS if re.search("cpu|wall|ckpt", name) else BYTES for name in LIMITS},
    **each(KIB, "image_size exec_size"),
    **each(MIB, "memory_requested virtual_memory_requested"),
    "accum_ckpt_time": SECONDS,
    "completion_code": code("0 for success.", lambda number: "it failed" if number else "success"),
    "flags": bits("The step's flags, as the Query API gives them.", _FLAGS),
    "whole_nodes": code("1 if it had its nodes to itself.", {0: "no", 1: "yes"}.get),
    "guessed_times": guesses(EVENTS),
}


class JobAdmin(MirrorAdmin):
    fields = ["its_steps", "cluster", *JOB, "import_id", "line"]
    readonly_fields = ["its_steps"]

    @admin.display(description="steps")
    def its_steps(self, job: LLJob) -> str:
        titles = ["Step", "Name", "Class", "Status", "Dispatched", "Completed"]
        return format_html(
            "<table><thead><tr>{}</tr></thead><tbody>{}</tbody></table>",
            format_html_join("", "<th>{}</th>", zip(titles, strict=True)),
            format_html_join("", '<tr><td><a href="{}">{}</a></td>{}</tr>', map(_step_row, job.steps())),
        )


class NodeAdmin(MirrorAdmin):
    exclude = ["job_class", "initiators", "steplist", "name_key"]
    readonly_fields = ["classes", "free_initiators", "steps"]

    def classes(self, node: LLNode) -> str:
        return _counted(node.job_class)

    def free_initiators(self, node: LLNode) -> str:
        return _counted(node.initiators)

    def steps(self, node: LLNode) -> str:
        return " ".join(node.steplist or []) or "-"


def _counted(classes: dict[str, int] | None) -> str:
    return " ".join(f"{name}({count})" for name, count in (classes or {}).items()) or "-"


def _step_row(step: LLStep) -> tuple[str, LLStep, str]:
    values = (getattr(step, name) for name in _STEP_COLUMNS)
    cells = (["-" if value is None else display_for_value(value, "")] for value in values)
    link = reverse("admin:scheduler_llstep_change", args=[step.pk])
    return link, step, format_html_join("", "<td>{}</td>", cells)


MIRRORS = [
    MirrorList(
        page=JobAdmin,
        model=LLJob,
        route="ll-jobs",
        columns=["job_name", "owner", "groupname", "submit_host", "q_date"],
        numbers=["job_number"],
        full_id=_JOB_ID + r"(\.[0-9]{1,9})?",
        names=["owner", "groupname"],
        title="job_name",
    ),
    MirrorList(
        model=LLStep,
        route="ll-steps",
        columns=["job_name", "owner", "groupname", *_STEP_COLUMNS[1:]],
        numbers=["job_number"],
        full_id=_JOB_ID + r"(\.(?P<proc>[0-9]{1,9}))?",
        names=["owner", "groupname", "account_no", "stepclass"],
        title="job_name",
        ended="completion_date",
        meanings=_STEP_MEANINGS,
        # "Hold" takes in "User Hold" and "System Hold".
        states={name: Q(status__endswith=name) for name in (*API_NAMES, "Canceled", "Preempted")},
    ),
    MirrorList(
        page=NodeAdmin,
        model=LLNode,
        route="ll-nodes",
        columns=["state", "cpus", "loadavg", "classes", "free_initiators", "observed_at"],
        names=["nodename", "arch", "opsys"],
        title="nodename",
        meanings={"memory": MIB, **each(KIB, "virtual_memory disk"), "keywordidle": SECONDS},
        states={name: Q(state=name) for name in ("Idle", "Running", "Busy", "Down", "Draining", "Drained")},
    ),
]
