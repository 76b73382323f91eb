"""Applies the visibility rule to a model's admin."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse

from accounting.access.visibility import Visibility
from accounting.billing import exports
from accounting.billing.closing.months import Draft
from accounting.common.files import attachment, file_response
from accounting.common.tables import Table, as_csv


class ConfinedAdmin(admin.ModelAdmin[Any]):
    """Lists, counts, searches and pages all start from the rows that the user may see."""

    def confine(self, visibility: Visibility, rows: QuerySet[Any]) -> QuerySet[Any]:
        return visibility.by_group(rows)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return self.confine(Visibility.of(request.user), super().get_queryset(request))

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        row = super().get_object(request, object_id, from_field)
        if row is None and Visibility.of(request.user).is_limited:
            raise Http404
        return row


# MERGED: What billing's own admin pages share: guarded routes, tables and downloads.
class PagesAdmin(admin.ModelAdmin[Any]):
    def route(self, pattern: str, view: Callable[..., Any], name: str, *needs: str) -> URLPattern:
        """For those who may view the model and have every permission in `needs`."""

        def guarded(request: HttpRequest, **parameters: Any) -> Any:
            permitted = request.user.has_perms([f"accounting.{codename}" for codename in needs])
            if not (permitted and self.has_view_permission(request)):
                raise PermissionDenied
            return view(request, **parameters)

        return path(
            pattern, self.admin_site.admin_view(guarded), name=f"accounting_{self.opts.model_name}_{name}"
        )

    def page(self, request: HttpRequest, name: str, *, status: int = 200, **context: Any) -> HttpResponse:
        context |= self.admin_site.each_context(request) | {"opts": self.opts}
        return TemplateResponse(request, f"admin/accounting/billing/{name}.html", context, status=status)

    def form_page(self, request: HttpRequest, form: forms.BaseForm, *, title: str, verb: str) -> HttpResponse:
        """Render a form that calls an operation. `verb` is the text of its button."""
        return page(request, "plain_form", opts=self.opts, form=form, title=title, verb=verb)

    def found(self, request: HttpRequest, object_id: str) -> Any:
        if (row := self.get_object(request, object_id)) is None:
            raise Http404
        return row

    def visible(self, request: HttpRequest, model: Any) -> Any:
        """Another model's rows, as far as its own admin shows them to this user."""
        return self.admin_site.get_model_admin(model).get_queryset(request)


def page(request: HttpRequest, template: str, /, *, status: int = 200, **context: object) -> HttpResponse:
    """Render the template of that name under `admin/`, with the admin's header and menu."""
    context = admin.site.each_context(request) | context
    return TemplateResponse(request, f"admin/{template}.html", context, status=status)


def address(model: str, pk: object) -> str:
    return reverse(f"admin:accounting_{model}_change", args=[pk])


def csv_download(table: Table, *, name: str) -> HttpResponse:
    return file_response(as_csv(table), stem=name, format="csv")


def statements_download(drafts: list[Draft], *, format: str, name: str) -> HttpResponse:
    if format not in exports.FORMATS or not drafts:
        raise Http404
    file = exports.export(drafts, format=format, name=name)
    return attachment(file.content, name=file.file_name, content_type=file.content_type)
