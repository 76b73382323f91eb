"""The log of imports, uploading, rejected lines and withdrawing."""

import re
from typing import Any

from django import forms
from django.shortcuts import get_object_or_404
from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import parsers, serializers, status, views
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from accounting.api.base import refuse, requires
from accounting.imports.explaining import note
from accounting.imports.log import notice_interruptions
from accounting.imports.models import Import, RejectedLine
from accounting.imports.options import ImportOptionsForm, StorageOptionsForm
from accounting.imports.queueing import CannotAccept, NotQueued, accept, queue_import
from accounting.imports.withdrawing import CannotWithdraw
from accounting.operating.withdrawing import PERMISSIONS, preview, withdraw_if_confirmed
from scheduler.filters import ClusterFilter, StrictFilterSet, form_errors, parameter_errors
from scheduler.web.api import ListViewSet


class ImportResultSerializer(serializers.ModelSerializer[Import]):
    cluster = serializers.StringRelatedField[Any](allow_null=True)
    status = serializers.CharField()
    error = serializers.SerializerMethodField()
    records = serializers.IntegerField()
    note = serializers.SerializerMethodField(help_text="Why it adds no usage, where no warning says so.")
    warnings = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Import
        fields: tuple[str, ...] = (
            *("id", "status", "error", "warnings", "note", "cluster", "created_cluster"),
            *("records", "new", "updated", "unchanged", "rejected"),
        )

    def get_error(self, entry: Import) -> str:
        error = re.sub(r" --(force|partial)\b", r" \1=true", entry.error)
        return re.sub(r" --(filesystem|rows)\b", r" the field \1", error)

    def get_note(self, entry: Import) -> str:
        return note(entry)


class ContentSerializer(serializers.Serializer[Any]):
    """One kind of rows of one file system. The figures are those of the file's last day."""

    filesystem = serializers.CharField()
    rows = serializers.CharField()
    counts = serializers.BooleanField(help_text="Whether these rows counted when they were loaded.")
    is_whole = serializers.BooleanField()
    first_date = serializers.DateField()
    last_date = serializers.DateField()
    days = serializers.IntegerField()
    owners = serializers.IntegerField()
    bytes = serializers.IntegerField()
    ungrouped_owners = serializers.IntegerField()
    ungrouped_bytes = serializers.IntegerField()
    ungrouped_names = serializers.ListField(child=serializers.CharField(), help_text="The largest few.")


class ImportSerializer(ImportResultSerializer):
    # The schema can list the choices in one component only.
    status = serializers.ChoiceField(Import.Status.choices)  # type: ignore[assignment]
    requested_by = serializers.StringRelatedField[Any](allow_null=True)
    withdrawn_by = serializers.StringRelatedField[Any](allow_null=True)
    other_clusters = serializers.ListField(
        child=serializers.CharField(),
        help_text="The file's further clusters. Each gets an import of its own.",
    )
    other_imports = ImportResultSerializer(many=True, help_text="Those imports, as far as they have begun.")
    contents = ContentSerializer(many=True, help_text="What a report of storage holds.")
    created_filesystems = serializers.ListField(child=serializers.CharField())
    can_be_accepted = serializers.BooleanField()

    class Meta(ImportResultSerializer.Meta):
        fields = (
            *ImportResultSerializer.Meta.fields,
            *("other_clusters", "other_imports", "part_of"),
            *("is_storage", "contents", "created_filesystems", "can_be_accepted"),
            *("file_name", "size", "checksum", "format", "options", "continues"),
            *("requested_by", "created_at", "finished_at"),
            *("withdrawn_at", "withdrawn_by", "withdrawal_summary"),
        )


class UploadSerializer(serializers.Serializer[Any]):
    """A file, and the options of `loadaccounting` or, with `storage`, those of `loadstorage`."""

    def get_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "file": serializers.FileField(),
            "storage": serializers.BooleanField(required=False, help_text="It is a report of storage."),
        }
        for name, option in (StorageOptionsForm.base_fields | ImportOptionsForm.base_fields).items():
            # A form's checkbox would take "0" and "no" for true.
            kind = (
                serializers.BooleanField if isinstance(option, forms.BooleanField) else serializers.CharField
            )
            fields[name] = kind(required=False, help_text=option.help_text)
        return fields

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        form = StorageOptionsForm(attrs) if attrs.get("storage") else ImportOptionsForm(attrs)
        known = ["file", "storage", *form.fields]
        refuse(form_errors(form) | parameter_errors(self.initial_data, known=known))
        return {"file": attrs["file"], "options": form.options()}


class ImportFilter(StrictFilterSet):
    cluster = ClusterFilter()

    class Meta:
        model = Import
        fields = ["status", "checksum", "is_storage"]


class ImportViewSet(ListViewSet):
    """The log of loaded files."""

    queryset = Import.objects.select_related("cluster", "requested_by", "withdrawn_by")
    serializer_class = ImportSerializer
    filterset_class = ImportFilter
    parser_classes = [parsers.MultiPartParser]

    def get_queryset(self) -> Any:
        notice_interruptions()
        return super().get_queryset()

    @extend_schema(request=UploadSerializer, responses={202: ImportSerializer})
    def create(self, request: Request) -> Response:
        """Queue a file. Follow `Location` until `status` is neither `queued` nor `running`.

        A file of several clusters is done when that also holds for one of `other_imports` for each of
        `other_clusters`.
        """
        refuse({name: ["Send options as form fields, beside the file."] for name in request.query_params})
        upload = UploadSerializer(data=request.data)
        upload.is_valid(raise_exception=True)
        try:
            entry = queue_import(**upload.validated_data, user=request.user)
        except NotQueued as error:
            return Response({"detail": str(error)}, status.HTTP_503_SERVICE_UNAVAILABLE)
        headers = {"Location": request.build_absolute_uri(reverse("import-detail", args=[entry.pk]))}
        return Response(ImportSerializer(entry).data, status.HTTP_202_ACCEPTED, headers=headers)

    @extend_schema(request=None, responses={202: ImportSerializer})
    @action(detail=True, methods=["post"])
    def accept(self, request: Request, pk: str) -> Response:
        """Queue a report of storage that a source had to refuse, as if it were forced."""
        try:
            accept(entry=(entry := self.get_object()), user=request.user)
        except CannotAccept as error:
            return Response({"detail": str(error)}, status.HTTP_409_CONFLICT)
        return Response(ImportSerializer(entry).data, status.HTTP_202_ACCEPTED)


class RejectedLineSerializer(serializers.ModelSerializer[RejectedLine]):
    class Meta:
        model = RejectedLine
        fields = ["line", "reason", "text", "reviewed", "mended_by"]


class RejectedLineViewSet(ListViewSet):
    """The lines of an import's file that could not be read."""

    queryset = RejectedLine.objects.all()
    serializer_class = RejectedLineSerializer

    def filter_queryset(self, queryset: Any) -> Any:
        return super().filter_queryset(get_object_or_404(Import, pk=self.kwargs["pk"]).rejected_lines())


class UsageChangeSerializer(serializers.Serializer[Any]):
    month = serializers.CharField()
    core_seconds = serializers.IntegerField()


class StorageChangeSerializer(serializers.Serializer[Any]):
    month = serializers.CharField()
    filesystem = serializers.CharField()
    mean_bytes = serializers.IntegerField()


class ClosedMonthChangeSerializer(serializers.Serializer[Any]):
    month = serializers.CharField()
    cost_centre = serializers.CharField()
    group = serializers.CharField()
    amount = serializers.CharField()
    billed = serializers.CharField()


class WithdrawalSerializer(serializers.Serializer[Any]):
    imports = serializers.ListField(source="withdrawal.imports", child=serializers.IntegerField())
    runs_removed = serializers.IntegerField(source="withdrawal.runs.removed")
    runs_restored = serializers.IntegerField(source="withdrawal.runs.restored")
    runs_kept = serializers.IntegerField(source="withdrawal.runs.kept")
    usage = UsageChangeSerializer(source="withdrawal.usage.rows", many=True)
    storage = StorageChangeSerializer(source="withdrawal.storage.rows", many=True)
    closed_months = ClosedMonthChangeSerializer(source="effect.rows", many=True)
    notes = serializers.ListField(source="withdrawal.notes", child=serializers.CharField())
    confirmation = serializers.CharField()


class WithdrawalConfirmationSerializer(serializers.Serializer[Any]):
    confirmation = serializers.CharField(default="", allow_blank=True, help_text="As the preview gave it.")


class WithdrawalView(views.APIView):
    permission_classes = [requires(*PERMISSIONS)]

    @extend_schema(responses=WithdrawalSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """Show what withdrawing the import would do."""
        return Response(WithdrawalSerializer(preview(get_object_or_404(Import, pk=pk))).data)

    @extend_schema(request=WithdrawalConfirmationSerializer, responses=WithdrawalSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Withdraw the import. If that moves closed months, it needs the preview's `confirmation`."""
        given = WithdrawalConfirmationSerializer(data=request.data)
        given.is_valid(raise_exception=True)
        entry = get_object_or_404(Import, pk=pk)
        found, is_done = withdraw_if_confirmed(entry=entry, user=request.user, **given.validated_data)
        if not is_done:
            raise CannotWithdraw("This moves closed months. Get the preview, and send its `confirmation`.")
        return Response(WithdrawalSerializer(found).data)

    def handle_exception(self, exc: Exception) -> Response:
        if isinstance(exc, CannotWithdraw):
            return Response({"detail": str(exc)}, status.HTTP_409_CONFLICT)
        return super().handle_exception(exc)
