"""The page that loads a file of rules, and asks first if that moves closed months."""

import base64
from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.core.files.uploadedfile import SimpleUploadedFile, UploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from accounting.admin.base import route
from accounting.admin.rules.base import RuleAdmin
from accounting.billing.changes.applying import Change, Doubtful, Unconfirmed
from accounting.billing.changes.rule_files import load_rules
from accounting.common.sheets.cells import BadFile
from accounting.common.sheets.storing import Summarized

# The confirming page carries the file in a form field, and Django limits those to 2.5 MiB.
_MAX_UPLOAD = 2**20


class FileForm(forms.Form):
    file = forms.FileField()

    def clean_file(self) -> UploadedFile:
        if self.cleaned_data["file"].size > _MAX_UPLOAD:
            raise forms.ValidationError("This is over 1 MiB. Load it on the command line.")
        return self.cleaned_data["file"]


class UploadingAdmin(RuleAdmin):
    change_list_template = "admin/accounting/billing/upload_list.html"
    upload_form: type[FileForm] = FileForm
    upload_label = "Upload CSV or XLSX"
    upload_needs: tuple[str, ...]

    def load(self, content: bytes, name: str, given: dict[str, Any]) -> Summarized:
        """Store a file's rules, or raise `BadFile`. `given` has the values of the whole form."""
        return load_rules(self.model, content=content, name=name)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        label = self._may_upload(request) and self.upload_label
        return super().changelist_view(request, {"upload_label": label, **(extra_context or {})})

    def _may_upload(self, request: HttpRequest) -> bool:
        return request.user.has_perms([f"accounting.{codename}" for codename in self.upload_needs])

    @route("upload/", "upload")
    def upload_view(self, request: HttpRequest) -> HttpResponse:
        if not self._may_upload(request):
            raise PermissionDenied
        form = self.upload_form(*((request.POST, uploads(request)) if request.method == "POST" else ()))
        if form.is_valid():
            name, content = form.cleaned_data["file"].name, form.cleaned_data["file"].read()
            change = Change([self.model], lambda: self.load(content, name, form.cleaned_data))
            try:
                self.message_user(request, self.apply(request, change).summary)
                return redirect(f"admin:accounting_{self.opts.model_name}_changelist")
            except BadFile as bad:
                form.add_error("file", forms.ValidationError(bad.errors))
            except (Doubtful, Unconfirmed) as question:
                data = request.POST.copy()
                for field, value in carried(name, content).items():
                    data[field] = value
                return self.ask(request, question.outcome, data)
        return self.form_page(request, form, title=self.upload_label, verb="Upload")


def carried(name: str, content: bytes) -> dict[str, str]:
    """Return the fields in which a confirming page carries an upload."""
    return {"name": name, "content": base64.urlsafe_b64encode(content).decode()}


def uploads(request: HttpRequest) -> Any:
    """Return the upload, or its copy from the confirming page."""
    try:
        content = base64.urlsafe_b64decode(request.POST["content"])
        return {"file": SimpleUploadedFile(request.POST["name"], content)}
    except (KeyError, ValueError):
        return request.FILES
