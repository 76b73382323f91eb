"""A site that was set up by the manual of 0.2.0, with that release, is upgraded by deploy/install."""

import re
import subprocess

import pytest

from tests.support.processes import ROOT
from tests.system.production.machine import INSTALL, machine_in

RELEASE = "09bf556"


def follow_the_manual(machine):
    manual = (machine.folder / "release/docs/production.md").read_text()
    for written, here in {
        "SECRET\\b": "s" * 64,
        "PASSWORD": "p4ssword",
        "/etc/ssl/certs/usage.pem": "/srv/test/certificate.pem",
        "/etc/ssl/private/usage.key": "/srv/test/key.pem",
        "sudo (apt .*)?": "",
        "bin/pip": "bin/python -m pip",
    }.items():
        manual = re.sub(rf"(?<!_){written}", here, manual)
    _, install, settings, shell, web, others, nginx = re.findall(r"```\w+\n(.*?)```", manual, re.DOTALL)[:7]
    files = {"/etc/hpcreport.env": settings, "/etc/nginx/conf.d/hpcreport.conf": nginx}
    commands = [re.search("ExecStart=.*", web)[0], *others.splitlines()]
    for name, command in zip(("web", "worker", "beat"), commands, strict=True):
        files[f"/etc/systemd/system/hpcreport-{name}.service"] = web.replace(commands[0], command)
    # This operator has made one unit their own.
    files["/etc/systemd/system/hpcreport-beat.service"] += "[Service]\nNice=5\n"
    for path, text in files.items():
        machine.run(f"cat >{path} <<'END'\n{text}END")
    machine.run(f"systemctl start mariadb redis-server nginx; cd release\n{install}")
    as_site = f"runuser -u hpcreport -- sh -c '{shell.splitlines()[1]}; hpcreport \"$@\"' -"
    machine.run(f"{as_site} migrate")
    machine.make_token(as_site)
    machine.run(f"{as_site} loadaccounting 'a checkout/docs/examples/sacct.txt'")
    machine.run("systemctl enable hpcreport-{web,worker,beat}; systemctl start hpcreport-{web,worker,beat}")


@pytest.mark.full
def test_a_site_that_followed_the_old_manual_is_taken_over_whole(tmp_path):
    packed = subprocess.run(["git", "archive", "--prefix=release/", RELEASE], cwd=ROOT, capture_output=True)
    if packed.returncode:
        pytest.skip(f"This checkout lacks the commit {RELEASE}.")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=packed.stdout, check=True)
    with machine_in(tmp_path) as machine:
        follow_the_manual(machine)
        own = "cat /etc/hpcreport.env /etc/nginx/conf.d/hpcreport.conf /var/lib/hpcreport/secret-key"
        before = machine.run(own)

        printed = machine.run(INSTALL)

        assert machine.run(own) == before
        assert machine.core_hours_of_january() == 8736
        machine.upload("a checkout/tests/samples/gridengine/accounting")
        assert len(machine.processes()) == 3
        assert machine.run("cd /etc/systemd/system; ls hpcreport-*") == "hpcreport-beat.service\n"
        assert "hpcreport-beat.service has changes of yours" in printed
        assert machine.run("find /etc/systemd/system -xtype l") == ""
        assert machine.run("systemctl is-enabled hpcreport-{web,worker,beat,backup.timer}") == "enabled\n" * 4
        assert len(machine.run("ls /var/backups/hpcreport/before-upgrade-*.zip").split()) == 1

        # The way back that the manual gives.
        machine.run("""
            systemctl stop hpcreport-{web,worker,beat}
            ln -sfn $(realpath /opt/hpcreport-releases/previous) /opt/hpcreport
            mariadb -e 'DROP DATABASE hpcreport; CREATE DATABASE hpcreport CHARACTER SET utf8mb4'
            hpcreport restore /var/backups/hpcreport/before-upgrade-*.zip
        """)
        assert "8,736.0" in machine.run("hpcreport usagereport --period 2026-01")
