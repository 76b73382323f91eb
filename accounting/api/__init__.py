"""The routes that need prices and access rules."""

from django.urls import URLPattern, URLResolver, path
from rest_framework.routers import SimpleRouter

from accounting.api import own, people
from accounting.api.annual import AnnualReportView
from accounting.api.ending import RunEndView
from accounting.api.runs import RunViewSet
from accounting.api.site import AliasViewSet, CapacityViewSet, GpuCapacityViewSet, RenameViewSet
from accounting.api.usage import UsageView

_router, _rules = SimpleRouter(), SimpleRouter(use_regex_path=False)
_rules.register("aliases", AliasViewSet)
_rules.register("renames", RenameViewSet)
_rules.register("org-units", people.OrgUnitViewSet)
_rules.register("placements", people.PlacementViewSet)
_rules.register("names", people.FullNameViewSet)
_rules.register("capacities", CapacityViewSet)
_rules.register("gpu-capacities", GpuCapacityViewSet)
_router.register("runs", RunViewSet)

urlpatterns: list[URLPattern | URLResolver] = [
    path("usage/", UsageView.as_view(), name="usage"),
    path("annual-report/", AnnualReportView.as_view(), name="annual-report"),
    path("me/", own.OwnUsageView.as_view(), name="own-usage"),
    path("me/runs/", own.OwnRunViewSet.as_view({"get": "list"}), name="own-runs"),
    path("runs/<int:pk>/end/", RunEndView.as_view(), name="run-end"),
    *_router.urls,
    *_rules.urls,
]
