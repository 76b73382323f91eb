"""Makes a request, and takes one back."""

from datetime import timedelta

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.utils import timezone

from accounting.access.visibility import AnyUser, manages
from accounting.billing.models import GroupRequest
from accounting.billing.requests import mail
from accounting.billing.requests.deciding import settle
from accounting.billing.requests.kinds import ASKINGS
from accounting.common.locks import one_writer
from accounting.usage.groups.renames import Renames

# Each sends e-mails.
MOST_A_DAY = 100
DETAILS = tuple(dict.fromkeys(name for each in ASKINGS.values() for name in each.fields))


def ask(request: GroupRequest, *, user: AnyUser) -> GroupRequest:
    """Check a new request, store it and tell both sides. Raise ValidationError or PermissionDenied."""
    own = manages(user)
    request.group = Renames(own).today(request.group)
    if request.group not in own:
        raise PermissionDenied("Only a group's leaders and their deputies ask for it.")
    request.asked_by, request.asked_at = user.get_username(), timezone.now()
    request.clean_fields()
    asking = ASKINGS[request.kind]
    given = [name for name in DETAILS if getattr(request, name)]
    errors = {name: "This kind of request has none." for name in given if name not in asking.fields}
    if errors := errors | {name: "This is needed." for name in asking.required if name not in given}:
        raise ValidationError(errors)
    with one_writer("requests"), transaction.atomic():
        asking.complete(request)
        _refuse_repeats(request)
        request.save()
    mail.tell_soon(request)
    return request


def _refuse_repeats(request: GroupRequest) -> None:
    own = GroupRequest.objects.filter(group=request.group)
    if own.filter(asked_at__gt=request.asked_at - timedelta(days=1)).count() >= MOST_A_DAY:
        raise ValidationError(f"A group can make {MOST_A_DAY} requests in 24 hours.")
    for other in own.filter(kind=request.kind, status=GroupRequest.Status.OPEN):
        if all(getattr(other, name) == getattr(request, name) for name in DETAILS):
            raise ValidationError(f"{other} asks for the same, and is still open.")


def withdraw(request: GroupRequest, *, user: AnyUser) -> GroupRequest:
    """Take an open request back. Raise `NotOpen` or PermissionDenied."""
    if request.group not in manages(user):
        raise PermissionDenied("Only the group's leaders and their deputies withdraw its requests.")
    with transaction.atomic():
        request = settle(request, GroupRequest.Status.WITHDRAWN, by=user.get_username())
    mail.tell_soon(request)
    return request
