"""The Price list page."""

from django.http import HttpRequest, HttpResponse

from accounting.admin.base import page
from accounting.admin.tables import shown
from accounting.billing.publishing.asking import ListForm


def price_list_page(request: HttpRequest) -> HttpResponse:
    form = ListForm(request.GET, user=request.user)
    context: dict[str, object] = {"title": "Price list", "form": form}
    if not form.is_valid():
        return page(request, "accounting/prices", status=400, **context)
    if form.cleaned_data["format"] == "pdf":
        return form.download()
    prices = form.answer()
    sections = [(each, [shown(table) for table in each.tables]) for each in prices.sections]
    return page(request, "accounting/prices", **context, prices=prices, sections=sections)
