"""The page of a group's bill."""

from django.contrib.auth.decorators import permission_required
from django.http import HttpRequest, HttpResponse

from accounting.access.visibility import Visibility
from accounting.admin.base import address, link, may_view, page
from accounting.admin.tables import shown
from accounting.billing.bills.asking import BillForm
from accounting.billing.bills.tables import ABOUT_USERS, BillTables, payers_table
from accounting.billing.models import Closing, StatementLine
from accounting.reporting import names

MOST_LINES = 500


@permission_required("accounting.view_statementline", raise_exception=True)
def bill_page(request: HttpRequest) -> HttpResponse:
    form = BillForm(request.GET, groups=names.groups(Visibility.of(request.user)))
    if not form.is_valid():
        return page(request, "accounting/bill", status=400, title="Bill", form=form)
    if form.cleaned_data["format"]:
        return form.download()
    tables = form.answer()
    return page(
        request,
        "accounting/bill",
        status=200,
        title=tables.title,
        form=form,
        is_offered=any(form.cleaned_data["period"] in each for each in form.periods().values()),
        **_shown(tables),
    )


def _shown(tables: BillTables) -> dict[str, object]:
    bill = tables.bill
    total = {"total": f"{sum(bill.totals.values()):,}"} if len(bill.totals) == 1 else {}
    links = [{"number": address("statementline", line.pk)} if line.pk else {} for _, line in bill.lines]
    users = tables.shown_users()
    sums = [each.show(sum(row[each.key] for row in users.rows)) for each in users.columns[1:] if total]
    return {
        "bill": tables,
        "about_users": ABOUT_USERS,
        "users": shown(users) | {"totals": sums},
        "statements": shown(tables.shown_statements()) | total,
        "lines": shown(tables.shown_lines(), links, limit=MOST_LINES) | total,
        "downloads": True,
        "payers": shown(payers_table(tables.paying)),
    }


def of_group(request: HttpRequest, name: str) -> dict[str, object]:
    """Return the addresses of the `bill` and of the last closed `month`'s files."""
    found: dict[str, object] = {}
    if may_view(request, StatementLine):
        found["bill"] = link("bill", group=name)
        if month := Closing.objects.values_list("month", flat=True).first():
            found["month"] = month
            found |= {
                each: link("bill", group=name, period=f"{month:%Y-%m}", format=each)
                for each in ("pdf", "xlsx")
            }
    return found
