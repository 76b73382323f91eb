"""Ends a session that began at a directory, once the directory no longer stands behind it."""

from datetime import datetime

from django.contrib import auth
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from accounting.access.models import DirectoryAccount
from accounting.access.proxy import Handler
from accounting.access.standing import Standing, is_recent
from accounting.common import locks

_KEY = "directory"


def vouched_for(request: HttpRequest, link: DirectoryAccount) -> None:
    """Note through which link this request is about to log its user in."""
    vars(request)["directory_link"] = link


@receiver(auth.user_logged_in)
def _mark(*, request: HttpRequest, **signal: object) -> None:
    """Store the link in the session, with its time of confirmation, which a busy database may lack."""
    if (link := vars(request).get("directory_link")) is None:
        request.session.pop(_KEY, None)
        return
    confirmed = link.confirmed_at and link.confirmed_at.isoformat()
    request.session[_KEY] = {"link": link.pk, "began": timezone.now().isoformat(), "confirmed": confirmed}


def end_lapsed(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        if request.user.is_authenticated and not _stands(request):
            auth.logout(request)
        return get_response(request)

    return middleware


def _stands(request: HttpRequest) -> bool:
    standing, mark = Standing.of(request.user), request.session.get(_KEY)
    if mark is None:
        return not standing.is_gone
    link = next((each for each in standing.links if each.pk == mark["link"]), None)
    if link is None or link.is_gone:
        return False
    confirmed = mark["confirmed"] and datetime.fromisoformat(mark["confirmed"])
    if confirmed and (link.confirmed_at is None or link.confirmed_at < confirmed):
        link.confirmed_at = confirmed
        with locks.unless_busy():
            DirectoryAccount.objects.filter(pk=link.pk).update(confirmed_at=confirmed)
    return is_recent(link.confirmed_at) or is_recent(datetime.fromisoformat(mark["began"]))
