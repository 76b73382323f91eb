"""Tasks as a worker runs them. A broker in memory holds what they send."""

import io
import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest
from celery import current_app
from celery.exceptions import Retry
from django.core.files.base import ContentFile
from django.core.management import CommandError, call_command
from django.db import connection
from django.utils import timezone

from accounting import tasks
from accounting.common import locks, memo
from accounting.imports.options import ImportOptions
from accounting.imports.queueing import queue_import
from accounting.imports.rebuilding import finish_upgrade
from accounting.imports.sources.dispatching import start_due
from accounting.models import Import, Pseudonym, Run, Source, SumsFormat, Weight
from accounting.usage.sums.formulas import outdated_clusters
from scheduler.models import Cluster
from tests.imports.support import ge_line, load, sacct


class Broker:
    def take(self, queue="celery"):
        """Empty the queue, and return the name, arguments and headers of each task."""
        taken = []
        with current_app.connection_for_write() as broker, broker.SimpleQueue(queue, no_ack=True) as held:
            while held.qsize():
                message = held.get_nowait()
                taken.append((message.headers["task"], *message.payload[:2], message.headers))
        return taken

    def work(self, taken=None, queue="celery"):
        """Run what the queue holds now, or else these tasks."""
        for name, args, kwargs, headers in self.take(queue) if taken is None else taken:
            task, own = current_app.tasks[name], {"waited": headers.get("waited", 0)}
            route = {"exchange": "", "routing_key": queue}
            task.push_request(
                args=args, kwargs=kwargs, called_directly=False, headers=own, delivery_info=route
            )
            try:
                task(*args, **kwargs)
            except Retry:
                pass
            finally:
                task.pop_request()


@pytest.fixture
def broker(settings, transactional_db):
    settings.CELERY_TASK_ALWAYS_EAGER = False
    # Emptying the tables after a test also takes this row.
    finish_upgrade()
    yield (broker := Broker())
    for queue in ("celery", "north"):
        broker.take(queue)


@contextmanager
def held_elsewhere(lock):
    held, done = threading.Event(), threading.Event()

    def hold():
        with lock():
            held.set()
            # A task that waits gets its lock in the end, and the test fails on what it then did.
            done.wait(60)
        connection.close()

    (thread := threading.Thread(target=hold)).start()
    held.wait()
    try:
        yield
    finally:
        done.set()
        thread.join()


def busy(cluster):
    return held_elsewhere(lambda: locks.cluster_lock(cluster))


def upload(number, cluster=""):
    file = ContentFile(ge_line(number).encode(), name="upload")
    return queue_import(file=file, options=ImportOptions(cluster=cluster), user=None)


@pytest.fixture
def add_source(settings, tmp_path, file):
    settings.SOURCE_FOLDERS = [str(tmp_path)]

    def add(name, number, **fields):
        cluster = Cluster.objects.create(name=name)
        return Source.objects.create(
            name=name, cluster=cluster, kind="files", path=file(ge_line(number)), **fields
        )

    return add


@pytest.mark.both
def test_uploads_keep_their_order_and_only_the_first_comes_back(broker):
    entries = [upload(1, "orion"), upload(2, "orion"), upload(3), upload(4, "orion")]
    with busy("orion"):
        broker.work(broker.take()[::-1])
        tasks.queue_lost_imports.delay()
        # More often than an upload may fail.
        for _ in range(22):
            broker.work()
        (waiting,) = broker.take()
    assert (waiting[1], Run.objects.count()) == ([entries[0].pk], 0)
    broker.work([waiting])
    for _ in entries:
        broker.work()
    found = Import.objects.order_by("turn").values_list("pk", "status", "deliveries")
    assert list(found) == [(entry.pk, "finished", 1) for entry in entries]


@pytest.mark.mysql
def test_a_busy_cluster_holds_up_nothing_of_another(broker, add_source):
    add_source("orion", 1), add_source("vega", 2)
    call_command("collect", stdout=io.StringIO())
    Weight.objects.create(core=2, first_date="2026-01-01")
    Source.objects.update(due_at=None, succeeded_at=None)
    upload(3, "orion"), upload(4, "lyra"), tasks.start_due_sources.delay(), tasks.follow_weights.delay()
    with busy("orion"):
        broker.work(), broker.work()
        assert [each.name for each in outdated_clusters()] == ["orion"]
        assert [each.name for each in Source.objects.exclude(succeeded_at=None)] == ["vega"]
        assert sorted(Run.objects.values_list("job_id", flat=True)) == ["1", "2", "4"]
    broker.work()
    assert (list(outdated_clusters()), Run.objects.count()) == ([], 4)
    assert Source.objects.filter(succeeded_at__isnull=False, error="").count() == 2


def test_withdrawing_the_first_upload_lets_the_next_go(broker):
    first, _ = upload(1, "orion"), upload(2, "orion")
    with busy("orion"):
        broker.work(), broker.work()
    call_command("withdrawimport", first.pk, stdout=io.StringIO())
    broker.work(), broker.work()
    assert list(Run.objects.values_list("job_id", flat=True)) == ["2"]


def test_on_sqlite_each_task_that_writes_gives_way_to_an_import(broker, add_source):
    source = add_source("orion", 1)
    given = {tasks.collect_source: [source.pk], tasks.deliver_statement: [1, 0], tasks.tell_of_request: [1]}
    periodic = "prune_plans send_review_mails send_budget_alerts send_scheduled_reports follow_weights upkeep"
    given |= {getattr(tasks, name): [] for name in (*periodic.split(), "update_slurm_limits")}
    for task, arguments in given.items():
        task.delay(*arguments)
    with busy("orion"):
        broker.work()
        assert [name for name, *_ in broker.take()] == [task.name for task in given]
        # A source is left to the next tick, so its tasks don't add up.
        tasks.collect_source.delay(source.pk)
        for _ in range(30):
            broker.work()
        assert broker.take() == []
    source.refresh_from_db()
    assert (source.failures, source.is_due(timezone.now())) == (0, True)


@pytest.mark.both
def test_limits_and_upgrades_give_way_too(broker, file, settings, tmp_path):
    load(file(sacct({"JobID": 1})), "--cluster", "orion")
    settings.GATE_DIR, work = tmp_path, f"limits-{Cluster.objects.get().pk}"
    tasks.update_slurm_limits.delay()
    with held_elsewhere(lambda: locks.passing_lock(work)):
        broker.work()
    assert len(broker.take()) == 1

    SumsFormat.objects.all().delete()
    tasks.upkeep.delay()
    with busy("orion"):
        broker.work()
    assert not SumsFormat.objects.exists()
    broker.work()
    assert SumsFormat.objects.exists()


def test_a_queue_that_no_worker_takes_stays_short_and_says_so(broker, add_source, admin_client):
    source, now = add_source("orion", 1, queue="north"), timezone.now()
    for minutes in range(12):
        assert not Source.objects.get().failures
        start_due(now=now + timedelta(minutes=minutes))
    assert "No worker takes it from the queue north" in admin_client.get("/admin/").text
    (waiting,) = broker.take("north")
    assert broker.take() == []

    Source.objects.update(queue="south")
    broker.work([waiting], "north")
    assert not Run.objects.exists()
    Source.objects.update(queue="north")
    broker.work([waiting], "north")
    source.refresh_from_db()
    assert (Run.objects.count(), source.failures, source.queued_at) == (1, 0, None)


def test_the_command_takes_only_the_queues_that_it_is_given(db, add_source):
    def collect(*arguments):
        call_command("collect", *arguments, stdout=(said := io.StringIO()), stderr=said)
        return said.getvalue()

    add_source("orion", 1, queue="north"), add_source("vega", 2)
    assert collect() == collect("--all") == "vega: collected\n"
    # Without a broker, beat would run the source itself.
    start_due(now=timezone.now())
    with pytest.raises(CommandError, match="add --queues north"):
        collect("orion")
    assert collect("--queues=nroth") == "No source is in the queue nroth.\n"
    assert Run.objects.count() == 1
    assert collect("--queues=north") == collect("orion", "--queues=celery,north") == "orion: collected\n"


@pytest.mark.parametrize("queue", ["north", "a,b", "North pole", "unacked"])
def test_the_admin_takes_one_plain_name_for_a_queue(admin_client, add_source, queue):
    source = add_source("orion", 1)
    given = {"name": "orion", "path": source.path, "enabled": "on", "queue": queue}
    admin_client.post(f"/admin/accounting/source/{source.pk}/change/", given)
    assert Source.objects.get().queue == (queue if queue == "north" else "")


def test_a_worker_drops_its_results_once_a_name_is_forgotten_on_another_machine(broker):
    def kept_after_a_task(name):
        tasks.queue_lost_imports.delay(), broker.work()
        return memo.remember_one("report", lambda: name, keep_if=lambda: True)

    assert kept_after_a_task("ada") == kept_after_a_task("someone else") == "ada"
    Pseudonym.new("ada").save()
    assert kept_after_a_task("someone else") == "someone else"
