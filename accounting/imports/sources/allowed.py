"""The limits on what a source may touch.

Settings decide, so that an admin login is no shell on the server.
"""

import os
import re
import stat
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import urlsplit

from django.conf import settings

from accounting.imports.sources.output import Failed, NotAllowed

_URL = re.compile(r"https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?(?:/\w[\w.-]*)*/?", re.ASCII)


class Address(NamedTuple):
    scheme: str
    host: str
    port: int
    prefix: str

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}:{self.port}{self.prefix}"


def program(name: str, chosen: str) -> str:
    """Return the program's entry in the setting itself, so that no link that staff name is followed."""
    listed = [path for path in settings.SOURCE_PROGRAMS if Path(path).name == name]
    if not listed or (chosen and chosen not in listed):
        raise NotAllowed(
            "program",
            f"This kind runs {name}, and HPCREPORT_SOURCE_PROGRAMS lists "
            + (f"only {', '.join(listed)} for it." if listed else "no program of that name."),
        )
    return chosen or listed[0]


def path(name: str | Path, *, field: str = "path") -> Path:
    """Return the path without links, or raise `NotAllowed` unless it lies in an allowed folder."""
    if not Path(name).is_absolute() or "\0" in str(name):
        raise NotAllowed(field, "Give the full path, from /.")
    real = Path(os.path.realpath(name))
    if not any(real.is_relative_to(os.path.realpath(folder)) for folder in settings.SOURCE_FOLDERS):
        raise NotAllowed(field, f"{name} is not in a folder that HPCREPORT_SOURCE_FOLDERS lists.")
    return real


def open_file(name: str | Path) -> IO[bytes]:
    # A link may have been put there since the check, and opening a pipe would wait for ever.
    descriptor = os.open(path(name), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise Failed(f"{name} is not a regular file.")
    return os.fdopen(descriptor, "rb")


def address(url: str) -> Address:
    try:
        if not _URL.fullmatch(url):
            raise ValueError
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        raise NotAllowed(
            "url", "Give an address such as https://slurm.example.org:6820, with no password or query."
        ) from None
    host = parts.hostname or ""
    wanted = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    if wanted not in settings.SOURCE_HOSTS:
        raise NotAllowed("url", f"HPCREPORT_SOURCE_HOSTS does not list {wanted}.")
    return Address(parts.scheme, host, port, parts.path.rstrip("/"))


def word(text: str, *, field: str, shape: str = r"\w[\w.-]*", example: str) -> str:
    """Refuse text that could pass for an option, a list or a further header."""
    if not re.fullmatch(shape, text, re.ASCII):
        raise NotAllowed(field, f"The {field.replace('_', ' ')} must look like {example}.")
    return text
