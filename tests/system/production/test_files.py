"""The files of deploy/ that can be checked without a site."""

import subprocess

import pytest

from tests.support.processes import ROOT
from tests.system.production.machine import TOOLS


def run(*command):
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.full
def test_the_scripts_pass_shellcheck():
    assert (
        run("shellcheck", *(f"deploy/{name}" for name in ("install", "backup", "hpcreport", "site.sh"))) == ""
    )


@pytest.mark.full
def test_each_alert_fires_when_it_should_and_not_before():
    run(TOOLS / "promtool", "check", "rules", "deploy/alerts.yml")
    run(TOOLS / "promtool", "test", "rules", "tests/system/production/alerts.yml")


def test_commands_get_the_settings_as_systemd_gives_them_to_the_services(tmp_path):
    # The values follow the description of EnvironmentFile in systemd.exec(5).
    lines = {
        "A=Computing <hpc@example.org>\r": "Computing <hpc@example.org>",
        "B=Finance=a;Operator=$(b) # c ": "Finance=a;Operator=$(b) # c",
        r" C = 'it \ is $HOME'": r"it \ is $HOME",
        r'D="a \"b\" \$c \d \\"': 'a "b" $c \\d \\',
        r"E=cn=Doe\\, J\.": r"cn=Doe\, J.",
        "F=": "",
    }
    (file := tmp_path / "settings").write_text("#A=x\n;B=y\n\n" + "\n".join(lines))
    script = """
        source deploy/site.sh; settings_file=$0; read_settings
        for name in {A..F}; do printf '%s\\n' "${settings[$name]}"; done
    """
    assert run("bash", "-euc", script, file).splitlines() == [*lines.values()]
