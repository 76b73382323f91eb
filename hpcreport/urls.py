"""The site's addresses."""

from django.urls import include, path
from django.views.generic import RedirectView

import accounting.admin.urls
from accounting.admin import openid
from accounting.api.monitoring import health

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("health/", health, name="health"),
    path("sign-in/", openid.start, name="openid-start"),
    path("sign-in/done/", openid.finish, name="openid-finish"),
    path("admin/", accounting.admin.urls.urls),
    path("api/v1/", include("accounting.api.urls")),
]
