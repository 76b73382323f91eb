"""Other sites' real files give the figures that were worked out for them independently."""

import pytest

from accounting.billing.reconciling import disagreements
from accounting.models import Capacity, Plan, Run
from tests.imports.support import load, total, usage
from tests.support.public import PUBLIC, needs_public

pytestmark = [pytest.mark.django_db, pytest.mark.full, needs_public]
# Runs, their core-seconds, and the attempts that are still open.
EXPECTED = {
    "pbs/pbspro-2010-steele.acct": (150, 14_545_135, 15),
    "pbs/pbspro-2010-miner.acct": (14, 5_926_493, 1),
    "pbs/pbspro-2025-casper.acct": (3, 22_760, 0),
    "pbs/pbspro-2025-types.extracted.acct": (1, 0, 0),
    "pbs/mixed-xdmod.acct": (4, 1_838_868, 0),
    "pbs/mixed-alogger.acct": (22, 93_998, 15),
    "pbs/torque-2006-infn.acct": (18, 3_745, 0),
    "pbs/torque-2011-firefly.acct": (240 + 131, 10_898_391 + 286_703, 51),
    "pbs/torque-2013-torque2db.acct": (85, 11_020_154, 37),
    "pbs/torque-5-leuven.acct": (73, 28_141_767, 5),
    "lsf/lsf-5.1-7.06-apel.extracted.acct": (2, 800, 0),
    "lsf/lsf-7.02-gratia.acct": (5, 100, 0),
    "lsf/lsf-7.06-aws.acct": (5, 185, 0),
    "lsf/lsf-9.11-xdmod.acct": (1, 5_167_104, 0),
    "lsf/lsf-xdmod-multibyte.acct": (1, 5_167_104, 0),
    "lsf/lsf-9.13-aws.acct": (2, 52, 0),
    "lsf/lsf-10.1-aws-start-zero.acct": (0, 0, 0),
    "lsf/lsf-10.108-aws-testcluster.acct": (82, 25_619, 0),
    "lsf/lsf-10.108-aws-unstarted.acct": (3, 24_695, 0),
    "lsf/lsf-10.108-aws-array-killed.acct": (0, 0, 0),
}
LSF_RECORDS = {"start-zero": 1, "unstarted": 8, "array-killed": 1}


@pytest.mark.parametrize("name", EXPECTED)
def test_expected_figures(name):
    result = load(PUBLIC / name)
    assert result.status == 0 and "damaged" not in result.messages, result.messages
    used = usage("outcome")
    used.pop("running", None)
    assert (total("runs"), sum(used.values()), Run.objects.filter(outcome="running").count()) == EXPECTED[
        name
    ]
    if name.startswith("lsf"):
        unstarted = (count for part, count in LSF_RECORDS.items() if part in name)
        assert result.counts["records"] == next(unstarted, EXPECTED[name][0])
    assert not disagreements()


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("pbsnodes-vnodes-pbspro-2024.json", (376, 0)),
        ("pbsnodes-torque-gpu.txt", (36, 4)),
        ("pbsnodes-torque.txt", None),
    ],
)
def test_capacity(name, size):
    lines = (PUBLIC / "pbs" / name).read_text().splitlines()
    assert load(PUBLIC / "pbs" / name).status == 0
    plain = tuple(
        sum(int(line.split()[-1]) for line in lines if line.strip().startswith(key))
        for key in ("np =", "gpus =")
    )
    assert Capacity.objects.values_list("cores", "gpus").get(queue="") == (size or plain)


def test_a_finished_jobs_estimate_is_no_plan():
    assert load(PUBLIC / "pbs/qstat-xf-pbspro-2022.json").status == 0
    assert list(Plan.objects.values_list("job_number", "nodes", "start_at", "reason")) == [
        (4905472, "", None, "Held")
    ]


@pytest.mark.parametrize(
    "name",
    [
        "pbs/qstat-f-torque-2014.txt",
        "pbs/pbs_rstat-f-pbspro-2022.txt",
        "lsf/bacct-l-gc3pie.extracted.txt",
        "lsf/bjobs-l-gc3pie.extracted.txt",
    ],
)
def test_other_outputs_are_refused_with_their_name(name):
    result = load(PUBLIC / name)
    assert result.status == 1 and ": This " in result.messages
