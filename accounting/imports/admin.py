from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import filesizeformat, linebreaksbr, truncatechars
from django.template.loader import render_to_string
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html

from accounting.imports.models import Import, RejectedLine
from accounting.imports.options import ImportOptionsForm
from accounting.imports.queueing import NotQueued, queue_import
from accounting.imports.withdrawing import CannotWithdraw, latest_with_runs, notice_interruptions, withdraw
from scheduler.web.admin import BigTableAdmin, ReadOnlyAdmin

_LINES_SHOWN = 20


class UploadForm(ImportOptionsForm):
    file = forms.FileField(help_text="A scheduler's accounting, plain or compressed, of at most 2 GiB.")
    field_order = ["file"]


@admin.register(Import)
class ImportAdmin(ReadOnlyAdmin):
    _COUNTS = ("new", "updated", "unchanged", "rejected")
    list_display = ["id", "file_name", "cluster", "format", "status", *_COUNTS, "created_at"]
    list_display_links = ["id", "file_name"]
    list_filter = ["status", "cluster", "format"]
    list_select_related = ["cluster"]
    search_fields = ["file_name", "=checksum"]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        result = ["status", "cluster", "records", *self._COUNTS]
        result += ["error"] * bool(obj.error) + ["warning_list"] * bool(obj.warnings)
        if obj.rejected and request.user.has_perm("accounting.view_rejectedline"):
            result.append("rejected_line_list")
        can_go = obj.status in Import.UNFINISHED or obj == latest_with_runs(obj.cluster_id)
        result += ["withdrawal"] * (can_go and request.user.has_perm("accounting.withdraw_import"))
        source = ["file_name", "file_size", "checksum", "format", "options", "continues"]
        return [
            (None, {"fields": result}),
            ("Source", {"fields": [*source, "requested_by", "created_at", "finished_at"]}),
        ]

    @admin.display(description="size")
    def file_size(self, entry: Import) -> str:
        return filesizeformat(entry.size)

    @admin.display(description="warnings")
    def warning_list(self, entry: Import) -> str:
        return linebreaksbr("\n".join(entry.warnings))

    @admin.display(description="rejected lines")
    def rejected_line_list(self, entry: Import) -> str:
        context = {"entry": entry, "lines": entry.rejected_lines()[:_LINES_SHOWN]}
        return render_to_string("admin/accounting/import/rejected_lines.html", context)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Import]:
        notice_interruptions()
        return super().get_queryset(request)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.withdraw_view)
        return [path("<int:pk>/withdraw/", view, name="accounting_import_withdraw"), *super().get_urls()]

    @admin.display(description="withdraw")
    def withdrawal(self, entry: Import) -> str:
        address = reverse("admin:accounting_import_withdraw", args=[entry.pk])
        return format_html('<a href="{}">Withdraw this import…</a>', address)

    def withdraw_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        if not request.user.has_perm("accounting.withdraw_import") or not self.has_view_permission(request):
            raise PermissionDenied
        entry = get_object_or_404(self.get_queryset(request), pk=pk)
        form = forms.Form(request.POST if request.method == "POST" else None)
        if form.is_valid():
            try:
                withdraw(entry=entry, user=request.user)
            except CannotWithdraw as error:
                form.add_error(None, str(error))
            else:
                messages.success(request, f"Withdrew import {pk}. The cluster has its earlier totals again.")
                return redirect("admin:accounting_import_change", pk)
        context = {
            "opts": self.opts,
            "title": f"Withdraw import {pk} of {entry.file_name}?",
            "form": form,
            "verb": "Withdraw",
        }
        return TemplateResponse(
            request, "admin/plain_form.html", self.admin_site.each_context(request) | context
        )

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("accounting.add_import")

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
        if form.is_valid():
            try:
                entry = queue_import(
                    file=form.cleaned_data["file"], options=form.options(), user=request.user
                )
            except NotQueued as error:
                form.add_error(None, str(error))
            else:
                return self._show_result(request, entry)
        context = {"opts": self.opts, "title": "Upload accounting", "form": form, "verb": "Upload"}
        return TemplateResponse(
            request, "admin/plain_form.html", self.admin_site.each_context(request) | context
        )

    def _show_result(self, request: HttpRequest, entry: Import) -> HttpResponse:
        if entry.error:
            messages.error(request, f"Nothing was loaded. {entry.error}")
        elif entry.status != Import.Status.FINISHED:
            messages.info(request, f"Queued {entry.file_name}. Reload this page to follow it.")
        elif entry.rejected:
            messages.warning(request, f"Loaded {entry.file_name}, except for its rejected lines.")
        else:
            messages.success(request, f"Loaded {entry.file_name}.")
        if not self.has_view_permission(request):
            return redirect("admin:index")
        return redirect("admin:accounting_import_change", entry.pk)


class ImportFilter(admin.SimpleListFilter):
    """Follows the link from an import. It offers no other imports, since there may be thousands."""

    title = parameter_name = "import"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        chosen = self.value() or ""
        self.entry = Import.objects.filter(pk=chosen).first() if chosen.isdecimal() else None
        return [(chosen, str(self.entry or chosen))] if chosen else []

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset & self.entry.rejected_lines() if self.entry else queryset.none()


@admin.register(RejectedLine)
class RejectedLineAdmin(BigTableAdmin):
    list_display = ["found_by", "line", "reason", "beginning", "reviewed"]
    list_display_links = ["line", "reason"]
    list_filter = ["reviewed", ImportFilter, "found_by__cluster"]
    search_fields = ["reason", "text"]
    actions = ["mark_reviewed"]

    def beginning(self, line: RejectedLine) -> str:
        return truncatechars(line.text, 80)

    def has_review_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("accounting.change_rejectedline")

    @admin.action(description="Mark the selected lines as reviewed", permissions=["review"])
    def mark_reviewed(self, request: HttpRequest, queryset: QuerySet[RejectedLine]) -> None:
        self.message_user(request, f"Marked as reviewed: {queryset.update(reviewed=True):,}.")
