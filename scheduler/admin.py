from django.contrib import admin
from rangefilter.filters import DateRangeFilter

from scheduler.models import Cluster
from scheduler.web.admin import MirrorAdmin, PlannedNodeFilter, StateFilter
from scheduler.web.mirrors import mirror_lists


@admin.register(Cluster)
class ClusterAdmin(admin.ModelAdmin[Cluster]):
    list_display = ["name", "description", "zone", "groups_named_by"]
    search_fields = ["name", "description"]

    def groups_named_by(self, cluster: Cluster) -> str:
        return cluster.get_group_field_display()


for mirror in mirror_lists():
    labels = ", ".join(name.removeprefix("ge_").replace("_", " ") for name in mirror.names)
    start = "A job id, part" if mirror.numbers else "Part"
    admin.site.register(
        mirror.model,
        mirror.page or MirrorAdmin,
        mirror=mirror,
        list_display=["__str__", "cluster", *mirror.columns],
        list_filter=[
            "cluster",
            StateFilter,
            *([PlannedNodeFilter] if mirror.planned_nodes else []),
            *([(mirror.ended, DateRangeFilter)] if mirror.ended else []),
        ],
        search_fields=[mirror.title],
        search_help_text=f"{start} of a name, or one of these in full: {labels}.",
    )
