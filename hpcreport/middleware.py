"""The limit on the size of uploads."""

from django.http import HttpRequest, HttpResponse

from accounting.access.proxy import Handler
from accounting.operating.busy import plain_answer

MAX_UPLOAD_BYTES = 2 * 2**30
_ROOM_FOR_FORM_FIELDS = 64 * 2**10


def limit_uploads(get_response: Handler) -> Handler:
    """Refuse an oversized request by its declared length, before the CSRF check or a view reads it."""

    def middleware(request: HttpRequest) -> HttpResponse:
        length = request.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) <= MAX_UPLOAD_BYTES + _ROOM_FOR_FORM_FIELDS:
            return get_response(request)
        reason = (
            "An upload can be at most 2 GiB. Compress the file, or load it with `hpcreport loadaccounting`."
        )
        return plain_answer(request, reason, status=413)

    return middleware
