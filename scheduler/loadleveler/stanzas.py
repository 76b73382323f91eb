"""Splits the long listings of `llq` and `llsummary` into the labelled lines of each step."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field

from scheduler.loadleveler.values import plain

_STEP_RULE = re.compile(r"[-=]+ *(?:Job )?Step:? +(\S+) *[-=]+", re.IGNORECASE)
_FOOTER = re.compile(r"\d+ job step\(s\) in ", re.IGNORECASE)
_CPUS = re.compile(r"ConsumableCpus\((\d{1,9})\)", re.IGNORECASE)
_KEPT_LINES = 300
_SAID_ONCE = {"class", "account", "unix group", "loadleveler group", "step cpus"}


@dataclass
class Task:
    count: str = "0"
    listed: int = 0
    resources: str = ""


@dataclass
class Stanza:
    line: int
    job: dict[str, str] = field(default_factory=dict)
    values: dict[str, str] = field(default_factory=dict)
    hosts: dict[str, None] = field(default_factory=dict)
    tasks: list[Task] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    named: str = ""  # the id in the rule above it
    section: str = ""
    last_label: str = ""
    # Rules of dashes stand before, between and after a parallel step's Node blocks.
    ruled: bool = False
    closed: bool = False
    ends_dump: bool = False
    ends_file: bool = False
    # It begins inside an environment, or says twice who pays. A newline in a variable can do both.
    is_suspect: bool = False

    def add(self, label: str, value: str, line: str) -> None:
        heading = line.lower()
        if heading in ("node", "task", "master task"):
            self.ruled = self.ruled or (self.closed and not self.section)
            self.section, self.closed = heading, False
            if heading == "task":
                self.tasks.append(Task())
        elif label in ("allocated host", "allocated hosts"):
            self._add_hosts(value)
        elif line.startswith("+") and self.last_label.startswith("allocated host"):
            self._add_hosts(line[1:])
            label = self.last_label
        elif self.section == "task" and label == "num task inst":
            self.tasks[-1].count = value
        elif self.section == "task" and label == "task instance":
            if value:
                self.tasks[-1].listed += 1
        elif self.section == "task" and label == "resources":
            self.tasks[-1].resources = value
        elif label and not (self.section and label in ("requirements", "preferences", "resources")):
            # `llsummary -x` repeats labels for each machine, after the step's own.
            first = self.values.setdefault(label, value)
            self.is_suspect |= label in _SAID_ONCE and first != value
        self.last_label, self.closed = label, self.closed or line.startswith("-" * 20)

    def _add_hosts(self, text: str) -> None:
        self.hosts |= dict.fromkeys(text.partition(":")[0].replace(",", " ").split())


def consumable_cpus(resources: str) -> int | None:
    return int(match[1]) if (match := _CPUS.search(resources)) else None


def split(lines: Iterable[tuple[int, str]], *, labels: Container[str], keep_env: bool) -> Iterator[Stanza]:
    """Yield each step, with the values of the job above it.

    An environment runs on to the next of `labels`.
    """
    job: dict[str, str] = {}
    step: Stanza | None = None
    in_env = broke_out = False
    for number, raw in lines:
        if not (line := plain(raw).strip()):
            continue
        label, colon, value = line.partition(":")
        label, value = (" ".join(label.lower().split()), value.strip()) if colon else ("", "")
        rule = _STEP_RULE.fullmatch(line) if line[0] in "-=" else None
        footer = line[0].isdigit() and _FOOTER.match(line)
        new_job = not rule and (line.startswith("===") or (label == "job id" and step and step.values))
        # Where a file without a last newline was joined to another, the rule is lost in the line before.
        new_step = rule or (label == "job step id" and (not step or label in step.values))
        if footer or new_job or new_step:
            if step:
                step.ends_dump = bool(footer)
                yield step
            job = job if new_step and line[0] != "=" else {}
            step = Stanza(number, job, named=rule[1] if rule else "") if new_step else None
            broke_out |= in_env
            if step:
                step.is_suspect, broke_out = broke_out, False
        elif in_env and label not in labels:
            if keep_env and step:
                step.values["env"] += f"\n{line}"
            continue
        in_env = label == "env"
        if in_env and not keep_env:
            continue
        if step:
            step.add(label, value, line)
            if len(step.lines) < _KEPT_LINES:
                step.lines.append(raw)
        elif label in labels:
            job.setdefault(label, value)
    if step:
        step.ends_file = True
        yield step
