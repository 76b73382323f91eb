from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path

from scheduler.web.admin import BigTableAdmin


class BackfillAdmin(BigTableAdmin):
    """One permission opens every backfill page."""

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("accounting.view_plan")

    def route(self, pattern: str, view: Any, name: str) -> URLPattern:
        def guarded(request: HttpRequest, **parameters: Any) -> Any:
            if not self.has_view_permission(request):
                raise PermissionDenied
            return view(request, **parameters)

        return path(
            pattern, self.admin_site.admin_view(guarded), name=f"accounting_{self.opts.model_name}_{name}"
        )

    def page(self, request: HttpRequest, name: str, *, errors: Any = None, **context: Any) -> HttpResponse:
        context |= self.admin_site.each_context(request) | {"opts": self.opts}
        context["errors"] = [f"{field}: {' '.join(messages)}" for field, messages in (errors or {}).items()]
        template = f"admin/accounting/backfill/{name}.html"
        return TemplateResponse(request, template, context, status=400 if errors else 200)
