"""Rates, tiers, surcharges, waivers and manual entries."""

from contextlib import suppress
from typing import Any, ClassVar

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import redirect

from accounting.admin.base import address
from accounting.admin.billing.whatif import WhatIfAdmin
from accounting.admin.rules.base import RuleAdmin
from accounting.billing.models import ManualEntry, Rate, Surcharge, Tier, Waiver
from accounting.billing.models.tiers import RateKey
from accounting.billing.operations import end_other_rates
from accounting.common.tables import plain
from accounting.usage.models import Run
from accounting.usage.runs.queries import run_named
from scheduler.models import Cluster


def _may_end_rates(request: HttpRequest) -> bool:
    return request.user.has_perms(["accounting.change_rate", "accounting.delete_rate"])


class _EndingForm(forms.ModelForm[Rate]):
    end_others = forms.BooleanField(
        label="End other rates",
        required=False,
        help_text="Those per core, GPU, GiB or node in its scope, to which it would add.",
    )


@admin.register(Rate)
class RateAdmin(WhatIfAdmin, RuleAdmin):
    change_list_template = "admin/accounting/billing/rate_list.html"
    list_display = ["per_hour", "per", "cluster", "first_date", "last_date"]
    list_filter = ["cluster", "resource"]
    fieldsets: ClassVar[list[Any]] = [
        (None, {"fields": ["price", "resource", "first_date", "last_date"]}),
        (
            "Scope",
            {
                "description": "An empty field means any. The most specific rate wins.",
                "fields": ["cluster", "queue", "qos", "gpu_type", "rate_class"],
            },
        ),
    ]

    def also_change(self, obj: Rate, form: forms.ModelForm[Rate]) -> None:
        if form.cleaned_data.get("end_others"):
            end_other_rates(obj)

    def get_fieldsets(self, request: HttpRequest, obj: Rate | None = None) -> Any:
        ending = ("With a rate per service unit", {"fields": ["end_others"]})
        return [*self.fieldsets, ending] if _may_end_rates(request) else self.fieldsets

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        if _may_end_rates(request):
            kwargs["form"] = _EndingForm
        return super().get_form(request, obj, change, **kwargs)

    @admin.display(description="price", ordering="price")
    def per_hour(self, rate: Rate) -> str:
        return plain(rate.price)

    @admin.display(ordering="resource")
    def per(self, rate: Rate) -> str:
        return rate.description


@admin.register(Tier)
class TierAdmin(RuleAdmin):
    list_display = ["priced", "per", "beyond", "cluster", "first_date", "last_date"]
    list_filter = ["cluster", "resource"]
    fieldsets = [
        (None, {"fields": ["price", "resource", "above", "above_unit", "within", "first_date", "last_date"]}),
        (
            "Scope",
            {
                "description": "Exactly that of the rate whose tier it is. Each group is counted by itself.",
                "fields": ["cluster", "queue", "qos", "gpu_type", "filesystem", "rate_class"],
            },
        ),
    ]

    @admin.display(description="price", ordering="price")
    def priced(self, tier: Tier) -> str:
        return plain(tier.price)

    @admin.display(ordering="resource")
    def per(self, tier: Tier) -> str:
        return RateKey.by(tier).description

    @admin.display(description="above", ordering="above")
    def beyond(self, tier: Tier) -> str:
        return tier.threshold


@admin.register(Surcharge)
class SurchargeAdmin(RuleAdmin):
    list_display = ["rate_class", "times", "first_date", "last_date"]

    @admin.display(description="factor", ordering="factor")
    def times(self, surcharge: Surcharge) -> str:
        return plain(surcharge.factor)


class _NewWaiverForm(forms.ModelForm[Waiver]):
    job_id = forms.CharField(label="Job id", required=False, help_text="As the scheduler prints it.")
    cluster = forms.ModelChoiceField(Cluster.objects.all(), required=False, empty_label="any")
    # A run's page names it exactly, which a job id can't do for a job that was requeued.
    run = forms.ModelChoiceField(Run.objects.all(), required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        with suppress(forms.ValidationError):
            if run := self.fields["run"].clean(self.initial.get("run")):
                self.initial.update(job_id=run.job_id, cluster=run.cluster_id)

    def clean(self) -> None:
        run, job_id, cluster = (self.cleaned_data.get(name) for name in ("run", "job_id", "cluster"))
        try:
            if not (run and job_id in ("", run.job_id) and cluster in (None, run.cluster)):
                run = self.cleaned_data["run"] = run_named(job_id or "", cluster=cluster)
            if Waiver.objects.filter(run=run).exists():
                raise ValueError(f"{run} is waived already.")
        except ValueError as error:
            self.cleaned_data.pop("run", None)
            self.add_error("job_id", str(error))


@admin.register(Waiver)
class WaiverAdmin(RuleAdmin):
    list_display = ["run", "reason"]
    search_fields = ["reason", "=run__job_id"]

    def get_list_select_related(self, request: HttpRequest) -> list[str]:
        # With a join, MySQL may start from the runs.
        return []

    def get_queryset(self, request: HttpRequest) -> QuerySet[Waiver]:
        return super().get_queryset(request).prefetch_related("run__cluster")

    def get_fields(self, request: HttpRequest, obj: Waiver | None = None) -> Any:
        return ["run", "reason"] if obj else ["job_id", "cluster", "reason", "run"]

    def get_readonly_fields(self, request: HttpRequest, obj: Waiver | None = None) -> Any:
        return ["run"] if obj else []

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return super().get_form(request, obj, change, **kwargs | ({} if obj else {"form": _NewWaiverForm}))

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        """Lead to the stored waiver, if any. A run's page links here without knowing whether it has one."""
        run = request.GET.get("run", "")
        is_link = request.method == "GET" and run.isdecimal() and len(run) < 19
        waiver = self.get_queryset(request).filter(run_id=int(run)).first() if is_link else None
        if waiver and self.has_view_permission(request):
            return redirect(address("waiver", waiver.pk))
        return super().add_view(request, *args, **kwargs)


@admin.register(ManualEntry)
class ManualEntryAdmin(RuleAdmin):
    list_display = ["entry_date", "cost_centre", "group", "amount", "reason"]
    search_fields = ["cost_centre__code", "cost_centre__name", "group", "reason"]
