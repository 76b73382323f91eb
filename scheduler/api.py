"""The API's lists of mirrors."""

from typing import Any

from django_filters import rest_framework as filters
from rest_framework import routers, serializers

from scheduler.filters import ClusterFilter, StrictFilterSet, check_year
from scheduler.web.api import IntegerFilter, ListViewSet
from scheduler.web.mirrors import MirrorList, mirror_lists, naming_host


def _filterset(mirror: MirrorList) -> type:
    declared: dict[str, filters.Filter] = {"cluster": ClusterFilter()}
    if mirror.numbers:
        declared["job"] = IntegerFilter(
            method=lambda rows, _, number: rows.filter(mirror.numbered(number)), help_text="A job number."
        )
    declared["import_id"] = IntegerFilter()
    if mirror.states:
        declared["status"] = filters.ChoiceFilter(
            choices=[(state, state) for state in mirror.states],
            method=lambda rows, _, state: rows.filter(mirror.states[state]),
        )
    if mirror.ended:
        declared["ended_from"] = filters.IsoDateTimeFilter(mirror.ended, "gte", validators=[check_year])
        declared["ended_before"] = filters.IsoDateTimeFilter(mirror.ended, "lt", validators=[check_year])
    declared |= {name: filters.CharFilter() for name in mirror.names}
    if mirror.planned_nodes:
        declared["planned_node"] = filters.CharFilter(
            method=lambda rows, _, node: naming_host(rows, field=mirror.planned_nodes, host=node),
            help_text="Only waiting jobs for which backfill has set this node aside.",
        )
    meta = type("Meta", (), {"model": mirror.model, "fields": []})
    return type(f"{mirror.model.__name__}Filter", (StrictFilterSet,), {**declared, "Meta": meta})


def _serializer(mirror: MirrorList) -> type:
    described = {name: {"help_text": meaning.description} for name, meaning in mirror.meanings.items()}
    members = {
        "cluster": serializers.StringRelatedField[Any](),
        "Meta": type("Meta", (), {"model": mirror.model, "fields": "__all__", "extra_kwargs": described}),
    }
    return type(f"{mirror.model.__name__}Serializer", (serializers.ModelSerializer,), members)


router = routers.SimpleRouter()
for mirror in mirror_lists():

    class MirrorViewSet(ListViewSet):
        __doc__ = f"Each {mirror.model._meta.verbose_name} as the scheduler recorded it."
        queryset = mirror.model._default_manager.prefetch_related("cluster")
        serializer_class = _serializer(mirror)
        filterset_class = _filterset(mirror)

    router.register(mirror.route, MirrorViewSet)
urlpatterns = router.urls
