from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.core.validators import EmailValidator
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html

from accounting.pages.models import ScheduledReport
from accounting.pages.reports.scheduled import addresses, saved_view
from accounting.usage.periods import DAY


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


@admin.register(ScheduledReport)
class ScheduledReportAdmin(admin.ModelAdmin[ScheduledReport]):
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
        user: Any = request.user
        reports = super().get_queryset(request)
        return reports if user.is_superuser else reports.filter(owner=user)

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {
            "recipients": getattr(request.user, "email", ""),
            **super().get_changeform_initial_data(request),
        }

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if change:
            # A sender may have moved `sent_until` since the row was read.
            obj.save(update_fields=form.changed_data)
        else:
            obj.owner = request.user
            obj.save()

    def last_day_sent(self, report: ScheduledReport) -> str:
        return str(report.sent_until - DAY) if report.sent_until else "-"

    def explorer(self, report: ScheduledReport) -> str:
        return format_html('<a href="{}?{}">Open</a>', reverse("admin:explorer"), report.view)
