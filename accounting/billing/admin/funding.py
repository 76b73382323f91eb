"""The issuer, cost centres and their shares of groups."""

import base64
import io
from typing import Any

from django import forms
from django.contrib import admin
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern

from accounting.billing import funding_files
from accounting.billing.admin.confirming import (
    AuditedAdmin,
    ConfirmingAdmin,
    Unconfirmed,
    require_confirmation,
)
from accounting.billing.models import CostCentre, Funding, Issuer

# The confirmation page carries the file in a form field, and Django limits those to 2.5 MiB.
_MAX_UPLOAD = 2**20
_UPLOAD_NEEDS = ("add_funding", "change_funding", "delete_funding", "add_costcentre", "change_costcentre")


@admin.register(Issuer)
class IssuerAdmin(AuditedAdmin):
    list_display = ["name", "email", "revenue_code"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return super().has_add_permission(request) and not Issuer.objects.exists()

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class FundingInline(admin.TabularInline[Funding, CostCentre]):
    """Only a list: a share is checked against its group's other shares, on its own page."""

    model = Funding
    fields = readonly_fields = ("group", "cluster", "share", "first_date")
    can_delete = False
    show_change_link = True
    max_num = 0

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Funding]:
        return super().get_queryset(request).select_related("cluster", "cost_centre")


@admin.register(CostCentre)
class CostCentreAdmin(ConfirmingAdmin):
    change_form_template = "admin/accounting/billing/cost_centre_form.html"
    list_display = ["code", "name", "department", "email", "rate_class", "last_date"]
    list_filter = ["rate_class"]
    search_fields = ["code", "name", "department", "order_reference", "ledger_code"]

    def get_inlines(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return [FundingInline] if obj else []

    def may_move_money(self, obj: CostCentre) -> bool:
        stored = CostCentre.objects.filter(pk=obj.pk).values_list("rate_class", "last_date").first()
        return stored not in (None, (obj.rate_class, obj.last_date))


class UploadForm(forms.Form):
    file = forms.FileField(
        help_text="CSV or XLSX of at most 1 MiB, with the columns group, cost_centre, share (percent) and "
        "from, and optionally cluster and email. It replaces only the shares of the groups and dates in it."
    )

    def clean_file(self) -> Any:
        if self.cleaned_data["file"].size > _MAX_UPLOAD:
            raise forms.ValidationError("This is over 1 MiB. Load it with `hpcreport loadfunding`.")
        return self.cleaned_data["file"]


@admin.register(Funding)
class FundingAdmin(ConfirmingAdmin):
    change_list_template = "admin/accounting/billing/funding_list.html"
    list_display = ["group", "cost_centre", "share", "first_date", "cluster"]
    list_filter = ["cluster"]
    list_select_related = ["cluster", "cost_centre"]
    search_fields = ["group", "cost_centre__code", "cost_centre__name"]

    def get_urls(self) -> list[URLPattern]:
        return [self.route("upload/", self.upload_view, "upload", *_UPLOAD_NEEDS), *super().get_urls()]

    def upload_view(self, request: HttpRequest) -> HttpResponse:
        form = UploadForm(request.POST, _files(request)) if request.method == "POST" else UploadForm()
        if form.is_valid():
            name, content = form.cleaned_data["file"].name, form.cleaned_data["file"].read()

            def load() -> object:
                return funding_files.load_funding(file=io.BytesIO(content), name=name, user=request.user)

            try:
                require_confirmation(request, load)
                self.message_user(request, str(load()))
                return redirect("admin:accounting_funding_changelist")
            except funding_files.BadFunding as bad:
                form.add_error("file", forms.ValidationError(bad.errors))
            except Unconfirmed as question:
                data = request.POST.copy()
                data["name"], data["content"] = name, base64.urlsafe_b64encode(content).decode()
                return self.ask(request, question, data)
        context = {"title": "Upload funding", "verb": "Upload", "form": form, "opts": self.opts}
        return TemplateResponse(
            request, "admin/plain_form.html", self.admin_site.each_context(request) | context
        )


def _files(request: HttpRequest) -> Any:
    """The upload, or its copy from the confirmation page."""
    try:
        content = base64.urlsafe_b64decode(request.POST["content"])
        return {"file": SimpleUploadedFile(request.POST["name"], content)}
    except (KeyError, ValueError):
        return request.FILES
