import shutil

import pytest

from tests.support.processes import ROOT
from tests.system.slurm.sandbox import play_in_sandbox


@pytest.mark.parametrize("slurm", ["", ROOT / ".slurm"], ids=["installed", "newer"])
def test_a_real_slurm_refuses_only_what_nothing_covers(site, tmp_path, slurm):
    (tmp_path / "gate").mkdir()
    programs = ",".join(map(shutil.which, ("sacctmgr", "scontrol")))
    site.settings |= {"SOURCE_PROGRAMS": programs, "GATE_DIR": str(tmp_path / "gate")}
    # slurmctld does not start without a script. It takes a newer one at the next submission.
    (own := tmp_path / "sandbox/etc/slurm").mkdir(parents=True), (tmp_path / "sandbox/.slurm-sandbox").touch()
    (own / "job_submit.lua").write_text(
        "-- hpcreport's gate for Slurm\nfunction slurm_job_submit() return 0 end\n"
        "slurm_job_modify = slurm_job_submit\n"
    )
    configuration = """AccountingStorageEnforce=associations,qos,limits
JobSubmitPlugins=lua
PartitionName=scavenge Nodes=cn[01-04]"""
    facts = play_in_sandbox(
        "gating", site=site, folder=tmp_path, SANDBOX_CONF=configuration, SANDBOX_SLURM=str(slurm)
    )

    assert (
        "Group physics is stopped for jobs in partition batch with QOS normal: no allocation that covers "
        "them has anything left. Balance: 0 of 0.001 units left for queue batch, 100 of 100 units left for "
        "QOS low, 100 of 100 units left for queue gpu. Ask for more at help@example.org"
    ) in facts["cpu"]
    running = ("without_a_file", "gpu", "free", "money", "only_qos", "approved", "free_while_held")
    assert {name: facts[name] for name in running} == dict.fromkeys(running, "ran")
    assert "Balance" in facts["other_account"] and "Balance" in facts["srun"][0]
    assert "is stopped" in facts["stranger"] and "Balance" not in facts["stranger"]
    assert (facts["listed"], facts["moved"][1], facts["renamed"][1]) == ("gpu", None, "done")
    assert facts["timed"] == [True, False, False]
    assert facts["extended"][0][1] and "violates accounting" in facts["extended"][1][0]
    assert "since it would also hold jobs in queue scavenge, which are free" in facts["spared"]
    assert "QOS long has GrpJobs=4 of its own, which defeats GrpJobs=0 on orion" in facts["reported"]
    assert facts["waiting"] == "PENDING AssocGrpJobsLimit"
    assert ["can't be read" in line for line in facts["log"]] == [True, False]
