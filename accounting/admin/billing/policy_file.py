"""The pages that download the policy file, and that preview and apply an uploaded one."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from accounting.admin.base import PagesAdmin, route
from accounting.admin.rules.uploading import carried, uploads
from accounting.admin.tables import shown
from accounting.billing.policies import syntax, writing
from accounting.billing.policies.applying import apply_policy
from accounting.billing.policies.preview import Preview
from accounting.billing.policies.tables import may_apply, may_export
from accounting.billing.rules.reasons import REASON_LENGTH
from accounting.common.files import attachment
from accounting.common.sheets.cells import BadFile
from scheduler.filters import MAX_PAGE_SIZE

_TITLE = "Apply a policy file"


class PolicyForm(forms.Form):
    file = forms.FileField(label="Policy file", help_text="TOML, as it is downloaded from the list of rates.")
    prune = forms.BooleanField(required=False, help_text="Remove the rules that the file leaves out.")

    def policy(self) -> dict[str, Any]:
        """Return the arguments that say which file it is, and how to take it."""
        file, prune = self.cleaned_data["file"], self.cleaned_data["prune"]
        return {"content": file.read(syntax.MOST_BYTES + 1), "name": file.name, "prune": prune}


class _Confirmation(forms.Form):
    accepted = forms.CharField(required=False)
    reason = forms.CharField(required=False, max_length=REASON_LENGTH)
    force = forms.BooleanField(required=False)


class PolicyFileAdmin(PagesAdmin):
    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        rights = {"may_export_policy": may_export(request.user), "may_apply_policy": may_apply(request.user)}
        return super().changelist_view(request, rights | (extra_context or {}))

    @route("policy/export/", "policy_export")
    def policy_export_view(self, request: HttpRequest) -> HttpResponse:
        if not may_export(request.user):
            raise PermissionDenied
        return attachment(writing.export(), name=writing.FILE_NAME, content_type=writing.CONTENT_TYPE)

    @route("policy/", "policy")
    def policy_view(self, request: HttpRequest) -> HttpResponse:
        if not may_apply(request.user):
            raise PermissionDenied
        form = PolicyForm(*((request.POST, uploads(request)) if request.method == "POST" else ()))
        if not (confirmation := _Confirmation(request.POST)).is_valid():
            form.add_error(None, f"The reason must be text of at most {REASON_LENGTH} characters.")
        if form.is_valid():
            policy, given = form.policy(), confirmation.cleaned_data
            try:
                preview = apply_policy(**policy, user=request.user, **given)
            except BadFile as bad:
                form.add_error("file", forms.ValidationError(bad.errors))
            else:
                if not preview.is_stored:
                    return self._preview(request, preview, policy, given)
                self.message_user(request, preview.summary, messages.SUCCESS)
                return redirect("admin:accounting_rate_changelist")
        return self.form_page(request, form, title=_TITLE, verb="Preview")

    def _preview(
        self, request: HttpRequest, preview: Preview, policy: dict[str, Any], given: dict[str, Any]
    ) -> HttpResponse:
        fields = carried(policy["name"], policy["content"]) | {"accepted": preview.fingerprint}
        is_stale = given["accepted"] not in ("", preview.fingerprint)
        return self.page(
            request,
            "policy_preview",
            title=f"{_TITLE}: {policy['name']}",
            errors=["The rules or the usage have changed since your preview. This is a new one."] * is_stale,
            preview=preview,
            tables=[shown(table, limit=MAX_PAGE_SIZE) for table in preview.tables],
            fields=fields | ({"prune": "on"} if policy["prune"] else {}),
            reason=given["reason"],
            reason_length=REASON_LENGTH,
        )
