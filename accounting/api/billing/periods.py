"""Closed months, and previewing, closing and correcting them."""

from django.utils import timezone
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field, extend_schema_view
from rest_framework import serializers, status
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounting.api.base import DRY_RUN, SeesStatements, blaming, checked, is_dry_run, only, requires
from accounting.api.billing import shapes
from accounting.billing.closing import correcting, months, totals
from accounting.billing.closing.choosing import Decision
from accounting.billing.exports import data
from accounting.billing.models import Closing
from accounting.billing.reviews import sending
from accounting.common.periods import Period
from scheduler.web.api import ListViewSet

_PERIOD = [OpenApiParameter("period", str, OpenApiParameter.PATH, description="A month such as 2026-03.")]
_HELD = "The lines that wait for a decision, as their cost centre ended long ago."
_MayClose = requires("accounting.close_period")


def _texts(help_text: str) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), help_text=help_text)


def _month(text: str) -> Period:
    with blaming("period", ValueError):
        return months.parse_month(text)


class PeriodSerializer(serializers.ModelSerializer[Closing]):
    period = serializers.CharField(source="__str__")
    locked = serializers.SerializerMethodField()
    proof = shapes.ProofSerializer()
    overridden = _texts("Why it would have been refused without force.")
    warnings = _texts("What was worth a look.")

    class Meta:
        model = Closing
        fields = [
            *("period", "closed_at", "closed_by", "locked", "currency"),
            *("statement_count", "proof", "overridden", "warnings"),
        ]

    def get_locked(self, closed: Closing) -> bool:
        return hasattr(closed, "lock")


@extend_schema_view(retrieve=extend_schema(parameters=_PERIOD))
class PeriodViewSet(ListViewSet):
    """The months that are closed."""

    queryset = Closing.objects.select_related("lock").defer("rules")
    serializer_class = PeriodSerializer
    lookup_url_kwarg = "period"

    def get_object(self) -> Closing:
        only(self.request.query_params)
        return get_object_or_404(self.get_queryset(), month=_month(self.kwargs["period"]).first_date)


class RefusalSerializer(serializers.Serializer[None]):
    detail = serializers.CharField()
    reasons = _texts("Each cause.")


def conflict(detail: str, reasons: list[str]) -> Response:
    return Response({"detail": detail, "reasons": reasons}, status=status.HTTP_409_CONFLICT)


class PreviewSerializer(serializers.Serializer[months.Preview]):
    period = serializers.SerializerMethodField()
    proof = shapes.ProofSerializer(source="proof.in_whole_seconds")
    blockers = _texts("Closing is refused, even with force.")
    obstacles = _texts("Closing is refused, unless forced.")
    warnings = _texts("These don't stop a closing.")
    fingerprint = serializers.CharField(help_text="Pass it to `close/`, to issue exactly this or nothing.")
    statements = shapes.StatementSerializer(source="drafts", many=True)
    sum = serializers.SerializerMethodField(help_text="Charges, credits and adjustments, and what is due.")
    held = serializers.SerializerMethodField(help_text=_HELD)
    comparison = serializers.SerializerMethodField(
        help_text="The total, and large changes, against recent months."
    )
    review = shapes.StandingSerializer(allow_null=True, help_text="Null unless it was sent for review.")

    def get_sum(self, plan: months.Preview) -> dict[str, str]:
        return totals.as_data(totals.of(plan.lines, plan.rules.currency))

    @extend_schema_field(shapes.ChargeSerializer(many=True))
    def get_held(self, plan: months.Preview) -> list[dict[str, object]]:
        return data.held_data(plan)

    def get_comparison(self, plan: months.Preview) -> list[dict[str, str | None]]:
        return data.comparison_data(plan)

    def get_period(self, plan: months.Preview) -> str:
        return f"{plan.month.first_date:%Y-%m}"


class PreviewView(APIView):
    """What closing the month would issue, and what stands in its way. Nothing is stored."""

    permission_classes = [SeesStatements]

    @extend_schema(parameters=_PERIOD, responses={200: PreviewSerializer, 409: RefusalSerializer})
    def get(self, request: Request, period: str) -> Response:
        only(request.query_params)
        try:
            plan = months.preview(month=_month(period), now=timezone.now())
        except months.AlreadyClosed as error:
            return conflict("A closed month has no preview.", [str(error)])
        return Response(PreviewSerializer(plan).data)


class CloseSerializer(serializers.Serializer[None]):
    force = serializers.BooleanField(default=False, help_text="Close a finished month despite its obstacles.")
    fingerprint = serializers.CharField(default="", help_text="A preview's. If that is outdated: 409.")


class CloseView(APIView):
    """Issues the month's statements. For a month that is closed already, it gives the same answer again."""

    permission_classes = [_MayClose]

    @extend_schema(
        parameters=_PERIOD, request=CloseSerializer, responses={200: PeriodSerializer, 409: RefusalSerializer}
    )
    def post(self, request: Request, period: str) -> Response:
        only(request.query_params)
        options = checked(CloseSerializer, request)
        try:
            closed = months.close_month(
                month=_month(period), now=timezone.now(), closed_by=request.user.get_username(), **options
            )
        except months.AlreadyClosed as error:
            closed = error.closing
        except months.CannotClose as error:
            return conflict("The month was not closed.", error.reasons)
        return Response(PeriodSerializer(closed).data)


class ReviewSerializer(serializers.Serializer[None]):
    last_date = serializers.DateField(help_text="Lines can be disputed until its end.")
    keep_drafts = serializers.BooleanField(default=False, help_text="Only move the last day.")


class SendingSerializer(serializers.Serializer[sending.Sending]):
    new_drafts = serializers.IntegerField()
    is_moved = serializers.BooleanField(help_text="The last day has changed.")
    warnings = _texts("Who was not told, and why the drafts may yet change.")
    review = shapes.StandingSerializer(source="standing")


class ReviewView(APIView):
    """Sends each group its draft, if it has none or that has changed. A repeat retries failed e-mails."""

    permission_classes = [_MayClose]

    @extend_schema(
        parameters=_PERIOD,
        request=ReviewSerializer,
        responses={200: SendingSerializer, 409: RefusalSerializer},
    )
    def post(self, request: Request, period: str) -> Response:
        only(request.query_params)
        options, by = checked(ReviewSerializer, request), request.user.get_username()
        try:
            sent = sending.send(month=_month(period), now=timezone.now(), by=by, **options)
        except sending.CannotSend as error:
            return conflict("Nothing was sent.", error.reasons)
        return Response(SendingSerializer(sent).data)


class CorrectSerializer(serializers.Serializer[None]):
    reason = serializers.CharField(help_text="Printed on the statements, where it is meant for all.")
    cost_centre = serializers.CharField(required=False, help_text="Only this one's, by its code.")
    group = serializers.CharField(required=False, help_text="Only this group's.")
    held = serializers.ChoiceField(
        list(map(str, Decision)),
        required=False,
        help_text="What becomes of what is held for that cost centre.",
    )
    move_to = serializers.CharField(required=False, help_text="The code of the cost centre that takes it.")
    force = serializers.BooleanField(default=False, help_text="Issue them despite the obstacles.")
    fingerprint = serializers.CharField(default="", help_text="A dry run's. If that is outdated: 409.")


class CorrectedSerializer(serializers.Serializer[None]):
    status = serializers.ChoiceField(["corrected", "would_correct", "nothing_to_adjust", "refused"])
    statements = shapes.StatementSerializer(many=True)
    held = shapes.ChargeSerializer(many=True, help_text=_HELD)
    warnings = _texts("These don't stop it.")
    refusals = _texts("In a dry run, why it would be refused.")
    fingerprint = serializers.CharField(allow_null=True)


class CorrectView(APIView):
    """Issues now the adjustments that the next closing would. A repeat finds nothing to adjust."""

    permission_classes = [_MayClose]

    @extend_schema(
        parameters=[DRY_RUN],
        request=CorrectSerializer,
        responses={200: CorrectedSerializer, 409: RefusalSerializer},
    )
    def post(self, request: Request) -> Response:
        dry_run, given, now = is_dry_run(request), checked(CorrectSerializer, request), timezone.now()
        try:
            if dry_run:
                asked = {name: value for name, value in given.items() if name not in ("force", "fingerprint")}
                plan = correcting.preview(now=now, **asked)
            else:
                plan = correcting.correct(now=now, issued_by=request.user.get_username(), **given)
        except correcting.CannotCorrect as error:
            return conflict("Nothing was issued.", error.reasons)
        return Response(
            data.correction_data(plan, refusals=plan.refusals(force=given["force"]), is_dry_run=dry_run)
        )
