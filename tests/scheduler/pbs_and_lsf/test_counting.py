"""The counting rules of PBS and LSF, on synthetic records."""

import json
from decimal import Decimal
from random import Random

import pytest
from django.db import transaction

from accounting.billing.closing.months import CannotClose
from accounting.billing.reconciling import disagreements
from accounting.billing.tracing import traced_runs
from accounting.models import Downtime, Import, Run, StatementLine, Waiver
from tests.billing.issued import must
from tests.billing.support import close, fund, rate, weigh
from tests.imports.support import MARCH_1, load, total, usage
from tests.scheduler.pbs_and_lsf.support import HOUR, PBSNODES, PRO, lsf, pbs, printed, qstat, runs, stamped

pytestmark = pytest.mark.django_db
DAY = 24 * HOUR


@pytest.mark.both
def test_what_a_pbs_job_held(file):
    vnodes = "(a:ncpus=4:ngpus=1:mem=1gb)+(b[0]:ncpus=2:mem=1048576kb+b[1]:ncpus=2:ngpus=2)"
    lines = [
        pbs("E", 1, exec_host="a/0*4+b/0*0", exec_vnode=vnodes, account='"x user=evil"'),
        pbs(
            "E",
            2,
            exec_host="a/0-1,5,11+b/3",
            Resource_List__nodes="2:ppn=4:gpus=2+c",
            Resource_List__pmem="1GB",
        ),
        pbs("E", 3, exec_host=None, Resource_List__select="2:ncpus=4+1:ncpus=8", jobname="a;b c start=1 d"),
        pbs("E", "4[7]", resources_used__walltime="00:10:00", Exit_status=-11),
        pbs("E", "4[]"),
        pbs("E", 5, resources_used__walltime="99:00:00", Exit_status=-11, **PRO),
        pbs("E", 6, start=0, end=MARCH_1, resources_used__walltime=None),
    ]
    assert load(file("".join(lines))).status == 0
    assert runs("job_id", "elapsed", "cores", "gpus", "memory", "hosts", "outcome") == [
        ("1.server", HOUR, 8, 3, 2048, "a*4,b*1", "completed"),
        ("2.server", HOUR, 5, 4, 5120, "a*4,b*1", "completed"),
        ("3.server", HOUR, 16, 0, None, "", "completed"),
        ("4[7].server", 600, 2, 0, None, "a", "timeout"),
        ("5.server", HOUR, 4, 0, 8192, "a", "requeued"),
        ("6.server", 0, 2, 0, None, "", "cancelled"),
    ]
    assert set(usage("user", "account")) == {("user1", "x user=evil"), ("user1", "(none)")}


def test_a_resized_lsf_job_waits_for_staff_even_once_it_has_ended(file):
    resize = f'"JOB_RESIZE" "10.1" {MARCH_1 + HOUR} 1 0 {MARCH_1}\n'
    load(file(lsf(2) + resize)), load(file(lsf(1)))
    rate(1), fund("geo", {"A": 100})
    with pytest.raises(CannotClose, match="its job was resized"):
        close("2026-03")


@pytest.mark.both
def test_what_an_lsf_job_held(file):
    lines = [
        lsf(1, hosts=["16*a", "8*b"], ran=600, request="rusage[mem=1:ngpus_physical=2.00]"),
        lsf(2, slots=["a"] * 3, idx=4, status=32, reason=5, request="rusage[ngpus_physical=1/task]"),
        lsf(3, ran=DAY, status=32, reason=10, project="default"),
        lsf(4, start=0, status=32),
        lsf(5, ran=1).replace(' 1 1032 "0"', ' 900 1032 "0"'),
    ]
    result = load(file("".join(lines)))
    assert result.status == 0 and "such as line 5" in result.messages
    assert runs("job_id", "elapsed", "cores", "gpus", "outcome", "owner__default_group") == [
        ("1", 600, 24, 4, "completed", "geo"),
        ("2[4]", HOUR, 3, 2, "timeout", "geo"),
        ("3", HOUR, 2, 0, "requeued", ""),
        ("4", 0, 2, 0, "cancelled", "geo"),
        ("5", HOUR, 2, 0, "completed", "geo"),
    ]
    assert usage("node")["b"] == 8 * 600


def invented_log(random):
    """Return a log's lines in order of time, and the core-seconds of the attempts that ended."""
    events, expected = [], 0
    for number in range(1, 9):
        is_pro, start = number % 2, MARCH_1 + random.randrange(3 * DAY)
        held, cores = (PRO, 4) if is_pro else ({}, 2)
        for fate in [
            *random.choices(["requeued", "not launched"], k=random.randrange(3)),
            random.choice("EEO"),
        ]:
            seconds = random.randrange(1, 9 * HOUR)
            events.append((start, pbs("S", number, start, offset=-5 * HOUR, **held)))
            if fate == "requeued" and not is_pro:
                events.append((start + seconds, stamped(start + seconds, "R", number, offset=-5 * HOUR)))
            elif fate in ("requeued", "E"):
                kind = "E" if fate == "E" else "R"
                again = {"resources_used__walltime": None} if is_pro else {"queue": None}
                for changes in ({}, again)[: random.randint(1, 2)]:
                    events.append((start + seconds, pbs(kind, number, start, seconds, **held, **changes)))
            expected += cores * seconds * (fate in ("requeued", "E"))
            start += seconds + random.randrange(HOUR)
    return [line for _, line in sorted(events, key=lambda event: event[0])], expected


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in (1, 2))])
def test_any_split_order_and_repetition_gives_the_same_runs(file, seed):
    def state():
        fields = (
            "job_id",
            "started_at",
            "ended_at",
            "counted_until",
            "elapsed",
            "cores",
            "outcome",
            "owner__queue",
        )
        return runs(*fields), usage("period", "outcome", interval="day")

    def loaded_alone(parts):
        with transaction.atomic():
            load(file("".join(parts)))
            found = state()
            transaction.set_rollback(True)
        return found

    random = Random(seed)
    lines, expected = invented_log(random)
    cuts = sorted(random.sample(range(1, len(lines)), 4))
    parts = ["".join(lines[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    whole, before_the_last = loaded_alone(parts), loaded_alone(parts[:-1])
    assert sum(seconds for (_, outcome), seconds in whole[1].items() if outcome != "running") == expected
    earlier = [*parts[:-1], "".join(random.sample(lines[: cuts[-1]], cuts[-1] // 2))]
    order = random.sample([*earlier, parts[-1]], len(parts) + 1)
    for part in order:
        assert load(file(part)).status == 0
    assert state() == whole
    must("withdrawimport", Import.objects.order_by("pk")[order.index(parts[-1])].pk)
    assert state() == before_the_last
    assert not disagreements()


@pytest.mark.both
def test_a_start_without_an_end_runs_on_with_the_log_up_to_its_limit(file):
    rate("1"), fund("geo", {"A": 100})
    load(file(pbs("S", 1) + pbs("S", 2, Resource_List__walltime=None)))
    load(file(pbs("E", 3, seconds=2 * HOUR)))
    assert runs("job_id", "elapsed") == [(f"{n}.server", 2 * HOUR) for n in (1, 2, 3)]
    assert "a start and no end" in load(file(pbs("E", 4, MARCH_1 + 20 * DAY))).messages
    assert runs("job_id", "elapsed")[:2] == [("1.server", 10 * HOUR), ("2.server", 7 * DAY)]
    with pytest.raises(CannotClose, match="waive the runs"):
        close("2026-03")
    must("waive", "1.server", "--reason=Its end was lost")
    assert Waiver.objects.get().run.job_number == 1
    close("2026-03")


@pytest.mark.parametrize("record", [lambda *given: pbs("E", *given), lsf], ids=["pbs", "lsf"])
def test_a_month_goes_from_file_to_statement_and_traces_back(file, admin_client, record):
    weigh(core="1.5"), rate("0.10", resource="unit"), fund("geo", {"A": 100})
    load(file(record(1, MARCH_1 + DAY, 10 * HOUR) + record(2, MARCH_1 + 2 * DAY, 5 * HOUR)))
    close("2026-03")
    line = StatementLine.objects.get()
    assert line.amount == Decimal("4.50")
    assert sorted((each.line, each.amount) for each in traced_runs(line)) == [(1, 3), (2, Decimal("1.5"))]
    first = Run.objects.get(job_number=1)
    assert admin_client.get(f"/admin/search/?q={first.job_id}").url.endswith(f"/{first.pk}/change/")
    route = first.mirror.lower()
    assert (
        f"/admin/scheduler/{route}/{first.pk}/"
        in admin_client.get(f"/admin/accounting/run/{first.pk}/change/").text
    )
    assert admin_client.get(f"/admin/scheduler/{route}/?q={first.job_id}").context["cl"].result_count == 1
    assert len(admin_client.get(f"/api/v1/{route[:3]}-jobs/").json()["results"]) == 2
    assert not disagreements()


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ("nonsense\n", "not of the form"),
        (pbs("E", 2, end="soon"), "end 'soon' can't be read"),
        (pbs("E", 2, seconds=-5), "it ends before it starts"),
        (pbs("E", 2, exec_host="a/x"), "exec_host or exec_vnode can't be read"),
        (pbs("E", "x"), "the id 'x.server' is not a job's"),
        (pbs("E", 2, user=None), "it has no user"),
        (lsf(2)[:90] + "\n", "it stops short"),
        (lsf(2).replace(" 2 1000 ", " x 1000 "), "job_id 'x' is not a whole number"),
    ],
)
def test_a_bad_line_is_rejected_and_the_rest_loads(file, bad, reason):
    good = lsf if "JOB_FINISH" in bad else lambda number: pbs("E", number)
    result = load(file(good(1) + bad + good(3)))
    assert (result.status, total()) == (3, 4 * HOUR)
    assert ":2: " in result.messages and reason in result.messages


@pytest.mark.parametrize(
    ("text", "pointer"),
    [
        ("03/01/2026 10:00:00;0008;Server@pbs;Job;1.pbs;Job Queued\n", "server_priv/accounting"),
        ('"JOB_NEW" "10.1" 1772323200 1\n' + lsf(), "lsb.acct"),
    ],
)
def test_other_logs_are_refused(file, text, pointer):
    result = load(file(text))
    assert result.status == 1 and pointer in result.messages


@pytest.mark.parametrize("line", [pbs("E"), lsf()], ids=["pbs", "lsf"])
def test_a_half_written_line_counts_once_it_is_whole(file, line):
    first = line.replace("1.server", "2.server").replace(" 1 1000 ", " 2 1000 ")
    for cut in (len(line) // 2, len(line) - 3, len(line)):
        assert load(file(first + line[:cut], "log")).status == 0
    assert total() == 4 * HOUR


@pytest.mark.both
def test_estimates_feed_the_backfill_history(file):
    def waiting(node, start):
        return {
            "job_state": "Q",
            "estimated": {"exec_vnode": f"({node}[0]:ncpus=2)", "start_time": printed(start)},
        }

    started = {"job_state": "R", "stime": printed(MARCH_1 + 60), "exec_vnode": "(n3:ncpus=2)"}
    # PBS escapes neither of these.
    damaged = qstat(
        MARCH_1 - 30, j1=waiting("n1", MARCH_1 + HOUR) | {"Job_Name": "NAME"}, j2=waiting("n2", MARCH_1)
    )
    damaged = damaged.replace('"NAME"', "005").replace("secret", 'a\\,"secret')
    for text in (
        damaged,
        qstat(MARCH_1 - 20, j1=waiting("n2", MARCH_1)),
        qstat(MARCH_1 + 90, j2=started),
        qstat(MARCH_1 + DAY),
    ):
        assert load(file(text), "--timezone", "UTC").status == 0
    load(file(pbs("E", 1)))
    rows = json.loads(must("backfillreport", "--format=json"))["rows"]
    assert [
        [row[key] for key in ("job_id", "planned_nodes", "nodes", "start", "plan_changes")] for row in rows
    ] == [
        ["1.server", "n1", "a", "2026-03-01T01:00:00+01:00", 1],
        ["2.server", "n2", "n3", "2026-03-01T01:01:00+01:00", 0],
    ]
    assert "secret" not in must("dumpdata", "accounting.Plan", "accounting.Import", "accounting.RejectedLine")


def test_a_node_that_is_down(file):
    load(file(PBSNODES))
    assert list(Downtime.objects.values_list("node", "cores", "reason")) == [("n2", 20, "a fan")]
