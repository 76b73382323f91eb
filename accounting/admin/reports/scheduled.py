"""Scheduled reports, and sending one at once."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.core.validators import EmailValidator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html

from accounting.admin.base import PagesAdmin, route
from accounting.common.mail import NotSent
from accounting.common.periods import DAY
from accounting.reporting.explorer import days
from accounting.reporting.models import ScheduledReport
from accounting.reporting.scheduled import addresses, saved_view, send_now, sending_problems


class ScheduledReportForm(forms.ModelForm[ScheduledReport]):
    class Meta:
        widgets = {
            name: forms.Textarea({"rows": 2, "class": "vLargeTextField"}) for name in ("view", "recipients")
        }

    def clean_view(self) -> str:
        selection = saved_view(self.cleaned_data["view"], today=timezone.localdate())
        return selection.address(by=selection.by)[1:]

    def clean_recipients(self) -> str:
        if not (found := addresses(self.cleaned_data["recipients"])):
            raise ValidationError("Give at least one e-mail address.")
        for address in found:
            EmailValidator("“%(value)s” is not an e-mail address.")(address)
        return ", ".join(found)


class SendNowForm(forms.Form):
    shown_at = forms.DateTimeField(required=False)


@admin.register(ScheduledReport)
class ScheduledReportAdmin(PagesAdmin):
    form = ScheduledReportForm
    list_display = [
        "name",
        "owner",
        "frequency",
        "recipients",
        "enabled",
        "last_day_sent",
        "error",
        "explorer",
    ]
    list_select_related = ["owner"]
    fields = ["name", "view", "frequency", "recipients", "enabled", "last_day_sent", "error"]
    readonly_fields = ["last_day_sent", "error"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ScheduledReport]:
        reports = super().get_queryset(request)
        return reports if request.user.is_superuser else reports.filter(owner=request.user.pk)

    @route("<int:pk>/send/", "send", "change_scheduledreport")
    def send_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        report, form = self.get_object(request, str(pk)), SendNowForm(request.POST)
        # Where there is no such report, its page says so.
        if report and request.method == "POST" and form.is_valid():
            try:
                if period := send_now(report=report, now=timezone.now(), **form.cleaned_data):
                    messages.success(request, f"Sent the report for {days(period)} to {report.recipients}.")
                else:
                    messages.warning(request, "It was tried a moment ago, so it was not sent again.")
            except NotSent as error:
                messages.error(request, str(error))
        return redirect("admin:accounting_scheduledreport_change", pk)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"notes": sending_problems(now=timezone.now())})

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> Any:
        context["notes"] = sending_problems(now=timezone.now())
        return super().render_change_form(request, context, *args, **kwargs)

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        initial: dict[str, Any] = {"recipients": getattr(request.user, "email", "")}
        return initial | super().get_changeform_initial_data(request)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if change:
            # A sender may have moved `sent_until` since the row was read.
            obj.save(update_fields=form.changed_data)
        else:
            obj.owner = request.user
            obj.save()

    def last_day_sent(self, report: ScheduledReport) -> str:
        only = f", only to {report.partly_sent_to}" if report.partly_sent_to else ""
        return f"{report.sent_until - DAY}{only}" if report.sent_until else "-"

    def explorer(self, report: ScheduledReport) -> str:
        return format_html('<a href="{}?{}">Open</a>', reverse("admin:explorer"), report.view)
