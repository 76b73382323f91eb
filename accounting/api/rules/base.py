"""The route of any kind of rule, with the admin's rights, checks, warnings and history."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import cached_property
from typing import Any, ClassVar

from django.contrib.auth.models import User
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import models
from django.utils.text import capfirst
from django_filters import rest_framework as filters
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import exceptions, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from accounting.access.visibility import Visibility
from accounting.api.base import DRY_RUN, IDEMPOTENCY_KEY, effect_data, is_dry_run, once, only
from accounting.billing.changes.applying import Change, Doubtful, apply, deleting, lock_for, saving
from accounting.billing.currency import site_currency
from accounting.billing.models import CostCentre
from accounting.billing.rules.kinds import Action, Kind
from accounting.billing.rules.reasons import REASON_LENGTH
from accounting.common.tables import plain
from accounting.storage import sizes
from accounting.storage.fields import SizeField, entered
from accounting.usage.filter_fields import GroupFilter
from accounting.usage.models import OrgUnit
from scheduler.filters import LARGEST, ClusterFilter, StrictFilterSet, check_year
from scheduler.models import Cluster
from scheduler.web.api import HasModelPermission, ListViewSet

# The field by which a row is named where another refers to it. Any other goes by its id.
_NAMED_BY: dict[type[models.Model], str] = {
    Cluster: "name",
    CostCentre: "code",
    OrgUnit: "code",
    User: "username",
}
_ACTIONS: dict[str, Action] = {"POST": "add", "PUT": "change", "PATCH": "change", "DELETE": "delete"}
_WHY = "Why it is changed. The history keeps this, and the adjustments that follow print it."
_SIZE_HELP = "A size with its unit, such as `20 TB`. A JSON integer of a million or more is taken as bytes."
_REASON = OpenApiParameter("reason", str, description=f"{_WHY} For a DELETE, or a row with its own `reason`.")
_FORCE = OpenApiParameter(
    "force", bool, description="Store it even if it looks like a mistake, which is a 409."
)


class _Number(serializers.DecimalField):
    def to_representation(self, value: Decimal) -> str:
        return plain(Decimal(value))


@extend_schema_field({"oneOf": [{"type": "string", "example": "20 TB"}, {"type": "integer", "minimum": 0}]})
class _Size(serializers.Field[int, object, str, Any]):
    def __init__(self, *, help_text: str = "", **options: Any) -> None:
        # The model checks the limits.
        options.pop("min_value", None), options.pop("max_value", None)
        super().__init__(help_text=f"{help_text} {_SIZE_HELP}".strip(), **options)

    def to_internal_value(self, data: object) -> int:
        # A small number was meant in a larger unit.
        return data if isinstance(data, int) and data >= sizes.UNITS["mb"] else entered(str(data))

    def to_representation(self, value: int) -> str:
        return sizes.spelt(value)


class _Reason(serializers.Serializer[Any]):
    reason = serializers.CharField(
        max_length=REASON_LENGTH, required=False, allow_blank=True, write_only=True, help_text=_WHY
    )


class _Force(serializers.Serializer[Any]):
    force = serializers.BooleanField(required=False, write_only=True, help_text="As the parameter `force`.")


class _Options(_Reason, _Force):
    """What a request says of its change, in its parameters or in its body."""


class NamingSerializer(serializers.ModelSerializer[Any]):
    """Clusters go by name, cost centres by code, and sizes with their unit."""

    serializer_field_mapping = serializers.ModelSerializer.serializer_field_mapping | {
        models.DecimalField: _Number,
        SizeField: _Size,
    }

    def build_relational_field(self, field_name: str, relation_info: Any) -> Any:
        _, options = super().build_relational_field(field_name, relation_info)
        slug = _NAMED_BY.get(relation_info.related_model, "id")
        return serializers.SlugRelatedField, options | {"slug_field": slug}

    def build_standard_field(self, field_name: str, model_field: Any) -> Any:
        kind, options = super().build_standard_field(field_name, model_field)
        if isinstance(model_field, models.DateField):
            options["validators"] = [check_year]
        elif "max_value" in options and kind is serializers.IntegerField:
            options["max_value"] = min(options["max_value"], LARGEST)
        return kind, options

    def get_unique_together_constraints(self, model: Any) -> Any:
        return ()


class RuleSerializer(NamingSerializer):
    """The model itself checks the row."""

    # A subclass is found by its `Meta.model`. Its `Meta.description`, if any, describes the kind's route.

    @cached_property
    def _currency(self) -> str:
        return site_currency()

    def get_field_names(self, declared_fields: Any, info: Any) -> list[str]:
        """Take the fields of the admin's form, unless `Meta` names others."""
        if hasattr(self.Meta, "fields"):
            return super().get_field_names(declared_fields, info)
        model: Any = self.Meta.model
        return [each.name for each in model._meta.fields if each.editable]

    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        return fields | (_Force() if "reason" in fields else _Options()).get_fields()

    def row_and_options(self) -> tuple[models.Model, dict[str, Any]]:
        """Return the unsaved row with the values that were given, and the `_Options` of that change."""
        self.is_valid(raise_exception=True)
        only(self.initial_data, self.fields)
        model: Any = self.Meta.model
        row, given = self.instance or model(), dict(self.validated_data)
        names = (name for name in ("reason", "force") if name in given and self.fields[name].write_only)
        options = {name: given.pop(name) for name in names}
        for name, value in given.items():
            setattr(row, name, value)
        return row, options


class _HasRights(HasModelPermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        return self.has_object_permission(request, view, None)

    def has_object_permission(self, request: Request, view: Any, obj: models.Model | None) -> bool:
        return view.kind.permits(request.user, _ACTIONS.get(str(request.method), "view"), obj)


class Conflict(exceptions.APIException):
    status_code = status.HTTP_409_CONFLICT


@contextmanager
def refusing(*, dry_run: bool = False) -> Iterator[None]:
    """Answer a change that is not stored with a 400 or a 409."""
    try:
        yield
    except Doubtful as error:
        detail = "This looks like a mistake, so nothing was stored. `force=true` stores it."
        effect: Any = {"effect": effect_data(error.outcome.effect)} if dry_run else {}
        raise Conflict({"detail": detail, "reasons": error.outcome.doubts, **effect}) from error
    except ValidationError as error:
        errors = error.update_error_dict({}).items()
        named = {
            "non_field_errors" if name == NON_FIELD_ERRORS else name: ValidationError(each).messages
            for name, each in errors
        }
        raise exceptions.ValidationError(named) from error
    except models.ProtectedError as error:
        kinds = sorted({str(each._meta.verbose_name_plural) for each in error.protected_objects})
        raise Conflict(f"It can't be deleted while it has {', '.join(kinds)}.") from error


class RuleViewSet(ListViewSet):
    # A kind's own subclass has a `queryset`, and whatever else differs from what `viewset_of` derives.
    kind: ClassVar[Kind]
    queryset: models.QuerySet[Any]
    permission_classes = [_HasRights]

    def get_queryset(self) -> Any:
        rows = super().get_queryset()
        return Visibility.of(self.request.user).by_group(rows) if hasattr(rows.model, "group") else rows

    def filter_queryset(self, queryset: Any) -> Any:
        return super().filter_queryset(queryset) if self.action in ("list", "retrieve") else queryset

    @extend_schema(parameters=[DRY_RUN, _REASON, _FORCE, IDEMPOTENCY_KEY])
    def create(self, request: Request) -> Response:
        """Adds a row. The answer also has `warnings`."""
        if self._is_dry_run:
            return Response(self._save(None))
        with lock_for([self.kind.model]):
            return Response(once(request, lambda: self._save(None)), status.HTTP_201_CREATED)

    @extend_schema(parameters=[DRY_RUN, _REASON, _FORCE])
    def partial_update(self, request: Request, pk: str) -> Response:
        """Changes the fields that are given. The answer also has `warnings`."""
        return Response(self._save(self.get_object()))

    @extend_schema(parameters=[DRY_RUN, _REASON])
    def destroy(self, request: Request, pk: str) -> Response:
        """Deletes the row, unless others refer to it: 409."""
        answer = self._apply(deleting(self.kind.model._default_manager.filter(pk=self.get_object().pk)))
        return Response(answer) if self._is_dry_run else Response(status=status.HTTP_204_NO_CONTENT)

    @cached_property
    def _is_dry_run(self) -> bool:
        return is_dry_run(self.request, _Options().fields)

    def _save(self, stored: models.Model | None) -> dict[str, Any]:
        serializer: Any = self.get_serializer(stored, data=self.request.data, partial=stored is not None)
        row, options = serializer.row_and_options()
        answer = self._apply(saving(row), **options)
        if self._is_dry_run and stored is None:
            row.pk = None
        return {**self.get_serializer(row).data, **answer}

    def _apply(self, change: Change[Any], **given: Any) -> dict[str, Any]:
        dry_run, query = self._is_dry_run, _Options(data=self.request.query_params)
        query.is_valid(raise_exception=True)
        options = dict(query.validated_data) | {name: value for name, value in given.items() if value}
        # Doubts and warnings can name other groups. Finance finds the doubts among the forced changes.
        if is_confined := Visibility.of(self.request.user).is_limited:
            options["force"] = True
        with refusing(dry_run=dry_run):
            outcome = apply(change, user=self.request.user, dry_run=dry_run, with_effect=dry_run, **options)
        warnings = [*outcome.later, *outcome.warnings, *(each.describe() for each in outcome.stranded)]
        return {
            "warnings": [] if is_confined else warnings,
            **({"effect": effect_data(outcome.effect)} if dry_run else {}),
        }


def viewset_of(kind: Kind) -> type[RuleViewSet]:
    """Return a kind's views: its own serializer and view set, where it has them, completed from the model."""
    model, name = kind.model, kind.model.__name__
    own = next((each for each in RuleViewSet.__subclasses__() if each.queryset.model is model), RuleViewSet)
    serializer: Any = next(
        (each for each in RuleSerializer.__subclasses__() if each.Meta.model is model), None
    )
    if serializer is None:
        serializer = type(
            f"{name}Serializer", (RuleSerializer,), {"Meta": type("Meta", (), {"model": model})}
        )
    relations = [each.name for each in model._meta.fields if each.is_relation]
    methods = [method.lower() for method, action in _ACTIONS.items() if action in kind.actions]
    # Django makes up a docstring of the fields for a model that has none.
    is_described = not str(model.__doc__).startswith(f"{name}(")
    description = inspect.getdoc(model) if is_described else f"{capfirst(model._meta.verbose_name_plural)}."
    derived = {
        "kind": kind,
        "queryset": model._default_manager.select_related(*relations),
        "serializer_class": serializer,
        "filterset_class": _filterset_of(kind),
        "http_method_names": ["get", "head", "options", *methods],
        "__doc__": getattr(serializer.Meta, "description", description),
    }
    given = {key: each for key, each in vars(own).items() if key in derived and each is not None}
    return type(f"{name}ViewSet", (own,), derived | given)


def _filterset_of(kind: Kind) -> type[StrictFilterSet]:
    declared: dict[str, filters.Filter] = {}
    if kind.group:
        # A login may be a user's, who keeps it when a group of that name is renamed.
        declared[kind.group.name] = GroupFilter() if kind.group.name == "group" else filters.CharFilter()
    if hasattr(kind.model, "cluster"):
        declared["cluster"] = ClusterFilter()
    if hasattr(kind.model, "cost_centre"):
        declared["cost_centre"] = filters.CharFilter("cost_centre__code", help_text="Its code.")
    for name in ("filesystem", "rate_class", "reference"):
        if hasattr(kind.model, name):
            declared[name] = filters.CharFilter()
    if hasattr(kind.model, "entry_date"):
        declared["from"] = filters.DateFilter("entry_date", "gte", help_text="The first day.")
        declared["to"] = filters.DateFilter("entry_date", "lte", help_text="The last day.")
    return type(f"{kind.model.__name__}FilterSet", (StrictFilterSet,), declared)
