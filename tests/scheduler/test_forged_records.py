"""A newline in text that a user typed can put a whole record into a dump."""

import random

import pytest

from accounting.imports.withdrawing import withdraw
from accounting.models import Import, RejectedLine, Run
from scheduler.collecting import random_delimiter
from scheduler.models import SlurmJob
from tests.imports.support import MARCH_1, SLURM, assert_slurm_truth, ge_line, load, total, usage
from tests.scheduler.loadleveler.support import llsummary

pytestmark = [pytest.mark.django_db, pytest.mark.full]
HOUR = 3600
TITLES = ("JobID", "User", "Account", "State", "Submit", "Start", "End", "ElapsedRaw", "NCPUS", "JobName")


def job(number, *, at=None, hours=1, **changes):
    """Return a job submitted ten minutes after the id before it, unless `at` gives another id's time."""
    submit = MARCH_1 + 7 + 600 * (number if at is None else at)
    times = (submit, submit, submit + hours * HOUR, hours * HOUR)
    return dict(zip(TITLES, (number, "user1", "geo", "COMPLETED", *times, 1, "j"), strict=True)) | changes


def lines(jobs, delimiter="|", end=""):
    return "".join(delimiter.join(map(str, each.values())) + f"{end}\n" for each in jobs)


def dump(jobs, delimiter="|", end=""):
    return lines([dict(zip(TITLES, TITLES, strict=True)), *jobs], delimiter, end)


def with_name(name, *, count=30, host=15):
    return [job(n, JobName=f"x\n{name}".rstrip("\n") if n == host else "j") for n in range(1, count + 1)]


def test_a_name_bills_no_other_group_and_frees_no_job():
    result = load(SLURM / "synthetic/record-in-a-name.txt")

    assert usage("group", "outcome") == {
        ("phys", "completed"): 100 * HOUR,
        ("chem", "completed"): 10_001 * HOUR,
    }
    assert result.status == 3
    assert ":5: it breaks the dump's order" in result.messages
    assert ":6: it contradicts the record of the same job at line 3" in result.messages


def test_withdrawing_and_loading_again_removes_what_was_forged(monkeypatch):
    path = SLURM / "synthetic/record-in-a-name.txt"
    with monkeypatch.context() as unguarded:
        unguarded.setattr("scheduler.reading.delimited.layout.Layout.has_typed_text", False)
        load(path)
    assert usage("group")["phys"] == 240_100 * HOUR

    withdraw(entry=Import.objects.get())
    load(path)
    assert usage("group") == {"phys": 100 * HOUR, "chem": 10_001 * HOUR}


FORGED = {
    "a new id": lines([job(999, at=2, hours=99)]),
    "an old id": lines([job(3, at=-50, Account="bio")]),
    "a later time": lines([job(999, at=500)]),
    "two in order": lines([job(998, at=2), job(999, at=3)]),
    "an earlier job": lines([job(4, State="NODE_FAIL")]),
    "its own job": lines([job(15, hours=0)]),
    "a longer run": lines([job(14, hours=50)]),
    "a header": dump([job(999, at=2)]),
    "another table": dump([job(999, at=15)], ";"),
}


@pytest.mark.parametrize("name", FORGED)
def test_a_forged_record_is_rejected(file, name):
    result = load(file(dump(with_name(FORGED[name]))))

    assert (result.status, Run.objects.count(), usage("group", "outcome")) == (
        3,
        30,
        {("geo", "completed"): 30 * HOUR},
    )
    assert "a user typed" in result.messages


def test_a_forgery_above_the_true_record_does_not_reject_that(file):
    load(file(dump(with_name(lines([job(25, State="NODE_FAIL")])))))

    assert (usage("outcome"), RejectedLine.objects.get().line) == ({"completed": 30 * HOUR}, 17)


@pytest.mark.parametrize("host", [15, 16, 32, 45])
def test_a_forgery_is_found_at_the_edge_of_a_block(file, small_blocks, host):
    name = lines([job(999, at=2), job(1, State="NODE_FAIL")])
    result = load(file(dump(with_name(name, count=45, host=host))))

    assert (result.counts["rejected"], usage("outcome")) == (2, {"completed": 45 * HOUR})


def honest_jobs():
    """Return jobs with a long one, a requeue whose first attempt is not shown, and one user's single job."""
    jobs = [job(n) for n in range(1, 31)]
    jobs[2], jobs[28], jobs[9] = job(3, hours=9), job(29, at=40), job(10, User="Zoe", Account="bio")
    return sorted(jobs, key=lambda each: each["Submit"])


def ordered(title, reverse=False):
    return dump(
        sorted(
            honest_jobs(),
            key=lambda each: str(each[title]).lower().zfill(12 * (title != "User")),
            reverse=reverse,
        )
    )


HONEST = {
    **{f"by {title}": ordered(title) for title in ("JobID", "User", "Account", "End", "ElapsedRaw")},
    "by End, descending": ordered("End", reverse=True),
    "shuffled": dump(random.Random(1).sample(honest_jobs(), 30)),
    "joined backwards": dump(honest_jobs()[3:]) + dump(honest_jobs()[:3]),
    "joined, two delimiters": dump(honest_jobs()[:9]) + dump(honest_jobs()[9:], ";"),
    "joined without a header": dump(honest_jobs()[:20]) + lines(honest_jobs()[18:]),
    "by day of ending": dump(
        honest_jobs()[:2] + honest_jobs()[3:20] + [job(3, hours=9)] + honest_jobs()[20:]
    ),
    "corrected in a later dump": dump([job(1, NCPUS=5)]) + dump(honest_jobs()),
    "collected": dump([*honest_jobs()[1:20], job(1), *honest_jobs()[20:]], random_delimiter()),
}


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_file_loses_nothing(file, name):
    assert (load(file(HONEST[name])).status, total()) == (0, 38 * HOUR)


def test_truncated_dumps_may_be_joined_without_a_header(file):
    october, september = (
        (SLURM / f"late/sacct-narrow-T-2026-{month}.txt").read_text() for month in ("10", "09")
    )

    assert load(file(october + september.partition("\n")[2])).status == 0
    assert_slurm_truth()


NAMES = [
    FORGED["a header"],
    dump([job(31)], "<aB3dE6gH>", "<aB3dE6gH>"),
    "--- ---\nsacct: error: no",
    "03/01/2026 10:00:00;E;9.server;user=user1 group=bio start=1772323200 end=1772409600",
    "Usage reported in \nJobId=9 JobName=x\nJOBID|ST|NODELIST",
    "\n" * 1100 + FORGED["a new id"],
]


@pytest.mark.parametrize("host", [1, 30])
def test_nothing_in_a_name_counts_under_a_random_delimiter(file, small_blocks, host):
    jobs = with_name("\n".join(NAMES) + "y", host=host)
    result = load(file(dump(jobs, "<Zk29xQ7p>", "<Zk29xQ7p>") + dump([job(32)], "<p0LmN4vB>", "<p0LmN4vB>")))

    assert (result.status, total()) == (0, 31 * HOUR)
    assert SlurmJob.objects.get(job_id=host).name == jobs[host - 1]["JobName"]


def test_a_line_that_is_too_long_does_not_end_its_record(file):
    jobs = with_name(FORGED["a header"] + "y")
    jobs[14]["JobName"] = "x" * 2**20 + jobs[14]["JobName"]
    result = load(file(dump(jobs, "<Zk29xQ7p>", "<Zk29xQ7p>")))

    assert (result.status, total()) == (3, 29 * HOUR)


def test_a_name_gives_no_waiting_job_to_another_user(file):
    queue = "JOBID|USER|ST|NAME\n1|user1|PD|j\n2|user2|PD|x\n1|user2|PD|j\n"

    assert load(file(queue)).status == 3
    assert dict(SlurmJob.objects.values_list("job_id", "user_name")) == {1: "user1", 2: "user2"}


def test_a_name_starts_no_job_of_scontrol(file):
    rest = "\n   UserId=user1(1) GroupId=geo(1)\n   JobState=PENDING NumNodes=1\n\n"
    load(file(f"JobId=1 JobName=j{rest}JobId=2 JobName=x\nJobId=999 JobName=y{rest}"))

    assert SlurmJob.objects.get().job_id == 1


def test_a_grid_engine_request_changes_no_finished_job(file):
    request = f"-l arch=x:0.0:NONE:1.0:0:0\n{ge_line(1, slots=1000).partition(':0.000000:NONE')[0]}"
    result = load(file(ge_line(1) + ge_line(2, category=request) + ge_line(1)))

    assert (result.counts["rejected"], total()) == (1, 400)
    assert ":3: it contradicts the record of the same job at line 1" in result.messages


@pytest.mark.parametrize("variable", [llsummary(999), "Class: free"])
def test_a_loadleveler_variable_forges_nothing(file, variable):
    result = load(file(llsummary(11) + llsummary(12, env=f"A=x\n{variable}") + llsummary(13)))

    assert (result.status, sorted(Run.objects.values_list("job_number", flat=True))) == (3, [11, 13])
