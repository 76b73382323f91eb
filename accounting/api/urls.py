"""Every route of the API."""

from django.urls import URLPattern, URLResolver, path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView
from rest_framework.routers import SimpleRouter

import scheduler.api
from accounting.api import annual, backfill, imports, monitoring, own, people, runs, usage
from accounting.api.billing import budgets, charges, periods, statements
from accounting.api.rules import allocations, funding, groups, prices

_by_pattern = SimpleRouter()
_by_pattern.register("runs", runs.RunViewSet)
_by_pattern.register("imports", imports.ImportViewSet)
_by_pattern.register("backfill/plans", backfill.PlanViewSet)
_by_pattern.register("backfill/snapshots", backfill.SnapshotViewSet)

_router = SimpleRouter(use_regex_path=False)
_router.register("aliases", groups.AliasViewSet)
_router.register("renames", groups.RenameViewSet)
_router.register("org-units", people.OrgUnitViewSet)
_router.register("placements", people.PlacementViewSet)
_router.register("names", people.FullNameViewSet)
_router.register("capacities", groups.CapacityViewSet)
_router.register("gpu-capacities", groups.GpuCapacityViewSet)
_router.register("rates", prices.RateViewSet)
_router.register("cost-centres", funding.CostCentreViewSet)
_router.register("funding", funding.FundingViewSet)
_router.register("weights", prices.WeightViewSet)
_router.register("allocations", allocations.AllocationViewSet)
_router.register("manual-entries", prices.ManualEntryViewSet)
_router.register("waivers", prices.WaiverViewSet)
_router.register("statements", statements.StatementViewSet)
_router.register("statement-lines", statements.StatementLineViewSet)
_router.register("budgets", budgets.BudgetViewSet)
_router.register("periods", periods.PeriodViewSet)

urlpatterns: list[URLPattern | URLResolver] = [
    path("usage/", usage.UsageView.as_view(), name="usage"),
    path("annual-report/", annual.AnnualReportView.as_view(), name="annual-report"),
    path("me/", own.OwnUsageView.as_view(), name="own-usage"),
    path("me/runs/", own.OwnRunViewSet.as_view({"get": "list"}), name="own-runs"),
    path("runs/<int:pk>/end/", runs.RunEndView.as_view(), name="run-end"),
    path("backfill/", backfill.BackfillView.as_view(), name="backfill"),
    path("balances/", allocations.BalancesView.as_view(), name="balances"),
    path("corrections/", periods.CorrectView.as_view(), name="corrections"),
    path("what-if/", charges.WhatIfView.as_view(), name="what-if"),
    path("charges/", charges.ChargesView.as_view(), name="charges"),
    path("periods/<str:period>/preview/", periods.PreviewView.as_view(), name="closing-preview"),
    path("periods/<str:period>/close/", periods.CloseView.as_view(), name="closing-close"),
    path("imports/<int:pk>/withdrawal/", imports.WithdrawalView.as_view(), name="import-withdrawal"),
    path(
        "imports/<int:pk>/rejected-lines/",
        imports.RejectedLineViewSet.as_view({"get": "list"}),
        name="import-rejected-lines",
    ),
    *_by_pattern.urls,
    *_router.urls,
    *scheduler.api.urlpatterns,
    path("metrics/", monitoring.MetricsView.as_view(), name="metrics"),
    path("schema/", SpectacularAPIView.as_view(), name="api-schema"),
    path("docs/", SpectacularSwaggerView.as_view(url_name="api-schema"), name="api-docs"),
]
