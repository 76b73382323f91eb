"""The `Idempotency-Key` header: a POST that is repeated gets its first answer, and stores nothing new."""

import hashlib
import json
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.http import QueryDict
from django.utils import timezone
from rest_framework import status
from rest_framework.exceptions import APIException
from rest_framework.request import Request
from rest_framework.utils.encoders import JSONEncoder

from accounting.access.models import IdempotencyKey

HEADER = "Idempotency-Key"
KEPT = timedelta(days=30)
_PRUNED_AT_ONCE = 500


class KeyReused(APIException):
    status_code = status.HTTP_422_UNPROCESSABLE_ENTITY
    default_detail = (
        f"This {HEADER} was used with another body. Nothing was stored: give this one its own key."
    )


def prune(*, now: datetime) -> None:
    # They are deleted by their ids, or MySQL would wait for the rows of POSTs that are still running.
    old = IdempotencyKey.objects.filter(created_at__lt=now - KEPT).values_list("pk", flat=True)
    while ids := list(old[:_PRUNED_AT_ONCE]):
        IdempotencyKey.objects.filter(pk__in=ids).delete()


@transaction.atomic
def once(request: Request, create: Callable[[], Any]) -> Any:
    """A simultaneous repeat waits at the unique row. If `create` fails, the key is free again."""
    if not (key := request.headers.get(HEADER)):
        return create()
    prune(now=timezone.now())
    digest = hashlib.sha256(ascii([request.path, key]).encode()).hexdigest()
    fields = dict(request.data.lists()) if isinstance(request.data, QueryDict) else request.data
    body = hashlib.sha256(json.dumps(fields, sort_keys=True, default=str).encode()).hexdigest()
    record, is_new = IdempotencyKey.objects.get_or_create(user_id=request.user.pk or 0, digest=digest)
    if is_new:
        record.answer, record.body_digest = json.dumps(create(), cls=JSONEncoder), body
        record.save()
    elif record.body_digest not in ("", body):
        raise KeyReused
    return json.loads(record.answer)
