"""The admin of the formulas for service units."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from accounting.admin.rules.uploading import FileForm, UploadingAdmin
from accounting.common.sheets.storing import Loaded
from accounting.slurm.weights import load_weights
from accounting.usage.models import Weight
from accounting.usage.models.weights import at_least
from accounting.usage.sums import formulas
from scheduler.filters import check_year
from scheduler.models import Cluster
from scheduler.slurm.weights import COMMANDS

_SCOPE = ("first_date", "cluster", "queue", "qos", "min_nodes", "min_cores")
_UNITS = ("core", "memory", "memory_step", "gpu", "gpu_types", "node", "combine", "minimum_seconds", "factor")


class _GpuTypesField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return ", ".join(f"{name}={weight}" for name, weight in value.items())
        return value

    def clean(self, value: Any) -> dict[str, str]:
        entries = [entry.partition("=") for entry in super().clean(value).split(",") if entry.strip()]
        types = {name.strip(): weight.strip() for name, _, weight in entries}
        if len(types) < len(entries):
            raise forms.ValidationError("Give each type once.")
        return types


class _WeightForm(forms.ModelForm[Weight]):
    gpu_types = _GpuTypesField(
        label="Per GPU-hour, by type", required=False, help_text="Such as a100=8, v100=4."
    )


class _SlurmForm(FileForm):
    file = forms.FileField(help_text=f"From: {COMMANDS} > weights.txt")
    cluster = forms.ModelChoiceField(Cluster.objects.all())
    first_date = forms.DateField(
        label="From", validators=[check_year], widget=forms.DateInput({"type": "date"})
    )
    force = forms.BooleanField(
        label="Force it", required=False, help_text="Take them even if the units may differ from Slurm's."
    )


@admin.register(Weight)
class WeightAdmin(UploadingAdmin):
    form = _WeightForm
    list_display = ["first_date", "cluster", "queue", "qos", "size", "units_an_hour"]
    list_filter = ["cluster"]
    fieldsets = [
        ("Scope", {"fields": _SCOPE, "description": "An empty field means any."}),
        (
            "Units",
            {
                "fields": _UNITS,
                "description": "The most specific entry with weights gives all; one left out is 0.",
            },
        ),
    ]
    upload_form = _SlurmForm
    upload_label = "Take them from Slurm"
    upload_needs = ("add_weight", "change_weight")

    def size(self, entry: Weight) -> str:
        return at_least(entry.min_nodes, entry.min_cores).removeprefix(" for ")

    def units_an_hour(self, entry: Weight) -> str:
        return entry.formula

    def load(self, content: bytes, name: str, given: dict[str, Any]) -> Loaded:
        scope = {"cluster_name": given["cluster"].name, "first_date": given["first_date"]}
        return load_weights(content=content, name=name, force=given["force"], **scope)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        names = ", ".join(map(str, formulas.outdated_clusters()))
        subtitle = f"The units of {names} are being worked out again." if names else None
        return super().changelist_view(request, {"subtitle": subtitle})
