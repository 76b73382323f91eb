"""Slurm's own messages among the lines of a dump."""

import pytest

from accounting.models import Run
from tests.imports.support import JOB, load, sacct, total

pytestmark = pytest.mark.django_db
ERROR = "sacct: error: slurmdbd: Connection reset by peer"
DUMP = sacct({"JobName": "x"})
NAMED = JOB | {"JobName": "x"}
IN_COLUMNS = "".join(
    " ".join(cell.rjust(20) for cell in row) + " \n"
    for row in [NAMED, ["-" * 20] * len(NAMED), NAMED.values()]
)


@pytest.mark.parametrize(
    "dump",
    [f"{DUMP}{ERROR}\n", f"{DUMP}{ERROR}", f"{ERROR}\n{DUMP}", f"{IN_COLUMNS}{ERROR}\n"],
    ids=["last", "no newline", "first", "columns"],
)
def test_an_error_says_that_the_dump_is_cut_short(file, dump):
    result = load(file(dump))

    assert result.status == 3 and "probably cut short" in result.messages
    assert (Run.objects.get().name, total()) == ("x", 3600)


def test_an_error_inside_a_record_is_a_warning(file):
    result = load(file(sacct({"JobName": f"x{ERROR}"})))

    assert "Line 2 holds an error from Slurm, so the dump is probably cut short" in result.messages
    assert total() == 3600


def test_a_remark_on_the_configuration_is_passed_over(file):
    result = load(file(f"{DUMP}sacct: error: Ignoring ControlMachine since SlurmctldHost is set.\n"))

    assert (result.status, Run.objects.get().name) == (0, "x")
