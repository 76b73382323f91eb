"""The first page's list of what is still to do, and the page that explains the server's part of it."""

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from accounting.admin.base import page
from accounting.common.mail import missing_settings
from accounting.operating import todo
from accounting.operating.models import LastDone


def on_first_page(request: HttpRequest) -> list[todo.Step]:
    """List the steps that the user can take, for as long as one of them is open."""
    own = [step for step in todo.steps(now=timezone.now()) if request.user.has_perm(step.permission)]
    return [] if all(step.is_done for step in own) else own


def server_page(request: HttpRequest) -> HttpResponse:
    if not request.user.has_perm(todo.OPERATE):
        raise PermissionDenied
    return page(
        request,
        "accounting/server",
        title="Mail, beat and backups",
        lacking=missing_settings(),
        last=dict(LastDone.objects.values_list("routine", "at")),
        has_broker=not settings.CELERY_TASK_ALWAYS_EAGER,
    )
