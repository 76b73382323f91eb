"""The admin site, with the pages that belong to no model."""

from typing import Any

from django.conf import settings
from django.contrib import admin
from django.http import HttpRequest
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver, path

from accounting.admin import menu


class AdminSite(admin.AdminSite):
    """Django makes the site before the models are ready, so the pages are imported where they are used."""

    def register(self, model_or_iterable: Any, admin_class: Any = None, **options: Any) -> None:
        from accounting.admin.bounds import bounded

        super().register(model_or_iterable, bounded(admin_class or admin.ModelAdmin), **options)

    def admin_view(self, view: Any, cacheable: bool = False) -> Any:
        from accounting.admin.repeats import once

        return super().admin_view(once(view), cacheable)

    def get_urls(self) -> list[URLPattern | URLResolver]:
        from accounting.admin import bill, deputies, prices, search, todo
        from accounting.admin.group import changes, pages
        from accounting.admin.own import own_page
        from accounting.admin.reports.views import PAGES

        views = {"search": search.search_page, "group": pages.group_page, "complete": search.completions}
        views |= {
            "deputies": deputies.deputies_page,
            "prices": prices.price_list_page,
            "server": todo.server_page,
            "bill": bill.bill_page,
            "bill-change": changes.bill_change_page,
        }
        own = [path(f"{name}/", self.admin_view(view), name=name) for name, view in (views | PAGES).items()]
        return [*own, path("me/", self.admin_view(own_page), name="own"), *super().get_urls()]

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        from accounting.access.visibility import VIEW_REPORTS, Visibility
        from accounting.people.deputies import leaderships
        from accounting.people.own import open_clusters

        reports = ["own", "prices"] if open_clusters().exists() else ["prices"]
        reports += ["deputies"] if leaderships(request.user).exists() else []
        if app_label in (None, "accounting") and request.user.has_perm(VIEW_REPORTS):
            reports += ["explorer", "waste", "storage", "annual"]
            # What is idle gives away what the other groups use.
            if not Visibility.of(request.user).is_limited:
                reports += ["capacity", "demand", "nodes"]
        return menu.by_task(super().get_app_list(request, app_label), reports=reports, path=request.path)

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> TemplateResponse:
        return super().app_index(request, app_label, {"title": app_label.capitalize()})

    def login(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().login(request, {"has_openid": bool(settings.OIDC)})

    def index(self, request: HttpRequest, extra_context: Any = None) -> Any:
        from accounting.admin import overview, tokens
        from accounting.admin import own as own_page
        from accounting.people import own

        tokens.warn_of_expiry(request)
        if all(each.endswith("_apitoken") for each in request.user.get_all_permissions()):
            return redirect("admin:own") if own.open_clusters().exists() else own_page.closed_page(request)
        return super().index(request, overview.context(request))
