"""The page on which staff state when an attempt ended."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from accounting.billing.admin.pages import address
from accounting.pages.end_form import EndForm, latest_end
from scheduler.errors import Refused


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
