"""Makes reports take turns, and tells a request at once that it is too large, or the site busy or full."""

import errno
import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse

from accounting.access.proxy import Handler
from accounting.access.visibility import AnyUser
from accounting.common import locks
from accounting.common.tables import TooManyRows

_BUSY = (
    "The site is busy with an import, a closing or a rebuild. Nothing was saved. "
    "Go back, and try again in a minute."
)
_FULL = "The server's disk is full. Nothing was saved. Tell its administrator."
# MySQL's codes for a full disk and a full table.
_FULL_CODES = (1021, 1114)
MOST_WAITING, LONGEST_WAIT = 20, 60
_guard = threading.Lock()
_turns: dict[int | None, threading.Lock] = defaultdict(threading.Lock)
_waiting: Counter[int | None] = Counter()
logger = logging.getLogger(__name__)
MAX_UPLOAD_BYTES = 2 * 2**30
_ROOM_FOR_FORM_FIELDS = 64 * 2**10


class TooManyReports(Exception):
    pass


@contextmanager
def turn_of(user: AnyUser) -> Iterator[None]:
    """Let each user run one report at a time in this process, so that nobody can take all its threads."""
    with _guard:
        turn, ahead = _turns[user.pk], _waiting[user.pk]
        _waiting[user.pk] += 1
    try:
        if ahead >= MOST_WAITING or not turn.acquire(timeout=LONGEST_WAIT):
            raise TooManyReports("Your other reports are still running. Ask for one after the other.")
        try:
            yield
        finally:
            turn.release()
    finally:
        with _guard:
            _waiting[user.pk] -= 1


class BusyMiddleware:
    def __init__(self, get_response: Handler) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        return locks.answer_promptly(self._get_response, request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, TooManyReports):
            return plain_answer(request, str(error), status=429)
        if isinstance(error, TooManyRows):
            return plain_answer(request, str(error), status=400)
        if locks.is_busy(error):
            return plain_answer(request, _BUSY, status=503)
        if _is_disk_full(error):
            logger.error("%s: %s", request.path, error)
            return plain_answer(request, _FULL, status=507)
        return None


def plain_answer(request: HttpRequest, text: str, *, status: int) -> HttpResponse:
    headers = {"Retry-After": "30"} if status in (429, 503) else {}
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": text}, status=status, headers=headers)
    return HttpResponse(text, "text/plain; charset=utf-8", status, headers=headers)


def _is_disk_full(error: Exception) -> bool:
    if isinstance(error, OperationalError):
        return "disk is full" in str(error) or any(code in error.args for code in _FULL_CODES)
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def limit_uploads(get_response: Handler) -> Handler:
    """Refuse an oversized request by its declared length, before the CSRF check or a view reads it."""

    def middleware(request: HttpRequest) -> HttpResponse:
        length = request.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) <= MAX_UPLOAD_BYTES + _ROOM_FOR_FORM_FIELDS:
            return get_response(request)
        reason = (
            "An upload can be at most 2 GiB. Compress the file, or load it with `hpcreport loadaccounting`."
        )
        return plain_answer(request, reason, status=413)

    return middleware
