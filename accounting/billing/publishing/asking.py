"""A user's request for the price list, which decides whose prices it has."""

import re
from collections.abc import Mapping
from datetime import date
from functools import cached_property

from django import forms
from django.http import HttpResponse
from django.utils import timezone

from accounting.access.visibility import AnyUser
from accounting.billing.audience import Audience
from accounting.billing.models import Issuer
from accounting.billing.publishing.lists import PublishedList, all_classes, published
from accounting.billing.rules.snapshots import Rules
from accounting.common.files import file_response
from accounting.common.periods import parse_date


class ListForm(forms.Form):
    on = forms.CharField(label="Day", required=False, help_text="By default today.")
    rate_class = forms.CharField(label="Class", required=False, help_text="By default all of yours.")
    format = forms.ChoiceField(choices={"json": "json", "pdf": "pdf"}, required=False)

    def __init__(self, data: Mapping[str, object], *, user: AnyUser) -> None:
        super().__init__(data)
        self._user, self.rules, self.day = user, Rules.current(), timezone.localdate()

    def clean_on(self) -> date:
        try:
            self.day = parse_date(text) if (text := self.cleaned_data["on"]) else self.day
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error
        return self.day

    def clean_rate_class(self) -> str:
        # The answer is the same for another's class as for one that does not exist.
        if (name := self.cleaned_data["rate_class"]) and name not in self.classes:
            known = ", ".join(self.classes) or "none"
            raise forms.ValidationError(f"That is not a class whose prices you see on {self.day}: {known}.")
        return str(name)

    @cached_property
    def audience(self) -> Audience:
        return Audience.of(self._user, self.rules, self.day)

    @property
    def classes(self) -> list[str]:
        """Return the classes whose prices the user sees on the day, once that has been read."""
        return sorted(filter(self.audience.sees_class, all_classes(self.rules)))

    @property
    def has_choice(self) -> bool:
        return len(self.classes) > 1 or (bool(self.classes) and self.audience.classes is None)

    def answer(self) -> PublishedList:
        if chosen := self.cleaned_data["rate_class"]:
            return published(self.rules, self.day, [chosen])
        sees_general = self.audience.classes is None or not self.classes
        return published(self.rules, self.day, self.classes + [""] * sees_general)

    def download(self) -> HttpResponse:
        # reportlab is slow to import, and most commands never need it.
        from accounting.billing.publishing.pdf import as_pdf

        name = f"price-list-{self.day}-{self.cleaned_data['rate_class']}".rstrip("-")
        stem = re.sub(r"[^\w-]+", "_", name, flags=re.ASCII)
        return file_response(as_pdf(self.answer(), Issuer.objects.first()), stem=stem, format="pdf")
