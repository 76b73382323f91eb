"""The web server of `serve` and `quickstart`."""

import argparse
import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from django.conf import settings

from accounting.management.base import failure


class Address(NamedTuple):
    host: str  # as in a URL, so with brackets if it is IPv6
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def is_every_interface(self) -> bool:
        return self.host in ("0.0.0.0", "[::]")

    @property
    def url(self) -> str:
        host = socket.gethostname() if self.is_every_interface else self.host
        return f"{settings.PUBLIC_URL or f'http://{host}:{self.port}'}/"

    @property
    def is_loopback(self) -> bool:
        return self.host in ("localhost", "[::1]") or self.host.startswith("127.")


def _address(text: str) -> Address:
    match = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", text)
    if not match or not 0 < int(match[2]) < 2**16:
        raise argparse.ArgumentTypeError(f"{text!r} is not an address and port such as 127.0.0.1:8000")
    return Address(match[1], int(match[2]))


def add_bind_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bind",
        type=_address,
        default="127.0.0.1:8000",
        metavar="ADDRESS:PORT",
        help="By default, %(default)s.",
    )


def require_free(address: Address) -> None:
    family = socket.AF_INET6 if address.host.startswith("[") else socket.AF_INET
    try:
        socket.create_server((address.host.strip("[]"), address.port), family=family).close()
    except OSError as error:
        raise failure(f"Cannot listen on {address}: {error.strerror}. Choose another with --bind.") from error


def _names_of_this_machine() -> list[str]:
    addresses = []
    # Python can't list the interfaces' addresses. Only Linux has this option.
    with suppress(OSError):
        addresses = subprocess.run(["hostname", "-I"], capture_output=True, text=True).stdout.split()
    return [socket.gethostname(), socket.getfqdn(), *(f"[{a}]" if ":" in a else a for a in addresses)]


def serve(address: Address) -> NoReturn:
    """Replace this process with gunicorn."""
    hosts = [*settings.ALLOWED_HOSTS, address.host]
    # Any other name may be a stranger's, and would get into the links and programs that the site hands out.
    if address.is_every_interface and not settings.PUBLIC_URL:
        hosts = list(dict.fromkeys([*hosts, *_names_of_this_machine()]))
        if "*" not in hosts:
            print(f"It answers to {', '.join(hosts)}. Add other names to HPCREPORT_ALLOWED_HOSTS.")
    if not address.is_loopback and not settings.PUBLIC_URL.startswith("https:"):
        print(
            "Other machines can connect, and passwords cross the network unencrypted. "
            "docs/operators/production.md sets up HTTPS.",
            file=sys.stderr,
        )
    environment = os.environ | {"HPCREPORT_ALLOWED_HOSTS": ",".join(hosts)}
    command = [
        *(sys.executable, "-P", "-m", "gunicorn", settings.WSGI_APPLICATION.replace(".application", "")),
        f"--pythonpath={Path(__file__).parents[2]}",
        f"--config={Path(__file__).with_name('gunicorn_hooks.py')}",
        f"--bind={address}",
        *("--no-control-socket", "--log-level=warning"),
    ]
    sys.stdout.flush()
    # A new program, because this one may have started polars' threads, which don't survive a fork.
    os.execve(sys.executable, command, environment)
