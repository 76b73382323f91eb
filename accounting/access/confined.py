"""Applies the visibility rule to a model's admin."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import Http404, HttpRequest

from accounting.access.visibility import Visibility


class ConfinedAdmin(admin.ModelAdmin[Any]):
    """Lists, counts, searches and pages all start from the rows that the user may see."""

    def confine(self, visibility: Visibility, rows: QuerySet[Any]) -> QuerySet[Any]:
        return visibility.by_group(rows)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return self.confine(Visibility.of(request.user), super().get_queryset(request))

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        row = super().get_object(request, object_id, from_field)
        if row is None and Visibility.of(request.user).is_limited:
            raise Http404
        return row
