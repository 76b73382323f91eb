"""Base classes for the admin of tables that only imports write."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest
from simple_history.admin import SimpleHistoryAdmin

from scheduler.web.hosts import naming_host
from scheduler.web.mirrors import MirrorList


class ReadOnlyAdmin(admin.ModelAdmin[Any]):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class CappedPaginator(Paginator[Any]):
    """Stops counting at `cap`: a full count reads the whole table."""

    cap = 10_000
    object_list: QuerySet[Any]

    @cached_property
    def count(self) -> int:
        return self.object_list.order_by().values("pk")[: self.cap].count()


class BigTableAdmin(ReadOnlyAdmin):
    """A list that opens without reading its whole table.

    Subclasses keep it so by avoiding `date_hierarchy` and filters that list a column's distinct values.
    """

    change_list_template = "admin/big_table_change_list.html"
    paginator = CappedPaginator
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    # Any other order needs an index, which would slow every load.
    ordering = ["-pk"]
    sortable_by = ()


class StateFilter(admin.SimpleListFilter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        self.states = model_admin.mirror.states
        return [(state, state) for state in self.states]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() is None:
            return queryset
        return queryset.filter(self.states[self.value()]) if self.value() in self.states else queryset.none()


class PlannedNodeFilter(admin.SimpleListFilter):
    title, parameter_name = "planned node", "planned_node"
    template = "admin/scheduler/planned_node_filter.html"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        self.field = model_admin.mirror.planned_nodes
        return []

    def has_output(self) -> bool:
        return True

    def choices(self, changelist: Any) -> Iterator[Any]:
        yield {"kept": [item for item in changelist.params.items() if item[0] != self.parameter_name]}

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        node = (self.value() or "").strip()
        return naming_host(queryset, field=self.field, host=node) if node else queryset


class MirrorAdmin(BigTableAdmin):
    mirror: MirrorList
    # With a join, MySQL may start from the clusters and sort the whole mirror.
    list_select_related = ()

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).prefetch_related("cluster")

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        term = search_term.strip()
        return queryset.filter(self.mirror.matching(term)) if term else queryset, False


class HistoryAdmin(SimpleHistoryAdmin):
    def history_form_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        if request.method == "POST":
            # The library lets anyone revert who may view. Reverting a deleted row adds it again.
            exists = self.get_object(request, object_id) is not None
            if not (self.has_change_permission(request) and (exists or self.has_add_permission(request))):
                raise PermissionDenied
        return super().history_form_view(request, object_id, *args, **kwargs)
