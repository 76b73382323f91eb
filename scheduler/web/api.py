"""Base classes for the API: strict parameters, cursor paging and model permissions."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import QueryDict
from django_filters.rest_framework import DjangoFilterBackend, Filter
from drf_spectacular.utils import extend_schema_field
from rest_framework import exceptions, pagination, permissions, viewsets
from rest_framework.request import Request
from rest_framework.views import APIView

from scheduler import filters

extend_schema_field(str)(filters.ClusterFilter)


@extend_schema_field(int)
class IntegerFilter(Filter):
    field_class = forms.IntegerField


class StrictFilterBackend(DjangoFilterBackend):
    filterset_base = filters.StrictFilterSet

    def filter_queryset(self, request: Request, queryset: QuerySet[Any], view: APIView) -> QuerySet[Any]:
        # A script with an unset variable would otherwise get everybody's rows.
        errors = {
            name: ["Give a value."] for name, value in request.query_params.items() if not str(value).strip()
        }
        if self.get_filterset_class(view, queryset) is None:
            errors |= filters.parameter_errors(self._filters(request), known=())
        if errors:
            raise exceptions.ValidationError(errors)
        filterset = self.get_filterset(request, queryset, view)
        if filterset is None:
            return queryset
        # The library's own refusal takes a % in a quoted value for a placeholder, and fails.
        if not filterset.is_valid():
            raise exceptions.ValidationError(filters.form_errors(filterset))
        return filterset.qs

    def get_filterset_kwargs(
        self, request: Request, queryset: QuerySet[Any], view: APIView
    ) -> dict[str, Any]:
        return {"data": self._filters(request), "queryset": queryset, "request": request}

    def _filters(self, request: Request) -> QueryDict:
        data = request.query_params.copy()
        for name in _PageForm.base_fields:
            data.pop(name, None)
        return data


class _PageForm(forms.Form):
    cursor = forms.CharField(required=False)
    page_size = forms.IntegerField(required=False, min_value=1, max_value=filters.MAX_PAGE_SIZE)


class CursorPagination(pagination.CursorPagination):
    """Paging up the primary key, so that a page costs the same anywhere and new rows come last."""

    ordering = "pk"
    page_size = 100
    page_size_query_param = "page_size"
    page_size_query_description = (
        f"Rows in a page: {page_size} by default, at most {filters.MAX_PAGE_SIZE:,}."
    )

    def get_page_size(self, request: Request) -> int:
        form = _PageForm(request.query_params)
        if not form.is_valid():
            raise exceptions.ValidationError(filters.form_errors(form))
        return form.cleaned_data["page_size"] or self.page_size

    def decode_cursor(self, request: Request) -> pagination.Cursor | None:
        try:
            cursor = super().decode_cursor(request)
            if cursor and cursor.position is not None:
                int(cursor.position)
        except (exceptions.NotFound, ValueError) as error:
            raise exceptions.ValidationError({"cursor": ["Use the address in `next` as it is."]}) from error
        return cursor


class HasModelPermission(permissions.DjangoModelPermissions):
    """Reading needs Django's `view_` permission on the model of the view's `queryset`; posting, `add_`."""

    perms_map = permissions.DjangoModelPermissions.perms_map | {
        method: ["%(app_label)s.view_%(model_name)s"] for method in permissions.SAFE_METHODS
    }


class ListViewSet(viewsets.ReadOnlyModelViewSet[Any]):
    permission_classes = [HasModelPermission]
    filter_backends = [StrictFilterBackend]
    pagination_class = CursorPagination
