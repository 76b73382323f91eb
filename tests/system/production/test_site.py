"""The life of a site that deploy/install sets up. The tests share one machine, and follow each other."""

import re
import shutil

import pytest

from tests.support.processes import ROOT
from tests.system.production.machine import INSTALL, URL, machine_in

pytestmark = pytest.mark.full

OPTIONS = (
    "--host usage.example.org --certificate certificate.pem --key key.pem "
    "--time-zone Europe/Berlin --currency=eur"
)
OWN_FILES = "/etc/hpcreport.env /etc/nginx/conf.d/hpcreport.conf"
BACKUPS = "/var/backups/hpcreport"
MIGRATION = """
from django.db import migrations

class Migration(migrations.Migration):
    dependencies = [("accounting", "{last}")]
    operations = [migrations.RunSQL("UPDATE auth_user SET first_name = 'Upgraded'")]
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with machine_in(tmp_path_factory.mktemp("machine")) as machine:
        yield machine


@pytest.fixture(scope="module")
def installed(machine):
    """Return the machine with a site that has a user and some jobs."""
    printed = machine.run(f"umask 077; {INSTALL} {OPTIONS}")
    assert not re.search("[0-9a-f]{64}", printed)
    machine.make_token()
    machine.upload("a checkout/docs/examples/sacct.txt")
    return machine


def test_bad_arguments_are_refused_before_anything_is_changed(machine):
    for options, reason in {
        "": "A new site needs --host --certificate --key --time-zone --currency",
        "--host": "'' is not a name",
        "--hots x": "There is no option '--hots'",
        f"{OPTIONS} --host https://usage.example.org": "is not a name such as",
        f"{OPTIONS} --time-zone Berlin": "is not a zone such as",
        f"{OPTIONS} --currency euro": "is not a code such as",
        f"{OPTIONS} --key absent.pem": "There is no file 'absent.pem'",
    }.items():
        assert reason in machine.run(f"{INSTALL} {options}", status=2)
    assert "running already" in machine.run(f"flock /run/hpcreport-install.lock {INSTALL}", status=2)
    machine.run("test ! -e /etc/hpcreport.env; id hpcreport || exit 0; exit 1")


def test_a_wrong_key_leaves_nginx_as_it_was(machine):
    assert "nginx refuses" in machine.run(f"{INSTALL} {OPTIONS} --key certificate.pem", status=1)
    machine.run("nginx -t")


def test_a_file_is_loaded_over_https(installed):
    assert installed.core_hours_of_january() == 8736
    assert installed.curl("/health/") == '{"failing": []}'
    redirect = "curl -so /dev/null -w '%{redirect_url}' http://usage.example.org/admin/"
    assert installed.run(redirect) == f"{URL}/admin/"
    assert installed.curl("/admin/", "-o /dev/null -w '%{http_code}' -H 'Host: other.example.org'") == "400"


def test_the_units_are_sound_and_only_the_site_reads_its_secrets(installed):
    assert installed.run("systemd-analyze verify /usr/local/lib/systemd/system/hpcreport-*") == ""
    enabled = installed.run("systemctl is-enabled hpcreport-{web,worker,beat} hpcreport-backup.timer")
    assert enabled == "enabled\n" * 4
    assert installed.run(f"stat -c %U {' '.join(installed.processes())}") == "hpcreport\n" * 3
    modes = installed.run(f"stat -c '%U:%G %a' {OWN_FILES} {BACKUPS} /var/lib/hpcreport").splitlines()
    assert modes == ["root:hpcreport 640", "root:root 600", *["hpcreport:hpcreport 700"] * 2]
    secrets = re.findall("[0-9a-f]{64}", installed.run("cat /etc/hpcreport.env"))
    assert len(set(secrets)) == 3


def test_behind_nginx_one_persons_failed_logins_lock_out_nobody_else(installed):
    def log_in(password, source):
        form = (
            f"-b csrftoken={'t' * 32} -d 'csrfmiddlewaretoken={'t' * 32}&username=root&password={password}'"
        )
        options = f"{form} -H 'Origin: {URL}' --interface {source} -o /dev/null -w '%{{http_code}}'"
        return int(installed.curl("/admin/login/", options))

    assert [log_in("wrong", "127.0.0.2") for _ in range(5)] == [200] * 4 + [429]
    assert log_in("right", "127.0.0.3") == 302


def test_the_alerts_name_only_gauges_that_the_site_has(installed):
    offered = re.findall(r"# TYPE (\w+)", installed.curl("/api/v1/metrics/", "-H @token"))
    assert set(re.findall(r"\bhpcreport_\w+", (ROOT / "deploy/alerts.yml").read_text())) <= set(offered)


def test_a_failed_install_leaves_the_site_running(installed):
    before, pins = installed.processes(), installed.folder / "a checkout/requirements.txt"
    assert "Change it there" in installed.run(f"{INSTALL} --currency USD", status=2)
    pins.write_text(f"{pins.read_text()}./no-such-package.whl\n")
    try:
        assert "Nothing that runs was changed" in installed.run(INSTALL, status=1)
    finally:
        shutil.copy(ROOT / "requirements.txt", pins)
    assert installed.processes() == before


def test_an_upgrade_outlasts_ctrl_c_backs_up_first_and_keeps_the_operators_changes(installed):
    installed.run("""
        echo HPCREPORT_WORKER_QUEUES=celery,orion >>/etc/hpcreport.env
        sed -i 's/2g;/2g; add_header X-Centre ours;/' /etc/nginx/conf.d/hpcreport.conf
        systemctl disable hpcreport-beat
        systemctl stop hpcreport-beat
    """)
    edited, old = installed.run(f"cat {OWN_FILES}"), installed.run("realpath /opt/hpcreport")
    folder = installed.folder / "a checkout/accounting/migrations"
    last = max(path.stem for path in folder.glob("0*.py"))
    (folder / "0999_later.py").write_text(MIGRATION.format(last=last))

    def press_ctrl_c(at, status):
        script = f"""
            set -m; rm -f log; {INSTALL} >log 2>&1 &
            until grep -qs -e '{at}' -e deploy/install log; do sleep 0.1; done
            kill -INT -- -$!; trap 'cat log' EXIT; wait $!
        """
        return installed.run(script, status=status)

    assert "Nothing that runs was changed" in press_ctrl_c("Making a backup", 130)
    assert installed.run("realpath /opt/hpcreport; systemctl is-active hpcreport-{web,worker}") == old

    assert "hpcreport runs" in press_ctrl_c("Bringing the database", 0)
    assert installed.run("mariadb -Ne 'SELECT first_name FROM hpcreport.auth_user'") == "Upgraded\n"
    assert installed.core_hours_of_january() == 8736
    assert installed.run(f"cat {OWN_FILES}") == edited
    assert "X-Centre: ours" in installed.curl("/health/", "-i")
    assert "celery,orion" in installed.run("cat /proc/$(cat /run/units/hpcreport-worker.service)/cmdline")
    installed.run("systemctl is-active hpcreport-beat", status=3)
    assert installed.run("realpath /opt/hpcreport-releases/previous") == old
    assert len(installed.run("ls /opt/hpcreport-releases").split()) == 3
    manifest = "import sys, zipfile; print(zipfile.ZipFile(sys.argv[1]).read('manifest.json'))"
    saved = installed.run(f'python3 -c "{manifest}" {BACKUPS}/before-upgrade-*.zip')
    assert (last in saved, "0999_later" in saved) == (True, False)

    (folder / "0999_later.py").rename(aside := installed.folder / "aside")
    assert "older than the site" in installed.run(INSTALL, status=2)
    aside.rename(folder / "0999_later.py")


def test_only_a_whole_backup_rotates_others_away_and_it_restores_the_site(installed):
    def nightly():
        return installed.run(f"cd {BACKUPS}; ls nightly-*").split()

    older = [f"nightly-2020-01-0{day}T031000Z.zip" for day in (1, 2, 3)]
    installed.run(f"cd {BACKUPS}; touch {' '.join(older)} nightly-keep.zip")
    installed.run("mariadb -e 'ALTER USER hpcreport@localhost ACCOUNT LOCK'")
    installed.run("systemctl start hpcreport-backup", status=1)
    assert nightly() == [*older, "nightly-keep.zip"]

    installed.run("mariadb -e 'ALTER USER hpcreport@localhost ACCOUNT UNLOCK'")
    installed.run("""
        printf '%s\\n' HPCREPORT_BACKUPS_KEPT=2 HPCREPORT_LDAP_URL=unusable >>/etc/hpcreport.env
        systemctl start hpcreport-backup
        sed -i /unusable/d /etc/hpcreport.env
    """)
    kept, new, renamed = nightly()
    assert (kept, renamed) == (older[-1], "nightly-keep.zip")

    installed.run(f"mariadb -e 'DROP DATABASE hpcreport'; {INSTALL} --restore {BACKUPS}/{new}")
    assert installed.core_hours_of_january() == 8736


def test_the_same_command_again_changes_nothing(installed):
    state = f"cat {OWN_FILES}; ls {BACKUPS}; stat -c '%N %Y' /opt/hpcreport /opt/hpcreport-releases/*"
    before = installed.run(state)
    # The worker's start is tested above, and takes long.
    installed.run("systemctl disable hpcreport-worker; systemctl stop hpcreport-worker")
    installed.run(f"{INSTALL} {OPTIONS}")
    assert installed.run(state) == before
    assert installed.core_hours_of_january() == 8736
