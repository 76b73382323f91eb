"""The page that compares draft rates with what was billed. All of its state is in its address."""

from itertools import chain, zip_longest
from typing import Any

from django.forms import ModelForm
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils import timezone

from accounting.admin.base import PagesAdmin, csv_download, route
from accounting.admin.tables import shown
from accounting.billing.planning import recovering, whatif
from accounting.billing.planning.whatif import DraftRateForm, DraftStorageForm

# Each table of drafts: its title, its form, the prefix of its fields, and how many empty rows it has.
_TABLES = (("Compute", DraftRateForm, None, 2), ("Storage", DraftStorageForm, "storage", 1))
_BARE: dict[str, Any] = {"auto_id": False, "use_required_attribute": False}


class WhatIfAdmin(PagesAdmin):
    @route("what-if/", "whatif", "view_statement")
    def what_if_view(self, request: HttpRequest) -> HttpResponse:
        tables = {title: _rows(request.GET, form, prefix) for title, form, prefix, _ in _TABLES}
        rows, errors = list(chain(*tables.values())), []
        period, until = request.GET.get("period", ""), request.GET.get("until", "")
        context: dict[str, Any] = {"title": "What if", "period": period, "until": until}
        goal = context["goal"] = recovering.GoalForm(request.GET)
        if not goal.is_valid():
            errors.append("Correct the cost or the growth.")
        elif not all(row.is_valid() for row in rows):
            errors.append("Correct the draft rates.")
        elif period or until or rows:
            try:
                result = recovering.answer(
                    period=whatif.parse_span(period=period, until=until),
                    drafts=[row.instance for row in rows],
                    today=timezone.localdate(),
                    **goal.cleaned_data,
                )
            except whatif.BadQuestion as error:
                errors.append(str(error))
            else:
                if request.GET.get("format") == "csv":
                    return csv_download(result.table, name="what-if")
                context |= _shown(result) | {"notes": result.notes}
        for title, form, prefix, spare in _TABLES:
            tables[title] += [form(prefix=prefix, **_BARE) for _ in range(spare)]
        for row in chain(*tables.values()):
            for field in row:
                field.field.widget.attrs["aria-label"] = field.label
        status = 400 if errors else 200
        return self.page(request, "whatif", status=status, drafts=tables, errors=errors, **context)


def _shown(result: recovering.Recovery | whatif.Comparison) -> dict[str, object]:
    if isinstance(result, recovering.Recovery):
        revenue = [shown(table) | {"total": f"{result.total:,}"} for table in result.revenue]
        return {"table": shown(result.rates), "revenue": revenue}
    totals = [column.show(result.totals[column.key]) for column in result.table.columns[1:]]
    return {"table": shown(result.table) | {"totals": totals}}


def _rows(data: QueryDict, form: Any, prefix: str | None) -> list[ModelForm[Any]]:
    """Read the drafts, each field once for each row. A choice with no blank makes no row by itself."""
    blank = form(prefix=prefix)
    names = [field.html_name for field in blank]
    typed = [field.html_name for field in blank if field.initial is None]
    rows = (
        dict(zip(names, values, strict=True))
        for values in zip_longest(*map(data.getlist, names), fillvalue="")
    )
    return [form(row, prefix=prefix, **_BARE) for row in rows if any(row[name].strip() for name in typed)]
