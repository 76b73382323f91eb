"""Two real Slurms, with a `MaxQueryTimeRange` and an outdated line in slurm.conf. See `mishaps.py`."""

import pytest

from tests.support.processes import ROOT
from tests.system.slurm.mishaps import KINDS
from tests.system.slurm.sandbox import play_in_sandbox


@pytest.fixture(scope="module", params=["", str(ROOT / ".slurm")], ids=["installed", "newer"])
def played(request, tmp_path_factory, site_template):
    folder = tmp_path_factory.mktemp("mishaps")
    with site_template(folder) as site:
        site.settings |= {
            "SOURCE_PROGRAMS": f"{folder}/sacct,{folder}/sacctmgr",
            "SOURCE_FOLDERS": folder,
            "SOURCE_HOSTS": "127.0.0.1:6820",
        }
        return play_in_sandbox(
            "mishaps",
            site=site,
            folder=folder,
            SANDBOX_REST="1",
            SANDBOX_DBD_CONF="MaxQueryTimeRange=1-0",
            SANDBOX_SLURM=request.param,
        )


@pytest.mark.parametrize("kind", KINDS)
def test_a_repaired_runaway_job_loses_its_phantom_usage(played, kind):
    assert played["runaway"][kind]["error"] == ""
    assert played["runaway"][kind]["core_seconds"] > 4 * 20 * 86400 > played["core_seconds"] > 0
    assert played["repaired"][kind] == {"error": "", "core_seconds": played["core_seconds"], "behind": False}


def test_a_misspelt_cluster_is_named_and_holds_up_a_closing(played):
    errors = {result["error"] for result in played["misspelt"].values()}

    assert errors == {"The scheduler has no cluster oroin. It has: orion."}
    assert all(played["misspelt"][kind]["behind"] for kind in KINDS)


def test_an_expired_token_is_named(played):
    assert "The token may have expired" in played["expired"]["error"]


def test_the_queue_is_collected_whichever_versions_the_server_has(played):
    assert played["queue"]["error"] == ""
