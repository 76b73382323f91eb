"""The journal's batches: posting the next one, and fetching any again."""

from typing import Any

from django.http import HttpResponse
from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from accounting.api.base import DRY_RUN, IDEMPOTENCY_KEY, Exact, checked, is_dry_run, once, only
from accounting.api.billing.periods import RefusalSerializer, conflict
from accounting.billing import posting
from accounting.billing.models import JournalBatch
from accounting.common.files import file_response
from scheduler.filters import StrictFilterSet
from scheduler.web.api import IntegerFilter, ListViewSet


class JournalBatchSerializer(serializers.ModelSerializer[JournalBatch]):
    id = serializers.IntegerField(allow_null=True, help_text="Counts from 1 without gaps. Null in a dry run.")
    first_statement = serializers.IntegerField(help_text="Its id. The batch holds all from this to the last.")
    posted_at = serializers.DateTimeField(allow_null=True)
    total = Exact(help_text="Of its statements.")

    class Meta:
        model = JournalBatch
        fields = [
            *("id", "first_statement", "last_statement", "posted_at", "posted_by"),
            *("has_detail", "layout", "currency", "total"),
        ]


class PostSerializer(serializers.Serializer[None]):
    detail = serializers.BooleanField(
        default=False, help_text="Post each usage month and kind of line apart."
    )
    layout = serializers.CharField(
        default=None, help_text="A journal layout's name, or `standard`. By default, that of the last batch."
    )
    current_codes = serializers.BooleanField(
        default=False, help_text="Where a statement's ledger code doesn't fit the layout, post to today's."
    )


class PostedSerializer(serializers.Serializer[Any]):
    status = serializers.CharField(help_text="One of posted, would_post, nothing_to_post.")
    batch = JournalBatchSerializer(allow_null=True)
    journal = serializers.CharField(
        required=False, help_text="In a dry run, the CSV without a batch's number."
    )


class PostedThroughSerializer(serializers.Serializer[None]):
    statement = serializers.CharField(help_text="The number of the last one that the ledger has, or `none`.")
    force = serializers.BooleanField(default=False, help_text="Store it even if it looks like a mistake.")


class PostedBeforeSerializer(serializers.Serializer[Any]):
    last_statement = serializers.IntegerField(allow_null=True, help_text="Its id, or 0 for none.")
    said_at = serializers.DateTimeField(allow_null=True)
    said_by = serializers.CharField(allow_null=True)


class JournalBatchFilterSet(StrictFilterSet):
    after = IntegerFilter("id", "gt", min_value=0, help_text="The last batch that your ledger has.")


class JournalBatchViewSet(ListViewSet):
    """The batches that were posted, oldest first. They never change."""

    queryset = JournalBatch.objects.defer("journal")
    serializer_class = JournalBatchSerializer
    filterset_class: Any = JournalBatchFilterSet
    lookup_value_converter = "int"

    @extend_schema(
        parameters=[DRY_RUN, IDEMPOTENCY_KEY],
        request=PostSerializer,
        responses={200: PostedSerializer, 201: PostedSerializer, 409: RefusalSerializer},
    )
    def create(self, request: Request) -> Response:
        """Records all that is issued and not yet posted as one batch. `download/` has its file."""
        dry_run, style = is_dry_run(request), posting.Style(**checked(PostSerializer, request))

        def post() -> object:
            batch = posting.post(style, now=timezone.now(), by=request.user.get_username())
            return _answer(batch, "posted")

        try:
            if dry_run:
                batch = posting.preview(style, now=timezone.now())
                return Response(_answer(batch, "would_post") | ({"journal": batch.journal} if batch else {}))
            answer: Any = once(request, post)
        except posting.StartUnknown as error:
            return conflict("Nothing was posted.", [f"{error} POST it to journal-batches/posted-through/."])
        except posting.CodesCorrected as error:
            return conflict(
                "Nothing was posted. `current_codes` posts to today's codes.", str(error).splitlines()
            )
        except posting.CannotPost as error:
            return conflict("Nothing was posted.", str(error).splitlines())
        return Response(answer, status.HTTP_201_CREATED if answer["batch"] else status.HTTP_200_OK)

    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.BINARY, 409: RefusalSerializer})
    @action(detail=True, filterset_class=None)
    def download(self, request: Request, pk: int) -> HttpResponse:
        """The batch's file, byte for byte as it was posted."""
        only(request.query_params)
        try:
            return file_response(posting.journal_of(self.get_object()), stem=f"batch-{pk}", format="csv")
        except posting.CannotPost as error:
            return conflict("The batch cannot be given out.", [str(error)])

    @extend_schema(responses=PostedBeforeSerializer)
    @action(detail=False, url_path="posted-through", filterset_class=None)
    def posted_through(self, request: Request) -> Response:
        """What the site has said that it posted before its first batch. Until then, the fields are null."""
        only(request.query_params)
        return Response(PostedBeforeSerializer(posting.Posted().before or {}).data)

    @extend_schema(
        request=PostedThroughSerializer, responses={200: PostedBeforeSerializer, 409: RefusalSerializer}
    )
    @posted_through.mapping.post
    def say_posted_through(self, request: Request) -> Response:
        """Says up to which statement the site had posted. It can be changed until the first batch."""
        only(request.query_params)
        given = checked(PostedThroughSerializer, request)
        try:
            said = posting.say_posted_through(
                given["statement"], now=timezone.now(), by=request.user.get_username(), force=given["force"]
            )
        except posting.DoubtfulStart as error:
            return conflict("Nothing was stored. If it is meant, repeat it with force.", [str(error)])
        except posting.CannotPost as error:
            return conflict("Nothing was stored.", [str(error)])
        return Response(PostedBeforeSerializer(said).data)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # A client may well ask for a download with `Accept: text/csv`.
        return super().perform_content_negotiation(request, force or self.action == "download")


def _answer(batch: JournalBatch | None, done: str) -> dict[str, object]:
    return dict(PostedSerializer({"status": done if batch else "nothing_to_post", "batch": batch}).data)
