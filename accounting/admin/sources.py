"""The sources that accounting is collected from."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.defaultfilters import truncatechars
from django.utils import timezone
from django.utils.html import format_html_join

from accounting.admin.base import address, may_view
from accounting.imports.models import Import
from accounting.imports.sources import allowed, operations, services
from accounting.imports.sources.models import STORAGE, Source, fields_of, kinds
from accounting.imports.sources.output import NotAllowed


def _fields_of(kind: str) -> list[str]:
    return fields_of(kind) if kind == STORAGE else ["cluster", *fields_of(kind)]


class SourceForm(forms.ModelForm[Source]):
    program = forms.ChoiceField(
        required=False,
        choices=lambda: [("", "The first of its name"), *((path, path) for path in settings.SOURCE_PROGRAMS)],
        help_text="From HPCREPORT_SOURCE_PROGRAMS.",
    )
    new_token = forms.CharField(
        label="Token",
        required=False,
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password", "class": "vTextField"}),
        help_text="Never shown again. Leave it empty to keep the stored one. A new URL needs it anew.",
    )

    class Meta:
        widgets = {name: forms.TextInput({"class": "vLargeTextField"}) for name in ("path", "token_file")}

    class Media:
        js = ["accounting/source_form.js"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if "first_date" in self.fields:
            # A change restarts collection, so it is judged against the stored date and not the page's.
            self.fields["first_date"].show_hidden_initial = False
        for kind, _ in kinds():
            for name in _fields_of(kind):
                if name in self.fields:
                    # The admin wraps the cluster's widget, for the buttons beside it.
                    widget: Any = self.fields[name].widget
                    attributes = getattr(widget, "widget", widget).attrs
                    attributes["data-kinds"] = f"{attributes.get('data-kinds', '')} {kind}".strip()

    def clean_new_token(self) -> str:
        if not (text := self.cleaned_data["new_token"]):
            return ""
        if not (token := services.token_in(text)):
            raise forms.ValidationError("This is not a token such as `scontrol token` prints.")
        return token

    def clean(self) -> None:
        given, source = self.cleaned_data, self.instance
        if "url" not in fields_of(given.get("kind") or source.kind) or "new_token" in self.errors:
            return
        try:
            address = str(allowed.address(given.get("url", "")))
        except NotAllowed:
            return  # The model says why.
        if given["new_token"] and given.get("token_file"):
            self.add_error("new_token", "Give a token or a token file, not both.")
        elif given["new_token"]:
            source.token, source.token_address = given["new_token"], address
        elif given.get("token_file"):
            source.token = source.token_address = ""
        elif source.token_address != address or (source.has_lost_token and given.get("enabled")):
            self.add_error("new_token", "Enter the token for this URL, or name a token file.")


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
    list_display = [
        "name",
        "cluster",
        "kind",
        "queue",
        "state",
        "succeeded_at",
        "reported_until",
        "current_error",
    ]
    list_filter = ["cluster", "enabled"]
    actions = ["collect_soon", "start_again"]

    def get_fieldsets(self, request: HttpRequest, obj: Source | None = None) -> Any:
        shown = [obj.kind] if obj else dict(kinds())
        own = list(dict.fromkeys(name for kind in shown for name in _fields_of(kind)))
        if obj and not self.has_change_permission(request, obj):
            own = [name for name in own if name != "new_token"]
        settings = (None, {"fields": ["name", "kind", *own, "minutes", "queue", "enabled"]})
        if not obj:
            return [settings]
        has_awaiting = may_view(request, Import) and obj.awaiting().exists()
        return [settings, ("Collection", {"fields": ["awaiting_list", *_STATE] if has_awaiting else _STATE})]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        if obj:
            # A declared field is part of the form even where the page leaves it out.
            for name in {"program", "new_token"}.difference(fields_of(obj.kind)):
                form.base_fields.pop(name, None)
        return form

    def get_readonly_fields(self, request: HttpRequest, obj: Source | None = None) -> Any:
        return ["cluster", "kind", "awaiting_list", *_STATE] if obj else []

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

    @admin.display(description="to accept or withdraw")
    def awaiting_list(self, source: Source) -> str:
        links = ((address("import", entry.pk), entry) for entry in source.awaiting())
        return format_html_join("", '<div><a href="{}">{}</a></div>', links)

    @admin.display(description="error")
    def current_error(self, source: Source) -> str:
        return truncatechars(source.error, 120) if source.failures else ""

    @admin.action(description="Collect the selected sources at the next tick", permissions=["change"])
    def collect_soon(self, request: HttpRequest, queryset: QuerySet[Source]) -> None:
        for source in queryset:
            operations.make_due(source=source)
        self.message_user(
            request, "They are due now, for a worker or the next `hpcreport collect` of their queue."
        )

    @admin.action(description="Read the selected sources again from the start", permissions=["change"])
    def start_again(self, request: HttpRequest, queryset: QuerySet[Source]) -> None:
        for source in queryset:
            if operations.start_again(source=source):
                self.message_user(request, f"{source} starts again at its next run. Nothing counts twice.")
            else:
                self.message_user(request, f"{source} is running. Try again in a minute.", messages.ERROR)
