"""Budgets in the admin, and what their pages share with those of allocations."""

from typing import Any, ClassVar, Literal

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.html import format_html

from accounting.access import addresses
from accounting.access.visibility import Visibility, manages
from accounting.admin.base import ConfinedAdmin, link, refuse_leaders
from accounting.admin.rules.base import RuleAdmin
from accounting.billing import budgets
from accounting.billing.models import Budget, BudgetAlert
from accounting.billing.models.budgets import Watched
from accounting.billing.rules import budget_rights
from accounting.common import mail
from accounting.common.periods import fiscal_year

_FIGURES = ("spent", "left", "used", "outlook")


def of_group(request: HttpRequest, name: str) -> str | None:
    """Return the address at which this user adds a budget for the group, if they may."""
    may_add = budget_rights.permits(request.user, "add", Budget(group=name))
    return link("accounting_budget_add", group=name) if may_add else None


class StateFilter(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: object) -> list[tuple[str, str]]:
        return [("running", "Running"), ("at_risk", "Running and at risk")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Budget]) -> QuerySet[Budget]:
        if not self.value():
            return queryset
        now = timezone.now()
        found = budgets.current(now)
        if self.value() == "at_risk":
            found = [status.budget for status in budgets.statuses(found, now=now) if status.at_risk]
        return queryset.filter(pk__in=[budget.pk for budget in found])


class AlertInline(admin.TabularInline[Any, Any]):
    model: Any = BudgetAlert
    verbose_name_plural = "E-mails sent (Finance can delete one to have it sent again)"
    fields: ClassVar[Any] = ("occasion", "sent_at", "confirmed")
    readonly_fields: ClassVar[Any] = fields

    def has_add_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_view_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return self.admin_site.get_model_admin(self.parent_model).has_view_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        # A leader could otherwise have the payers written to again and again.
        return request.user.has_perm(f"accounting.change_{self.parent_model._meta.model_name}")


class WatchedAdmin(ConfinedAdmin, RuleAdmin):
    """The base for budgets and allocations, which send e-mails and which leaders may see."""

    change_form_template = "admin/accounting/billing/watched_form.html"

    def history_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        # A row may once have been another group's, and an old version's form lists every cost centre.
        refuse_leaders(request)
        return super().history_view(request, *args, **kwargs)

    def history_form_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        refuse_leaders(request)
        return super().history_form_view(request, *args, **kwargs)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        context["confined"] = Visibility.of(request.user).is_limited
        errors = context["original"].alert_error.splitlines() if context["original"] else []
        if context["confined"]:
            # The causes name cost centres' addresses and the site's settings.
            note = f"An e-mail about this {self.opts.verbose_name} could not be sent."
            context["notes"] = [note] if errors else []
        else:
            context["notes"] = errors or mail.missing_settings()
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description="e-mail")
    def mailing(self, watched: Watched) -> str:
        return "failed" if watched.alert_error else ""


@admin.register(Budget)
class BudgetAdmin(WatchedAdmin):
    list_display = ["holder", "first_date", "last_date", "allowed", *_FIGURES, "is_limit", "mailing"]
    list_filter = [StateFilter, "unit", "is_limit"]
    search_fields = ["group", "cost_centre__code", "cost_centre__name"]
    show_facets = admin.ShowFacets.NEVER
    readonly_fields = _FIGURES

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page = super().get_changelist_instance(request)
        for status in budgets.statuses(page.result_list, now=timezone.now()):
            vars(status.budget)["status"] = status
        return page

    def get_fieldsets(self, request: HttpRequest, obj: Budget | None = None) -> Any:
        fields = ["group", "cost_centre", "first_date", "last_date", "unit", "limit", "is_limit"]
        fields += ["thresholds", "email"]
        if _is_leaders(request, obj) and not (obj and obj.cost_centre_id):
            fields.remove("cost_centre")
        if _is_leaders(request, obj) and not obj:
            fields.remove("is_limit")
        method = "The outlook assumes the average pace since the budget's first day."
        return [
            *([("So far", {"fields": _FIGURES, "description": method})] if obj else []),
            ("Budget", {"fields": fields}),
        ]

    def get_readonly_fields(self, request: HttpRequest, obj: Budget | None = None) -> Any:
        is_fixed = obj and _is_leaders(request, obj)
        return [*_FIGURES, *(["group", "cost_centre", "is_limit"] if is_fixed else [])]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        if not _is_leaders(request, obj) or "email" not in form.base_fields:
            return form
        groups = [obj.group] if obj else sorted(manages(request.user))
        if not obj:
            form.base_fields["group"] = forms.ChoiceField(choices=[(each, each) for each in groups])
        # An address that Finance has given can stay.
        own = {obj.email if obj else "", *(each for group in groups for each in addresses.of_leaders(group))}
        form.base_fields["email"] = forms.ChoiceField(
            label="E-mails go to",
            required=False,
            initial=getattr(request.user, "email", ""),
            choices=[*((each, each) for each in sorted(own - {""})), ("", "Those who pay for the group")],
        )

        def clean_email(filled: Any) -> str:
            email, group = filled.cleaned_data["email"], filled.cleaned_data.get("group")
            if group and (
                why := budget_rights.refusal(request.user, "add", Budget(group=group, email=email))
            ):
                raise forms.ValidationError(why)
            return email

        form.clean_email = clean_email
        return form

    def get_inlines(self, request: HttpRequest, obj: Budget | None) -> Any:
        return [AlertInline] if obj else []

    def get_object(
        self, request: HttpRequest, object_id: str, from_field: str | None = None
    ) -> Budget | None:
        # Before a form puts values that may be invalid into it.
        if budget := super().get_object(request, object_id, from_field):
            _status(budget)
        return budget

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        year = fiscal_year(timezone.localdate())
        days: dict[str, Any] = {"first_date": year.first_date, "last_date": year.last_date}
        return days | super().get_changeform_initial_data(request)

    @admin.display(description="for", ordering="group")
    def holder(self, budget: Budget) -> str:
        return budget.group or f"Cost centre {budget.cost_centre}"

    @admin.display(description="limit", ordering="limit")
    def allowed(self, budget: Budget) -> str:
        return _figure(budget, "limit")

    def spent(self, budget: Budget) -> str:
        return _figure(budget, "spent")

    def left(self, budget: Budget) -> str:
        return _figure(budget, "left")

    def used(self, budget: Budget) -> str:
        return format_html(
            '<meter max="100" low="80" high="99.9" optimum="0" value="{0}"></meter>&nbsp;{0}%',
            _status(budget).percent,
        )

    def outlook(self, budget: Budget) -> str:
        status = _status(budget)
        if status.at_risk:
            return format_html('<strong style="color: var(--error-fg)">{}</strong>', status.outlook)
        return status.outlook


def _is_leaders(request: HttpRequest, budget: Budget | None) -> bool:
    """Tell whether the user can set this budget, or a new one, at most as the leader of its group."""
    return not budget_rights.sets_any(request.user, "change" if budget else "add")


def _status(budget: Budget) -> budgets.Status:
    if "status" not in vars(budget):
        (vars(budget)["status"],) = budgets.statuses([budget], now=timezone.now())
    return vars(budget)["status"]


def _figure(budget: Budget, name: Literal["limit", "spent", "left"]) -> str:
    status = _status(budget)
    return f"{status.shown(name)} {status.unit}"
