"""The records of sign-ins, which must not wait for an import on SQLite."""

import secrets
import time
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from axes.handlers.database import AxesDatabaseHandler
from axes.helpers import get_client_username
from django.conf import settings
from django.contrib.auth.models import User, update_last_login
from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from accounting.common import locks


def folded(name: str) -> str:
    """Return one spelling for all that LDAP takes as the same login."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def counted_name(request: HttpRequest, credentials: Mapping[str, object] | None = None) -> str:
    return folded(str((credentials or request.POST).get("username") or ""))


class LoginCounter(AxesDatabaseHandler):
    """Keeps a file for each failure that the database can't take, so that guessing is never free."""

    def get_failures(self, request: Any, credentials: Any = None) -> int:
        own = _failures(get_client_username(request, credentials), request.axes_ip_address)
        return int(super().get_failures(request, credentials)) + len(own)

    def user_login_failed(self, sender: object, credentials: Any, request: Any = None, **more: Any) -> None:
        with locks.unless_busy():
            super().user_login_failed(sender, credentials, request, **more)
            return
        if not request.axes_locked_out:
            _folder().mkdir(mode=0o700, exist_ok=True)
            name = _pattern(get_client_username(request, credentials), request.axes_ip_address)
            (_folder() / name.replace("*", secrets.token_hex(8))).touch()

    def user_logged_in(self, sender: object, request: Any, user: User, **more: Any) -> None:
        _forget(folded(user.get_username()), request.axes_ip_address)
        with locks.unless_busy():
            super().user_logged_in(sender, request, user, **more)

    def user_logged_out(self, sender: object, request: Any, user: User, **more: Any) -> None:
        with locks.unless_busy():
            super().user_logged_out(sender, request, user, **more)

    def reset_attempts(self, *, ip_address: Any = None, username: Any = None, **more: Any) -> int:
        username = username and folded(username)
        count = _forget(username, ip_address)
        return count + int(super().reset_attempts(ip_address=ip_address, username=username, **more))


def note_last_login(sender: type[User], user: User, **more: object) -> None:
    with locks.unless_busy():
        update_last_login(sender, user)


def _folder() -> Path:
    return Path(settings.DATA_DIR, "failed-logins")


def _pattern(name: str | None, address: str | None) -> str:
    """Return the pattern of the files of these failures. None stands for any name or address."""
    parts = (
        "*" if each is None else salted_hmac("hpcreport.logins", each, algorithm="sha256").hexdigest()[:32]
        for each in (name, address)
    )
    return "-".join([*parts, "*"])


def _failures(name: str | None, address: str | None) -> list[Path]:
    """List the files of these failures, and delete everyone's that no longer count."""
    oldest = time.time() - settings.AXES_COOLOFF_TIME.total_seconds()
    for path in _folder().glob("*"):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < oldest:
                path.unlink()
    return list(_folder().glob(_pattern(name, address)))


def _forget(name: str | None, address: str | None) -> int:
    for path in (found := _failures(name, address)):
        path.unlink(missing_ok=True)
    return len(found)
