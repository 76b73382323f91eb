"""The pages that post the journal, and show the batches that were posted."""

import csv
import io
from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from accounting.admin.base import address, route
from accounting.admin.billing.statements import IssuedAdmin
from accounting.admin.tables import Shown, shown, texts
from accounting.billing import money, posting
from accounting.billing.models import JournalBatch
from accounting.billing.models.layouts import STANDARD
from accounting.common.files import file_response
from accounting.common.tables import Column, Table
from scheduler.filters import MAX_PAGE_SIZE

_NEXT = "admin:accounting_journalbatch_next"


class _StyleForm(forms.Form):
    layout = forms.CharField(required=False, empty_value=None)
    detail = forms.BooleanField(required=False)
    current_codes = forms.BooleanField(required=False)

    @property
    def style(self) -> posting.Style:
        given = self.cleaned_data if self.is_valid() else {}
        return posting.Style(**{name: given[name] for name in posting.Style._fields if name in given})


class _PostForm(_StyleForm):
    through = forms.IntegerField(min_value=1, max_value=2**31)


class _StartForm(forms.Form):
    statement = forms.CharField(
        label="Posted through",
        help_text="The last statement that your ledger has already, such as S-000012, or “none”. The first "
        "batch begins after it. You can change this until that batch is posted.",
    )
    force = forms.BooleanField(label="Force it, and record that", required=False)


@admin.register(JournalBatch)
class JournalBatchAdmin(IssuedAdmin):
    change_list_template = "admin/accounting/billing/batch_list.html"
    list_display = ["__str__", "statements", "amount", "layout", "posted_at", "posted_by"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[JournalBatch]:
        return super().get_queryset(request).defer("journal")

    @admin.display(description="total", ordering="total_minor")
    def amount(self, batch: JournalBatch) -> str:
        return f"{batch.total:,} {batch.currency}"

    def detail(self, request: HttpRequest, obj: JournalBatch) -> HttpResponse:
        try:
            posting.journal_of(obj)
        except posting.CannotPost as error:
            return self.page(request, "batch", title=str(obj), original=obj, errors=[error])
        return self.page(request, "batch", title=str(obj), original=obj, **_contents(obj))

    @route("<object_id>/download/", "download")
    def download_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        batch = self.found(request, object_id)
        try:
            return file_response(posting.journal_of(batch), stem=f"batch-{batch.pk}", format="csv")
        except posting.CannotPost:
            return redirect(address("journalbatch", batch.pk))

    @route("next/", "next")
    def next_view(self, request: HttpRequest) -> HttpResponse:
        style = _StyleForm(request.GET).style
        style = style._replace(layout=style.layout or posting.last_layout())
        context: dict[str, Any] = {"title": "Post the journal", "posted": posting.Posted(), "style": style}
        context["layouts"] = posting.layout_names(timezone.localdate())
        try:
            batch = posting.preview(style, now=timezone.now())
        except posting.StartUnknown as error:
            return self.page(request, "next_batch", unknown=error, **context)
        except posting.CannotPost as error:
            context["offers_codes"] = isinstance(error, posting.CodesCorrected)
            return self.page(request, "next_batch", refusal=str(error).splitlines(), **context)
        return self.page(request, "next_batch", batch=batch, **(_contents(batch) if batch else {}), **context)

    @route("post/", "post", "add_journalbatch")
    def post_view(self, request: HttpRequest) -> HttpResponse:
        if not (form := _PostForm(request.POST)).is_valid():
            return redirect(_NEXT)
        through = form.cleaned_data["through"]
        try:
            batch = posting.post(
                form.style, now=timezone.now(), by=request.user.get_username(), through=through
            )
        except posting.CannotPost as refusal:
            self.message_user(request, f"Nothing was posted. {refusal}", messages.ERROR)
            return redirect(_NEXT)
        if batch:
            self.message_user(request, f"{batch} is recorded. Download it, and load it into your ledger.")
            return redirect(address("journalbatch", batch.pk))
        # After a double click the browser shows this answer, and nobody has seen the batch yet.
        if earlier := self.get_queryset(request).filter(first_statement__lte=through).first():
            text = f"These statements are in batch {earlier.pk} already. Load it into your ledger only once."
            self.message_user(request, text, messages.WARNING)
        return redirect(address("journalbatch", earlier.pk) if earlier else _NEXT)

    @route("posted-through/", "posted_through", "add_journalbatch")
    def posted_through_view(self, request: HttpRequest) -> HttpResponse:
        form, is_doubted = _StartForm(request.POST if request.method == "POST" else None), False
        if form.is_valid():
            number, force = form.cleaned_data["statement"], form.cleaned_data["force"]
            try:
                posting.say_posted_through(
                    number, now=timezone.now(), by=request.user.get_username(), force=force
                )
            except posting.CannotPost as refusal:
                form.add_error("statement", str(refusal))
                is_doubted = isinstance(refusal, posting.DoubtfulStart)
            else:
                return redirect(_NEXT)
        if not is_doubted:
            del form.fields["force"]
        return self.form_page(request, form, title="Say what was posted before", verb="Save")


def _contents(batch: JournalBatch) -> dict[str, Any]:
    """Show a file in a site's own layout as it is, since only the ledger knows what its columns mean."""
    if batch.layout == STANDARD:
        return {"postings": _postings(batch)}
    rows = batch.journal.splitlines()
    return {"file_rows": rows[:MAX_PAGE_SIZE], "more_rows": len(rows[MAX_PAGE_SIZE:])}


def _postings(batch: JournalBatch) -> Shown:
    """Show the rows of the batch's own text, which is what the ledger gets."""
    sides = [Column(key, key.capitalize(), money.places(batch.currency)) for key in ("debit", "credit")]
    rows = [
        row | {side.key: Decimal(row[side.key]) or None for side in sides}
        for row in csv.DictReader(io.StringIO(batch.journal))
    ]
    columns = texts(
        date="Date", statement="Statement", cost_centre="Cost centre", description="For", account="Account"
    )
    return shown(Table(f"Postings, in {batch.currency}", [*columns, *sides], rows), limit=MAX_PAGE_SIZE)
