"""Every route of the API."""

from importlib import import_module
from pkgutil import walk_packages

from django.urls import URLPattern, URLResolver, path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView
from rest_framework.routers import SimpleRouter

import accounting.api
import scheduler.api
from accounting.api import backfill, deputies, imports, monitoring, own, runs, storage, usage
from accounting.api.billing import (
    batches,
    bills,
    changes,
    charges,
    drafts,
    forced,
    periods,
    policy_file,
    price_list,
    quotes,
    requests,
    statements,
)
from accounting.api.rules import allocations
from accounting.api.rules.base import viewset_of
from accounting.billing.rules.kinds import KINDS

# Importing a module makes its subclasses of `RuleSerializer` and `RuleViewSet` known.
for _module in walk_packages(accounting.api.__path__, "accounting.api."):
    import_module(_module.name)

_by_pattern = SimpleRouter()
_by_pattern.register("runs", runs.RunViewSet)
_by_pattern.register("imports", imports.ImportViewSet)
_by_pattern.register("backfill/plans", backfill.PlanViewSet)
_by_pattern.register("backfill/snapshots", backfill.SnapshotViewSet)

_router = SimpleRouter(use_regex_path=False)
for _kind in KINDS:
    _router.register(_kind.route, viewset_of(_kind))
_router.register("deputies", deputies.DeputyViewSet, basename="deputy")
_router.register("statements", statements.StatementViewSet)
_router.register("statement-lines", statements.StatementLineViewSet)
_router.register("journal-batches", batches.JournalBatchViewSet)
_router.register("forced-changes", forced.ForcedChangeViewSet)
_router.register("requests", requests.RequestViewSet)
_router.register("drafts", drafts.GroupDraftViewSet)
_router.register("periods", periods.PeriodViewSet)

# The view has no template with which to answer OPTIONS.
_docs = SpectacularSwaggerView.as_view(url_name="api-schema", http_method_names=["get", "head"])

urlpatterns: list[URLPattern | URLResolver] = [
    path("usage/", usage.UsageView.as_view(), name="usage"),
    path("storage/", storage.StorageView.as_view(), name="storage-report"),
    path("annual-report/", usage.AnnualReportView.as_view(), name="annual-report"),
    path("me/", own.OwnUsageView.as_view(), name="own-usage"),
    path("me/balance/", own.OwnBalanceView.as_view(), name="own-balance"),
    path("me/hpcbalance/", own.ScriptView.as_view(), name="own-script"),
    path("me/runs/", own.OwnRunViewSet.as_view({"get": "list"}), name="own-runs"),
    path("runs/<int:pk>/end/", runs.RunEndView.as_view(), name="run-end"),
    path("backfill/", backfill.BackfillView.as_view(), name="backfill"),
    path("balances/", allocations.BalancesView.as_view(), name="balances"),
    path("corrections/", periods.CorrectView.as_view(), name="corrections"),
    path("what-if/", charges.WhatIfView.as_view(), name="what-if"),
    path("policy-file/", policy_file.PolicyFileView.as_view(), name="policy-file"),
    path("price-list/", price_list.PriceListView.as_view(), name="price-list"),
    path("bill/", bills.BillView.as_view(), name="group-bill"),
    path("quote/", quotes.QuoteView.as_view(), name="quote"),
    path("bill-change/", changes.BillChangeView.as_view(), name="bill-change-report"),
    path("charges/", charges.ChargesView.as_view(), name="charges"),
    path("periods/<str:period>/preview/", periods.PreviewView.as_view(), name="closing-preview"),
    path("periods/<str:period>/review/", periods.ReviewView.as_view(), name="closing-review"),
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
    path("docs/", _docs, name="api-docs"),
]
