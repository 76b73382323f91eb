"""The log of imports, uploading, withdrawing, and rejected lines."""

import re
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.forms.utils import pretty_name
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import filesizeformat, linebreaksbr, truncatechars
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html
from rangefilter.filters import DateRangeFilter

from accounting.admin.base import PagesAdmin, route
from accounting.admin.tables import shown
from accounting.imports.explaining import note, remarks
from accounting.imports.log import notice_interruptions
from accounting.imports.models import Import, RejectedLine
from accounting.imports.options import ImportOptionsForm, StorageOptionsForm
from accounting.imports.queueing import CannotAccept, NotQueued, accept, queue_import
from accounting.imports.sources.models import Source, collected_by
from accounting.imports.storage.contents import sentences
from accounting.imports.withdrawing import CannotWithdraw
from accounting.operating.withdrawing import PERMISSIONS, preview, withdraw_if_confirmed
from scheduler.filters import MAX_PAGE_SIZE
from scheduler.web.admin import BigTableAdmin, ReadOnlyAdmin

_LINES_SHOWN = 20


def _form_of(entry: Import) -> forms.Form:
    return StorageOptionsForm() if entry.is_storage else ImportOptionsForm()


def _for_the_form(text: str, entry: Import) -> str:
    """Name the upload's boxes in place of the command's flags."""
    form = _form_of(entry)
    for name in form.fields:
        flag = rf"(?<!\S)(\(?)--{name.replace('_', '-')}\b"
        text = re.sub(flag, rf"\1the option “{form[name].label}”", text)
    return text


class UploadForm(ImportOptionsForm):
    file = forms.FileField(help_text="A scheduler's accounting, plain or compressed, of at most 2 GiB.")
    field_order = ["file"]


class StorageUploadForm(StorageOptionsForm):
    file = forms.FileField(help_text="A quota report, or a table of storage as CSV or XLSX.")
    field_order = ["file"]


class OriginFilter(admin.SimpleListFilter):
    """The filter finds the few files that staff loaded among the thousands that sources did."""

    title = parameter_name = "origin"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        self.sources = {str(source.pk): source for source in Source.objects.defer("marks")}
        return [("staff", "Loaded by hand"), *((pk, source.name) for pk, source in self.sources.items())]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if (chosen := self.value()) in self.sources:
            return queryset.filter(collected_by(self.sources[chosen]))
        if chosen == "staff":
            return queryset.filter(*(~collected_by(source) for source in self.sources.values()))
        return queryset.none() if chosen else queryset


class ChangesFilter(admin.SimpleListFilter):
    title = parameter_name = "changes"
    _CHOICES = {"new": Q(new__gt=0), "updated": Q(updated__gt=0), "rejected": Q(rejected__gt=0)}

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(name, f"Has {name} records") for name in self._CHOICES]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(self._CHOICES.get(self.value() or "", Q()))


@admin.register(Import)
class ImportAdmin(PagesAdmin, ReadOnlyAdmin):
    template_folder = "import"
    _COUNTS = ("new", "updated", "unchanged", "rejected")
    list_display = ["id", "file_name", "cluster", "format", "status", *_COUNTS, "created_at"]
    list_display_links = ["id", "file_name"]
    list_filter = [
        OriginFilter,
        ChangesFilter,
        ("is_storage", admin.BooleanFieldListFilter),
        "status",
        "cluster",
        "format",
        ("created_at", DateRangeFilter),
    ]
    list_select_related = ["cluster"]
    search_fields = ["file_name", "=checksum", "=id"]
    search_help_text = (
        "An import's id, part of its file's name, or its checksum. A run's page links to its import."
    )

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        is_shown = {
            "status": True,
            "cluster": not obj.is_storage,
            "content_list": obj.contents,
            "created_cluster": obj.created_cluster,
            **dict.fromkeys(("records", *self._COUNTS), True),
            "other_cluster_list": obj.other_clusters,
            "part_of": obj.part_of_id,
            "problem": obj.error,
            "acceptance": obj.can_be_accepted and request.user.has_perm("accounting.add_import"),
            "usage": note(obj),
            "warning_list": obj.warnings,
            "rejected_line_list": obj.rejected and request.user.has_perm("accounting.view_rejectedline"),
            "withdrawal": obj.can_be_withdrawn and request.user.has_perms(PERMISSIONS),
            **dict.fromkeys(("withdrawn_at", "withdrawn_by", "withdrawal_summary"), obj.withdrawn_at),
        }
        result = [name for name, applies in is_shown.items() if applies]
        source = ["file_name", "file_size", "checksum", "format", "chosen_options", "continues"]
        source += ["brought_by"] if obj.brought_by_id else []
        return [
            (None, {"fields": result}),
            ("Source", {"fields": [*source, "requested_by", "created_at", "finished_at"]}),
        ]

    @admin.display(description="size")
    def file_size(self, entry: Import) -> str:
        return filesizeformat(entry.size)

    def usage(self, entry: Import) -> str:
        return note(entry)

    @admin.display(description="storage")
    def content_list(self, entry: Import) -> str:
        return linebreaksbr("\n".join(sentences(entry)))

    @admin.display(description="accept")
    def acceptance(self, entry: Import) -> str:
        # The page is one form, with the token that a POST needs.
        address = reverse("admin:accounting_import_accept", args=[entry.pk])
        return format_html('<input type="submit" formaction="{}" value="Accept and load it">', address)

    @admin.display(description="the file's other clusters")
    def other_cluster_list(self, entry: Import) -> str:
        others = [(each, self.problem(each)) for each in entry.other_imports()]
        context = {"others": others, "waiting": entry.other_clusters[len(others) :]}
        return render_to_string("admin/accounting/import/other_clusters.html", context)

    @admin.display(description="warnings")
    def warning_list(self, entry: Import) -> str:
        return linebreaksbr(_for_the_form("\n".join(entry.warnings), entry))

    @admin.display(description="error")
    def problem(self, entry: Import) -> str:
        return _for_the_form(entry.error, entry)

    @admin.display(description="options")
    def chosen_options(self, entry: Import) -> str:
        fields = _form_of(entry).fields
        chosen = (
            f"{fields[name].label or pretty_name(name)}: {'yes' if value is True else value}"
            for name, value in entry.options.items()
            if name in fields and value and value != "auto"
        )
        return linebreaksbr("\n".join(chosen)) or "None"

    @admin.display(description="rejected lines")
    def rejected_line_list(self, entry: Import) -> str:
        context = {"entry": entry, "lines": entry.rejected_lines()[:_LINES_SHOWN]}
        return render_to_string("admin/accounting/import/rejected_lines.html", context)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Import]:
        notice_interruptions()
        return super().get_queryset(request)

    @admin.display(description="withdraw")
    def withdrawal(self, entry: Import) -> str:
        address = reverse("admin:accounting_import_withdraw", args=[entry.pk])
        return format_html('<a href="{}">Withdraw this import…</a>', address)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("accounting.add_import")

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        is_storage = request.GET.get("kind") == "storage"
        kind = StorageUploadForm if is_storage else UploadForm
        form = kind(request.POST, request.FILES) if request.method == "POST" else kind()
        if form.is_valid():
            try:
                entry = queue_import(
                    file=form.cleaned_data["file"], options=form.options(), user=request.user
                )
            except NotQueued as error:
                form.add_error(None, str(error))
            else:
                return self._show_result(request, entry)
        title = "Upload a report of storage" if is_storage else "Upload accounting"
        return self.form_page(request, form, title=title, verb="Upload")

    @route("<int:pk>/accept/", "accept", "add_import")
    def accept_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        entry = get_object_or_404(Import, pk=pk)
        if request.method == "POST":
            try:
                accept(entry=entry, user=request.user)
                self._tell(request, entry)
            except CannotAccept as error:
                messages.info(request, str(error))
        return redirect("admin:accounting_import_change", pk)

    def _show_result(self, request: HttpRequest, entry: Import) -> HttpResponse:
        for each in (entry, *entry.other_imports()):
            self._tell(request, each)
        if not self.has_view_permission(request):
            return redirect("admin:index")
        return redirect("admin:accounting_import_change", entry.pk)

    def _tell(self, request: HttpRequest, entry: Import) -> None:
        if entry.error:
            problem = self.problem(entry)
            messages.error(request, problem if entry.part_of_id else f"Nothing was loaded. {problem}")
        elif entry.status != Import.Status.FINISHED:
            messages.info(request, f"Queued {entry.file_name}. Reload this page to follow it.")
        else:
            place = f" into {entry.cluster}" if entry.other_clusters or entry.part_of_id else ""
            rest = ", except for its rejected lines" if entry.rejected else ""
            level = messages.WARNING if entry.rejected or entry.warnings else messages.SUCCESS
            said = [f"Loaded {entry.file_name}{place}{rest}.", *remarks(entry)[:5], *entry.warnings[:3]]
            messages.add_message(request, level, _for_the_form(" ".join(said), entry))

    @route("<int:pk>/withdraw/", "withdraw", *PERMISSIONS)
    def withdraw_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        entry = get_object_or_404(Import, pk=pk)
        context: dict[str, Any] = {"entry": entry, "title": f"Withdraw import {pk} of {entry.file_name}?"}
        try:
            if request.method == "POST":
                given = request.POST.get("confirmation")
                found, is_done = withdraw_if_confirmed(entry=entry, user=request.user, confirmation=given)
                if is_done:
                    said = [f"Withdrew import {pk}.", *found.withdrawal.sentences()]
                    messages.success(request, " ".join(said))
                    return redirect("admin:accounting_import_change", pk)
                context["errors"] = ["Nothing was withdrawn: confirm this effect on closed months."]
            else:
                found = preview(entry)
        except CannotWithdraw as error:
            return self.page(request, "withdraw", errors=[str(error)], **context)
        usage = shown(found.withdrawal.storage if entry.is_storage else found.withdrawal.usage())
        effect = shown(found.effect, limit=MAX_PAGE_SIZE)
        return self.page(request, "withdraw", preview=found, usage=usage, effect=effect, **context)


class ImportFilter(admin.SimpleListFilter):
    """The filter follows the link from an import. It offers no others, since there may be thousands."""

    title = parameter_name = "import"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        chosen = self.value() or ""
        self.entry = Import.objects.filter(pk=chosen).first() if chosen.isdecimal() else None
        return [(chosen, str(self.entry or chosen))] if chosen else []

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset & self.entry.rejected_lines() if self.entry else queryset.none()


@admin.register(RejectedLine)
class RejectedLineAdmin(PagesAdmin, BigTableAdmin):
    list_display = ["found_by", "line", "reason", "beginning", "reviewed", "mended_by"]
    list_display_links = ["line", "reason"]
    list_filter = ["reviewed", ImportFilter, "found_by__cluster", "found_by__status"]
    search_fields = ["reason", "text"]
    actions = ["mark_reviewed"]
    change_form_template = "admin/accounting/import/rejected_line.html"

    def beginning(self, line: RejectedLine) -> str:
        return truncatechars(line.text, 80)

    def has_review_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("accounting.change_rejectedline")

    @admin.action(description="Mark the selected lines as reviewed", permissions=["review"])
    def mark_reviewed(self, request: HttpRequest, queryset: QuerySet[RejectedLine]) -> None:
        self.message_user(request, f"Marked as reviewed: {queryset.update(reviewed=True):,}.")

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        may_review = self.has_review_permission(request)
        if request.method == "POST" and may_review and "reviewed" in request.POST:
            line = self.found(request, object_id)
            line.reviewed = request.POST["reviewed"] == "yes"
            line.save(update_fields=["reviewed"])
            done = f"Marked as {'reviewed' if line.reviewed else 'not reviewed'}."
            self.log_change(request, line, done)
            self.message_user(request, done)
            return redirect(request.get_full_path())
        return super().change_view(request, object_id, form_url, {"may_review": may_review})
