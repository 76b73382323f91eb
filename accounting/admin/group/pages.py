"""The view of a group's page, which works out only the tab that it shows."""

from django.contrib.auth.decorators import permission_required
from django.http import HttpRequest, HttpResponse

from accounting.access.visibility import VIEW_REPORTS
from accounting.admin.group import overview, tabs
from accounting.admin.group.frame import Frame

TABS = {
    "overview": overview.context,
    "allocations": tabs.allocations,
    "bills": tabs.bills,
    "usage": tabs.usage,
    "runs": tabs.runs,
    "storage": tabs.held,
    "names": tabs.names,
}


@permission_required(VIEW_REPORTS, raise_exception=True)
def group_page(request: HttpRequest) -> HttpResponse:
    group = Frame.by(request)
    # `all` asks for the allocations that have ended too.
    tab = request.GET.get("tab", "allocations" if "all" in request.GET else "")
    tab = tab if tab in TABS else "overview"
    return group.page(tab, **TABS[tab](group))
