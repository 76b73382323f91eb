"""The header's search: a job id, a user or a group."""

import re
from typing import Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from accounting.access.visibility import Visibility
from accounting.pages import names, parts
from accounting.pages.menu import REPORTS_PERMISSION
from accounting.usage.models import Run
from accounting.usage.run_queries import job_condition

MAX_HITS = 50
# As in LoadLeveler's host.46.0.
_WITH_HOST = re.compile(r"[\w.-]{1,255}\.(\d{1,18})\.\d+", re.ASCII)


def search_page(request: HttpRequest) -> HttpResponse:
    text = request.GET.get("q", "").strip()
    named = _named(request, text) if text else []
    runs: dict[str, Any] = {"rows": []}
    if parts.may_view(request, Run) and (job := _job(text)):
        runs = parts.runs_table(request, "Runs", Run.objects.filter(job), limit=MAX_HITS)
    # A row's first cell is its job id, with the address of the run.
    addresses = [hit["link"] for hit in named] + [row[0][2] for row in runs["rows"]]
    if len(addresses) == 1:
        return redirect(addresses[0])
    return parts.page(
        request,
        "search",
        title="Search",
        search_text=text,
        named=named[:MAX_HITS],
        more_names=len(named) > MAX_HITS,
        runs=runs,
        all_runs=len(runs["rows"]) == MAX_HITS and parts.link("accounting_run_changelist", q=text),
    )


def _job(text: str) -> Q | None:
    try:
        return job_condition(text)
    except ValueError:
        match = _WITH_HOST.fullmatch(text)
        return Q(job_number=int(match[1]), job_id=text) if match else None


def _named(request: HttpRequest, text: str) -> list[dict[str, str]]:
    """Whole names in any letter case or, if there are none, the names that contain the text."""
    visibility, wanted = Visibility.of(request.user), text.casefold()
    reports, runs = request.user.has_perm(REPORTS_PERMISSION), parts.may_view(request, Run)
    known = [("group", name) for name in names.groups(visibility)] if reports or runs else []
    known += [("user", name) for name in names.users(visibility)] if reports or runs else []
    hits = [hit for hit in known if hit[1].casefold() == wanted]
    # Every user000046 would stand between a job id and its run.
    if not hits and _job(text) is None:
        hits = [hit for hit in known if wanted in hit[1].casefold()]

    def address(kind: str, name: str) -> str:
        if kind == "group" and reports:
            return parts.link("group", name=name)
        if runs:
            return parts.link("accounting_run_changelist", **{kind: name})
        return parts.link("explorer", user=name, by="cluster")

    return [{"kind": kind, "name": name, "link": address(kind, name)} for kind, name in sorted(hits)]
