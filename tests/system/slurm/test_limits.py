import re
import shutil

import pytest

from tests.system.slurm.sandbox import play_in_sandbox


@pytest.mark.parametrize("flags", ["", "PriorityFlags=MAX_TRES"])
def test_units_agree_with_a_real_slurm_which_stops_and_releases_a_group(site, tmp_path, flags):
    site.settings["SOURCE_PROGRAMS"] = shutil.which("sacctmgr")
    weights = "cpu=15e-1,Mem=.125GB,GRES/gpu=6,GRES/gpu:A100=16,gres/gpu:t4=7"
    configuration = f"""AccountingStorageEnforce=associations,qos,limits
AccountingStorageTRES=gres/gpu,gres/gpu:a100,gres/gpu:T4,gres/shard
PartitionName=typed Nodes=gpu01 TRESBillingWeights="{weights}"
PartitionName=shared Nodes=gpu01
{flags}"""
    gpus = {"SANDBOX_GPUS": "a100:3 T4:4", "SANDBOX_SHARDS": "21"}
    facts = play_in_sandbox(
        "limiting", site=site, folder=tmp_path, SANDBOX_TZ="Europe/Berlin", SANDBOX_CONF=configuration, **gpus
    )

    assert len(facts["jobs"]) == 5
    for user, seconds, tres in facts["jobs"]:
        # Slurm drops the fraction, and the report has six places.
        hourly = float(facts["users"][user]["units"]) * 3600 / int(seconds) / (2 if user == "bob" else 1)
        assert int(hourly + 0.01) == int(re.search(r"billing=(\d+)", tres)[1]) > 1
        if user == "bob":
            assert facts["users"][user]["gpu_seconds"] == round(int(seconds) * 2 / 3)
    assert facts["stopped"] == ["RUNNING None", "PENDING AssocGrpJobsLimit"]
    assert facts["topped_up"].split()[0] in ("RUNNING", "COMPLETING", "COMPLETED")
