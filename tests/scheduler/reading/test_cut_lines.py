"""Lines that lack their end."""

import re

import pytest

from accounting.models import Account, Capacity, Run
from scheduler.models import SlurmJob
from scheduler.reading.delimited import assembly
from tests.imports.support import JOB, SLURM, ge_line, load, sacct, total
from tests.scheduler.loadleveler.support import llsummary

pytestmark = pytest.mark.django_db


def ending_in(title, value, **others):
    """Return a dump of two jobs with the given last column."""
    row = {name: each for name, each in (JOB | others).items() if name != title} | {title: value}
    return "".join("|".join(cells) + "\n" for cells in (row, row.values(), (row | {"JobID": "2"}).values()))


@pytest.mark.parametrize(
    ("title", "value", "lost"),
    [
        ("NCPUS", "128", 2),
        ("Account", "physics", 3),
        ("Elapsed", "01:00:00", 3),
        ("AllocTRES", "cpu=64,node=16", 1),
        ("AllocTRES", "cpu=1,node=1,gres/gpu=4", 11),
    ],
)
def test_a_last_field_that_may_be_cut_does_not_load(file, title, value, lost):
    path = file(ending_in(title, value)[: -1 - lost])
    assert (load(path, "--strict").status, Run.objects.count()) == (1, 0)

    result = load(path)
    assert (result.status, Run.objects.get().job_id) == (3, "1")
    assert f":3: the file ends in its {title} with no newline" in result.messages


@pytest.mark.parametrize(("title", "value"), [("NCPUS", "128"), ("State", "FAILED"), ("End", JOB["End"])])
def test_a_last_field_that_is_shown_to_be_whole_needs_no_newline(file, title, value):
    result = load(file(ending_in(title, value, AllocTRES="cpu=128")[:-1]), "--strict")

    assert (result.status, Run.objects.count()) == (0, 2)


def test_a_cut_line_in_columns(file):
    rows = [JOB, ["-" * 20] * len(JOB), (JOB | {"NCPUS": "128"}).values()]
    text = "".join(" ".join(cell.rjust(20) for cell in row) + " \n" for row in rows)

    assert (load(file(text[:-4])).status, total()) == (3, 0)
    assert (load(file(text[:-2])).status, total()) == (0, 128 * 3600)


def test_a_cut_plan_account_or_node(file):
    nodes = (SLURM / "late/scontrol-node.txt").read_text()

    assert load(file("JOBID|STATE|SCHEDNODES\n1|PENDING|n1")).status == 3
    assert load(file("Cluster|Account|User|ParentName\ndefault|geo||sci")).status == 3
    assert load(file(nodes[: nodes.rindex("CfgTRES=cpu=") + 13])).status == 1
    assert not (SlurmJob.objects.exists() or Account.objects.exists() or Capacity.objects.exists())


@pytest.mark.parametrize(
    "text", [ge_line().removesuffix("96.000000:0:0\n"), re.sub("(?s)(Host Count: 2).*", r"\1", llsummary())]
)
def test_other_schedulers_cut_lines_wait(file, text):
    assert "half-written" in load(file(text)).messages
    assert not Run.objects.exists()


def test_lines_that_all_lack_a_column_are_not_tried_with_each_other(file, monkeypatch):
    tried, fit = [], assembly.fit
    monkeypatch.setattr(assembly, "fit", lambda text, layout: tried.append(text) or fit(text, layout))
    header, body = sacct(*({"JobID": n, "Constraints": "", "NNodes": 1} for n in range(100))).split("\n", 1)
    result = load(file(body), "--columns", f"{header}|Partition".replace("|", ","))

    assert (result.counts["rejected"], result.counts["new"]) == (100, 0)
    assert len(tried) <= 200
