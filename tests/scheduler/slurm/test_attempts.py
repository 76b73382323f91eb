"""A job that several dumps each show a part of."""

import pytest

from accounting.imports.withdrawing import withdraw
from accounting.models import Import, Run
from tests.imports.support import DAY, MARCH_1, SLURM, load, piece, sacct, total, usage

pytestmark = pytest.mark.django_db
HOUR = 3600
JANUARY, FEBRUARY, FIRST, SECOND = (
    SLURM / f"synthetic/{name}.txt"
    for name in ("truncated-january", "truncated-february", "requeued-first-dump", "requeued-second-dump")
)
RUNNING = {"State": "RUNNING", "End": "Unknown"}


def attempt(submit, hours, **changes):
    start = MARCH_1 + int(submit * HOUR)
    times = {"Submit": start, "Start": start, "End": start + hours * HOUR, "ElapsedRaw": hours * HOUR}
    return sacct(times | changes, without=["Elapsed"])


@pytest.mark.parametrize("paths", [(JANUARY, FEBRUARY), (FEBRUARY, JANUARY)])
def test_a_running_piece_joins_a_finished_one(file, paths):
    for path in (*paths, *(file(path.read_text() + "\n") for path in paths)):
        assert load(path).status == 0

    assert total() == 482 * HOUR
    assert list(Run.objects.values_list("outcome", flat=True)) == ["completed"] * 2


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2, 1)])
def test_running_pieces_join_though_their_suspension_is_not_printed(file, order):
    pieces = [piece(0, elapsed=DAY - HOUR), piece(1), piece(2, "TIMEOUT")]
    for count, index in enumerate(order):
        assert load(file(pieces[index] + "\n" * count)).status == 0

    assert usage("outcome") == {"timeout": 3 * DAY - HOUR}


@pytest.mark.parametrize("order", [(0, 2), (2, 0)])
def test_a_gap_beside_a_running_piece_is_refused(file, order):
    first, second = (load(file(piece(day))) for day in order)

    assert (first.status, second.status, total()) == (0, 1, DAY)
    assert "the pieces don't meet" in second.messages


@pytest.mark.parametrize("paths", [(FIRST, SECOND), (SECOND, FIRST)])
def test_an_open_attempt_ends_where_the_next_was_submitted(paths):
    load(*paths)
    assert usage("outcome") == {"requeued": 100 * HOUR, "completed": 100 * HOUR}

    withdraw(entry=Import.objects.get(file_name=SECOND))
    assert usage("outcome") == {"running": 20 * HOUR}


def test_each_attempt_of_a_task_ends_at_the_next(file):
    paths = [file(attempt(at, 1, JobID="7_3", **RUNNING)) for at in (0, 5, 8)]
    load(*paths)
    assert usage("outcome") == {"requeued": 8 * HOUR, "running": HOUR}

    withdraw(entry=Import.objects.get(file_name=paths[2]))
    assert usage("outcome") == {"requeued": 5 * HOUR, "running": HOUR}


def test_the_true_end_replaces_the_next_submission(file):
    load(file(attempt(0, 1, **RUNNING)), file(attempt(5, 0, State="PENDING", Start="Unknown", End="Unknown")))
    assert usage("outcome") == {"requeued": 5 * HOUR}

    load(file(attempt(0, 4, State="NODE_FAIL")))
    assert usage("outcome") == {"node_failure": 4 * HOUR}


def test_a_resize_is_no_requeue(file):
    resized = attempt(5, 2, Start=MARCH_1, ElapsedRaw=7 * HOUR)
    load(file(attempt(0, 1, NCPUS=4, **RUNNING)), file(resized))

    assert usage("outcome") == {"completed": (4 * 5 + 2) * HOUR}


@pytest.mark.parametrize("other", [attempt(5, 1, User="user2"), attempt(90 * 24, 1)])
def test_an_id_that_has_come_round_ends_nothing(file, other):
    load(file(attempt(0, 1, TimelimitRaw=600, **RUNNING)), file(other))

    assert usage("outcome") == {"running": HOUR, "completed": HOUR}
