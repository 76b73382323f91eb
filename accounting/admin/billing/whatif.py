"""The page that compares draft rates, which are in its address, or a policy file with what was billed."""

from itertools import chain, zip_longest
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.forms import CharField, ModelForm
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils import timezone

from accounting.admin.base import csv_download, route
from accounting.admin.billing.policy_file import PolicyFileAdmin, PolicyForm
from accounting.admin.tables import shown
from accounting.billing.planning import recovering, whatif
from accounting.billing.planning.whatif import DraftRateForm, DraftStorageForm
from accounting.billing.policies import replaying
from accounting.billing.policies.tables import may_export
from accounting.common.sheets.cells import BadFile

# Each table of drafts: its title, its form, the prefix of its fields, and how many empty rows it has.
_TABLES = (("Compute", DraftRateForm, None, 2), ("Storage", DraftStorageForm, "storage", 1))
_BARE: dict[str, Any] = {"auto_id": False, "use_required_attribute": False}


class _DraftPolicyForm(PolicyForm):
    period = CharField()
    until = CharField(label="Until (optional)", required=False)

    def comparison(self) -> whatif.Comparison | None:
        """Replay the period under the file, or else note the errors."""
        try:
            period = whatif.parse_span(period=self.cleaned_data["period"], until=self.cleaned_data["until"])
            return replaying.compare(**self.policy(), period=period, today=timezone.localdate())
        except BadFile as bad:
            self.add_error(None, ValidationError(bad.errors))
        except whatif.BadQuestion as error:
            self.add_error("period", str(error))
        return None


class WhatIfAdmin(PolicyFileAdmin):
    @route("what-if/", "whatif", "view_statement")
    def what_if_view(self, request: HttpRequest) -> HttpResponse:
        tables = {title: _rows(request.GET, form, prefix) for title, form, prefix, _ in _TABLES}
        rows, errors = list(chain(*tables.values())), []
        period, until = request.GET.get("period", ""), request.GET.get("until", "")
        context: dict[str, Any] = {"title": "What if", "period": period, "until": until}
        goal = context["goal"] = recovering.GoalForm(request.GET)
        sent = (request.POST, request.FILES) if request.method == "POST" else ()
        policy = context["policy"] = _DraftPolicyForm(*sent) if may_export(request.user) else None
        if sent:
            if not policy:
                raise PermissionDenied
            if not (policy.is_valid() and (replayed := policy.comparison())):
                errors.append("Correct the policy file or its period.")
            elif "csv" in request.POST:
                return csv_download(replayed.table, name="what-if")
            else:
                context |= _shown(replayed) | {"notes": replayed.notes, "file": policy.cleaned_data["file"]}
        elif not goal.is_valid():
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
