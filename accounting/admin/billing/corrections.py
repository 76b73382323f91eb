"""The pages that correct closed months, decide on what is held, and accept or decline a repricing."""

from datetime import date
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.widgets import AdminRadioSelect
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from accounting.admin.base import PagesAdmin, address, route
from accounting.admin.billing import tables
from accounting.admin.billing.statements import statements_download
from accounting.admin.rules.base import RuleAdmin
from accounting.admin.tables import shown
from accounting.billing.changes import effects
from accounting.billing.closing import correcting
from accounting.billing.closing.choosing import Decision
from accounting.billing.currency import site_currency
from accounting.billing.models import Repricing
from accounting.billing.rules.kinds import old_months_end
from scheduler.filters import MAX_PAGE_SIZE

_ABOUT_DECISIONS = {
    Decision.BILL: "This bills what is held, though the cost centre has ended.",
    Decision.MOVE: "This bills what is held to the other cost centre.",
    Decision.WRITE_OFF: "This writes off what is held. Its statement shows it, and takes it off again.",
}


class _LimitForm(forms.Form):
    """The fields of `correcting.Asked`, which the page keeps in its address."""

    cost_centre = forms.CharField(required=False)
    group = forms.CharField(required=False)
    held = forms.CharField(required=False)
    move_to = forms.CharField(required=False)


class CorrectingAdmin(PagesAdmin):
    @route("correct/", "correct", "view_statement")
    def correct_view(self, request: HttpRequest) -> HttpResponse:
        form = _LimitForm(request.GET)
        if not form.is_valid():
            return self.page(request, "correct", status=400, title="Correct now", errors=["That is no name."])
        asked: Any = {name: value for name, value in form.cleaned_data.items() if value}
        if request.method == "POST":
            return self._correct(request, asked)
        try:
            plan, currency = correcting.preview(reason="", now=timezone.now(), **asked), site_currency()
        except correcting.CannotCorrect as refusal:
            return self.page(
                request, "correct", status=400, title="Correct now", asked=asked, errors=refusal.reasons
            )
        if format := request.GET.get("format"):
            drafts = [draft for draft in plan.drafts if draft.statement.code == request.GET.get("draft")]
            return statements_download(drafts, format=format, name="draft-correction")
        lines = plan.lines
        title = "Lines" if len(lines) <= MAX_PAGE_SIZE else f"The first {MAX_PAGE_SIZE:,} lines"
        return self.page(
            request,
            "correct",
            title=f"Correct now, for {plan.limit}" if str(plan.limit) else "Correct now",
            plan=plan,
            asked=asked,
            decision=plan.limit.decision and _ABOUT_DECISIONS[plan.limit.decision],
            held=[
                (
                    centre,
                    tables.lines(
                        f"Held for {centre.code}, which ended on {centre.last_date}",
                        own,
                        currency=currency,
                        linked=False,
                    ),
                )
                for centre, own in plan.held.items()
            ],
            sum=tables.total(lines, currency=currency),
            statements=tables.drafts(plan.drafts, currency=currency, code_as="draft", **asked),
            lines=tables.lines(title, lines[:MAX_PAGE_SIZE], currency=currency, linked=False)
            | {"total": None},
        )

    def _correct(self, request: HttpRequest, asked: Any) -> HttpResponse:
        if not request.user.has_perm("accounting.close_period"):
            raise PermissionDenied
        try:
            drafts = correcting.correct(
                reason=request.POST.get("reason", "").replace("\0", ""),
                now=timezone.now(),
                issued_by=request.user.get_username(),
                force="force" in request.POST,
                fingerprint=request.POST.get("fingerprint", ""),
                **asked,
            ).drafts
        except correcting.CannotCorrect as refusal:
            self.message_user(request, f"Nothing was issued. {refusal}", messages.ERROR)
            return redirect(request.get_full_path())
        self.message_user(request, f"Correcting statements issued: {len(drafts):,}.")
        return redirect(address("closing", drafts[0].statement.closing_id) if drafts else request.path)


class _RepricingForm(forms.ModelForm[Repricing]):
    is_declined = forms.TypedChoiceField(
        label="Decision",
        choices=[
            (False, "Accept: the next closing bills the changes"),
            (True, "Decline: those months stay as they were priced"),
        ],
        coerce=lambda text: text == "True",
        widget=AdminRadioSelect({"class": "radiolist"}),
    )


@admin.register(Repricing)
class RepricingAdmin(RuleAdmin):
    change_form_template = "admin/accounting/billing/repricing_form.html"
    form = _RepricingForm

    def has_module_permission(self, request: HttpRequest) -> bool:
        """Stay out of the menu on a site that has nothing to decide."""
        return self.has_view_permission(request) and old_months_end() > date.min

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if (
            request.method == "GET"
            and self.has_view_permission(request)
            and (decided := Repricing.objects.first())
        ):
            return redirect(address("repricing", decided.pk))
        return super().add_view(request, *args, **kwargs)

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> Any:
        context["table"] = shown(effects.of_repricing(), limit=MAX_PAGE_SIZE)
        context["show_save_and_add_another"] = context["show_save_and_continue"] = False
        return super().render_change_form(request, context, *args, **kwargs)
