"""What the API's routes share: fields, filters, permissions, paging and checks of a request."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.http import QueryDict
from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema_field
from rest_framework import exceptions, pagination, permissions, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.encoders import JSONEncoder
from rest_framework.views import APIView

from accounting.access.models import IdempotencyKey
from accounting.common import memo
from accounting.common.periods import Period
from accounting.common.tables import Table, plain
from accounting.operating.upkeep import KEYS_KEPT
from accounting.usage.filter_fields import NamesFilter, ParsedFilter
from scheduler.filters import parameter_errors
from scheduler.web.api import CursorPagination, ListViewSet

IDEMPOTENCY_HEADER = "Idempotency-Key"
IDEMPOTENCY_KEY = OpenApiParameter(
    IDEMPOTENCY_HEADER, str, OpenApiParameter.HEADER, description="A repeat gets the first answer."
)
PAGING = ("cursor", "page_size")
DRY_RUN = OpenApiParameter(
    "dry_run", bool, description="Store nothing, and answer 200 with what it would do to closed months."
)

# The filter belongs to usage, which knows nothing of the schema.
extend_schema_field({"type": "array", "items": {"type": "string"}})(NamesFilter)


@extend_schema_field(OpenApiTypes.STR)
class Exact(serializers.ReadOnlyField):
    """A decimal number as a string, with the places that it has."""

    def to_representation(self, value: Decimal) -> str:
        return f"{value:f}"


@extend_schema_field(OpenApiTypes.STR)
class Plain(serializers.ReadOnlyField):
    """A decimal number as a string, without trailing zeros."""

    def to_representation(self, value: Decimal) -> str:
        return plain(value)


class PeriodFilter(ParsedFilter):
    def __init__(self, field_name: str, **options: Any) -> None:
        hint = "The months that were closed: 2026-03, 2026-Q1, 2026 or FY2026."
        super().__init__(field_name, "range", parse=Period.parse, help_text=hint, **options)

    def filter(self, qs: Any, value: Period | None) -> Any:
        return super().filter(qs, value and (value.first_date, value.last_date))


def requires(*names: str) -> type[permissions.BasePermission]:
    """Return a permission class that admits the users who have all the named permissions."""

    class Requires(permissions.BasePermission):
        def has_permission(self, request: Request, view: APIView) -> bool:
            return request.user.has_perms(names)

    return Requires


SeesStatements = requires("accounting.view_statement")
SeesLines = SeesStatements | requires("accounting.view_statementline")


class ComputedPagination(CursorPagination):
    """The pages of a list that is worked out for each request. A cursor holds a place in that list."""

    def paginate_queryset(self, queryset: Any, request: Request, view: APIView | None = None) -> list[Any]:
        self.base_url, self._size = request.build_absolute_uri(), self.get_page_size(request)
        cursor, self._rows = self.decode_cursor(request), queryset
        self._start, self._count = self.start_at(int(cursor.position or 0)) if cursor else 0, len(queryset)
        return list(queryset[self._start : self._start + self._size])

    def start_at(self, position: int) -> int:
        return max(0, position)

    def position_of(self, start: int) -> int:
        return start

    def get_next_link(self) -> str | None:
        return self._link(end) if (end := self._start + self._size) < self._count else None

    def get_previous_link(self) -> str | None:
        return self._link(max(0, self._start - self._size)) if self._start else None

    def _link(self, start: int) -> str:
        cursor = pagination.Cursor(offset=0, reverse=False, position=self.position_of(start))
        return self.encode_cursor(cursor)


class ChangingPagination(ComputedPagination):
    """The pages of a list that can change meanwhile. A cursor names a row, so that none comes twice."""

    def start_at(self, position: int) -> int:
        for start in range(len(self._rows)):
            if self.position_of(start) == position:
                return start
        raise exceptions.ValidationError({"cursor": ["Its row is gone. Start again from the first page."]})

    def position_of(self, start: int) -> int:
        return int(memo.digest(self._rows[start])[:16], 16)


class PagingViewSet(ListViewSet):
    def _page(self, rows: Any) -> Response:
        only(self.request.query_params, PAGING)
        return self.get_paginated_response(self.get_serializer(self.paginate_queryset(rows), many=True).data)


def refuse(errors: Mapping[str, list[str]]) -> None:
    """Answer with a 400 if there are any errors."""
    if errors:
        raise exceptions.ValidationError(errors)


@contextmanager
def blaming(parameter: str, kind: type[Exception]) -> Iterator[None]:
    """Answer such an exception with a 400 that names the parameter."""
    try:
        yield
    except kind as error:
        raise exceptions.ValidationError({parameter: [str(error)]}) from error


def only(data: Iterable[str], known: Collection[str] = ()) -> None:
    """Refuse any parameter that isn't known, or that is given twice."""
    refuse(parameter_errors(data, known=known))


def checked(kind: type[serializers.Serializer[Any]], request: Request) -> Any:
    """Return the body's valid values, and refuse any unknown field."""
    body = kind(data=request.data)
    body.is_valid(raise_exception=True)
    only(request.data, body.fields)
    return body.validated_data


def is_dry_run(request: Request, others: Collection[str] = ()) -> bool:
    """Read the parameter `dry_run`. `others` are the further parameters that the route takes."""
    only(request.query_params.keys(), ["dry_run", *others])
    return is_set(request, "dry_run")


def is_set(request: Request, parameter: str) -> bool:
    try:
        return serializers.BooleanField().to_internal_value(request.query_params.get(parameter, False))
    except exceptions.ValidationError as error:
        raise exceptions.ValidationError({parameter: ["Give true or false."]}) from error


class KeyReused(exceptions.APIException):
    status_code = status.HTTP_422_UNPROCESSABLE_ENTITY
    default_detail = (
        f"This {IDEMPOTENCY_HEADER} was used with another body. "
        "Nothing was stored: give this one its own key."
    )


@transaction.atomic
def once(request: Request, create: Callable[[], object]) -> object:
    """Return what `create` gives or, for a repeat of the request's idempotency key, the first answer.

    A simultaneous repeat waits at the key's row. If `create` fails, the key is free again.
    """
    if not (key := request.headers.get(IDEMPOTENCY_HEADER)):
        return create()
    digest = hashlib.sha256(ascii([request.path, key]).encode()).hexdigest()
    fields = dict(request.data.lists()) if isinstance(request.data, QueryDict) else request.data
    body = hashlib.sha256(json.dumps(fields, sort_keys=True, default=str).encode()).hexdigest()
    find = partial(IdempotencyKey.objects.get_or_create, user_id=request.user.pk or 0, digest=digest)
    record, is_new = find()
    # A key lapses on time, also on a site that runs no upkeep.
    if record.created_at < timezone.now() - KEYS_KEPT:
        record.delete()
        record, is_new = find()
    if is_new:
        record.answer, record.body_digest = json.dumps(create(), cls=JSONEncoder), body
        record.save()
    elif record.body_digest not in ("", body):
        raise KeyReused
    return json.loads(record.answer)


def effect_data(effect: Table) -> list[dict[str, object]]:
    return [{**row, "amount": str(row["amount"])} for row in effect.rows]


def unfiltered(queryset: QuerySet[Any], name: str, value: object) -> QuerySet[Any]:
    """Filter nothing, for a parameter that the view applies itself."""
    return queryset
