"""What is warned of, refused and traced where allocations have patterns, factors or priorities."""

import pytest

from accounting.billing.tracing import traced_runs
from accounting.models import Allocation, GroupRename, StatementLine
from tests.billing.centre import allocate, close, funded, ran, refusals, setrate, used
from tests.billing.issued import must, run
from tests.storage.support import picture
from tests.support.databases import built_once

pytestmark = pytest.mark.django_db


@pytest.fixture
@built_once
def labs(file):
    """Each uses 10.00 on each of January 5 to 8."""
    ran(file, *(used(f"01-0{day}", 10, group) for day in "5678" for group in ("lab-a", "lab-b")))
    funded(file, "lab-a,A", "lab-b,A"), setrate("core", 1)


def attempt(*options):
    status, _, error = run("allocate", "--amount=50", "--from=2026-01-01", *options)
    return status, error


def rename(client, old, new):
    return client.post("/api/v1/renames/", {"old_name": old, "new_name": new}, "application/json")


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        (["--matching=LAB-*"], "Letter case counts, so it misses lab-a"),
        (["--except=lab-a lab-b"], "Put a comma"),
        (["--matching=lab", "--unit=storage", "--amount=1TB"], "'lab' matches no group"),
        (["--matching=lab-a", "--except=l*"], "none gets this"),
    ],
)
def test_a_pattern_that_fits_nobody_is_warned_of(labs, options, warning):
    status, error = attempt("--every-group", *options)
    assert status == 0 and warning in error


def test_a_rename_that_would_move_an_allocation_is_refused(labs, admin_client):
    assert attempt("--every-group", "--matching=lab-*") == (0, "")
    refused = rename(admin_client, "lab-a", "ada")
    assert refused.status_code == 409 and "would lose allocation" in refused.text
    assert not GroupRename.objects.exists() and rename(admin_client, "lab-a", "lab-c").status_code == 201
    assert "has been renamed to 'lab-c'" in attempt("--every-group", "--except=lab-a", "--amount=7")[1]


def test_a_repeat_with_other_patterns_is_refused_if_a_group_would_get_both(labs, file):
    assert [attempt("--every-group", f"--matching={each}")[0] for each in ("*-a", "*-b")] == [0, 0]
    status, _, error = run("loadallocations", file("group,amount,from,matching\n*,50,2026-01-01,lab-*\n"))
    assert status and "as much again to lab-a" in error


def test_a_misspelt_file_system_is_refused_and_missing_pictures_hold_up_the_closing(labs):
    picture("2026-01-10", "flash", **{"lab-a": 1})
    status, error = attempt("lab-a", "--unit=storage-hours", "--factor=Flash=10")
    assert status and "If it stands for 'flash'" in error
    status, error = attempt("lab-a", "--unit=storage-hours", "--factor=ssd=10")
    assert status == 0 and "'ssd' has no pictures" in error
    assert "covers 2026-01-01 to 2026-01-09" in (found := refusals("01")) and "'ssd' has a factor" in found
    Allocation.objects.update(factors="flash=10"), picture("2026-01-01", "flash", **{"lab-a": 1})
    close("01")
    assert "TB-hours" in must("statements", "--period=2026-01")


def test_a_sheet_takes_other_spellings_and_an_empty_cell_clears_a_list(file):
    heading, row = "group,amount,from,unit,every,factor,except\n", "*,5,2026-01-01,TB-hours,half-yearly"
    for cells, expected in (("a=2,x*", ("a=2", "x*")), (",", ("", ""))):
        must("loadallocations", file(f"{heading}{row},{cells}\n"))
        stored = Allocation.objects.values_list("unit", "every", "factors", "excepting")
        assert list(stored) == [("storage-hours", "half-year", *expected)]


def test_a_credit_after_a_cost_centres_money_traces_to_the_runs_that_were_left(labs):
    allocate(40, "--cost-centre=A", "--priority=-1"), allocate(15, "lab-a"), close("01")
    credit = StatementLine.objects.get(allocation_id=Allocation.objects.get(group="lab-a").pk)
    assert [(each.started_at.day, each.amount) for each in traced_runs(credit)] == [(7, -10), (8, -5)]
