"""A reader of the manual, who types its commands into this process."""

import io
import re
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import Mock, patch
from urllib.parse import urlsplit

from django.core.management import CommandError, call_command
from django.test import Client
from django.utils import timezone

# These need a server or an empty database, so the named test runs them.
ELSEWHERE = {
    "serve": "tests/system/production/test_site.py::test_behind_nginx",
    "quickstart": "tests/manual/test_tour.py::test_the_tour",
    "loadexample": "tests/system/test_installation.py::test_bin_start_keeps_the_example_apart",
    "restore": "tests/system/test_servers.py::test_a_site_moves_between_databases",
    "slurmlimits --lua": "tests/system/slurm/test_gate.py::test_a_real_slurm_refuses",
    "slurmlimits --apply": "tests/system/slurm/test_limits.py::test_units_agree_with_a_real_slurm",
}
# The one example that is meant to fail, with its exit status.
_STATUSES = {"loadaccounting jobs.txt --cluster orion": 3}
_PASSWORD = "correct horse battery"


def runs_elsewhere(arguments):
    return any(arguments[: len(name.split())] == name.split() for name in ELSEWHERE)


class Reader:
    def __init__(self):
        self.token = ""

    def follow(self, example):
        """Run an example, and return what a terminal would show. Other programs' commands are skipped."""
        screen, previous = io.StringIO(), None
        if example.language == "python":
            with redirect_stdout(screen):
                exec(example.code, {})
            return screen.getvalue()
        for program, *arguments in example.commands:
            if program == "hpcreport" and previous == "TOKEN=$":
                self.token = self.hpcreport(*arguments).strip()
            elif program == "hpcreport" and arguments[-2:-1] == [">"]:
                Path(arguments[-1]).write_text(self.hpcreport(*arguments[:-2]))
            elif program == "hpcreport" and not runs_elsewhere(arguments):
                screen.write(self.hpcreport(*arguments))
            elif program == "curl":
                screen.write(self.curl(*arguments))
            previous = program
        return screen.getvalue()

    def hpcreport(self, *typed):
        now = str(int(timezone.now().timestamp()))
        arguments = [re.sub("^~/", "", word).replace("$(date +%s)", now) for word in typed]
        screen, status = io.StringIO(), 0
        terminal = {"stdin": Mock(isatty=lambda: True)} if typed[0] == "createsuperuser" else {}
        with (
            patch("builtins.input", side_effect=["root", "root@example.org"]),
            patch("getpass.getpass", return_value=_PASSWORD),
        ):
            try:
                call_command(*arguments, stdout=screen, stderr=screen, no_color=True, **terminal)
            except CommandError as error:
                status = error.returncode
                screen.write(f"CommandError: {error}\n")
            except SystemExit as ending:
                status = ending.code
        line = " ".join(typed)
        assert status == _STATUSES.get(line, 0), f"hpcreport {line}\n{screen.getvalue()}"
        return screen.getvalue()

    def curl(self, *arguments):
        *options, address = (word.replace("$TOKEN", self.token) for word in arguments)
        given = {"-H": [], "-F": [], "-d": []}
        for option, value in zip(options[::2], options[1::2], strict=True):
            given[option].append(value)
        headers = dict(header.split(": ") for header in given["-H"])
        client, url = Client(headers=headers), urlsplit(address)
        if given["-d"]:
            response = client.post(url.path, given["-d"][0], content_type=headers["Content-Type"])
        elif given["-F"]:
            fields = dict(field.split("=") for field in given["-F"])
            with Path(fields["file"].removeprefix("@")).open("rb") as file:
                response = client.post(url.path, fields | {"file": file})
            assert response.json()["status"] == "finished"
        else:
            response = client.get(f"{url.path}?{url.query}")
        assert 200 <= response.status_code < 300, response.text
        return response.text
