"""The header's search: a job id, a person, a group, a unit or a file system."""

from django.db.models import Q
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect

from accounting.access.visibility import VIEW_REPORTS, Visibility
from accounting.admin import own as own_page
from accounting.admin.base import address, link, may_view, page
from accounting.admin.tables import latest_runs, runs_table
from accounting.people import own
from accounting.reporting import names
from accounting.reporting.storage.filters import StorageFilterSet
from accounting.usage.groups.organization import LEVELS
from accounting.usage.models import Run
from accounting.usage.runs.queries import job_condition

MAX_HITS, _OFFERED = 50, 20


def search_page(request: HttpRequest) -> HttpResponse:
    text = request.GET.get("q", "").strip()
    runs = []
    if may_view(request, Run) and (job := _job(text)):
        runs = latest_runs(request, Run.objects.filter(job), limit=MAX_HITS)
    mine = _own_runs(request, text)
    # Every user000046 would stand between a job id and its run. But lab.2 may be part of a name.
    is_id = bool(runs or mine) or (text[:1].isdigit() and _job(text) is not None)
    named = _named(request, text, in_part=not is_id) if text else []
    addresses = [hit["link"] for hit in named] + [address("run", run.pk) for run in runs]
    if len(addresses) == 1 and not mine:
        return redirect(addresses[0])
    return page(
        request,
        "accounting/search",
        title="Search",
        search_text=text,
        named=named[:MAX_HITS],
        more_names=len(named) > MAX_HITS,
        runs=runs_table("Runs", runs) if runs else {"rows": []},
        own_runs=own_page.listed(mine[:MAX_HITS]),
        more_own_runs=len(mine) > MAX_HITS,
        all_runs=len(runs) == MAX_HITS and link("accounting_run_changelist", q=text),
    )


def _job(text: str) -> Q | None:
    try:
        return job_condition(text)
    except ValueError:
        return None


def _own_runs(request: HttpRequest, text: str) -> list[int]:
    """Return the ids of this job's runs that only the user's own page shows them, the latest first."""
    visibility, sees_runs = Visibility.of(request.user), may_view(request, Run)
    if not (job := _job(text)) or (sees_runs and not visibility.is_limited):
        return []
    runs = own.own_runs(request.user).filter(job)
    if sees_runs:
        runs = runs.exclude(pk__in=visibility.runs(runs).values("pk"))
    return list(runs.order_by("-counted_until", "-pk").values_list("pk", flat=True)[: MAX_HITS + 1])


def _named(request: HttpRequest, text: str, *, in_part: bool) -> list[dict[str, str]]:
    reports, runs = request.user.has_perm(VIEW_REPORTS), may_view(request, Run)
    kinds = ["group", "user"] if reports or runs else []
    if reports:
        kinds += [*LEVELS, "filesystem", names.STORAGE_USER]
    hits = names.matching(text, kinds, Visibility.of(request.user), in_part=in_part)
    # One hit opens at once, and for a user with jobs that is their runs.
    with_jobs = {name for kind, name, _ in hits if kind == "user"}
    hits = [hit for hit in hits if hit[0] != names.STORAGE_USER or hit[1] not in with_jobs]
    labels = StorageFilterSet.labels() | {names.STORAGE_USER: "Storage of the user"}

    def target(kind: str, name: str) -> str:
        if kind == "group" and reports:
            return link("group", name=name)
        if kind in LEVELS:
            return link("explorer", **{kind: name}, by="group")
        if kind == "filesystem":
            return link("storage", filesystem=name)
        if kind == names.STORAGE_USER:
            return link("storage", user=name, by="filesystem")
        if runs:
            return link("accounting_run_changelist", **{kind: name})
        return link("explorer", user=name, by="cluster")

    return [{"kind": labels[kind], "name": shown, "link": target(kind, name)} for kind, name, shown in hits]


def completions(request: HttpRequest) -> JsonResponse:
    """Offer names to a box while someone types in it."""
    found = []
    if request.user.has_perm(VIEW_REPORTS) or request.user.has_perm("accounting.view_run"):
        kind, typed = request.GET.get("kind", ""), request.GET.get("q", "").strip()
        found = names.completions(typed, kind, Visibility.of(request.user))
    return JsonResponse({"results": [{"value": key, "name": name} for key, name in found[:_OFFERED]]})
