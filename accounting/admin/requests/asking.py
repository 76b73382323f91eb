"""The page on which a leader makes a request, and what other pages show of requests."""

from datetime import timedelta

from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from accounting.access.visibility import Visibility, manages
from accounting.admin.base import address, followed, link, may_view, page
from accounting.admin.requests.forms import AskingForm
from accounting.admin.tables import Shown, shown, texts
from accounting.billing.models import GroupRequest
from accounting.billing.requests import asking, deciding, refunds
from accounting.billing.requests.kinds import ASKINGS, OFFERED
from accounting.common.tables import Table
from accounting.usage.models import Run

_LISTED, _NEWS_FOR = 10, timedelta(days=14)


def asking_page(
    request: HttpRequest, *, kind: str, group: str, runs: QuerySet[Run] | None = None
) -> HttpResponse:
    """Show the form of one kind of request, or the choice of a kind and a group."""
    own, group = manages(request.user), followed(request, group) or group
    if not own or (group and group not in own):
        raise PermissionDenied
    group = group or (min(own) if len(own) == 1 else "")
    chosen, opts = next((each for each in OFFERED if each.kind == kind), None), GroupRequest._meta
    if not (chosen and group):
        offers = {name: _offers(name) for name in sorted([group] if group else own)}
        return page(request, "accounting/requests/choose", title="Ask Finance", offers=offers, opts=opts)
    data = request.POST if request.method == "POST" else None
    form = AskingForm(data, asking=chosen, group=group, runs=runs)
    if form.is_valid():
        try:
            made = asking.ask(form.request(), user=request.user)
        except ValidationError as error:
            form.take(error)
        else:
            messages.success(request, f"{made} has gone to Finance.")
            return redirect(address("grouprequest", made.pk))
    return page(
        request,
        "accounting/requests/ask",
        title=f"{chosen.title}: {group}",
        form=form,
        verb="Send the request",
        picked=None if runs is None else runs.count(),
        opts=opts,
    )


def refund_page(request: HttpRequest, runs: QuerySet[Run]) -> HttpResponse:
    """Show the form for a refund of these runs, if they are those of one group that the user leads."""
    if not (own := manages(request.user)):
        raise PermissionDenied
    groups = [name for name in sorted(own) if refunds.runs_of(name, among=runs).exists()]
    if len(groups) != 1:
        messages.error(request, "Narrow the list to runs of one group that you lead.")
        return redirect(link("accounting_run_changelist", **request.GET.dict()))
    return asking_page(request, kind=GroupRequest.Kind.REFUND, group=groups[0], runs=runs)


def _offers(group: str) -> list[tuple[str, str]]:
    return [
        (each.title, link("accounting_grouprequest_add", group=group, kind=each.kind)) for each in OFFERED
    ]


def _table(title: str, rows: QuerySet[GroupRequest], **headings: str) -> Shown:
    listed = list(rows.select_related("cluster")[:_LISTED])
    cells = [
        vars(each)
        | {"request": each, "asked": timezone.localdate(each.asked_at)}
        | {"description": ASKINGS[each.kind].describe(each)}
        for each in listed
    ]
    columns = texts(request="Request", description="For", asked="Asked", **headings)
    return shown(
        Table(title, columns, cells), [{"request": address("grouprequest", each.pk)} for each in listed]
    )


def _news() -> QuerySet[GroupRequest]:
    lately = Q(decided_at__gt=timezone.now() - _NEWS_FOR) & ~Q(status=GroupRequest.Status.WITHDRAWN)
    return GroupRequest.objects.filter(Q(status=GroupRequest.Status.OPEN) | lately)


def of_group(request: HttpRequest, name: str) -> dict[str, object]:
    """Return the `offers` (label, link), a `table` of those open or lately decided, and a link to `all`."""
    if not may_view(request, GroupRequest):
        return {}
    return {
        "offers": _offers(name) if name in manages(request.user) else [],
        "table": _table("Requests", _news().filter(group=name), status="Status"),
        "all": GroupRequest.objects.filter(group=name).exists()
        and link("accounting_grouprequest_changelist", group=name),
    }


def on_first_page(request: HttpRequest) -> dict[str, object]:
    """Return the queue for Finance, and for a leader their own groups' open and lately decided requests."""
    visibility = Visibility.of(request.user)
    if request.user.has_perm(deciding.DECIDE):
        table = _table("Requests that wait", deciding.waiting(), group="Group")
        return {"table": table, "open": deciding.waiting().count()}
    if visibility.is_limited and may_view(request, GroupRequest):
        return {"table": _table("Requests", visibility.by_group(_news()), group="Group", status="Status")}
    return {}
