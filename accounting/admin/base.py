"""What the admin's pages share: visibility, guarded routes, rendering and links."""

import inspect
from collections.abc import Callable, Iterable
from datetime import date
from typing import Any, TypeVar
from urllib.parse import urlencode

from django import forms
from django.apps import apps
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html

from accounting.access.visibility import AnyUser, Visibility
from accounting.common.files import file_response
from accounting.common.periods import Period
from accounting.common.tables import Table, as_csv
from accounting.usage.groups.renames import Renames
from accounting.usage.reports.utilization import Hint

View = TypeVar("View", bound=Callable[..., HttpResponseBase])


class ConfinedAdmin(admin.ModelAdmin[Any]):
    """An admin whose lists, counts, searches and pages all start from the rows that the user may see."""

    def confine(self, visibility: Visibility, rows: QuerySet[Any]) -> QuerySet[Any]:
        return visibility.by_group(rows)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return self.confine(Visibility.of(request.user), super().get_queryset(request))

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        row = super().get_object(request, object_id, from_field)
        if row is None and Visibility.of(request.user).is_limited:
            raise Http404
        return row


def route(pattern: str, name: str, *needs: str) -> Callable[[View], View]:
    """Make a method of a `PagesAdmin` a page, for users who may view the model and have all of `needs`.

    A permission of this app can be given by its codename alone.
    """

    def mark(view: View) -> View:
        vars(view)["route"] = pattern, name, [each if "." in each else f"accounting.{each}" for each in needs]
        return view

    return mark


class PagesAdmin(admin.ModelAdmin[Any]):
    """An admin with pages of its own, which are its methods that have a `route`."""

    template_folder = "billing"
    has_djangos_pages = True

    def get_urls(self) -> list[URLPattern]:
        own = [self._path(view) for _, view in inspect.getmembers(type(self)) if hasattr(view, "route")]
        return own + super().get_urls() if self.has_djangos_pages else own

    def _path(self, view: Any) -> URLPattern:
        pattern, name, permissions = view.route

        def guarded(request: HttpRequest, **parameters: object) -> HttpResponseBase:
            if not (request.user.has_perms(permissions) and self.has_view_permission(request)):
                raise PermissionDenied
            return view(self, request, **parameters)

        return path(
            pattern, self.admin_site.admin_view(guarded), name=f"accounting_{self.opts.model_name}_{name}"
        )

    def page(self, request: HttpRequest, name: str, *, status: int = 200, **context: object) -> HttpResponse:
        template = f"accounting/{self.template_folder}/{name}"
        return page(request, template, status=status, **context | {"opts": self.opts})

    def form_page(self, request: HttpRequest, form: forms.BaseForm, *, title: str, verb: str) -> HttpResponse:
        """Render a form that calls an operation. `verb` is the text of its button."""
        return page(request, "plain_form", opts=self.opts, form=form, title=title, verb=verb)

    def found(self, request: HttpRequest, object_id: str) -> Any:
        if (row := self.get_object(request, object_id)) is None:
            raise Http404
        return row

    def visible(self, request: HttpRequest, model: type[Model]) -> QuerySet[Any]:
        """Return another model's rows, as far as its own admin shows them to this user."""
        return self.admin_site.get_model_admin(model).get_queryset(request)


def page(request: HttpRequest, template: str, /, *, status: int = 200, **context: object) -> HttpResponse:
    """Render the template of that name under `admin/`, with the admin's header and menu."""
    context = admin.site.each_context(request) | context
    return TemplateResponse(request, f"admin/{template}.html", context, status=status)


def address(model: str, pk: object) -> str:
    return reverse(f"admin:accounting_{model}_change", args=[pk])


def link(route: str, **parameters: object) -> str:
    return f"{reverse(f'admin:{route}')}?{urlencode(parameters)}"


def days(span: Period) -> dict[str, date]:
    """Return the parameters that select this period on a page."""
    return {"from": span.first_date, "to": span.last_date}


def may_view(request: HttpRequest, model: type[Model]) -> bool:
    return admin.site.get_model_admin(model).has_view_permission(request)


def followed(request: HttpRequest, name: str) -> str | None:
    """If this is an old name of a group that the user may see, say so, and return today's name."""
    renames = Renames(Visibility.of(request.user).groups)
    if not name or name not in renames.followed:
        return None
    messages.info(request, *renames.notes(name))
    return renames.today(name)


def refuse_leaders(request: HttpRequest) -> None:
    if Visibility.of(request.user).is_limited:
        raise PermissionDenied


def with_remedies(hints: Iterable[str], user: AnyUser) -> list[str]:
    """Return a report's hints for a page, where a link to a form takes the place of a command."""
    return [_with_remedy(hint, user) for hint in hints]


def _with_remedy(hint: str, user: AnyUser) -> str:
    if not isinstance(hint, Hint):
        return hint
    if not hint.form:
        return format_html("{}: <code>hpcreport {}</code>", hint.text, hint.command)
    name = apps.get_model("accounting", hint.form)._meta.verbose_name
    if not user.has_perm(f"accounting.add_{hint.form}"):
        return f"{hint.text} An operator can add a {name}."
    form = link(f"accounting_{hint.form}_add", **hint.initial)
    return format_html('{} <a href="{}">Add a {}</a>', hint.text, form, name)


def csv_download(table: Table, *, name: str) -> HttpResponse:
    return file_response(as_csv(table), stem=name, format="csv")
