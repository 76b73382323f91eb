"""The pages that preview, close and lock months."""

from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from accounting.admin.base import address, route
from accounting.admin.billing import tables
from accounting.admin.billing.corrections import CorrectingAdmin
from accounting.admin.billing.statements import DOWNLOADS, SendingAdmin, statements_download
from accounting.admin.rules.base import RuleAdmin
from accounting.admin.tables import shown
from accounting.billing.closing import months, reviewed
from accounting.billing.models import Closing, ForcedChange, MonthLock, Statement, StatementLine
from accounting.billing.reviews import sending
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval, Period
from accounting.reporting.selection import just_ended
from scheduler.models import Cluster
from scheduler.web.admin import ReadOnlyAdmin

_USUAL_REVIEW = timedelta(days=7)


class ReviewForm(forms.Form):
    last_date = forms.DateField()
    keep_drafts = forms.BooleanField(required=False)


@admin.register(Closing)
class ClosingAdmin(CorrectingAdmin, SendingAdmin):
    change_list_template = "admin/accounting/billing/closing_list.html"
    list_display = ["__str__", "closed_at", "closed_by", "statement_count", "forced", "locked"]

    def has_view_permission(self, request: HttpRequest, obj: Closing | None = None) -> bool:
        return super().has_view_permission(request, obj) or request.user.has_perm("accounting.close_period")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Closing]:
        return super().get_queryset(request).select_related("lock").defer("rules", "left_out")

    def forced(self, closed: Closing) -> str:
        return "yes" if closed.overridden else "no"

    def locked(self, closed: Closing) -> str:
        return "yes" if hasattr(closed, "lock") else "no"

    def statements_of(self, request: HttpRequest, obj: Closing) -> QuerySet[Statement]:
        statements: QuerySet[Statement] = self.visible(request, Statement).filter(closing=obj).order_by("pk")
        return statements if request.user.has_perm("accounting.view_statement") else statements.none()

    def file_name(self, obj: Closing) -> str:
        return f"statements-{obj}"

    def detail(self, request: HttpRequest, obj: Closing) -> HttpResponse:
        statements, rules = list(self.statements_of(request, obj)), Rules.from_json(obj.rules)
        links = [address("statement", statement.pk) for statement in statements]
        return self.page(
            request,
            "closing",
            title=f"Closed month {obj}",
            original=obj,
            formats=DOWNLOADS,
            proofs=tables.proofs(obj.proof),
            statements=tables.statements(statements, currency=obj.currency, links=links),
            rules=rules,
            corrections=obj.corrections.defer("rules", "left_out").reverse(),
            sum=tables.total(StatementLine.objects.filter(statement__closing=obj), currency=obj.currency),
            group_fields=[(each.name, Cluster.GroupField(each.group_field).label) for each in rules.clusters],
            rule_tables=tables.rules(rules),
            review=(review := reviewed.standing(obj.month, now=timezone.now())),
            review_tables=tables.review(review, currency=obj.currency),
        )

    @route("preview/", "preview", "view_statement")
    def preview_view(self, request: HttpRequest) -> HttpResponse:
        expected = months.next_month()
        text = request.GET.get("month") or _label(
            expected or just_ended(Interval.MONTH, timezone.localdate())
        )
        context: dict[str, Any] = {"title": "Preview a closing", "month": text, "is_first": expected is None}
        try:
            plan = months.preview(month=months.parse_month(text), now=timezone.now())
        except months.AlreadyClosed as closed:
            return self._already_closed(request, closed)
        except ValueError as error:
            return self.page(request, "preview", status=400, errors=[error], **context)
        month, currency = _label(plan.month), plan.rules.currency
        if format := request.GET.get("format"):
            code = request.GET.get("cost_centre")
            drafts = [draft for draft in plan.drafts if code in (None, draft.statement.code)]
            return statements_download(drafts, format=format, name=f"draft-{month}")
        locked = sorted(plan.locked_differences.values(), key=lambda line: (line.usage_month, line.group))
        context |= {
            "title": f"Preview of {month}",
            "month": month,
            "plan": plan,
            "comparison": shown(plan.comparison),
            "sum": tables.total(plan.lines, currency=currency),
            "proofs": tables.proofs(plan.proof.in_whole_seconds()),
            "statements": tables.drafts(plan.drafts, currency=currency, month=month),
            "locked": tables.lines("Differences in locked months", locked, currency=currency, linked=False),
            "review": plan.review,
            "review_tables": tables.review(plan.review, currency=currency),
            "last_date": plan.review.review.last_date
            if plan.review and plan.review.is_open
            else timezone.localdate() + _USUAL_REVIEW,
        }
        return self.page(request, "preview", **context)

    @route("close/", "close", "view_statement", "close_period")
    def close_view(self, request: HttpRequest) -> HttpResponse:
        back, month = _posted_month(request)
        if not month:
            return back
        try:
            closed = months.close_month(
                month=month,
                now=timezone.now(),
                closed_by=request.user.get_username(),
                force="force" in request.POST,
                fingerprint=request.POST.get("fingerprint", ""),
            )
        except months.AlreadyClosed as already:
            return self._already_closed(request, already)
        except months.CannotClose as refusal:
            self.message_user(request, f"Nothing was closed. {refusal}", messages.ERROR)
            return back
        self.message_user(request, f"Closed {closed}. Statements issued: {closed.statement_count:,}.")
        return redirect(address("closing", closed.pk))

    @route("review/", "review", "view_statement", "close_period")
    def review_view(self, request: HttpRequest) -> HttpResponse:
        (back, month), form = _posted_month(request), ReviewForm(request.POST)
        if not month:
            return back
        if not form.is_valid():
            self.message_user(request, "Nothing was sent. Give the last day as a date.", messages.ERROR)
            return back
        by = request.user.get_username()
        try:
            sent = sending.send(month=month, now=timezone.now(), by=by, **form.cleaned_data)
        except sending.CannotSend as refusal:
            self.message_user(request, f"Nothing was sent. {refusal}", messages.ERROR)
        else:
            self.message_user(request, str(sent))
        return back

    def _already_closed(self, request: HttpRequest, error: months.AlreadyClosed) -> HttpResponse:
        self.message_user(request, str(error), messages.WARNING)
        return redirect(address("closing", error.closing.pk))


def _posted_month(request: HttpRequest) -> tuple[HttpResponse, Period | None]:
    """Return the way back to the preview, and the month if a valid one was posted."""
    back = redirect("admin:accounting_closing_preview")
    if request.method != "POST":
        return back, None
    text = request.POST.get("month", "")
    back["Location"] += "?" + urlencode({"month": text})
    try:
        return back, months.parse_month(text)
    except ValueError:
        return back, None


def _label(month: Period) -> str:
    return Interval.MONTH.label(month.first_date)


@admin.register(MonthLock)
class MonthLockAdmin(RuleAdmin):
    list_display = ["closing", "reason"]
    ordering = ["-closing__month"]


@admin.register(ForcedChange)
class ForcedChangeAdmin(ReadOnlyAdmin):
    list_display = ["forced_at", "forced_by", "doubt"]
    search_fields = ["doubt", "forced_by"]
