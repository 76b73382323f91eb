"""The header's search: a job id, a person, a group or a unit."""

from typing import Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect

from accounting.access.visibility import Visibility
from accounting.admin import own as own_page
from accounting.admin import parts
from accounting.admin.menu import REPORTS_PERMISSION
from accounting.people import own
from accounting.reporting import names
from accounting.usage.models import Run
from accounting.usage.organization import LEVELS, FullNames, level_names
from accounting.usage.run_queries import job_condition

MAX_HITS = 50


def search_page(request: HttpRequest) -> HttpResponse:
    text = request.GET.get("q", "").strip()
    runs: dict[str, Any] = {"rows": []}
    if parts.may_view(request, Run) and (job := _job(text)):
        runs = parts.runs_table(request, "Runs", Run.objects.filter(job), limit=MAX_HITS)
    mine = _own_runs(request, text)
    # Every user000046 would stand between a job id and its run. But lab.2 may be part of a name.
    is_id = bool(runs["rows"] or mine) or (text[:1].isdigit() and _job(text) is not None)
    named = _named(request, text, in_part=not is_id) if text else []
    # A row's first cell is its job id, with the address of the run.
    addresses = [hit["link"] for hit in named] + [row[0]["address"] for row in runs["rows"]]
    if len(addresses) == 1 and not mine:
        return redirect(addresses[0])
    return parts.page(
        request,
        "search",
        title="Search",
        search_text=text,
        named=named[:MAX_HITS],
        more_names=len(named) > MAX_HITS,
        runs=runs,
        own_runs=own_page.listed(mine[:MAX_HITS]),
        more_own_runs=len(mine) > MAX_HITS,
        all_runs=len(runs["rows"]) == MAX_HITS and parts.link("accounting_run_changelist", q=text),
    )


def _job(text: str) -> Q | None:
    try:
        return job_condition(text)
    except ValueError:
        return None


def _own_runs(request: HttpRequest, text: str) -> list[int]:
    """The ids of those with this job id that only their own page lets the user see, the latest first."""
    visibility, may_view = Visibility.of(request.user), parts.may_view(request, Run)
    if not (job := _job(text)) or (may_view and not visibility.is_limited):
        return []
    runs = own.own_runs(request.user).filter(job)
    if may_view:
        runs = runs.exclude(pk__in=visibility.runs(runs).values("pk"))
    return list(runs.order_by("-counted_until", "-pk").values_list("pk", flat=True)[: MAX_HITS + 1])


def _named(request: HttpRequest, text: str, *, in_part: bool) -> list[dict[str, str]]:
    """Whole names in any letter case or, if there are none, the names that contain the text."""
    visibility, wanted = Visibility.of(request.user), text.casefold()
    reports, runs = request.user.has_perm(REPORTS_PERMISSION), parts.may_view(request, Run)
    known = [("group", name) for name in names.groups(visibility)] if reports or runs else []
    known += [("user", name) for name in names.users(visibility)] if reports or runs else []
    known += [(level, code) for level in LEVELS for code in names.of_kind(level, visibility) if reports]
    full = FullNames()
    hits = [hit for hit in known if wanted in (hit[1].casefold(), (full.of(*hit) or "").casefold())]
    if in_part and not hits:
        hits = [hit for hit in known if all(word in full.beside(*hit).casefold() for word in wanted.split())]
    labels = {"group": "Group", "user": "User"} | level_names()

    def address(kind: str, name: str) -> str:
        if kind == "group" and reports:
            return parts.link("group", name=name)
        if kind in LEVELS:
            return parts.link("explorer", **{kind: name}, by="group")
        if runs:
            return parts.link("accounting_run_changelist", **{kind: name})
        return parts.link("explorer", user=name, by="cluster")

    return [
        {"kind": labels[kind], "name": full.beside(kind, name), "link": address(kind, name)}
        for kind, name in sorted(hits)
    ]


# MERGED: The names that a box offers while someone types.
_OFFERED = 20


def completions(request: HttpRequest) -> JsonResponse:
    kind, typed = request.GET.get("kind", ""), request.GET.get("q", "").strip().casefold()
    may = request.user.has_perm(REPORTS_PERMISSION) or request.user.has_perm("accounting.view_run")
    full = FullNames()
    known = (
        [(key, full.of(kind, key) or "") for key in names.of_kind(kind, Visibility.of(request.user))]
        if may
        else []
    )
    found = [each for each in known if typed in " ".join(each).casefold()]
    found.sort(key=lambda each: (not each[0].casefold().startswith(typed), each))
    return JsonResponse({"results": [{"value": key, "name": name} for key, name in found[:_OFFERED]]})
