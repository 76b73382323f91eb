"""What closings have issued, and its deliveries. Nobody can change any of it here."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.text import slugify

from accounting.access.visibility import Visibility
from accounting.admin.base import ConfinedAdmin, PagesAdmin, address, csv_download, route
from accounting.admin.billing import tables
from accounting.admin.tables import shown
from accounting.billing import exports, mail, tracing
from accounting.billing.charges import is_one_off
from accounting.billing.charges.compute import Compute
from accounting.billing.charges.storage import Storage
from accounting.billing.closing.corrected import Bills
from accounting.billing.closing.issuing import Draft
from accounting.billing.exports import sheets, wording
from accounting.billing.models import Delivery, Statement, StatementLine
from accounting.billing.posting import Posted
from accounting.billing.rules.naming import visible_lines
from accounting.common.files import attachment
from accounting.common.tables import Table, plain
from scheduler.web.admin import ReadOnlyAdmin

RUNS_A_PAGE = 100
# Batches take their place here, so that nobody posts a statement twice.
_JOURNALS = ("journal", "journal-detail")
DOWNLOADS = [format for format in exports.FORMATS if format not in _JOURNALS]


def statements_download(drafts: list[Draft], *, format: str, name: str) -> HttpResponse:
    if format not in exports.FORMATS or not drafts:
        raise Http404
    file = exports.export(drafts, format=format, name=name)
    return attachment(file.content, name=file.file_name, content_type=file.content_type)


class IssuedAdmin(PagesAdmin, ReadOnlyAdmin):
    """An admin that shows a row on a page of its own, in place of a form."""

    actions = None

    class Media:
        css = {"all": ["accounting/billing.css"]}

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        if request.method == "POST" or not self.has_view_permission(request):
            raise PermissionDenied
        return self.detail(request, self.found(request, unquote(object_id)))

    def detail(self, request: HttpRequest, obj: Any) -> HttpResponse:
        raise NotImplementedError


class SendForm(forms.Form):
    again = forms.BooleanField(required=False)
    shown_at = forms.DateTimeField(required=False)


class SendingAdmin(IssuedAdmin):
    """An admin that also downloads and e-mails the statements of one row."""

    def statements_of(self, request: HttpRequest, obj: Any) -> QuerySet[Statement]:
        raise NotImplementedError

    def file_name(self, obj: Any) -> str:
        return str(obj)

    @route("<object_id>/download/<format>/", "download", "view_statement")
    def download_view(self, request: HttpRequest, object_id: str, format: str) -> HttpResponse:
        obj = self.found(request, object_id)
        if format in _JOURNALS:
            return redirect("admin:accounting_journalbatch_next")
        drafts = exports.drafts_to_download(self.statements_of(request, obj))
        return statements_download(drafts, format=format, name=self.file_name(obj))

    @route("<object_id>/send/", "send", "view_statement", "add_delivery")
    def send_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        obj = self.found(request, object_id)
        form = SendForm(request.POST)
        if request.method == "POST" and form.is_valid():
            statements = self.statements_of(request, obj)
            deliveries = mail.send_statements(statements=statements, **form.cleaned_data)
            self.message_user(request, *_outcome(deliveries))
        return redirect(address(str(self.opts.model_name), obj.pk))


def _outcome(deliveries: list[Delivery]) -> tuple[str, int]:
    if not deliveries:
        return "Nothing was sent: each statement has gone out already, or is on its way.", messages.WARNING
    counts = Counter(delivery.status for delivery in deliveries)
    text = "Deliveries: " + ", ".join(f"{count:,} {status}" for status, count in counts.items()) + "."
    if failed := next((each for each in deliveries if each.error), None):
        return f"{text} {failed.statement}: {failed.error}", messages.ERROR
    if len({each.recipient for each in deliveries}) == 1:
        text += f" Address: {deliveries[0].recipient}."
    return text, messages.SUCCESS


class MonthFilter(admin.SimpleListFilter):
    title = parameter_name = "month"

    def lookups(self, request: HttpRequest, model_admin: admin.ModelAdmin[Any]) -> list[tuple[str, str]]:
        self.field = "month" if model_admin.model is Statement else "usage_month"
        months = model_admin.get_queryset(request).values_list(self.field, flat=True)
        self.months = {f"{month:%Y-%m}": month for month in months.order_by(f"-{self.field}").distinct()}
        return [(label, label) for label in self.months]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if (label := self.value()) in self.months:
            return queryset.filter(**{self.field: self.months[label]})
        return queryset if label is None else queryset.none()


@admin.register(Statement)
class StatementAdmin(SendingAdmin):
    list_display = ["number", "period", "code", "name", "amount", "corrections", "now_due"]
    list_filter = [MonthFilter]
    ordering = ["-id"]
    search_fields = ["number", "code", "name", "department", "order_reference"]

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        listing = super().get_changelist_instance(request)
        bills = Bills(listing.result_list)
        for statement in listing.result_list:
            statement.standing = tables.standing(statement, bills)
        return listing

    def corrections(self, statement: Any) -> str:
        return statement.standing.corrections

    def now_due(self, statement: Any) -> str:
        due = statement.standing.due
        return "" if due is None else f"{due:,} {statement.currency}"

    @admin.display(description="month", ordering="month")
    def period(self, statement: Statement) -> str:
        return f"{statement.month:%Y-%m}"

    @admin.display(description="total", ordering="total_minor")
    def amount(self, statement: Statement) -> str:
        return f"{statement.total:,} {statement.currency}"

    def statements_of(self, request: HttpRequest, obj: Statement) -> QuerySet[Statement]:
        return self.get_queryset(request).filter(pk=obj.pk)

    def detail(self, request: HttpRequest, obj: Statement) -> HttpResponse:
        lines = list(self.visible(request, StatementLine).filter(statement=obj).order_by("position"))
        linked = request.user.has_perm("accounting.view_statementline")
        draft, bills, posted = Draft(obj, lines), Bills([obj]), Posted()
        touched = bills.touched_by(obj)
        return self.page(
            request,
            "statement",
            title=wording.title(draft),
            corrected=(own := bills.corrected(obj)) and {"by": wording.changed_by(own), "due": own.due},
            bills=[tables.bill(each, currency=obj.currency) for each in touched if each.changes],
            is_posted=posted.includes(obj),
            batch=posted.batch_of(obj),
            refunds=wording.refunds(obj),
            notes=list(dict.fromkeys(filter(None, map(wording.about, lines)))),
            original=obj,
            formats=DOWNLOADS,
            lines=tables.lines("Lines", lines, currency=obj.currency, linked=linked),
            balances=shown(sheets.balances_table([draft])),
            deliveries=self.visible(request, Delivery).filter(statement=obj),
        )


@admin.register(StatementLine)
class StatementLineAdmin(ConfinedAdmin, IssuedAdmin):
    list_display = ["line", "charge", "cost_centre", "kind", "period", "group", "cluster_name", "description"]
    list_filter = [MonthFilter, "kind", "source", "resource"]
    show_full_result_count = False
    search_fields = ["statement__number", "statement__code", "group", "description"]

    def get_ordering(self, request: HttpRequest) -> Any:
        # Sorting years of lines takes a second, so only a search has each statement's in their order.
        return ["-statement_id", "position"] if request.GET.get("q") else ["-id"]

    def confine(self, visibility: Visibility, rows: QuerySet[StatementLine]) -> QuerySet[StatementLine]:
        return visible_lines(rows, visibility)

    def get_queryset(self, request: HttpRequest) -> QuerySet[StatementLine]:
        # With a join, the database would sort all lines to find a page of them.
        return super().get_queryset(request).prefetch_related("statement")

    def line(self, line: StatementLine) -> str:
        return f"{line.statement.number}/{line.position}"

    def cost_centre(self, line: StatementLine) -> str:
        return line.statement.code

    @admin.display(description="usage month", ordering="usage_month")
    def period(self, line: StatementLine) -> str:
        return f"{line.usage_month:%Y-%m}"

    @admin.display(description="amount", ordering="amount_minor")
    def charge(self, line: StatementLine) -> str:
        return f"{line.amount:,} {line.currency}"

    def detail(self, request: HttpRequest, obj: StatementLine) -> HttpResponse:
        history = list(visible_lines(tracing.related_lines(obj), Visibility.of(request.user)))
        rows, as_table = behind(obj, request)
        page = Paginator(rows, RUNS_A_PAGE).get_page(request.GET.get("page"))
        targets = [
            ("file", "import", "import_id"),
            *[("job_id", "run", "run")] * (obj.source == Compute.name),
        ]
        allowed = [each for each in targets if request.user.has_perm(f"accounting.view_{each[1]}")]
        links = [{key: address(model, getattr(run, pk)) for key, model, pk in allowed} for run in page]
        is_listed = obj.source in (Compute.name, Storage.name)
        figures = {name: getattr(obj, name) for name in ("quantity", "price", "share")}
        return self.page(
            request,
            "line",
            title=str(obj),
            original=obj,
            figures={name: plain(value) for name, value in figures.items() if value is not None},
            history=tables.lines("History", history, currency=obj.currency, linked=True),
            is_one_off=is_one_off(obj),
            about=wording.about(obj),
            parts=None if is_listed else tables.parts(tracing.trace(obj), currency=obj.currency),
            page=page,
            runs=shown(as_table(list(page), currency=obj.currency), links),
        )

    @route("<object_id>/runs.csv", "runs")
    def runs_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        line = self.found(request, object_id)
        rows, as_table = behind(line, request)
        table = as_table(rows, currency=line.currency)
        return csv_download(
            table, name=f"{line.statement.number}-line-{line.position}-{slugify(table.title)}"
        )


def behind(line: StatementLine, request: HttpRequest) -> tuple[Sequence[Any], Callable[..., Table]]:
    """Return the runs or the daily figures behind a line, and the function that makes a table of them."""
    if line.source == Storage.name:
        return tracing.figures_seen(line, Visibility.of(request.user)), tables.figures
    return tracing.runs_seen(line, Visibility.of(request.user)), tables.runs


@admin.register(Delivery)
class DeliveryAdmin(ReadOnlyAdmin):
    list_display = ["statement", "recipient", "status", "created_at", "attempts", "attempted_at", "error"]
    list_filter = ["status"]
    search_fields = ["statement__number", "statement__code", "recipient"]
