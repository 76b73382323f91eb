import os
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.support.processes import ROOT, clean_environment
from tests.support.site import Site
from tests.system.support import jobs, statuses


def test_the_version_is_that_of_the_package():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    printed = subprocess.check_output([sys.executable, ROOT / "manage.py", "--version"], text=True)
    assert printed == f"hpcreport {version}\n"


def test_no_module_is_imported_from_the_working_directory(tmp_path):
    (tmp_path / "scheduler.py").write_text("raise SystemExit(7)")
    assert Site(tmp_path).run("help", "usagereport").stdout.startswith("usage:")


def test_a_command_that_only_reads_says_where_it_looked_and_starts_no_site(tmp_path):
    (tmp_path / "backup.zip").write_text("yesterday's")
    for command in (["usagereport"], ["backup", "backup.zip"]):
        result = Site(tmp_path).run(*command, status=1)
        assert f"There is no database at {tmp_path}/data/hpcreport.sqlite3" in result.stderr
    assert not list(tmp_path.glob("data/*.sqlite3"))
    assert (tmp_path / "backup.zip").read_text() == "yesterday's"


def test_work_goes_on_when_its_output_is_no_longer_read_and_a_full_disk_is_one_line(site, file):
    def run(output, *arguments):
        command = [*site.program, *arguments]
        return subprocess.run(command, env=site.environment, stdout=output, stderr=subprocess.PIPE, text=True)

    reader, writer = os.pipe()
    os.close(reader)
    result = run(writer, "loadaccounting", file(jobs([1])), file(jobs([2])))
    os.close(writer)
    assert (result.returncode, "Traceback" in result.stderr) == (0, False)
    assert statuses(site) == ["finished", "finished"]

    with Path("/dev/full").open("w") as full:
        result = run(full, "usagereport", "--format=csv")
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1] == "hpcreport: [Errno 28] No space left on device"
    assert "Traceback" not in result.stderr


def test_the_benchmarks_start():
    command = [sys.executable, "-m", "benchmarks", "--help"]
    assert "gridengine" in subprocess.check_output(command, cwd=ROOT, env=clean_environment(), text=True)
