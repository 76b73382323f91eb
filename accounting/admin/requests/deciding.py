"""The list of requests, and the page on which one is read, decided or withdrawn."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from accounting.access.visibility import Visibility, manages
from accounting.admin.base import ConfinedAdmin, PagesAdmin, address, link, route
from accounting.admin.requests.asking import asking_page
from accounting.admin.requests.forms import ApprovingForm, DecliningForm
from accounting.admin.tables import runs_table, shown
from accounting.billing.changes.applying import Doubtful, Outcome, Unconfirmed
from accounting.billing.models import GroupRequest
from accounting.billing.requests import asking, deciding, effects, refunds
from accounting.billing.requests.kinds import ASKINGS
from accounting.common import locks
from accounting.usage.models import Run
from accounting.usage.runs.queries import runs_with_ids
from scheduler.filters import MAX_PAGE_SIZE

_RUNS_LISTED = 50
_BUSY = "Its effect can't be worked out while the database is busy. Approving it shows that first."


@admin.register(GroupRequest)
class RequestAdmin(ConfinedAdmin, PagesAdmin):
    template_folder = "requests"
    list_display = ["request", "group", "asks_for", "asked_by", "asked", "status"]
    list_filter = ["status", "kind"]
    list_select_related = ["cluster"]
    search_fields = ["group", "asked_by", "reason"]
    show_facets = admin.ShowFacets.NEVER

    def has_add_permission(self, request: HttpRequest) -> bool:
        return bool(manages(request.user))

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    has_delete_permission = has_change_permission

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return asking_page(request, kind=request.GET.get("kind", ""), group=request.GET.get("group", ""))

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        if request.method == "POST" or not self.has_view_permission(request):
            raise PermissionDenied
        return self._page(request, self.found(request, object_id))

    @route("<int:object_id>/approve/", "approve", deciding.DECIDE)
    def approving_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        def approve(row: GroupRequest) -> HttpResponse | None:
            if not (form := ApprovingForm(request.POST, request=row, listed=_runs(row))).is_valid():
                return self._page(request, row, approving=form, outcome=None)
            is_trial = "_try" in request.POST
            try:
                outcome = deciding.approve(
                    row,
                    who=request.user,
                    terms=form.terms(),
                    answer=form.cleaned_data["answer"],
                    dry_run=is_trial,
                    accepted=None if is_trial else request.POST.get("_confirmed_effect", ""),
                    force=is_trial or "_force" in request.POST,
                )
            except (Doubtful, Unconfirmed) as question:
                messages.warning(request, "Nothing is saved yet. Check what it would do, and approve again.")
                return self._page(request, row, approving=form, outcome=question.outcome)
            except ValidationError as error:
                form.take(error)
                return self._page(request, row, approving=form, outcome=None)
            if is_trial:
                return self._page(request, row, approving=form, outcome=outcome)
            for warning in outcome.warnings:
                messages.warning(request, warning)
            return None

        return self._settling(request, object_id, approve, "approved")

    @route("<int:object_id>/decline/", "decline", deciding.DECIDE)
    def declining_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        def decline(row: GroupRequest) -> HttpResponse | None:
            if not (form := DecliningForm(request.POST, auto_id="declining_%s")).is_valid():
                return self._page(request, row, declining=form)
            deciding.decline(row, who=request.user, answer=form.cleaned_data["answer"])
            return None

        return self._settling(request, object_id, decline, "declined")

    @route("<int:object_id>/withdraw/", "withdraw", "add_grouprequest")
    def withdrawing_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        def withdraw(row: GroupRequest) -> None:
            asking.withdraw(row, user=request.user)

        return self._settling(request, object_id, withdraw, "withdrawn")

    def _settling(
        self, request: HttpRequest, object_id: str, act: Callable[[GroupRequest], Any], done: str
    ) -> HttpResponse:
        """Do what a POST asks, and go back to the request unless `act` returns a page."""
        row = self.found(request, object_id)
        try:
            if request.method == "POST":
                if question := act(row):
                    return question
                messages.success(request, f"{row} is {done}.")
        except deciding.NotOpen as error:
            messages.warning(request, f"{error} Nothing more was done.")
        return redirect(address("grouprequest", row.pk))

    def _page(self, request: HttpRequest, row: GroupRequest, **given: Any) -> HttpResponse:
        is_open, runs = row.status == GroupRequest.Status.OPEN, _runs(row)
        context: dict[str, Any] = {
            "row": row,
            "description": ASKINGS[row.kind].describe(row),
            "group_link": link("group", name=row.group),
            "runs": runs and runs_table("Runs", runs) | {"count": len(row.runs)},
            "may_withdraw": is_open and row.group in manages(request.user),
        }
        if not Visibility.of(request.user).is_limited:
            # The causes name Finance's addresses and the site's settings.
            context["mail_errors"] = row.mail_error.splitlines()
        if is_open and request.user.has_perm(deciding.DECIDE):
            context["objection"] = deciding.objection(row, request.user)
            if not context["objection"]:
                context |= _decision(request, row, runs, given)
        return self.page(request, "request", title=f"{row}: {row.get_kind_display().lower()}", **context)

    @admin.display(ordering="pk")
    def request(self, row: GroupRequest) -> str:
        return str(row)

    @admin.display(description="for")
    def asks_for(self, row: GroupRequest) -> str:
        return ASKINGS[row.kind].describe(row)

    @admin.display(ordering="asked_at")
    def asked(self, row: GroupRequest) -> str:
        return str(timezone.localdate(row.asked_at))


def _runs(row: GroupRequest) -> list[Run]:
    """Return the first of a refund's runs, as far as they are still the group's."""
    if not row.runs:
        return []
    return runs_with_ids(refunds.ids_of(refunds.runs_of(row.group).filter(pk__in=row.runs[:_RUNS_LISTED])))


def _decision(
    request: HttpRequest, row: GroupRequest, runs: list[Run], given: dict[str, Any]
) -> dict[str, Any]:
    """Return the two forms, and what an approval would do."""
    found = {
        "approving": ApprovingForm(None, request=row, listed=runs),
        "declining": DecliningForm(auto_id="declining_%s"),
    } | given
    outcome: Outcome[Any] | None = given.get("outcome")
    if "outcome" not in given and effects.reaches_far_back(row):
        found["is_far_back"] = True
    elif "outcome" not in given:
        try:
            outcome = deciding.approve(row, who=request.user, dry_run=True, force=True)
        except ValidationError as error:
            found["errors"] = error.messages
        except (deciding.NotOpen, PermissionDenied) as error:
            found["errors"] = [str(error)]
        except (locks.Busy, OperationalError) as error:
            if not locks.is_busy(error):
                raise
            found["errors"] = [_BUSY]
    if outcome:
        found |= {"outcome": outcome, "effect": shown(outcome.effect, limit=MAX_PAGE_SIZE)}
        found["open_effect"] = shown(outcome.result.open_effect)
    return found
