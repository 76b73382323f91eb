"""Months that 0.2.0 billed under rules that have since been corrected."""

import gzip
import json
import shutil

import pytest

from tests.billing.centre import lines, totals
from tests.imports.support import sacct
from tests.releases.faulty_prices import BILLED, DATABASE, SETTINGS, job
from tests.support.site import Site

pytestmark = pytest.mark.full
CLOSE = ["closeperiod", "2026-02", "--json"]


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """The site after its upgrade, with a late job that costs 1.00."""
    site = Site(tmp_path_factory.mktemp("upgraded"), **SETTINGS)
    (site.folder / "data").mkdir()
    (site.folder / "data/hpcreport.sqlite3").write_bytes(gzip.decompress(DATABASE.read_bytes()))
    (site.folder / "late.txt").write_text(sacct(job(6, "01-20", 100, "gpu")))
    site.run_all(["reconcile"], ["loadaccounting", "late.txt"])
    return site


@pytest.fixture
def site(upgraded, tmp_path):
    shutil.copytree(upgraded.folder / "data", tmp_path / "data")
    return Site(tmp_path, **SETTINGS)


def test_finance_sees_the_changes_first_and_can_accept_them(site):
    refused = json.loads(site.run(*CLOSE, status=1).stdout)
    assert len(refused["refusals"]) == 1 and "hpcreport repricing" in refused["refusals"][0]
    issued, shown, _, closed, _ = site.run_all(
        ["statements", "--period=2026", "--format=json"],
        ["repricing"],
        ["repricing", "--accept"],
        CLOSE,
        ["reconcile"],
    )
    assert totals(json.loads(issued)) == BILLED
    assert [row.split()[1:4] for row in shown.splitlines() if row.startswith("2026")] == [
        ["idle", "idle", "-50.00"],
        ["tier", "tier", "-100.00"],
    ]
    # The GPU with no rate, and the class that pays too little, keep their amounts.
    assert lines(closed := json.loads(closed), "amount", "cause") == {
        "gpu": [("1.00", "late_jobs")],
        "idle": [("-50.00", "corrected_rule")],
        "tier": [("-100.00", "corrected_rule")],
    }
    assert sum("keeps the amount" in each for each in closed["warnings"]) == 2


def test_they_can_be_declined_once_apart_from_all_others(site):
    (site.folder / "new.txt").write_text(sacct(job(7, "03-05", 15_000, "tier")))
    _, february, _, march, _ = site.run_all(
        ["repricing", "--decline"],
        CLOSE,
        ["loadaccounting", "new.txt"],
        ["closeperiod", "2026-03", "--json"],
        ["reconcile"],
    )
    assert (totals(json.loads(february)), totals(json.loads(march))) == ({"gpu": "1.00"}, {"tier": "50.00"})
    assert "keeps the amount" not in march


def test_the_upgrade_fixes_the_fiscal_year(site):
    del site.settings["FISCAL_YEAR_FIRST_MONTH"]
    assert "2026-01-31,2026,7," in site.run("statements", "--period=FY2026", "--format=journal").stdout
