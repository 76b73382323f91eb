"""Keeps the web from showing the figures of a restore or an upgrade that has not finished."""

from functools import cache

from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest, HttpResponse

from accounting.access.proxy import Handler
from accounting.imports.rebuilding import sums_are_current
from accounting.operating.backups import require_restored
from accounting.operating.busy import plain_answer


def require_ready() -> None:
    require_restored()
    if not sums_are_current():
        raise ImproperlyConfigured("An upgrade of this site has not finished. Run `hpcreport migrate`.")


# A site that has been ready stays so, since its services are stopped for an upgrade.
require_ready_once = cache(require_ready)


def refuse_until_ready(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        try:
            if request.path != "/health/":
                require_ready_once()
        except ImproperlyConfigured as error:
            return plain_answer(request, str(error), status=503)
        return get_response(request)

    return middleware
