from django.urls import URLPattern, URLResolver, path
from rest_framework.routers import SimpleRouter

from accounting.billing.api.budgets import BudgetViewSet
from accounting.billing.api.charges import ChargesView
from accounting.billing.api.lines import StatementLineViewSet
from accounting.billing.api.periods import CloseView, PeriodViewSet, PreviewView
from accounting.billing.api.rules import CostCentreViewSet, RateViewSet
from accounting.billing.api.statements import StatementViewSet

_router = SimpleRouter(use_regex_path=False)
_router.register("rates", RateViewSet)
_router.register("cost-centres", CostCentreViewSet)
_router.register("statements", StatementViewSet)
_router.register("statement-lines", StatementLineViewSet)
_router.register("budgets", BudgetViewSet)
_router.register("periods", PeriodViewSet)

urlpatterns: list[URLPattern | URLResolver] = [
    path("charges/", ChargesView.as_view(), name="charges"),
    path("periods/<str:period>/preview/", PreviewView.as_view(), name="closing-preview"),
    path("periods/<str:period>/close/", CloseView.as_view(), name="closing-close"),
    *_router.urls,
]
