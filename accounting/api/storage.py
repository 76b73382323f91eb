"""The storage report, and how the file systems stand today."""

from typing import Any

from django.http import HttpResponse
from django.utils import timezone
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounting.access.visibility import Visibility
from accounting.api.base import blaming, refuse
from accounting.api.usage import FILES, FULL_NAMES
from accounting.common.files import file_response
from accounting.common.tables import TooManyRows
from accounting.operating.busy import turn_of
from accounting.reporting.storage.filters import DIMENSIONS, StorageFilterSet
from accounting.reporting.storage.loaded import OWNER_FIELDS, LoadedStorage
from accounting.reporting.storage.query import UnknownFilesystem, check_filesystems, storage_report
from accounting.reporting.storage.render import plain_rows, render
from accounting.reporting.storage.standing import METHOD, NEAR_PERCENT, OUTLOOKS, standing
from accounting.usage.models import DailyUsage
from accounting.usage.reports.query import TooManyPeriods
from scheduler.filters import form_errors
from scheduler.web.api import HasModelPermission, StrictFilterBackend


def _texts(*names: str, **options: Any) -> dict[str, Any]:
    return {name: serializers.CharField(**options) for name in names}


def _numbers(*names: str, **options: Any) -> dict[str, Any]:
    return {name: serializers.IntegerField(allow_null=True, **options) for name in names}


def _list(name: str, help_text: str, *fields: dict[str, Any]) -> Any:
    joined = {key: field for each in fields for key, field in each.items()}
    return inline_serializer(name, joined, many=True, help_text=help_text)


_REPORT = inline_serializer(
    "StorageReport",
    {
        "rows": _list(
            "StorageRow",
            "As `storagereport` gives them.",
            _texts("period"),
            _texts(*DIMENSIONS, required=False),
            FULL_NAMES,
            _numbers("mean_bytes", "peak_bytes"),
        ),
        "totals": _list(
            "StorageTotal", "By period.", _texts("period"), _numbers("mean_bytes", "peak_bytes", "known_days")
        ),
        "filesystems": _list(
            "FilesystemToday",
            f"Today. Only whole file systems have a size and a forecast. {METHOD}",
            _texts("filesystem"),
            _numbers("used_bytes", "age_days"),
            _numbers("size_bytes", "growth_bytes_per_day", required=False),
            {
                "last_picture_date": serializers.DateField(allow_null=True),
                "outlook": serializers.ChoiceField(list(OUTLOOKS), required=False),
                "full_date": serializers.DateField(allow_null=True, required=False),
            },
        ),
        "near_quota": _list(
            "NearQuota",
            f"Today's figures at {NEAR_PERCENT}% of their own quota or more.",
            _texts("filesystem", "group", "rows", *OWNER_FIELDS),
            _numbers("used_bytes", "quota_bytes", "files"),
            {"percent": serializers.FloatField()},
        ),
        "ungrouped": _list(
            "Ungrouped", "What has no group today.", _texts("filesystem", "owner"), _numbers("used_bytes")
        ),
        "hints": serializers.ListField(child=serializers.CharField()),
    },
)


class StorageView(generics.GenericAPIView[DailyUsage]):
    """Storage by period, as `hpcreport storagereport` gives it, and how the file systems stand today."""

    queryset = DailyUsage.objects.all()
    permission_classes = [HasModelPermission]
    filter_backends = [StrictFilterBackend]
    filterset_class = StorageFilterSet

    @extend_schema(filters=True, responses=FILES | {(200, "application/json"): _REPORT})
    def get(self, request: Request) -> HttpResponse:
        filterset = StorageFilterSet(request.query_params, self.get_queryset())
        refuse(form_errors(filterset))
        format, visibility = filterset.form.cleaned_data["format"] or "json", Visibility.of(request.user)
        storage, query, today = LoadedStorage(), visibility.usage(filterset.query()), timezone.localdate()
        with blaming("filesystem", UnknownFilesystem):
            check_filesystems(storage, query, visibility)
        with blaming("interval", TooManyPeriods), blaming("by", TooManyRows), turn_of(request.user):
            report = storage_report(storage=storage, query=query, today=today)
            if format != "json":
                days = f"_{report.span.first_date}_{report.span.last_date}" if report.span else ""
                return file_response(render(report, format=format), stem=f"storage{days}", format=format)
            found = vars(standing(storage=storage, query=query, today=today))
        return Response({"rows": plain_rows(report), "totals": report.totals, **found, "hints": report.hints})
