"""The web server of `serve` and `quickstart`."""

import argparse
import os
import re
import socket
import sys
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


def serve(address: Address) -> NoReturn:
    """Replace this process with gunicorn."""
    # On every interface, the server can't know the names it is reached by unless a setting gives them.
    is_named = settings.PUBLIC_URL or os.environ.get("HPCREPORT_ALLOWED_HOSTS")
    host = "*" if address.is_every_interface and not is_named else address.host
    environment = os.environ | {"HPCREPORT_ALLOWED_HOSTS": ",".join([*settings.ALLOWED_HOSTS, host])}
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
