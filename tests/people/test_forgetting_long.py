"""A synthetic person whose login, `long`, is also the name of a queue."""

import re
import threading
from datetime import UTC, datetime

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.core import mail
from django.db import connection
from django.db.models import QuerySet

from accounting.billing.reconciling import disagreements
from accounting.imports import sightings
from accounting.imports.pseudonyms import renamed_by_mistake
from accounting.models import (
    CostCentre,
    FullName,
    Funding,
    Import,
    ManualEntry,
    Owner,
    Rate,
    RejectedLine,
    Run,
    ScheduledReport,
    Sighting,
    StatementLine,
)
from accounting.reporting.scheduled import send_now
from scheduler.models import SlurmJob, SlurmStep
from scheduler.personal import PERSONAL, Personal
from scheduler.registry import SCHEDULERS
from scheduler.tables import Kind
from tests.billing.issued import must, run
from tests.billing.support import billed, close, fund, job, rate
from tests.imports.support import ge_line, load, sacct, usage
from tests.scheduler.loadleveler.support import llq
from tests.scheduler.pbs_and_lsf.support import lsf, pbs

pytestmark = [pytest.mark.django_db, pytest.mark.full]
DAY = "2026-03-02T00:00"
NAMES = "login,name,email\nlong,Ada Long,ada.l@example.org\n"


def own(number=1, **more):
    return job(number, DAY, 2, **{"User": "long", "UID": 54321, "Partition": "long"} | more)


def other(number=2, **more):
    return job(number, DAY, 3, **{"User": "bob", "UID": 7, "Partition": "long"} | more)


def forget(*options):
    return must("forgetperson", "long", *options).split()[-1].rstrip(".")


def holding(pattern):
    """Return the models that have such text anywhere."""
    stored = {
        model.__name__: list(QuerySet(model).values_list())
        for model in apps.get_models()
        if model._meta.managed and model.__name__ not in ("Import", "Pseudonym", "UsageStamp", "Permission")
    }
    stored["Sighting"] = [sightings.unpack(each.packed).rows() for each in Sighting.objects.all()]
    return {name for name, rows in stored.items() if re.search(pattern, str(rows), re.IGNORECASE)}


@pytest.mark.both
def test_the_queue_keeps_its_name_and_its_rates(file):
    load(file(sacct(own(QOS="long"), other(JobName="long run", NodeList="long"))))
    rate(1), rate(2, queue="long"), fund("geo", {"a": 100})
    centre = CostCentre.objects.get()
    Funding.objects.create(group="geo", user="long", cost_centre=centre, first_date="2026-01-01")
    ManualEntry.objects.create(cost_centre=centre, entry_date="2026-03-05", amount=1, reason="A long outage")
    close("2026-03")
    out = must("forgetperson", "long")
    pseudonym = out.split()[-1].rstrip(".")
    assert usage("user", "queue") == {(pseudonym, "long"): 7200, ("bob", "long"): 10800}
    assert Run.objects.values_list("name", "hosts").get(job_id="2") == ("long run", "long")
    assert set(StatementLine.objects.values_list("description", "part")) == {
        ("core-hour (queue long)", f"user {pseudonym}"),
        ("core-hour (queue long)", ""),
        ("A long outage", ""),
    }
    assert re.search(r"1 Slurm jobs, in name: id \d+\n", out) and "credits, in reason" in out

    rate(5, "2026-04-01", queue="long")
    load(file(sacct(job(3, "2026-04-02T00:00", 1, User="long", Partition="long"))))
    must("loadfunding", file("group,user,cost_centre,share,from\ngeo,long,b,100,2026-04-01\n"))
    close("2026-04")
    assert (billed("code", month="2026-04"), disagreements()) == ({"b": "5.00"}, [])


@pytest.mark.parametrize(
    "record",
    [
        lambda user, n, text: sacct(
            job(n, DAY, 1, User=user, Partition="long", JobName=text, WorkDir=f"/x/{text}", Comment=text),
            job(f"{n}.0", DAY, 1, User="", JobName=text),
        ),
        lambda user, n, text: ge_line(n, owner=user, queue="long", name=text, category=f"-u {user} -q long"),
        lambda user, n, text: pbs("E", n, user=user, queue="long", jobname=text),
        lambda user, n, text: lsf(n, user=user, queue="long", name=text),
        lambda user, n, text: llq(
            job_step_id=f"h.{n}.0", owner=user, job_name=text, cmd=text, **{"class": "long"}
        ),
    ],
    ids=["slurm", "gridengine", "pbs", "lsf", "loadleveler"],
)
def test_their_free_text_is_cleared_whole_now_and_in_later_loads(file, record):
    def load_jobs(*jobs):
        joined = file("".join(record(*each) for each in jobs))
        assert load(joined, "--cluster=c", "--observed-at=2026-03-02T12:00").status == 0

    load_jobs(("long", 1, "LONG_run3"), ("bob", 2, "kept")), load_jobs(("long", 1, "secret_thesis"))
    before = usage("queue")
    pseudonym = forget()
    assert (holding("run3|secret|-u long"), usage("queue")) == (set(), before)
    load_jobs(("long", 1, "secret_again"), ("long", 3, "secret_new"))
    assert holding("run3|secret|-u long") == set()
    assert sorted(Run.objects.values_list("owner__user", "owner__queue", "name")) == [
        ("bob", "long", "kept"),
        *[(pseudonym, "long", "")] * 2,
    ]


def test_records_that_have_only_their_uid_or_their_jobs_id(file):
    step = job("1.0", DAY, 1, JobName="secret")
    load(file(sacct(own(), other())))
    load(file(sacct(own(3), without=["User"])))
    pseudonym = forget()
    load(file(sacct(own(4), without=["User"])))
    load(file(sacct(own(JobName="secret"), without=["User", "UID"])))
    load(file(sacct(step, step | {"JobID": "2.0", "JobName": "kept"}, without=["User"])))
    assert (usage("user"), holding(r"\b54321\b|secret")) == ({pseudonym: 3 * 7200, "bob": 10800}, set())
    assert (SlurmStep.objects.get(job_id=2).name, SlurmJob.objects.get(job_id=2).user_id) == ("kept", 7)
    assert disagreements() == []
    load(file(sacct(job(9, "2026-03-09T00:00", 1, UID=54321), without=["User"])), "--cluster=another")
    assert "54321" in usage("user")


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("Adá Long", ["Long, Adá", "AdaLong", "ada_long", "ADA.L@Example.ORG"]),
        ("Sukarno", ["Sukarno", "SUKARNO"]),
        ("李明", ["李明"]),
    ],
)
def test_their_name_goes_from_the_text_of_others_and_does_not_come_back(file, name, texts):
    texts = [*texts, "/home/long"]
    names = file(NAMES.replace("Ada Long", name) + f"geo,{name} lab,ADA.L@example.org\n")

    def load_all(first):
        load(file(sacct(own(), *(other(n, JobName=f"for {text}.") for n, text in enumerate(texts, first)))))
        return run("loadnames", names)[2]

    load_all(10)
    pseudonym = forget()
    assert "has been forgotten" in load_all(20)
    assert "has been forgotten" in run("loadnames", file("bob,Bob,B\nLONG,Ada,Long\n"))[2]
    expected = {f"for {pseudonym}.", f"for /home/{pseudonym}."}
    assert set(Run.objects.filter(owner__user="bob").values_list("name", flat=True)) == expected
    assert list(FullName.objects.values_list("name", "email")) == [("Bob B", ""), (f"{pseudonym} lab", "")]
    assert holding(f"{name}|ada") == set()


def test_a_namesake_keeps_their_name(file, admin_client):
    load(file(sacct(own(), other(), other(3, User="Long"))))
    must("loadnames", file(f"{NAMES}bob,Ada Long,\nLong,Lee Long,\n"))
    assert "names, in name" in must("forgetperson", "long")
    assert sorted(FullName.objects.values_list("name", flat=True)) == ["Ada Long", "Lee Long"]
    assert "Long" in usage("user")
    assert (
        "forgotten"
        in admin_client.post("/api/v1/names/", {"login": "long", "name": "A"}, "application/json").text
    )


def test_a_group_and_text_of_others_change_only_when_staff_say_so(file):
    load(file(sacct(own(Account="long"), other(Account="long", JobName="LONG_data"))))
    fund("long", {"a": 100})
    assert "owners, in account" in must("forgetperson", "long")
    load(file(sacct(own(3, Account="long"))))
    assert usage("group") == {"long": 25200}
    pseudonym = forget("--also=group", "--also=text")
    load(file(sacct(other(4, Account="long", JobName="long_data"))))
    assert (usage("group", "queue"), Funding.objects.get().group) == ({(pseudonym, "long"): 36000}, pseudonym)
    assert set(Run.objects.values_list("name", flat=True)) == {"", f"{pseudonym}_data"}


def test_a_rejected_line_of_theirs_is_masked(file):
    def load_bad(number):
        row = own(number, Partition="short", JobName="secret_LONG", NCPUS="many")
        load(file(sacct(row, own(number + 1, Partition="short"))))

    load_bad(1), forget(), load_bad(3)
    assert (RejectedLine.objects.count(), holding(r"secret|long|\b54321\b")) == (2, set())
    assert "|2026-03-02T00:00:00|" in RejectedLine.objects.first().text


def test_a_report_to_them_and_others_still_goes_to_the_others(file, admin_user, settings):
    settings.DEFAULT_FROM_EMAIL = "hpc@example.org"
    load(file(sacct(own()))), must("loadnames", file(NAMES))
    theirs = User.objects.create_user("long")
    for name, owner, recipients in (
        ("both", admin_user, "Ada.L@example.org, bob@example.org"),
        ("only", admin_user, "ada.l@example.org"),
        ("theirs", theirs, "bob@example.org"),
    ):
        ScheduledReport.objects.create(
            name=name, owner=owner, recipients=recipients, view="user=long&queue=long"
        )
    out = must("forgetperson", "long")
    report = ScheduledReport.objects.get(name="both")
    send_now(report=report, now=datetime(2026, 4, 10, tzinfo=UTC))
    assert [each.to for each in mail.outbox] == [["bob@example.org"]]
    assert report.view == f"user={out.split()[-1].rstrip('.')}&queue=long"
    assert ScheduledReport.objects.get(enabled=True) == report
    assert "'only' has no other recipient" in out and "'theirs' showed what they could see" in out


def test_each_column_of_free_text_is_cleared_or_known_to_name_nobody():
    kept = """exec_host exec_vnode req_select req_nodes hosts task_hosts res_req effective_res_req
        src_cluster dst_cluster array_task_str state_reason nodes sched_nodes exc_nodes
        tres_alloc_str tres_req_str gres_alloc gres_req flags features dependency licenses network
        tres_usage_in_tot tres_usage_in_ave tres_usage_in_max ge_job_class large_page requirements
        preferences notification"""
    undecided = {
        name
        for table in (table for scheduler in SCHEDULERS for table in scheduler.tables)
        for name, kind in table.columns.items()
        if kind is Kind.TEXT and name not in PERSONAL.get(table.model, Personal()).columns
    }
    assert undecided == set(kept.split())


def forgotten_by_an_earlier_release(file):
    """Store what 0.2.0 left: one pseudonym for the user and the queue, and a digest of only the login."""
    person = apps.get_model("accounting", "Pseudonym").new("long")
    name, person.marks, person.has_group = person.name, None, True
    person.save()
    load(file(sacct(own(User=name, Partition=name, JobName="secret"), other(Partition=name, NodeList=name))))
    return name


def test_forgetting_again_gives_the_queue_its_name_back(file, admin_user):
    pseudonym = forgotten_by_an_earlier_release(file)
    rate(1), rate(2, queue=pseudonym), rate(4, queue="long"), fund("geo", {"a": 100})
    ScheduledReport.objects.create(
        owner=admin_user, recipients=f"{pseudonym}, b@example.org", view=f"queue={pseudonym}"
    )
    close("2026-03", force=True)
    assert f"became {pseudonym}" in "".join(renamed_by_mistake())
    load(file(sacct(job(3, "2026-04-02T00:00", 1, User="bob", Partition="long"))))

    assert (forget(), forget()) == (pseudonym, pseudonym)
    assert list(renamed_by_mistake()) == []
    assert usage("user", "queue") == {(pseudonym, "long"): 7200, ("bob", "long"): 14400}
    assert (Owner.objects.count(), Rate.objects.get(queue="long").price, disagreements()) == (2, 4, [])
    assert SlurmJob.objects.values_list("partition", "nodes").get(job_id=2) == ("long", "long")
    assert ScheduledReport.objects.values_list("recipients", "view").get() == ("b@example.org", "queue=long")
    assert (holding(r"secret|\b54321\b"), billed("description")) == (
        set(),
        {"core-hour (queue long)": "10.00"},
    )
    must("correct", "--reason=The queue's rate")
    assert (billed("description"), disagreements()) == ({"core-hour (queue long)": "20.00"}, [])


@pytest.mark.mysql
@pytest.mark.django_db(transaction=True)
def test_the_first_import_of_a_new_cluster_during_the_forgetting(file, monkeypatch):
    load(file(sacct(own())))
    late = file(sacct(job(5, "2026-03-09T00:00", 1, User="long", JobName="secret")))

    def load_elsewhere():
        load(late, "--cluster=new")
        connection.close()

    def before_the_commit():
        if Import.objects.count() == 1:
            thread = threading.Thread(target=load_elsewhere)
            thread.start(), thread.join(60)

    monkeypatch.setattr("accounting.usage.sums.stamps.forget_all", before_the_commit)
    pseudonym = forget()
    assert (usage("user", "cluster"), holding("secret")) == (
        {(pseudonym, "default"): 7200, (pseudonym, "new"): 3600},
        set(),
    )
    assert forget() == pseudonym
