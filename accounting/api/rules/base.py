"""The base of the routes that write rules, with the admin's checks, warnings and history."""

import copy
from collections.abc import Callable
from decimal import Decimal
from functools import cached_property
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import models, transaction
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import exceptions, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from accounting.access import idempotency
from accounting.api.base import DRY_RUN, effect_data, is_dry_run, only
from accounting.billing import money
from accounting.billing.changes.checks import warnings_for
from accounting.billing.changes.effects import effect_on_closed_months
from accounting.billing.currency import site_currency
from accounting.billing.models import CostCentre
from scheduler.models import Cluster
from scheduler.web.admin import keep_first_version
from scheduler.web.api import LARGEST, ListViewSet, check_year

_KEY = OpenApiParameter(
    idempotency.HEADER, str, OpenApiParameter.HEADER, description="A repeat gets the first answer."
)


class _Number(serializers.DecimalField):
    def to_representation(self, value: Any) -> str:
        return money.plain(Decimal(value))


class RuleSerializer(serializers.ModelSerializer[Any]):
    """Clusters go by name and cost centres by code. The model itself checks the row."""

    serializer_field_mapping = serializers.ModelSerializer.serializer_field_mapping | {
        models.DecimalField: _Number
    }

    @cached_property
    def _currency(self) -> str:
        return site_currency()

    def build_relational_field(self, field_name: str, relation_info: Any) -> Any:
        _, options = super().build_relational_field(field_name, relation_info)
        slugs: dict[Any, str] = {Cluster: "name", CostCentre: "code"}
        return serializers.SlugRelatedField, options | {"slug_field": slugs[relation_info.related_model]}

    def build_standard_field(self, field_name: str, model_field: Any) -> Any:
        kind, options = super().build_standard_field(field_name, model_field)
        if isinstance(model_field, models.DateField):
            options["validators"] = [check_year]
        elif "max_value" in options and kind is serializers.IntegerField:
            options["max_value"] = min(options["max_value"], LARGEST)
        return kind, options

    def get_unique_together_constraints(self, model: Any) -> Any:
        return ()

    def checked_row(self) -> Any:
        """The row as it would be saved."""
        self.is_valid(raise_exception=True)
        only(self.initial_data, self.fields)
        model: Any = self.Meta.model
        row = self.instance or model()
        for name, value in self.validated_data.items():
            setattr(row, name, value)
        try:
            row.full_clean()
        except ValidationError as error:
            errors = error.message_dict.items()
            named = {"non_field_errors" if name == NON_FIELD_ERRORS else name: each for name, each in errors}
            raise exceptions.ValidationError(named) from error
        return row


class _InUse(exceptions.APIException):
    status_code = status.HTTP_409_CONFLICT


class RuleViewSet(ListViewSet):
    def warnings(self, row: Any) -> list[str]:
        return warnings_for(row)

    def store(self, row: Any) -> None:
        row.save()

    def changed(self) -> None:
        """Whatever must follow a write."""

    @extend_schema(parameters=[DRY_RUN, _KEY])
    def create(self, request: Request) -> Response:
        """Adds a row. The answer also has `warnings`."""
        if is_dry_run(self.request):
            return Response(self._save(None))
        return Response(idempotency.once(request, lambda: self._save(None)), status.HTTP_201_CREATED)

    @extend_schema(parameters=[DRY_RUN])
    def partial_update(self, request: Request, pk: str) -> Response:
        """Changes the fields that are given. The answer also has `warnings`."""
        return Response(self._save(self.get_object()))

    @extend_schema(parameters=[DRY_RUN])
    def destroy(self, request: Request, pk: str) -> Response:
        """Deletes the row, unless others refer to it: 409."""
        row = self.get_object()
        try:
            effect = self._carry_out(lambda: copy.copy(row).delete())
        except models.ProtectedError as error:
            kinds = sorted({str(each._meta.verbose_name_plural) for each in error.protected_objects})
            raise _InUse(f"It can't be deleted while it has {', '.join(kinds)}.") from error
        return Response(effect) if effect else Response(status=status.HTTP_204_NO_CONTENT)

    def filter_queryset(self, queryset: Any) -> Any:
        return super().filter_queryset(queryset) if self.action in ("list", "retrieve") else queryset

    def _save(self, stored: Any) -> dict[str, Any]:
        serializer: Any = self.get_serializer(stored, data=self.request.data, partial=stored is not None)
        row = serializer.checked_row()

        def save() -> None:
            keep_first_version(row)
            self.store(copy.copy(row) if is_dry_run(self.request) else row)

        effect = self._carry_out(save)
        return {**self.get_serializer(row).data, "warnings": self.warnings(row), **effect}

    def _carry_out(self, change: Callable[[], object]) -> dict[str, Any]:
        with transaction.atomic():
            change()
            self.changed()
            transaction.set_rollback(is_dry_run(self.request))
        if not is_dry_run(self.request):
            return {}
        return {"effect": effect_data(effect_on_closed_months(change))}
