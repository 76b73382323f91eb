"""The pages that waive a list of runs or ask for their refund, and that state when an attempt ended."""

from django.contrib import messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from accounting.admin.base import PagesAdmin, address, route
from accounting.admin.requests.asking import refund_page
from accounting.admin.tables import latest_runs, runs_table, shown
from accounting.billing.changes.waiving import TooManyRuns, Waiving
from accounting.operating.stated_ends import PERMISSIONS, EndForm, latest_end
from accounting.usage.models import Run
from scheduler.filters import MAX_PAGE_SIZE
from scheduler.limits import Refused

_LISTED = 20


class RunActionsAdmin(PagesAdmin):
    template_folder = "run"

    @route("waive/", "waive", "add_waiver")
    def waiving_view(self, request: HttpRequest) -> HttpResponse:
        back = f"{reverse('admin:accounting_run_changelist')}?{request.GET.urlencode()}"
        try:
            runs = self.get_changelist_instance(request).queryset
            waiving = Waiving.of(runs)
        except (TooManyRuns, IncorrectLookupParameters) as error:
            messages.error(request, str(error))
            return redirect(back)
        effect, errors = waiving.effect(), []
        reason = request.POST.get("reason", "").replace("\0", "").strip()
        if request.method == "POST":
            if not reason:
                errors.append("Give a reason.")
            elif request.POST.get("fingerprint") != waiving.fingerprint(effect):
                errors.append("Something has changed since the preview. Check it again.")
            else:
                waiving.carry_out(reason=reason, user=request.user)
                messages.success(request, f"Runs waived: {len(waiving.run_ids):,}.")
                return redirect(back)
        return self.page(
            request,
            "waive",
            title="Waive these runs",
            errors=errors,
            waiving=waiving,
            reason=reason,
            back=back,
            fingerprint=waiving.fingerprint(effect),
            effect=shown(effect, limit=MAX_PAGE_SIZE),
            runs=runs_table("The latest in the list", latest_runs(request, runs, limit=_LISTED)),
        )

    @route("refund/", "refund", "add_grouprequest")
    def refunding_view(self, request: HttpRequest) -> HttpResponse:
        try:
            runs = self.get_changelist_instance(request).queryset
        except IncorrectLookupParameters as error:
            raise Http404 from error
        return refund_page(request, runs)

    @route("<int:object_id>/refund/", "refund_one", "add_grouprequest")
    def refunding_one_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return refund_page(request, Run.objects.filter(pk=self.found(request, object_id).pk))

    @route("<int:object_id>/end/", "end", *PERMISSIONS)
    def ending_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        run = self.found(request, object_id)
        form = EndForm(request.POST if request.method == "POST" else None, run=run)
        back = address("run", run.pk)
        if form.is_valid():
            try:
                entry = form.save(user=request.user)
            except Refused as error:
                form.add_error(None, str(error))
            else:
                messages.success(request, f"The end is stored. To take it back, withdraw import {entry.pk}.")
                return redirect(back)
        latest = latest_end(run) if run.started_at else None
        return self.page(request, "end", title=f"State the end of {run}", form=form, back=back, latest=latest)
