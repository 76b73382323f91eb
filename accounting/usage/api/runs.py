from functools import cached_property
from typing import Any

from django.http import StreamingHttpResponse
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, serializers
from rest_framework.decorators import action
from rest_framework.request import Request

from accounting.access.visibility import Visibility
from accounting.usage.filters import RunFilterSet
from accounting.usage.grouping import Grouping
from accounting.usage.models import Run
from accounting.usage.reports.columns import OWNER_DIMENSIONS
from accounting.usage.run_queries import in_pages, runs_with_ids
from accounting.usage.tables import csv_pieces
from scheduler.web.api import ListViewSet


class RunSerializer(serializers.ModelSerializer[Run]):
    cluster = serializers.CharField(source="cluster.name")
    group = serializers.SerializerMethodField(help_text="On the day that the run counts until.")
    core_seconds = serializers.IntegerField()
    gpu_seconds = serializers.IntegerField()

    class Meta:
        model = Run
        exclude = ["owner", "imported_by"]

    def get_fields(self) -> dict[str, Any]:
        return {
            **super().get_fields(),
            **{
                name: serializers.CharField(source=f"owner.{name}", allow_blank=True)
                for name in [*OWNER_DIMENSIONS, "gpu_type"]
            },
            "import": serializers.IntegerField(source="imported_by_id"),
        }

    def get_group(self, run: Run) -> str:
        return self.grouping.group_of_run(run, zone=timezone.get_default_timezone())

    @cached_property
    def grouping(self) -> Grouping:
        return Grouping.load()


class RunViewSet(ListViewSet):
    """Runs: one for each allocation, in the same terms for every scheduler."""

    queryset = Run.objects.all()
    serializer_class = RunSerializer
    filterset_class = RunFilterSet

    def get_queryset(self) -> Any:
        return Visibility.of(self.request.user).runs(super().get_queryset())

    @extend_schema(filters=True, responses={(200, "text/csv"): str})
    @action(detail=False, pagination_class=None)
    def download(self, request: Request) -> StreamingHttpResponse:
        """All the runs that the filters select, as CSV that is sent while it is made."""
        if paging := request.query_params.keys() & {"cursor", "page_size"}:
            raise exceptions.ValidationError({name: ["A download has no pages."] for name in paging})
        runs, serializer = self.filter_queryset(self.get_queryset()), RunSerializer()
        pages = (map(serializer.to_representation, page) for page in in_pages(runs))
        return StreamingHttpResponse(
            csv_pieces(list(serializer.fields), pages),
            content_type="text/csv; charset=utf-8",
            headers={"Content-Disposition": 'attachment; filename="runs.csv"'},
        )

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force or self.action == "download")

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return runs_with_ids(row["pk"] for row in super().paginate_queryset(queryset.values("pk")) or ())
