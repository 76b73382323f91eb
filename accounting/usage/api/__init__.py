from django.urls import URLPattern, URLResolver, path
from rest_framework.routers import SimpleRouter

from accounting.usage.api.runs import RunViewSet
from accounting.usage.api.usage import UsageView

_router = SimpleRouter()
_router.register("runs", RunViewSet)

urlpatterns: list[URLPattern | URLResolver] = [
    path("usage/", UsageView.as_view(), name="usage"),
    *_router.urls,
]
