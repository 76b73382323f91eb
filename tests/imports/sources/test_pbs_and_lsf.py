from accounting.models import Import, Plan, Run
from tests.imports.sources.support import run
from tests.imports.support import MARCH_1, total
from tests.scheduler.pbs_and_lsf.support import HOUR, lsf, pbs, printed, qstat


def test_a_folder_of_daily_files_of_which_one_grows(source, folder):
    followed = source("files", path=str(folder))
    (folder / "20260301").write_text(pbs("S", 1) + pbs("S", 2))
    for end in (pbs("E", 1)[:150], pbs("E", 1) + pbs("E", 2)):
        (folder / "20260302").write_text(pbs("S", 3, MARCH_1 + HOUR) + end)
        assert run(followed) == "collected"
    assert (total("runs"), total(), Run.objects.get(outcome="running").job_number) == (2, 4 * HOUR, 3)


def test_renumbered_archives_are_not_read_again(source, folder):
    followed = source("files", path=str(folder / "lsb.acct"))
    (folder / "lsb.events").write_text('"JOB_NEW" "10.1" 1\n')
    for number in (1, 2, 3):
        for archive in range(number - 1, 0, -1):
            (folder / f"lsb.acct.{archive - 1}".removesuffix(".0")).rename(folder / f"lsb.acct.{archive}")
        if number > 1:
            with (folder / "lsb.acct.1").open("a") as late:
                late.write(lsf(10 + number))
        (folder / "lsb.acct").write_text(lsf(number))
        assert run(followed) == "collected"
    assert Run.objects.count() == sum(entry.records for entry in Import.objects.all()) == 5


def test_qstat_is_asked_and_read_in_utc(source, program):
    plan = {"job_state": "Q", "estimated": {"exec_vnode": "(n1:ncpus=2)", "start_time": printed(MARCH_1)}}
    path = program("qstat", f"assert os.environ['TZ'] == 'UTC'; print({qstat(MARCH_1 - 9, j1=plan)!r})")
    assert run(source("qstat", path=str(path))) == "collected"
    assert Plan.objects.get().start_at.timestamp() == MARCH_1
