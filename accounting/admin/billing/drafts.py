"""The groups' drafts as they were sent for review, with the way down to the runs."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from accounting.access.visibility import Visibility, manages
from accounting.admin.base import ConfinedAdmin, address, csv_download, link, route
from accounting.admin.billing import tables
from accounting.admin.billing.statements import RUNS_A_PAGE, IssuedAdmin, behind
from accounting.admin.tables import Shown, shown
from accounting.billing import tracing
from accounting.billing.closing import reviewed
from accounting.billing.exports import wording
from accounting.billing.models import Closing, GroupDraft, StatementLine
from accounting.billing.models.requests import LONGEST_TEXT
from accounting.billing.requests import asking, disputes
from accounting.billing.reviews import drafts
from accounting.common.tables import plain


def of_group(request: HttpRequest, name: str) -> list[dict[str, Any]]:
    """Return the group's drafts that await an answer, as `awaiting` gives them."""
    return awaiting(request, [name])


def awaiting(request: HttpRequest, groups: Iterable[str]) -> list[dict[str, Any]]:
    """Return `group`, `text` and `address` for each of these groups' drafts that can still be disputed."""
    if not request.user.has_perm("accounting.view_groupdraft"):
        return []
    seen = list(filter(Visibility.of(request.user).allows, groups))
    return [
        {
            "group": draft.group,
            "text": f"The draft for {draft.notice.month:%B %Y}, of {draft.total:,} {draft.currency}, "
            f"is out for review until {draft.notice.last_date}.",
            "address": address("groupdraft", draft.pk),
        }
        for draft in drafts.awaiting(seen, now=timezone.now())
    ]


class DisputeForm(forms.Form):
    reason = forms.CharField(
        max_length=LONGEST_TEXT,
        widget=forms.Textarea({"rows": 3}),
        help_text="Name any jobs. Finance and the group’s other leaders read it.",
    )


@admin.register(GroupDraft)
class GroupDraftAdmin(ConfinedAdmin, IssuedAdmin):
    list_display = ["group", "month", "amount", "sent", "last_day", "is_replaced"]
    list_filter = ["is_replaced"]
    search_fields = ["group"]

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        # This keeps it out of the menu. The preview, the group's page and the e-mail lead here.
        return {}

    def get_queryset(self, request: HttpRequest) -> QuerySet[GroupDraft]:
        return self.confine(Visibility.of(request.user), reviewed.drafts())

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        return lookup in ("group", "review__month", "is_replaced__exact")

    def month(self, draft: GroupDraft) -> str:
        return f"{draft.notice.month:%Y-%m}"

    @admin.display(description="total", ordering="total_minor")
    def amount(self, draft: GroupDraft) -> str:
        return f"{draft.total:,} {draft.currency}"

    def sent(self, draft: GroupDraft) -> str:
        return f"{timezone.localtime(draft.review.sent_at):%Y-%m-%d %H:%M}"

    def last_day(self, draft: GroupDraft) -> str:
        return str(draft.notice.last_date)

    def detail(self, request: HttpRequest, obj: GroupDraft) -> HttpResponse:
        return self.page(request, "draft", title=str(obj), lines=_lines(obj), **_context(request, obj))

    @route("<object_id>/lines/<int:position>/", "line")
    def line_view(
        self, request: HttpRequest, object_id: str, position: int, form: DisputeForm | None = None
    ) -> HttpResponse:
        draft, line = self._line(request, object_id, position)
        rows, as_table = behind(line, request)
        if request.GET.get("format") == "csv":
            table = as_table(rows, currency=line.currency)
            return csv_download(table, name=f"draft-{draft.pk}-line-{position}")
        page = Paginator(rows, RUNS_A_PAGE).get_page(request.GET.get("page"))
        links = [{"job_id": address("run", each.run)} if hasattr(each, "run") else {} for each in page]
        return self.page(
            request,
            "draft_line",
            title=f"{draft}, line {position}",
            line=line,
            form=form or DisputeForm(),
            figures={
                name: plain(value)
                for name in ("quantity", "price", "share")
                if (value := getattr(line, name))
            },
            about=wording.about(line),
            dispute=drafts.disputes_by_position(draft).get(position),
            page=page,
            runs=shown(as_table(list(page), currency=line.currency), links),
            parts=None if rows else tables.parts(tracing.trace(line), currency=line.currency),
            **_context(request, draft),
        )

    @route("<object_id>/lines/<int:position>/dispute/", "dispute", "add_grouprequest")
    def dispute_view(self, request: HttpRequest, object_id: str, position: int) -> HttpResponse:
        draft, _ = self._line(request, object_id, position)
        if request.method != "POST":
            return redirect("admin:accounting_groupdraft_line", draft.pk, position)
        if (form := DisputeForm(request.POST)).is_valid():
            try:
                made = asking.ask(disputes.of_line(draft, position, **form.cleaned_data), user=request.user)
            except ValidationError as error:
                messages.error(request, " ".join(["Nothing was sent.", *error.messages]))
            else:
                messages.success(request, f"{made} has gone to Finance.")
                return redirect(address("groupdraft", draft.pk))
        return self.line_view(request, object_id, position, form)

    def _line(self, request: HttpRequest, object_id: str, position: int) -> tuple[GroupDraft, StatementLine]:
        draft = self.found(request, object_id)
        if not (line := drafts.traceable(draft, position)):
            raise Http404
        return draft, line


def _context(request: HttpRequest, draft: GroupDraft) -> dict[str, Any]:
    month, is_open = draft.notice.month, draft.is_open(timezone.now())
    return {
        "original": draft,
        "group_page": link("group", name=draft.group),
        "is_open": is_open,
        "may_dispute": is_open and draft.group in manages(request.user),
        "is_closed": Closing.objects.filter(month=month).exists(),
        "later": draft.is_replaced and reviewed.current(month).filter(group=draft.group).first(),
        "zone": timezone.get_default_timezone(),
    }


def _lines(draft: GroupDraft) -> Shown:
    disputed = drafts.disputes_by_position(draft)
    links = [
        dict.fromkeys(("line", "description"), tables.draft_line(draft.pk, n))
        | ({"dispute": address("grouprequest", disputed[n].pk)} if n in disputed else {})
        for n in range(1, len(draft.lines) + 1)
    ]
    return tables.draft_lines(draft, {n: each.status for n, each in disputed.items()}, links)
