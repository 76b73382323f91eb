"""The page that loads a file of rules, and asks first if that moves closed months."""

import base64
from typing import Any

from django import forms
from django.contrib import messages
from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern

from accounting.admin.rules.base import ConfirmingAdmin, Unconfirmed
from accounting.common.sheets.cells import BadFile

# The confirmation page carries the file in a form field, and Django limits those to 2.5 MiB.
_MAX_UPLOAD = 2**20
_WARNINGS_SHOWN = 10


class FileForm(forms.Form):
    file = forms.FileField()

    def clean_file(self) -> Any:
        if self.cleaned_data["file"].size > _MAX_UPLOAD:
            raise forms.ValidationError("This is over 1 MiB. Load it on the command line.")
        return self.cleaned_data["file"]


class UploadingAdmin(ConfirmingAdmin):
    change_list_template = "admin/accounting/billing/upload_list.html"
    upload_form: type[FileForm]
    upload_label = "Upload CSV or XLSX"
    upload_needs: tuple[str, ...]

    def load(self, request: HttpRequest, content: bytes, name: str, given: dict[str, Any]) -> Any:
        """Gives something with a `summary` and `warnings`. Raises `BadFile`."""
        raise NotImplementedError

    def get_urls(self) -> list[URLPattern]:
        return [self.route("upload/", self.upload_view, "upload", *self.upload_needs), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        may = request.user.has_perms([f"accounting.{codename}" for codename in self.upload_needs])
        return super().changelist_view(
            request, {"upload_label": may and self.upload_label, **(extra_context or {})}
        )

    def upload_view(self, request: HttpRequest) -> HttpResponse:
        form = self.upload_form(*((request.POST, _files(request)) if request.method == "POST" else ()))
        if form.is_valid():
            name, content = form.cleaned_data["file"].name, form.cleaned_data["file"].read()
            try:
                self.confirm(request, lambda: self.load(request, content, name, form.cleaned_data))
                self._report(request, self.load(request, content, name, form.cleaned_data))
                return redirect(f"admin:accounting_{self.opts.model_name}_changelist")
            except BadFile as bad:
                form.add_error("file", forms.ValidationError(bad.errors))
            except Unconfirmed as question:
                data = request.POST.copy()
                data["name"], data["content"] = name, base64.urlsafe_b64encode(content).decode()
                return self.ask(request, question, data)
        context = {"title": self.upload_label, "verb": "Upload", "form": form, "opts": self.opts}
        return TemplateResponse(
            request, "admin/plain_form.html", self.admin_site.each_context(request) | context
        )

    def _report(self, request: HttpRequest, result: Any) -> None:
        self.message_user(request, result.summary)
        more = (
            [f"There are {len(rest):,} more warnings."] if (rest := result.warnings[_WARNINGS_SHOWN:]) else []
        )
        for warning in result.warnings[:_WARNINGS_SHOWN] + more:
            self.message_user(request, warning, messages.WARNING)


def _files(request: HttpRequest) -> Any:
    """The upload, or its copy from the confirmation page."""
    try:
        content = base64.urlsafe_b64decode(request.POST["content"])
        return {"file": SimpleUploadedFile(request.POST["name"], content)}
    except (KeyError, ValueError):
        return request.FILES
