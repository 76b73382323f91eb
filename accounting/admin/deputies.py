"""The page on which a leader names and removes deputies."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from accounting.access.models import GroupLeader
from accounting.admin.base import link, page
from accounting.people import deputies


class DeputyForm(forms.Form):
    group = forms.ChoiceField()
    user = forms.CharField(
        label="Sign-in name", max_length=150, help_text="They must have signed in here at least once."
    )


def of_group(request: HttpRequest, name: str) -> dict[str, Any]:
    """Return a group's `deputies` by name and, for its leader, the `address` at which to name one."""
    rows = GroupLeader.in_effect().filter(group=name).exclude(deputy_of=None)
    leads = deputies.leaderships(request.user).filter(group=name).exists()
    return {
        "deputies": sorted(rows.values_list("user__username", flat=True)),
        "address": link("deputies", group=name) if leads else None,
    }


def deputies_page(request: HttpRequest) -> HttpResponse:
    if not (groups := [each.group for each in deputies.leaderships(request.user)]):
        raise PermissionDenied
    named = deputies.named_by(request.user).order_by("group", "user__username")
    if "remove" in request.POST:
        for deputy in (each for each in named if str(each.pk) == request.POST["remove"]):
            warnings = deputies.remove(by=request.user, deputy=deputy)
            return _done(request, f"You have removed {deputy.user} as a deputy for {deputy.group}.", warnings)
        return _done(request, "That deputy has been removed already.", [])
    form: Any = DeputyForm(request.POST or None, initial={"group": request.GET.get("group")})
    form.fields["group"].choices = [(each, each) for each in groups]
    if form.is_valid():
        group, login = form.cleaned_data["group"], form.cleaned_data["user"]
        try:
            _, warnings = deputies.name(by=request.user, group=group, login=login)
            return _done(request, f"You have named {login} a deputy for {group}.", warnings)
        except ValidationError as error:
            form.add_error(None, error)
    return page(
        request, "accounting/deputies", title="Deputies", deputies=named, form=form, verb="Name deputy"
    )


def _done(request: HttpRequest, text: str, warnings: list[str]) -> HttpResponse:
    messages.success(request, text)
    for warning in warnings:
        messages.warning(request, warning)
    return redirect("admin:deputies")
