import json
import shutil
import threading
import time
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from django.core.management import call_command
from django.db import connection

from accounting.imports.sources import models
from accounting.models import Capacity, DailyUsage, Import
from scheduler.models import Cluster
from tests.imports.sources.support import run
from tests.support.processes import ROOT

SAMPLES = ROOT / "tests/samples"
MIDNIGHT = datetime(2026, 2, 28, 23, tzinfo=UTC)  # 1 March in Berlin
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


class Sacct:
    """Answers with no jobs, unless a file beside it says otherwise."""

    def __init__(self, program):
        self.path = program(
            "sacct",
            "open(__file__ + '.calls', 'a').write(' '.join(sys.argv) + '\\n')\n"
            "if os.path.exists(__file__ + '.down'): sys.exit('sacct: error: Connection refused')\n"
            "print(sys.argv[sys.argv.index('-o') + 1].replace(',', sys.argv[5].partition('=')[2]))",
        )

    def windows(self):
        """Return the windows of time that were asked for since the last look."""
        log = self.path.with_suffix(".calls")
        calls = [line.split() for line in log.read_text().splitlines()]
        log.write_text("")
        return [
            tuple(datetime.fromisoformat(call[call.index(flag) + 1] + "Z") for flag in ("-S", "-E"))
            for call in calls
        ]


@pytest.fixture
def sacct(program):
    return Sacct(program)


@pytest.fixture
def polled(source):
    return source("sacct", first_date=date(2026, 3, 1))


def test_it_catches_up_in_bounded_overlapping_steps(sacct, polled, monkeypatch):
    monkeypatch.setattr("accounting.imports.sources.polling.MOST_STEPS", 2)
    now = MIDNIGHT + 2 * DAY + 5 * HOUR

    assert (run(polled, now, force=False), polled.reported_until) == ("still catching up", MIDNIGHT + 2 * DAY)
    assert models.sources_behind(moment=now) == [polled]
    assert (run(polled, now, force=False), polled.reported_until) == ("collected", now)
    assert run(polled, now, force=False) == "not due"
    assert models.sources_behind(moment=now) == []
    assert sacct.windows() == [
        (MIDNIGHT, MIDNIGHT + DAY),
        (MIDNIGHT + DAY - HOUR, MIDNIGHT + 2 * DAY),
        (MIDNIGHT + 2 * DAY - HOUR, now),
    ]


def test_the_last_week_is_swept_once_a_day(sacct, source):
    now = MIDNIGHT + 20 * DAY
    polled = source("sacct", first_date=date(2026, 3, 1), reported_until=now - HOUR, swept_at=now - DAY)
    run(polled, now)
    assert sacct.windows()[1:] == [(now - days * DAY, now - (days - 1) * DAY) for days in range(7, 0, -1)]

    run(polled, now + HOUR)
    assert sacct.windows() == [(now - HOUR, now + HOUR)]


def test_a_failure_backs_off_and_does_not_advance(sacct, polled):
    now, waits = MIDNIGHT + HOUR, []
    run(polled, now)
    sacct.path.with_suffix(".down").touch()
    for _ in range(8):
        now = polled.due_at
        assert run(polled, now, force=False) == "failed"
        waits.append((polled.due_at - now).seconds // 60)

    assert waits == [1, 2, 4, 8, 16, 32, 60, 60]
    assert polled.reported_until == MIDNIGHT + HOUR
    assert "Connection refused" in polled.error

    sacct.path.with_suffix(".down").unlink()
    assert (run(polled, now), polled.failures, sacct.windows()[-1]) == ("collected", 0, (MIDNIGHT, now))


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("", "empty"),
        ("print('Usage: sacct')", "not recognised"),
        ("print('sacct: error: timed out', file=sys.stderr)", "may be incomplete"),
        ("while True: print('x' * 1000)", "larger than the limit"),
    ],
)
def test_an_unusable_answer_is_a_failure(program, polled, monkeypatch, code, cause):
    monkeypatch.setattr("accounting.imports.sources.output.MOST_BYTES", 10**6)
    program("sacct", code)

    assert (run(polled, MIDNIGHT + HOUR), polled.reported_until) == ("failed", None)
    assert cause in polled.error


HEADER = "print(sys.argv[sys.argv.index('-o') + 1].replace(',', sys.argv[5].partition('=')[2]))"
REMARKS = (
    "sacct: error: Ignoring ControlMachine since SlurmctldHost is set.\n"
    "sacct: error: TaskPlugin 1 specified more than once, latest value used\n"
    'sacct: error: The option "CacheGroups" is defunct, please remove it from slurm.conf.\n'
)


@pytest.mark.parametrize(
    ("said", "outcome"), [("", "collected"), ("sacct: error: slurmdbd: Connection reset by peer\n", "failed")]
)
def test_remarks_on_the_configuration_stop_nothing_and_hide_nothing(program, polled, said, outcome):
    program("sacct", f"sys.stderr.write({said + REMARKS * 20!r})\n{HEADER}")

    assert run(polled, MIDNIGHT + HOUR) == outcome
    assert said.removeprefix("sacct: ").strip() in polled.error


def test_a_window_that_is_always_too_wide_fails_in_the_end(program, polled):
    program("sacct", "sys.exit('sacct: error: Too wide of a date range in query')")

    assert (run(polled, MIDNIGHT + HOUR), polled.reported_until) == ("failed", None)
    assert "Too wide" in polled.error


def test_a_name_that_cannot_be_checked_reports_nothing_until_a_job_comes(sacct, source):
    misspelt = source("sacct", first_date=date(2026, 3, 1), cluster_name="oroin")

    assert run(misspelt, MIDNIGHT + HOUR) == "failed"
    assert "No job of the cluster oroin" in misspelt.error
    assert models.sources_behind(moment=MIDNIGHT) == [misspelt]


@pytest.mark.parametrize(("unseen", "swept"), [(HOUR, HOUR), (15 * DAY, DAY)])
def test_an_open_run_that_stops_appearing_is_asked_for_by_id(program, source, file, unseen, swept):
    now, start = MIDNIGHT + 40 * DAY, int(MIDNIGHT.timestamp())
    titles = "JobID|JobIDRaw|User|Account|State|Submit|Start|End|ElapsedRaw|NCPUS\n"
    job = f"7_2|9|alice|physics|{{}}|{start}|{start}|{{}}|{{}}|4\n"
    polled = source("sacct", first_date=date(2026, 3, 20), reported_until=now - HOUR, swept_at=now - swept)
    phantom = job.format("RUNNING", "Unknown", int((40 * DAY - unseen).total_seconds()))
    call_command("loadaccounting", file(titles + phantom), "--cluster=orion")
    program(
        "sacct",
        f"text = {titles!r} + {job.format('COMPLETED', start + 3600, 3600)!r} * ('7_2' in sys.argv)\n"
        "print(text.replace('|', sys.argv[5].partition('=')[2]), end='')",
    )

    assert run(polled, now) == "collected"
    assert sum(DailyUsage.objects.values_list("core_seconds", flat=True)) == 4 * 3600


@pytest.mark.mysql
@pytest.mark.parametrize(("ending", "outcome"), [(HEADER, "collected"), ("sys.exit('refused')", "failed")])
def test_a_call_may_outlast_mysqls_wait_timeout(transactional_db, program, polled, ending, outcome):
    program("sacct", f"time.sleep(2)\n{ending}")
    with connection.cursor() as cursor:
        cursor.execute("SET SESSION wait_timeout = 1")

    assert run(polled, MIDNIGHT + HOUR) == outcome
    polled.refresh_from_db()
    assert ("refused" in polled.error) == (outcome == "failed")


@pytest.mark.mysql
def test_a_failure_is_recorded_though_the_connection_was_lost(transactional_db, sacct, polled, monkeypatch):
    def lose_the_connection(**arguments):
        with connection.cursor() as cursor:
            cursor.execute("KILL CONNECTION_ID()")

    monkeypatch.setattr("accounting.imports.sources.programs.run", lose_the_connection)

    assert run(polled, MIDNIGHT + HOUR) == "failed"
    polled.refresh_from_db()
    assert (polled.failures, polled.error.startswith("OperationalError")) == (1, True)


def test_a_collected_dump_gets_no_warning_of_missing_duplicates(program, polled):
    dump = SAMPLES / "slurm/late/sacct-narrow-no-D.txt"
    program(
        "sacct",
        f"sys.stdout.buffer.write(open({str(dump)!r}, 'rb').read().replace(b'|', sys.argv[5][12:].encode()))",
    )

    assert run(polled, MIDNIGHT + HOUR) == "collected"
    assert Import.objects.get().new
    assert "-D" not in str(Import.objects.get().warnings)


def test_the_time_limit_ends_the_programs_children_too(program, source, settings):
    settings.SOURCE_SECONDS = 1
    path = program(
        "qhost", "if not os.fork(): open(__file__ + '.pid', 'w').write(str(os.getpid()))\ntime.sleep(60)"
    )
    hosts = source("qhost")

    assert run(hosts) == "failed"
    assert "HPCREPORT_SOURCE_SECONDS" in hosts.error
    status = Path("/proc", path.with_suffix(".pid").read_text(), "status")
    for _ in range(100):
        try:
            if "zombie" in status.read_text():
                return
        except OSError:
            return
        time.sleep(0.05)
    pytest.fail("The child is still running.")


def test_a_program_gets_only_its_own_variables(program, source, monkeypatch):
    monkeypatch.setenv("HPCREPORT_SECRET_KEY", "secret")
    monkeypatch.setenv("SGE_ROOT", "/opt/sge")
    sample = SAMPLES / "gridengine/qhost.xml"
    path = program(
        "qhost",
        "import json; json.dump([sys.argv[1:], dict(os.environ)], open(__file__ + '.seen', 'w'))\n"
        f"print(open({str(sample)!r}).read())",
    )

    assert run(source("qhost")) == "collected"
    arguments, environment = json.loads(path.with_suffix(".seen").read_text())
    assert (arguments, environment["SGE_ROOT"]) == (["-xml"], "/opt/sge")
    assert not [name for name in environment if name.startswith(("HPCREPORT", "DJANGO"))]
    assert Capacity.objects.exists()


@pytest.mark.parametrize("kind", ["ll-export-jobs", "ll-export-nodes"])
def test_the_loadleveler_exporter_is_run_by_real_perl(source, settings, monkeypatch, kind):
    settings.SOURCE_PROGRAMS = [shutil.which("perl")]
    monkeypatch.setenv("PERL5LIB", str(ROOT / "tests/scheduler/loadleveler/standin"))
    exported = source(kind)

    assert (run(exported), exported.error) == ("collected", "")
    assert (exported.last_import.new > 0, exported.last_import.rejected) == (True, 0)


@pytest.mark.parametrize("wanted", [False, True])
def test_the_exporter_is_asked_for_environments_only_if_the_cluster_keeps_them(program, source, wanted):
    path = program("perl", "open(__file__ + '.seen', 'w').write(sys.argv[-1])")
    exported = source("ll-export-jobs")
    Cluster.objects.update(keep_environment=wanted)

    assert run(exported) == "collected"
    assert path.with_suffix(".seen").read_text() == ("--env" if wanted else "jobs")


def test_an_empty_loadleveler_queue_is_no_failure(program, source):
    program("llq", "print('llq: There is currently no job status to report.')")

    assert (run(source("llq")), Import.objects.count()) == ("collected", 0)


@pytest.mark.parametrize("fields", [{"program": "/elsewhere/sacct"}, {"cluster_name": "--help"}])
def test_what_the_form_would_refuse_is_not_run(sacct, source, fields):
    assert run(source("sacct", **fields)) == "failed"
    assert not sacct.path.with_suffix(".calls").exists()


def test_a_source_never_runs_twice_at_once(transactional_db, program, source):
    path = program(
        "llq", "open(__file__ + '.on', 'w')\nwhile os.path.exists(__file__ + '.on'): time.sleep(0.02)"
    )
    queue, outcomes = source("llq"), []

    def first():
        outcomes.append(run(queue))
        connection.close()

    thread = threading.Thread(target=first)
    thread.start()
    while thread.is_alive() and not path.with_suffix(".on").exists():
        time.sleep(0.02)
    outcomes.append(run(queue))
    path.with_suffix(".on").unlink()
    thread.join()

    assert outcomes == ["already running", "collected"]
