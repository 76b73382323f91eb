from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.defaultfilters import truncatechars
from django.utils import timezone

from accounting.imports.sources import operations
from accounting.imports.sources.forms import SourceForm
from accounting.imports.sources.models import Source, fields_of, kinds

_STATE = [
    "state",
    "reported_until",
    "succeeded_at",
    "delivered_at",
    "last_import",
    "due_at",
    "failed_at",
    "error",
]


@admin.register(Source)
class SourceAdmin(admin.ModelAdmin[Source]):
    form = SourceForm
    list_display = ["name", "cluster", "kind", "state", "succeeded_at", "reported_until", "current_error"]
    list_filter = ["cluster", "enabled"]
    actions = ["collect_soon", "start_again"]

    def get_fieldsets(self, request: HttpRequest, obj: Source | None = None) -> Any:
        shown = [obj.kind] if obj else dict(kinds())
        own = list(dict.fromkeys(name for kind in shown for name in fields_of(kind)))
        if obj and not self.has_change_permission(request, obj):
            own = [name for name in own if name != "new_token"]
        settings = (None, {"fields": ["name", "cluster", "kind", *own, "minutes", "enabled"]})
        return [settings, ("Collection", {"fields": _STATE})] if obj else [settings]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        if obj:
            # A declared field is part of the form even where the page leaves it out.
            for name in {"program", "new_token"}.difference(fields_of(obj.kind)):
                form.base_fields.pop(name, None)
        return form

    def get_readonly_fields(self, request: HttpRequest, obj: Source | None = None) -> Any:
        return ["cluster", "kind", *_STATE] if obj else []

    def save_model(self, request: HttpRequest, obj: Source, form: Any, change: bool) -> None:
        # A token that cannot be decrypted is kept, since its key may come back.
        token = () if obj.has_lost_token else ("token", "token_address")
        operations.save_source(source=obj, changed={*form.changed_data, *token} - {"new_token"})

    def state(self, source: Source) -> str:
        if not source.enabled:
            return "off"
        if source.is_stale(timezone.now()):
            return "stale"
        if source.failures:
            return "failing"
        if not source.succeeded_at:
            return "not run yet"
        # A scheduler answers a misspelt cluster name like an idle cluster.
        return "working" if source.delivered_at else "no records yet"

    @admin.display(description="error")
    def current_error(self, source: Source) -> str:
        return truncatechars(source.error, 120) if source.failures else ""

    @admin.action(description="Collect the selected sources at the next tick", permissions=["change"])
    def collect_soon(self, request: HttpRequest, queryset: QuerySet[Source]) -> None:
        for source in queryset:
            operations.make_due(source=source)
        self.message_user(request, "They are due now, for Celery beat or the next `hpcreport collect`.")

    @admin.action(description="Read the selected sources again from the start", permissions=["change"])
    def start_again(self, request: HttpRequest, queryset: QuerySet[Source]) -> None:
        for source in queryset:
            if operations.start_again(source=source):
                self.message_user(request, f"{source} starts again at its next run. Nothing counts twice.")
            else:
                self.message_user(request, f"{source} is running. Try again in a minute.", messages.ERROR)
