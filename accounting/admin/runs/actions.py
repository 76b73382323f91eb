"""The page that waives all the runs of a filtered list."""

from typing import Any

from django.contrib import messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from accounting.admin import parts
from accounting.admin.base import address
from accounting.admin.tables import shown
from accounting.billing.changes.waiving import TooManyRuns, Waiving
from accounting.operating.stated_ends import EndForm, latest_end
from scheduler.limits import Refused
from scheduler.web.api import MAX_PAGE_SIZE

_LISTED = 20


def waiving_page(run_admin: Any, request: HttpRequest) -> HttpResponse:
    back = f"{reverse('admin:accounting_run_changelist')}?{request.GET.urlencode()}"
    try:
        runs = run_admin.get_changelist_instance(request).queryset
        waiving = Waiving.of(runs)
    except (TooManyRuns, IncorrectLookupParameters) as error:
        messages.error(request, str(error))
        return redirect(back)
    effect, reason, errors = waiving.effect(), request.POST.get("reason", "").replace("\0", "").strip(), []
    if request.method == "POST":
        if not reason:
            errors.append("Give a reason.")
        elif request.POST.get("fingerprint") != waiving.fingerprint(effect):
            errors.append("Something has changed since the preview. Check it again.")
        else:
            waiving.carry_out(reason=reason, user=request.user)
            messages.success(request, f"Runs waived: {len(waiving.run_ids):,}.")
            return redirect(back)
    return run_admin.page(
        request,
        "waive",
        title="Waive these runs",
        errors=errors,
        waiving=waiving,
        reason=reason,
        back=back,
        fingerprint=waiving.fingerprint(effect),
        effect=shown(effect, limit=MAX_PAGE_SIZE),
        runs=parts.runs_table(request, "The latest in the list", runs, limit=_LISTED),
    )


# MERGED: The page on which staff state when an attempt ended.
def ending_page(run_admin: Any, request: HttpRequest, object_id: str) -> HttpResponse:
    run = run_admin.found(request, object_id)
    form, back = EndForm(request.POST if request.method == "POST" else None, run=run), address("run", run.pk)
    if form.is_valid():
        try:
            entry = form.save(user=request.user)
        except Refused as error:
            form.add_error(None, str(error))
        else:
            messages.success(request, f"The end is stored. To take it back, withdraw import {entry.pk}.")
            return redirect(back)
    latest = latest_end(run) if run.started_at else None
    return run_admin.page(
        request, "end", title=f"State the end of {run}", form=form, back=back, latest=latest
    )
