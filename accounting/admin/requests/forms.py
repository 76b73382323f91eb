"""The forms with which a request is made and approved."""

from collections.abc import Collection, Sequence
from typing import Any

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db.models import QuerySet
from django.forms.models import fields_for_model
from django.utils.html import format_html_join

from accounting.admin.rules.base import Number
from accounting.billing.currency import site_currency
from accounting.billing.models import Allocation, GroupRequest, StorageAllocation
from accounting.billing.models.requests import LONGEST_TEXT
from accounting.billing.requests import allocations, deciding, refunds
from accounting.billing.requests.base import Asking
from accounting.billing.requests.kinds import ASKINGS
from accounting.usage.models import Run
from scheduler.filters import check_year

_PAYER_ROWS = 4
_HELP = {
    "allocation": "It gives the unit, the cluster, the queue, the QOS and the last day.",
    "size": "On top of the space that the group has free of charge.",
}


class _SharesWidget(forms.Widget):
    """A row for each payer, since a code may hold any separator."""

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[dict[str, str]]:
        rows = zip(data.getlist(f"{name}_code"), data.getlist(f"{name}_share"), strict=False)
        return [{"cost_centre": code, "share": share} for code, share in rows if (code + share).strip()]

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> Any:
        rows = [(each["cost_centre"], each["share"]) for each in value or ()]
        rows += [("", "")] * max(1, _PAYER_ROWS - len(rows))
        inputs = format_html_join(
            "",
            '<p><input name="{0}_code" value="{2}" aria-label="Code of payer {1}" placeholder="Code"> '
            '<input name="{0}_share" value="{3}" aria-label="Share of payer {1}" size="5" '
            'inputmode="decimal"> %</p>',
            ((name, number, *row) for number, row in enumerate(rows, 1)),
        )
        return format_html_join("", '<div class="payers" id="id_{}">{}</div>', [(name, inputs)])


def _text(label: str, **options: Any) -> forms.Field:
    return forms.CharField(
        label=label, max_length=LONGEST_TEXT, widget=forms.Textarea({"rows": 3}), **options
    )


def _fields(names: Sequence[str], *, required: Collection[str]) -> dict[str, forms.Field]:
    classes: Any = {"amount": Number, "fee": Number}
    found = fields_for_model(StorageAllocation, ["fee", "per"], field_classes=classes)
    found |= fields_for_model(GroupRequest, field_classes=classes, help_texts=_HELP)
    found["shares"] = forms.Field(
        label="Payers",
        widget=_SharesWidget,
        help_text="The code of each cost centre or grant, and its share. These replace today’s shares.",
    )
    for name in names:
        found[name].required = name in required
        if isinstance(found[name], forms.DateField):
            found[name].widget = forms.DateInput({"type": "date"}, format="%Y-%m-%d")
            found[name].validators.append(check_year)
    return {name: found[name] for name in names}


class _Form(forms.Form):
    def take(self, error: ValidationError) -> None:
        """Show an operation's errors beside their fields, and above the form if it has no such field."""
        named = error.message_dict if hasattr(error, "error_dict") else {NON_FIELD_ERRORS: error.messages}
        self.cleaned_data = getattr(self, "cleaned_data", {})
        for name, texts in named.items():
            self.add_error(name if name in self.fields else None, ValidationError(texts))


class AskingForm(_Form):
    """`runs` are those of a refund, where they were picked from their list."""

    def __init__(self, data: Any, *, asking: Asking, group: str, runs: QuerySet[Run] | None) -> None:
        super().__init__(data)
        self._kind, self._group, self._runs = asking.kind, group, runs
        self.fields |= _fields(asking.fields, required=asking.required)
        if "first_date" in self.fields and "first_date" not in asking.required:
            self.fields["first_date"].help_text = "Empty means today."
        if "allocation" in self.fields:
            self._offer_allocations()
        if self.fields.pop("runs", None) and runs is None:
            self.fields["runs"] = _text("Job ids", help_text="With all their attempts and array tasks.")
        self.fields["reason"] = _text("Reason", help_text="Finance and the group’s other leaders read it.")

    def _offer_allocations(self) -> None:
        unit: Any = self.fields["unit"]
        unit.choices = [
            (key, site_currency() if key == Allocation.Unit.MONEY else label) for key, label in unit.choices
        ]
        more: Any = self.fields["allocation"]
        more.queryset = Allocation.objects.filter(
            pk__in=[each.pk for each in allocations.open_to(self._group)]
        )
        more.label_from_instance, more.empty_label = allocations.amount_and_scope, "None: a new allocation"
        if not more.queryset:
            del self.fields["allocation"]

    def clean_runs(self) -> list[int]:
        try:
            return refunds.of_jobs(self._group, set(self.cleaned_data["runs"].replace(",", " ").split()))
        except ValueError as error:
            raise ValidationError(str(error)) from error

    def request(self) -> GroupRequest:
        picked = {} if self._runs is None else {"runs": refunds.ids_of(self._runs)}
        return GroupRequest(group=self._group, kind=self._kind, **self.cleaned_data, **picked)


class ApprovingForm(_Form):
    """`listed` are a refund's runs, if they are few enough to pick from."""

    def __init__(self, data: Any, *, request: GroupRequest, listed: Sequence[Run]) -> None:
        asking = ASKINGS[request.kind]
        super().__init__(data, initial=deciding.asked_terms(request))
        self.fields |= _fields(asking.terms, required=deciding.needed_terms(asking))
        if self.fields.pop("runs", None) and len(listed) == len(request.runs) > 1:
            self.fields["runs"] = forms.TypedMultipleChoiceField(
                choices=[(run.pk, str(run)) for run in listed],
                coerce=int,
                widget=forms.CheckboxSelectMultiple,
            )
        if request.line:
            self.fields["amount"].help_text = "The credit. Leave it empty if you have mended the cause."
        self.fields["answer"] = _text("Remark", required=False, help_text="The group’s leaders read it.")

    def terms(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if name != "answer"}


class DecliningForm(_Form):
    answer = _text("Reason", help_text="The group’s leaders read it.")
