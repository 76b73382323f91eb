from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver, path

from accounting.pages import menu


class AdminSite(admin.AdminSite):
    """Django makes this before the models are ready, so the pages are imported where they are used."""

    def get_urls(self) -> list[URLPattern | URLResolver]:
        from accounting.pages import group, search
        from accounting.pages.reports.urls import VIEWS

        views = [("search/", search.search_page, "search"), ("group/", group.group_page, "group"), *VIEWS]
        own = [path(route, self.admin_view(view), name=name) for route, view, name in views]
        return [*own, *super().get_urls()]

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        from accounting.access.visibility import Visibility

        reports = []
        if app_label in (None, "accounting") and request.user.has_perm(menu.REPORTS_PERMISSION):
            # What is idle gives away what the other groups use.
            reports = ["explorer", "waste", *([] if Visibility.of(request.user).is_limited else ["capacity"])]
        return menu.by_task(super().get_app_list(request, app_label), reports=reports)

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> TemplateResponse:
        return super().app_index(
            request, app_label, {"title": app_label.capitalize(), **(extra_context or {})}
        )

    def index(self, request: HttpRequest, extra_context: Any = None) -> TemplateResponse:
        from accounting.pages import overview

        return super().index(request, {**overview.context(request), **(extra_context or {})})
