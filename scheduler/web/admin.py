"""Base classes for the admin of tables that only imports write."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar

from django.contrib import admin
from django.contrib.admin.views.main import PAGE_VAR, SEARCH_VAR
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest

from scheduler.web.mirrors import MirrorList, naming_host


class ReadOnlyAdmin(admin.ModelAdmin[Any]):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class CappedPaginator(Paginator[Any]):
    """A paginator that stops counting at `cap`, since a full count reads the whole table."""

    cap = 10_000
    grows = False  # a later page has a higher cap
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
    sortable_by: ClassVar[Any] = ()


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

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return [self._explained(name) for name in super().get_fields(request, obj)]

    def get_list_display(self, request: HttpRequest) -> Any:
        return [self._explained(name) for name in super().get_list_display(request)]

    def _explained(self, name: Any) -> Any:
        """Return a function that shows the field's unit or codes, or else just its name."""
        if not (meaning := self.mirror.meanings.get(name)):
            return name

        @admin.display(description=self.opts.get_field(name).verbose_name)  # type: ignore[union-attr]
        def shown(record: Any) -> str:
            value = getattr(record, name)
            return self.get_empty_value_display() if value is None else meaning.show(value)

        shown.__name__ = name
        return shown

    def get_paginator(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        paginator: Any = super().get_paginator(request, *args, **kwargs)
        if request.GET.get(SEARCH_VAR, "").strip():
            paginator.cap = self._most_found(request)
            paginator.grows = paginator.cap < CappedPaginator.cap
        return paginator

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        if not (term := search_term.strip()):
            return queryset, False
        # The list would search once to count, and again for its page.
        found = queryset.filter(self.mirror.matching(term)).order_by("-pk").values_list("pk", flat=True)
        return self.get_queryset(request).filter(pk__in=list(found[: self._most_found(request)])), False

    def _most_found(self, request: HttpRequest) -> int:
        """Return how far a search reads: two pages past the one that is shown, as names have no index."""
        page = 1
        with suppress(ValueError):
            page = max(int(request.GET.get(PAGE_VAR, 1)), 1)
        return min((page + 2) * self.list_per_page, CappedPaginator.cap)
