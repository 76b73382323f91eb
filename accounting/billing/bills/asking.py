"""A user's request for a group's bill."""

from collections.abc import Collection, Mapping
from datetime import date

from django import forms
from django.http import Http404, HttpResponse
from django.utils import timezone

from accounting.billing.bills import files
from accounting.billing.bills.lines import group_bill
from accounting.billing.bills.tables import BillTables
from accounting.billing.models import Closing
from accounting.common.files import attachment
from accounting.common.periods import DAY, Interval, Period, first_fiscal_month, fiscal_year
from accounting.usage.groups.renames import Renames


class BillForm(forms.Form):
    """Reads the parameters. `groups` are those that the user may see; any other is not found."""

    group = forms.CharField(strip=False)
    period = forms.CharField(required=False)
    format = forms.ChoiceField(choices={name: name for name in ("json", "pdf", "xlsx")}, required=False)

    def __init__(self, data: Mapping[str, object], *, groups: Collection[str]) -> None:
        super().__init__(data)
        self._groups, self._today = groups, timezone.localdate()
        self._closed: list[date] = list(Closing.objects.values_list("month", flat=True))

    def clean_group(self) -> str:
        if (name := Renames(self._groups).today(self.cleaned_data["group"])) not in self._groups:
            raise Http404("You have no group of that name.")
        return name

    def clean_period(self) -> str:
        text = self.cleaned_data["period"] or f"{max(self._closed, default=self._today):%Y-%m}"
        try:
            Period.parse(text)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error
        return text

    def periods(self) -> dict[str, dict[str, str]]:
        """Return the months and the years to choose from, the latest first, each with its label."""
        first, first_month = min(self._closed, default=self._today), first_fiscal_month()
        months = [each.first_date for each in Period(first, self._today + DAY).split(Interval.MONTH)][::-1]
        years = [
            f"FY{fiscal_year(day, first_month).last_date.year}" for day in self._closed if first_month > 1
        ]
        return {
            "Months": {
                f"{day:%Y-%m}": f"{day:%B %Y}{' (draft)' * (day not in self._closed)}" for day in months
            },
            "Years": {name: name for name in (*years, *(str(day.year) for day in self._closed))},
        }

    def answer(self) -> BillTables:
        period = Period.parse(self.cleaned_data["period"])
        return BillTables(
            group_bill(self.cleaned_data["group"], period, today=self._today), today=self._today
        )

    def download(self) -> HttpResponse:
        file = files.export(
            self.answer(), format=self.cleaned_data["format"], period=self.cleaned_data["period"]
        )
        return attachment(file.content, name=file.file_name, content_type=file.content_type)
