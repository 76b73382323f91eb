"""The organization and names."""

from typing import Any

from django import forms
from django.contrib import admin

from accounting.admin.rules.base import RuleAdmin
from accounting.admin.rules.uploading import FileForm, UploadingAdmin
from accounting.common.sheets.storing import Loaded
from accounting.people.names import load_names
from accounting.people.organization import load_organization
from accounting.usage.models import FullName, OrgLevel, OrgUnit, Placement
from scheduler.filters import check_year


class _OrganizationForm(FileForm):
    file = forms.FileField(
        help_text="Open XDMoD's hierarchy.csv, and then its group-to-hierarchy.csv. Or one CSV or XLSX table "
        "with the columns group, org1, org2, org3 and from."
    )
    first_date = forms.DateField(
        label="From",
        required=False,
        validators=[check_year],
        widget=forms.DateInput({"type": "date"}),
        help_text="The groups' first day in these places. Empty means from the beginning.",
    )


class _OrganizationAdmin(UploadingAdmin):
    upload_form = _OrganizationForm
    upload_needs = ("add_orgunit", "change_orgunit", "add_placement", "change_placement")

    def load(self, content: bytes, name: str, given: dict[str, Any]) -> Loaded:
        return load_organization(contents=[(name, content)], first_date=given["first_date"])


@admin.register(OrgUnit)
class OrgUnitAdmin(_OrganizationAdmin):
    list_display = ["code", "name", "parent"]
    search_fields = ["code", "name"]
    autocomplete_fields = ["parent"]


@admin.register(Placement)
class PlacementAdmin(_OrganizationAdmin):
    list_display = ["group", "unit", "first_date"]
    search_fields = ["group", "unit__code", "unit__name"]
    autocomplete_fields = ["unit"]


@admin.register(OrgLevel)
class OrgLevelAdmin(RuleAdmin):
    list_display = ["name", "depth"]


class _NamesForm(FileForm):
    file = forms.FileField(
        help_text="Open XDMoD's names.csv, or a CSV or XLSX table with the columns login, name and email."
    )


@admin.register(FullName)
class FullNameAdmin(UploadingAdmin):
    list_display = ["login", "name", "email", "institution"]
    search_fields = ["login", "name", "email", "institution"]
    upload_form, upload_needs = _NamesForm, ("add_fullname", "change_fullname")

    def load(self, content: bytes, name: str, given: dict[str, Any]) -> Loaded:
        return load_names(content=content, name=name)
