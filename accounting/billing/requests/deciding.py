"""Approves or declines a request, once."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.text import capfirst

from accounting.access.visibility import AnyUser
from accounting.billing.changes import applying
from accounting.billing.changes.applying import Change, Outcome
from accounting.billing.models import GroupRequest
from accounting.billing.requests import effects, mail
from accounting.billing.requests.base import Asking, Granted, Terms
from accounting.billing.requests.kinds import ASKINGS
from accounting.billing.rules.snapshots import Rules

DECIDE = "accounting.decide_grouprequest"
Status = GroupRequest.Status
# A signed-in user, or the login of whoever runs a command.
Decider = AnyUser | str


class NotOpen(Exception):
    """The request has been decided or withdrawn already."""


def waiting() -> Any:
    """Return the open requests, the oldest first."""
    return GroupRequest.objects.filter(status=Status.OPEN).select_related("cluster").order_by("pk")


def objection(request: GroupRequest, who: Decider) -> str:
    """Say why somebody may not decide a request, if they may not."""
    if not isinstance(who, str) and not who.has_perm(DECIDE):
        return "Only Finance decides requests."
    name = _name(who)
    if name == request.asked_by or User.objects.filter(username=name, led_groups__group=request.group):
        return "Nobody decides their own request, or one of a group that they lead."
    return ""


def asked_terms(request: GroupRequest) -> dict[str, Any]:
    """Return the terms of an approval that gives just what was asked."""
    return {name: getattr(request, name, None) for name in ASKINGS[request.kind].terms}


def needed_terms(asking: Asking) -> list[str]:
    return [name for name in asking.terms if name in (*asking.required, "first_date")]


def lock_for(request: GroupRequest) -> AbstractContextManager[object]:
    """Return the lock of an approval, for a caller that has a transaction of its own."""
    return applying.lock_for(ASKINGS[request.kind].models)


def approve(
    request: GroupRequest,
    *,
    who: Decider,
    terms: Terms | None = None,
    answer: str = "",
    dry_run: bool = False,
    accepted: str | None = None,
    force: bool = False,
) -> Outcome[Granted]:
    """Store what a request asks for, or `terms` in its place, together with the decision.

    It raises `NotOpen`, and whatever `applying.apply` does, which explains `accepted` and `force`.
    """
    _check(request, who)
    asking, given = ASKINGS[request.kind], asked_terms(request) | dict(terms or {})
    errors = {name: "This kind of request has none." for name in given if name not in asking.terms}
    errors |= {name: "This is needed." for name in needed_terms(asking) if given[name] in (None, [])}
    if errors:
        raise ValidationError(errors)

    def make() -> Granted:
        if not all(applying.author_may(model, "add") for model in asking.models):
            raise PermissionDenied("You may not store what this request asks for.")
        return asking.grant(settle(request, Status.APPROVED, by=_name(who), answer=answer), given)

    with lock_for(request), transaction.atomic():
        before = Rules.current() if dry_run else None
        outcome = applying.apply(
            Change(asking.models, make),
            user=None if isinstance(who, str) else who,
            reason=str(request),
            with_effect=True,
            accepted=accepted,
            force=force,
            forced_by=_name(who),
        )
        after = before and Rules.current()
        if dry_run:
            transaction.set_rollback(True)
        else:
            request.refresh_from_db()
            closed = effects.on_closed_months(outcome.effect, request.group)
            request.granted = " ".join([f"{capfirst(outcome.result.text)}.", *closed])
            request.save(update_fields=["granted"])
    if before and after:
        # Pricing takes long, and no writer need wait for it.
        effect = effects.on_open_months(request.group, before, after, today=timezone.localdate())
        return replace(outcome, result=replace(outcome.result, open_effect=effect))
    mail.tell_soon(request)
    return outcome


def decline(request: GroupRequest, *, who: Decider, answer: str) -> GroupRequest:
    """Decline a request. Raise `NotOpen`, ValidationError or PermissionDenied."""
    _check(request, who)
    if not answer.strip():
        raise ValidationError({"answer": "Give the reason, which the group's leaders will read."})
    with transaction.atomic():
        request = settle(request, Status.DECLINED, by=_name(who), answer=answer)
    mail.tell_soon(request)
    return request


def settle(request: GroupRequest, status: str, *, by: str, answer: str = "") -> GroupRequest:
    """End an open request within the caller's transaction. Whoever else tries waits, and gets `NotOpen`."""
    request = GroupRequest.objects.select_for_update().get(pk=request.pk)
    if request.status != Status.OPEN:
        raise NotOpen(f"{request} has been {request.status} already.")
    request.status, request.answer = status, answer.strip()
    request.decided_by, request.decided_at = by, timezone.now()
    request.clean_fields()
    request.save()
    return request


def _check(request: GroupRequest, who: Decider) -> None:
    if reason := objection(request, who):
        raise PermissionDenied(reason)


def _name(who: Decider) -> str:
    return who if isinstance(who, str) else who.get_username()
