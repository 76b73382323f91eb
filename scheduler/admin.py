from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from rangefilter.filters import DateRangeFilter

from scheduler.models import Cluster
from scheduler.web.admin import BigTableAdmin
from scheduler.web.mirrors import MIRROR_LISTS, MirrorList


@admin.register(Cluster)
class ClusterAdmin(admin.ModelAdmin[Cluster]):
    list_display = ["name", "description", "zone", "groups_named_by"]
    search_fields = ["name", "description"]

    def groups_named_by(self, cluster: Cluster) -> str:
        return cluster.get_group_field_display()


class StateFilter(admin.SimpleListFilter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        self.states = model_admin.mirror.states
        return [(state, state) for state in self.states]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() is None:
            return queryset
        return queryset.filter(self.states[self.value()]) if self.value() in self.states else queryset.none()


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


for mirror in MIRROR_LISTS:
    labels = ", ".join(name.removeprefix("ge_").replace("_", " ") for name in mirror.names)
    admin.site.register(
        mirror.model,
        MirrorAdmin,
        mirror=mirror,
        list_display=["__str__", "cluster", *mirror.columns],
        list_filter=["cluster", StateFilter, (mirror.ended, DateRangeFilter)],
        search_fields=[mirror.title],
        search_help_text=f"A job id, part of a name, or one of these in full: {labels}.",
    )
