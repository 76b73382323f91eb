#!/usr/bin/python3 -IS
"""Stands in for systemctl where no systemd runs. It starts a unit's command as its user, with its settings.

The real systemctl enables and masks. Nothing is restarted, no timer fires, and `PrivateTmp` has no effect.
"""

import os
import pwd
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

FOLDERS = [Path("/etc/systemd/system"), Path("/usr/local/lib/systemd/system")]
STATE = Path("/run/units")
# Debian's own units need systemd itself. These are their commands, and tests of whether they are ready.
SERVERS = {
    "mariadb.service": ("/usr/sbin/mariadbd --user=mysql", "mariadb-admin ping"),
    "redis-server.service": ("redis-server /etc/redis/redis.conf --daemonize no", "redis-cli ping"),
    "nginx.service": ("/usr/sbin/nginx -g 'daemon off;'", "test -s /run/nginx.pid"),
}


def text_of(unit):
    found = [folder / unit for folder in FOLDERS if (folder / unit).exists()]
    return found[0].read_text() if found else sys.exit(f"Unit {unit} not found.")


def process_of(unit):
    record = STATE / unit
    return record.read_text() if record.exists() and Path("/proc", record.read_text()).exists() else None


def launch(unit, command, **options):
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, signal.SIG_DFL)
    with (STATE / f"{unit}.log").open("a") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = subprocess.Popen(command, cwd="/", start_new_session=True, umask=0o22, **streams, **options)
    (STATE / unit).write_text(str(process.pid))
    return process


def start(unit):
    if process_of(unit):
        return
    if unit in SERVERS:
        command, is_ready = map(shlex.split, SERVERS[unit])
        process = launch(unit, command)
        while subprocess.run(is_ready, capture_output=True).returncode:
            if process.poll() is not None:
                sys.exit(f"Job for {unit} failed.")
            time.sleep(0.1)
        return
    keys = dict(re.findall(r"^(\w+)=(.*)", text_of(unit), re.MULTILINE))
    if unit.endswith(".timer"):
        launch(unit, ["sleep", "infinity"])
        return
    user = pwd.getpwnam(keys["User"])
    variables = {"PATH": "/usr/bin", "HOME": user.pw_dir, "USER": user.pw_name, "LANG": "C.UTF-8"}
    variables["GUNICORN_CMD_ARGS"] = "--workers=1"  # Each takes seconds to start.
    variables |= dict(each.split("=", 1) for each in keys.get("Environment", "").split())
    written = re.findall(r"^(\w+)=(.*)", Path(keys["EnvironmentFile"]).read_text(), re.MULTILINE)
    variables |= {name: value.strip("'\"") for name, value in written}
    command = [re.sub(r"\$\{(\w+)}", lambda m: variables[m[1]], word) for word in keys["ExecStart"].split()]
    process = launch(unit, command, env=variables, user=user.pw_uid, group=user.pw_gid, extra_groups=[])
    if keys.get("Type") == "oneshot" and process.wait():
        sys.exit(f"Job for {unit} failed.")


def stop(unit):
    text_of(unit)
    if process := process_of(unit):
        os.kill(int(process), signal.SIGTERM)
    deadline = time.monotonic() + 90
    while process_of(unit):
        if time.monotonic() > deadline:
            sys.exit(f"{unit} does not stop.")
        time.sleep(0.05)


def reload_or_restart(unit):
    if process := process_of(unit):
        os.kill(int(process), signal.SIGHUP)
    start(unit)


if __name__ == "__main__":
    verb, *units = (word for word in sys.argv[1:] if not word.startswith("-"))
    if verb in ("enable", "reenable", "disable", "is-enabled", "mask"):
        os.execv("/usr/bin/systemctl", ["systemctl", "--root=/", *sys.argv[1:]])
    actions = {
        "start": start,
        "stop": stop,
        "reload-or-restart": reload_or_restart,
        "is-active": lambda unit: process_of(unit) or sys.exit(3),
        "cat": lambda unit: print(text_of(unit)),
        "daemon-reload": None,
    }
    action = actions[verb]
    for unit in units:
        action(unit if "." in unit else f"{unit}.service")
