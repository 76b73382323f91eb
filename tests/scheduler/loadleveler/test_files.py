import json
from zoneinfo import ZoneInfo

import pytest

from accounting.imports.models import RejectedLine
from accounting.usage.models import Capacity, Run
from scheduler.models import Cluster, LLNode, LLStep
from tests.imports.support import load, total
from tests.scheduler.loadleveler.support import export, llq, llstatus, llsummary
from tests.support.public import PUBLIC, needs_public

pytestmark = pytest.mark.django_db
UTC = "--timezone", "UTC"
SEEN = "--observed-at", "2026-03-02T10:10:00Z"


@needs_public
def test_real_llq_listings_give_their_labelled_values():
    folder = PUBLIC / "loadleveler"
    samples = json.loads((folder / "expected.json").read_text())["samples"]
    assert set(samples) == {path.name for path in folder.glob("*.txt")}

    def clock(time):
        return time and time.astimezone(ZoneInfo("UTC")).strftime("%Y-%m-%dT%H:%M:%S")

    for name, expected in samples.items():
        result = load(folder / name, "--cluster", name, *UTC)
        found = []
        for step in LLStep.objects.filter(cluster__name=name).order_by("line"):
            run = Run.objects.get(pk=step.pk)
            found.append(
                {"step_id": run.job_id, "owner": run.owner.user, "unix_group": run.owner.unix_group}
                | {"class": run.owner.queue, "status": step.status, "queue_date": clock(run.submitted_at)}
                | {"dispatch_date": clock(run.started_at), "nodes": run.nodes or 0, "cores": run.cores}
                | {"node_usage": "not_shared" if step.whole_nodes else "shared"}
            )
        assert (result.status, result.counts["records"], found) == (0, len(expected), expected)


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.encode("utf-16"),
    "title": lambda text: "Saved for finance: March\n\n" + text,
    "prompt": lambda text: text if text[0] == "{" else text.replace(" ", "\xa0") + "\x1b[32mlogin1$\x1b[0m ",
    "twice": lambda text: text + text,
    "stripped": lambda text: "\n".join(line.strip() for line in text.splitlines()),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.full
def test_files_as_people_save_them(file, save):
    texts = [llq(node_usage="not_shared"), llstatus(), llsummary(13, step_type="Serial")]
    assert load(*(file(save(text)) for text in texts), *UTC, *SEEN).status == 0
    assert total() == 600 * 32 + 3600
    assert (
        load(
            *(file(save(export(what).stdout)) for what in ("jobs", "nodes")), *SEEN, "--cluster=b", "--force"
        ).status
        == 0
    )
    assert total() == 2 * 600 * 32 + 3600


@pytest.mark.parametrize(
    "date",
    [
        *("Mon Mar  2 13:00:00 2026", "Mon Mar 2 13:00:00 CST 2026", "Mon 02 Mar 2026 01:00:00 PM CST"),
        *("Mon 02 Mar 2026 13:00:00 CST", "Mon Mar  2 19:00:00 UTC 2026"),
    ],
)
def test_date_spellings(file, date):
    load(file(llsummary(step_type="Serial", completion_date=date)), "--timezone", "America/Chicago")
    assert total() == 3 * 3600


def test_another_zones_name_is_warned_of(file):
    assert "marked CST" in load(file(llsummary(completion_date="Mon Mar 2 13:00:00 CST 2026")), *UTC).messages


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"dispatch_time": "3/2 10:00"}, "is not a date"),
        ({"dispatch_time": "Mon Feb 30 10:00:00 2026"}, "not in the calendar"),
        ({"dispatch_time": "Sun Mar 29 02:30:00 2026"}, "does not exist in Europe/Berlin"),
        ({"completion_date": "Mon Mar  2 09:30:00 2026"}, "ends before it starts"),
        ({"job_step_id": "twelve"}, "not host.job.step"),
        ({"step_cpus": "9" * 19}, "out of range"),
    ],
)
def test_a_bad_step_is_rejected_without_its_environment(file, changes, reason):
    bad = llsummary(env="A=1\nTOKEN=hunter2", **changes)
    result = load(file(bad + llsummary(13)), "--timezone", "Europe/Berlin")

    rejected = RejectedLine.objects.get()
    assert (result.status, result.counts["new"], rejected.line) == (3, 1, 7)
    assert reason in rejected.reason
    assert "Class: batch" in rejected.text
    assert "hunter2" not in rejected.text


@pytest.mark.parametrize("keep", [False, True])
def test_the_environment_is_kept_only_on_request(file, keep):
    Cluster.objects.create(name="default", keep_environment=keep)
    exported = export("jobs", "--env").stdout
    broken = exported.partition("hunter2")[0] + "hunter2\n" + exported.replace('"q_date"', '"x"')
    load(file(llq(job_step_id="head.13.0")), file(broken + exported))

    assert [step.env for step in LLStep.objects.all()] == ["TOKEN=hunter2" if keep else None] * 3
    assert ["hunter2" in line.text for line in RejectedLine.objects.all()] == [keep] * 3


@pytest.mark.parametrize("cut", ["Dispatch Time: Mon Mar", "Unix Group: ge", "Num Task Inst: 4", "n1:2:,"])
def test_a_half_written_step_waits(file, cut):
    result = load(file(llq(job_step_id="head.13.0") + llq().partition(cut)[0] + cut))
    assert (result.status, result.counts["records"]) == (0, 1)
    assert "half-written" in result.messages


def test_half_a_list_of_nodes_sets_no_capacity(file):
    for text in (llstatus().rpartition("6\nMemory")[0], export("nodes").stdout[:-40]):
        assert "half-written" in load(file(text)).messages
    assert "incomplete" in load(file(export("nodes").stdout.splitlines()[0])).messages
    assert (LLNode.objects.get().cpus, Capacity.objects.count()) == (16, 0)


def test_the_short_listing_is_refused(file):
    result = load(file("Id  Owner  Submitted   ST PRI Class\nhead.12.0   user1  3/2 09:00 R  50 a n1\n"))
    assert result.status == 1
    assert "llq -l" in result.messages


def test_an_empty_queue_is_no_fault(file):
    texts = ("llq: There is currently no job status to report.\n", export("jobs", LL_EMPTY="1").stdout)
    result = load(*map(file, texts))
    assert (result.status, result.counts["records"]) == (0, 0)
