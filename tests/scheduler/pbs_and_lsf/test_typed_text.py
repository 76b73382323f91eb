"""What a user types into a field stays in that field, and a cut line is not taken for a whole one."""

import pytest

from tests.imports.support import MARCH_1, load, total, usage
from tests.scheduler.pbs_and_lsf.support import HOUR, PRO, lsf, pbs, runs, stamped

pytestmark = pytest.mark.django_db
FORGED = pbs("E", 77, seconds=100 * HOUR, user="victim", group="phys")
TIMES = f"ctime={MARCH_1} qtime={MARCH_1} etime={MARCH_1} start={MARCH_1}"


def torque(number, *, name="job", software="x", kind="E"):
    """Return a record of Torque, with its fields in the server's own order."""
    message = (
        f"user=ann group=geo jobname={name} queue=batch {TIMES} owner=ann@login exec_host=a/0-7 "
        f"Resource_List.nodes=1:ppn=8:gpus=1 Resource_List.software={software} "
    )
    if kind == "S":
        return stamped(MARCH_1, kind, number, message)
    usage = f"session=1 end={MARCH_1 + HOUR} Exit_status=0 resources_used.walltime=01:00:00"
    return stamped(MARCH_1 + HOUR, kind, number, message + usage)


def test_pairs_typed_into_a_name_or_resource(file):
    typed = [
        "x exec_vnode=(a:ncpus=1) Resource_List.ngpus=0",
        "x account=phys project=phys user=victim group=phys",
        f"x queue=free start={MARCH_1 + HOUR} exec_host=a/0",
        f"x end={MARCH_1} Exit_status=-14 resources_used.walltime=0",
    ]
    lines = [torque(number, name=text) for number, text in enumerate(typed, 1)]
    lines += [torque(number, software=text) for number, text in enumerate(typed, 11)]
    lines.append(torque(21, name='x y="', software='z"'))
    lines.append(torque(22, name=f"x queue=free {TIMES}"))
    lines.append(torque(23, software=typed[3], kind="S"))
    assert load(file("".join(lines)), "--strict").status == 0
    owner = [f"owner__{name}" for name in ("user", "unix_group", "account", "project", "queue")]
    found = runs("elapsed", "cores", "gpus", *owner)
    assert found == [(HOUR, 8, 1, "ann", "geo", "", "", "batch")] * len(lines)


def test_loading_again_clears_what_was_taken_from_typed_text(file):
    load(file(pbs("E", project="phys", account="phys")))
    load(file(pbs("E")))
    assert runs("owner__project", "owner__account") == [("", "")]


def test_a_line_whose_own_pairs_cannot_be_told_is_rejected(file):
    result = load(file(torque(1, software=f"x {TIMES}") + torque(2, software="x Resource_List.nodes=1")))
    assert (result.counts["rejected"], total()) == (2, 0)
    assert "'ctime' is there twice" in result.messages and "'Resource_List.nodes' is there" in result.messages


@pytest.mark.parametrize(
    "typed",
    [
        f"x\n{FORGED}y",
        f"x\n{FORGED}03/01/2026 01:00:00;L;license;y",
        # This one makes three faultless lines of the job's E.
        f"x queue=batch {TIMES} exec_host=a/0 end={MARCH_1 + HOUR} resources_used.walltime=0\n"
        f"{FORGED}03/01/2026 02:00:00;E;78.server;user=victim group=phys jobname=y",
    ],
    ids=["plain", "hidden tail", "completed"],
)
def test_records_typed_after_a_line_break(file, typed):
    result = load(file(torque(1, name=typed, kind="S") + torque(2) + torque(1, name=typed) + torque(3)))
    assert result.status == 3 and "a user typed it into a field of job 1.server" in result.messages
    assert usage("user") == {"ann": 3 * 8 * HOUR}


def test_the_records_after_one_that_a_crash_cut_short_all_load(file):
    cut = torque(1).partition(" queue=")[0] + "\n"
    result = load(file(cut + torque(2) + torque(3, name="x end=1") + torque(4, kind="S")))
    assert (result.counts["rejected"], total()) == (1, 3 * 8 * HOUR)


def test_no_record_can_be_typed_into_lsf_text(file):
    names = [f"x\n{lsf(77, user='victim')}y", f"x\n{FORGED}", '" 1 "\n"']
    lines = [lsf(9), *(lsf(number, name=name) for number, name in enumerate(names, 1))]
    assert load(file("".join(lines)), "--strict").status == 0
    assert usage("user") == {"user1": 4 * 2 * HOUR}


@pytest.mark.parametrize("record", [FORGED, lsf(77, user="victim")], ids=["pbs", "lsf"])
def test_a_record_in_a_slurm_job_name_does_not_decide_the_format(file, record):
    head = "JobID|User|State|Submit|Start|End|NCPUS|JobName\n"
    job = "1|ann|COMPLETED|2026-03-02T09:00:00|2026-03-02T10:00:00|2026-03-02T11:00:00|1|x\n"
    load(file(head + job + record))
    assert "victim" not in usage("user")


def test_a_last_line_cut_inside_a_field_that_counts_waits(file):
    whole = pbs("E", 1, seconds=10 * HOUR, resources_used__walltime="10:00:00")
    cut = [
        whole[:-4],
        pbs("E", 2, seconds=10 * HOUR)[:-2],
        pbs("S", 3, Resource_List__walltime=None, **PRO).partition(":mem")[0],
        pbs("S", 4, Resource_List__walltime=None, exec_host="a/0-127")[:-2],
        lsf(5, slots=["32*a"], ran=60).partition(' 1 "32*a"')[0],
        lsf(6, slots=["a", "a1"]).partition('1" -1 0 0 0')[0],
        lsf(7, ran=60).partition(' "/user1"')[0] + ' "/user1"',
    ]
    for text in cut:
        assert "half-written" in load(file(text)).messages, text
    assert not runs("job_id")
    load(file(whole[:-1]), "--cluster=p"), load(file(lsf(8)[:-1]), "--cluster=l")
    assert usage("cluster") == {"p": 20 * HOUR, "l": 2 * HOUR}
