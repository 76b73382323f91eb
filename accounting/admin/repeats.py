"""Makes a form that is sent twice, as by a double click, store once. The repeat gets the first answer.

Each page has a CSRF token that is masked anew, so the token tells a repeat from the same values typed again.
Answers are kept in the session, which can be written even while an import holds SQLite's only write lock.
"""

import hashlib
import json
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import wraps
from typing import Any

from django.contrib import messages
from django.contrib.messages.storage.cookie import MessageDecoder, MessageEncoder
from django.contrib.sessions.backends.base import SessionBase, UpdateError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.crypto import salted_hmac

from accounting.common import locks, memo
from accounting.operating import busy

View = Callable[..., Any]
_KEY, _PAGES_KEPT = "answers", 10
# These differ only in where they lead afterwards.
_SAVE_BUTTONS = ("_save", "_continue", "_addanother")
_REPEATED = "This form was sent twice, and counts once."
_UNDER_WAY = (
    "This form has been sent already, and the site is still working on it. "
    "Reload this page in a minute for the result."
)


def once(view: View) -> View:
    """Wrap a view of the admin. The lock is taken before the view's own locks and transaction."""

    @wraps(view)
    def wrapped(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if not (token := request.POST.get("csrfmiddlewaretoken")):
            return view(request, *args, **kwargs)
        page, content = memo.digest(token), _digest(request)
        with ExitStack() as held:
            try:
                with locks.at_most(busy.LONGEST_WAIT):
                    held.enter_context(locks.passing_lock(f"form-{page[:32]}"))
            except locks.Busy:
                return busy.plain_answer(request, _UNDER_WAY, status=503)
            first = _stored_session(request).get(_KEY, {}).get(page)
            if first and first["content"] == content:
                return _again(request, first)
            response = view(request, *args, **kwargs)
            if answer := _answer(request, response):
                _keep(request, page, answer | {"content": content})
            return response

    return wrapped


def _digest(request: HttpRequest) -> str:
    fields = [(name, values) for name, values in request.POST.lists() if name not in _SAVE_BUTTONS]
    files = []
    for name, uploads in request.FILES.lists():
        for upload in uploads:
            content = hashlib.sha256()
            for chunk in upload.chunks():
                content.update(chunk)
            upload.seek(0)
            files.append((name, upload.name, content.hexdigest()))
    # A form may hold a password, which a plain hash would let somebody guess.
    return salted_hmac(
        __name__, ascii([request.get_full_path(), fields, files]), algorithm="sha256"
    ).hexdigest()


def _answer(request: HttpRequest, response: Any) -> dict[str, Any] | None:
    """Return what a repeat is to get, or None if the view has only shown errors or asked a question."""
    if "popup_response_data" in (getattr(response, "context_data", None) or {}):
        return {"popup": response.render().text}
    if "Location" not in response:
        return None
    storage: Any = messages.get_messages(request)
    said = json.dumps(list(storage), cls=MessageEncoder)
    storage.used = False
    return {"location": response["Location"], "messages": said}


def _again(request: HttpRequest, answer: dict[str, Any]) -> HttpResponse:
    if "popup" in answer:
        return HttpResponse(answer["popup"])
    # The browser may have got the first answer's messages, or dropped them with that answer.
    pending = list(messages.get_messages(request))
    said = [each for each in json.loads(answer["messages"], cls=MessageDecoder) if each not in pending]
    for each in (*pending, *said):
        messages.add_message(request, each.level, each.message, each.extra_tags)
    if _REPEATED not in map(str, pending):
        messages.info(request, _REPEATED)
    return HttpResponseRedirect(answer["location"])


def _stored_session(request: HttpRequest) -> SessionBase:
    """Read the session anew, since the request's copy is from before it waited for its turn."""
    return type(request.session)(request.session.session_key)


def _keep(request: HttpRequest, page: str, answer: dict[str, Any]) -> None:
    stored = _stored_session(request)
    answers = dict([*stored.get(_KEY, {}).items(), (page, answer)][-_PAGES_KEPT:])
    # Signing out ends the session, here or in another tab.
    if stored.session_key:
        stored[_KEY] = answers
        with suppress(UpdateError):
            stored.save()
            request.session[_KEY] = answers
