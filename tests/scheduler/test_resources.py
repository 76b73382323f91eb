"""GPUs and memory, wherever a scheduler puts them, and what a file can't show."""

import re

import pytest

from accounting.imports.models import Import
from accounting.usage.models import Run
from scheduler.models import Cluster
from tests.imports.support import ge_line, load, sacct, total
from tests.scheduler.loadleveler.support import export
from tests.support.public import PUBLIC, needs_public

pytestmark = pytest.mark.django_db
TRES = "billing=4,cpu=4,mem=8G,node=1"


def of_runs(*fields):
    return list(Run.objects.order_by("job_number").values_list(*fields, flat=len(fields) == 1))


def test_gpus_in_allocgres(file):
    cases = [
        ("gpu:2", TRES, (2, "")),
        ("gpu:tesla:2,mic:1", TRES, (2, "tesla")),
        ("7696487:3", TRES, (3, "")),
        ("gpu", TRES, (1, "")),
        ("gpu:k80:1(IDX:0),gpu:p100:2(IDX:1,3)", TRES, (3, "k80=1,p100=2")),
        ("gpu:2", f"{TRES},gres/gpu=2,gres/gpu:a100=2", (2, "a100")),
        ("gpu:0,gpu_mem:16G", TRES, (0, "")),
        ("", TRES, (0, "")),
    ]
    rows = [{"JobID": n, "AllocGRES": gres, "AllocTRES": tres} for n, (gres, tres, _) in enumerate(cases, 1)]

    assert load(file(sacct(*rows))).messages == ""
    assert of_runs("gpus", "owner__gpu_type") == [right for _, _, right in cases]

    load(file(sacct(*rows, without=["AllocGRES"])))
    assert total("gpu_seconds") == 13 * 3600


def test_memory_in_reqmem(file):
    cases = {"2Gc": 8192, "16Gn": 32768, "1.50Gn": 3072, "500Mc": 2000, "10G": 10240, "0n": None, "0?": None}
    cases[f"{2**31 + 2800}Mn"] = 4 * 2800
    rows = [{"JobID": n, "NCPUS": 4, "NNodes": 2, "ReqMem": text} for n, text in enumerate(cases, 1)]
    load(file(sacct(*rows, {"JobID": 99, "ReqMem": "1Gn", "AllocTRES": TRES})))
    assert of_runs("memory") == [*cases.values(), 8192]


@needs_public
def test_reqmem_gives_what_alloctres_does_in_a_public_log(file):
    path = PUBLIC / "slurm/sacct-xdmod-phillips-2016.psv"
    records = [line.split("|") for line in path.read_text().splitlines()]
    records = [record for record in records if "mem=" in record[22]]
    columns = {"JobID": 1, "Submit": 10, "NNodes": 17, "NCPUS": 18, "ReqMem": 20}
    load(file(sacct(*({title: record[index] for title, index in columns.items()} for record in records))))

    sizes = {int(record[1]): re.search(r"mem=([\d.]+)(.)", record[22]) for record in records}
    allocated = {job: float(size[1]) * {"M": 1, "G": 1024}[size[2]] for job, size in sizes.items()}
    assert dict(of_runs("job_number", "memory")) == pytest.approx(allocated, abs=6)


@pytest.mark.parametrize(
    ("columns", "unshown", "warning"),
    [
        ({}, "billing gpu memory node", "can't show the GPUs, memory, nodes or billing units of"),
        ({"NNodes": 1, "ReqMem": "2Gc"}, "billing gpu", "can't show the GPUs or billing units of"),
        ({"NNodes": 1, "ReqMem": "2Gc", "AllocTRES": ""}, "billing gpu", "can't show the GPUs or"),
        ({"NNodes": 1, "ReqMem": "2Gc", "AllocGRES": ""}, "billing", "can't show the billing units of"),
        ({"AllocTRES": TRES, "ReqGRES": "gpu:1"}, "gpu", "can't show the GPUs of"),
        ({"AllocTRES": TRES, "AllocGRES": "gpu:a:b"}, "gpu", "AllocGRES 'gpu:a:b'"),
        ({"AllocTRES": "billing=1,cpu=1,node=1"}, "memory", "can't show the memory of"),
        ({"AllocTRES": "cpu=1,mem=1G,node=1"}, "billing", ""),
        ({"AllocTRES": TRES}, "", ""),
    ],
)
def test_what_a_slurm_dump_cannot_show(file, columns, unshown, warning):
    waiting = {"JobID": 2, "State": "PENDING", "Start": "Unknown", "End": "Unknown", "Elapsed": "00:00:00"}
    messages = load(file(sacct(columns, waiting))).messages

    assert Import.objects.get().unshown == unshown.split()
    assert warning in messages and bool(warning) == bool(messages)


def test_what_a_scheduler_never_shows_is_noted_without_a_warning(file):
    Cluster.objects.create(name="set", gpu_consumable="gpu")
    load(file(ge_line(slots=2)), "--cluster", "unset")
    load(file(ge_line(slots=1)), "--cluster", "set")
    load(file(export("jobs").stdout), "--cluster", "ll")

    unset, with_consumable, loadleveler = Import.objects.order_by("pk")
    assert (unset.unshown, unset.warnings) == (["billing", "gpu", "memory", "node"], [])
    assert (with_consumable.unshown, with_consumable.warnings) == (["billing", "memory"], [])
    assert loadleveler.unshown == ["billing", "gpu", "memory"]


def grid_engine(file, categories, extra="", **settings):
    Cluster.objects.create(name="default", **{"gpu_consumable": "gpu"} | settings)
    lines = [ge_line(number, slots=32, category=text) for number, text in enumerate(categories, 1)]
    return load(file(extra + "".join(lines))).messages


MASTER, SLAVE = "-scope master -hard -l", "-scope slave -hard -l"


def test_a_consumable_per_slot(file):
    cases = {
        "-l h_rt=60,gpu=1 -pe mpi 32": 32,
        "-scope global -hard -l gpu=2": 64,
        f"{MASTER} gpu=1 -pe mpi 32": 1,
        f"{MASTER} gpu=0 {SLAVE} gpu=1": 31,
        f"-scope global -hard -l h_rt=60 {MASTER} gpu=4 {SLAVE} arch=x,gpu=2": 66,
        f"{SLAVE} gpu=1": 31,
        "-l gpu=1 -masterl gpu=0": 31,
        "-l gpu=0.25": 8,
        "-l gpu=TRUE": 32,
        "-l gpu=false": 0,
        "-l gpu=1(V100)": 32,
        "-l h_rt=60 -soft -l gpu=1": 0,
        "-l has_gpu=1,gpu_mem=4": 0,
    }
    assert grid_engine(file, cases) == ""
    assert of_runs("gpus") == list(cases.values())


def test_a_consumable_per_job(file):
    assert grid_engine(file, ["-l gpu=2", f"{MASTER} gpu=3"], gpus_per_slot=False) == ""
    assert of_runs("gpus") == [2, 3]


def test_a_consumable_per_host(file):
    cases = {
        "-l gpu=2 -pe mpi 32": 6,
        f"{SLAVE} gpu=2 -pe mpi 32": 4,
        "-scope global -hard -l gpu=2 -scope global -par 8 -pe mpi 32": 8,
        "-scope global -hard -l gpu=2 -scope global -par $pe_slots": 2,
        f"{SLAVE} gpu=1 -scope global -par 8": 4,
        f"{SLAVE} gpu=1 -scope master -par 2 -scope slave -par 10": 4,
        f"{MASTER} gpu=2 -pe mpi 32": 2,
    }
    tasks = "".join(
        ge_line(number, slots=32, pe=f"{n}.{host}").replace("node1", host)
        for number in (1, 2)
        for n, host in enumerate(["node2", "node3", "node3"])
    )
    assert grid_engine(file, cases, extra=tasks, gpus_per_host=True) == ""
    assert of_runs("gpus") == list(cases.values())


@pytest.mark.parametrize(
    ("category", "settings", "gpus", "warning"),
    [
        ("-l gpu=a100", {}, 0, "cannot be read"),
        ("-l gpu=-1", {}, 0, "cannot be read"),
        ("-petask 1-3 -l gpu=1", {}, 0, "cannot be read"),
        (f"{SLAVE} gpu=1", {"gpus_per_slot": False}, 0, "cannot be read"),
        ("-l gpu=0.01", {}, 0, "rounded"),
        ("-l gpu=2 -pe mpi 32", {"gpus_per_host": True}, 2, "how many hosts"),
        ("-l ngpus=2", {"gpu_consumable": ""}, 0, "ask for `ngpus`"),
        ("-l gpu=2", {"gpu_consumable": "GPU"}, 0, "ask for `gpu`"),
    ],
)
def test_a_doubtful_request_gets_a_warning(file, category, settings, gpus, warning):
    assert warning in grid_engine(file, [category], **settings)
    assert of_runs("gpus") == [gpus]
