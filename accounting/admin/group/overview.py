"""The first view of a group's page: what needs an answer, what is left, and what the month will cost."""

from collections.abc import Iterator
from typing import cast

from accounting.access.visibility import acts_for
from accounting.admin import bill, deputies
from accounting.admin.base import link
from accounting.admin.billing import budgets, drafts
from accounting.admin.group import left, tabs
from accounting.admin.group.frame import Frame
from accounting.admin.requests import asking
from accounting.admin.rules import limits
from accounting.admin.tables import usage_charts
from accounting.billing.budgets.payers import NOTICE_DAYS, Paying, endings
from accounting.billing.models import GroupRequest
from accounting.billing.requests.kinds import ASKINGS
from accounting.common.periods import DAY
from accounting.common.tables import plain
from accounting.reporting.costs.forecast import METHOD, forecast
from accounting.slurm.accounts import slurm_clusters
from accounting.slurm.models import BilledGroup, opted_in
from accounting.usage.reports.columns import CORE_SECONDS

_MOST_PAYERS = 3
# A label, and its address if it has one.
_Links = list[tuple[str, str | None]]


def context(group: Frame) -> tabs.Context:
    request, name = group.request, group.name
    requests = asking.of_group(request, name)
    offers = cast(_Links, requests.get("offers", []))
    change_payers = _offer(offers, GroupRequest.Kind.PAYERS)
    offers = [each for each in offers if group.has_jobs or not _offer([each], GroupRequest.Kind.REFUND)]
    reviews = [each | {"label": "Review it"} for each in drafts.of_group(request, name)]
    payers = [
        {"text": text, "address": change_payers, "label": "Ask to change who pays"} for text in _payers(group)
    ]
    found = {
        "acts": name in acts_for(request.user),
        "questions": [*reviews, *payers],
        "requests": requests,
        "gauges": left.gauges(group),
        **limits.of_group(request, name),
        "gate": (group.has_allocations or group.has_budgets) and _gate(name),
        **tabs.reports(group),
    }
    if group.sees_bills:
        cost = forecast(name, group.present, today=group.today)
        found |= {"cost": None if cost.is_empty else cost, "method": METHOD, "why": group.tab("change")}
        found["why_last"] = link("bill-change", name=name, month=f"{cost.month.first_date - DAY:%Y-%m}")
        found["bills"] = tabs.latest_bills(group, 6)
    if group.has_jobs and (hours := group.summary.hours).rows:
        found["charts"] = usage_charts(hours, CORE_SECONDS.key)
    actions = {
        "Requests": [*offers, *_links(("All its requests", requests.get("all")))],
        **_money(group, has_bills=bool(found.get("bills")), has_cost=bool(found.get("cost"))),
        "Deputies": _deputies(group),
    }
    return found | {"actions": [(heading, links) for heading, links in actions.items() if links]}


def _offer(offers: _Links, kind: str) -> str | None:
    return next((address for label, address in offers if label == ASKINGS[kind].title), None)


def _links(*offered: tuple[str, object]) -> _Links:
    return [(label, str(address)) for label, address in offered if address]


def _gate(name: str) -> str:
    """Say whether Slurm stops the group."""
    if not slurm_clusters().exists():
        return ""
    if not opted_in([name]):
        return "Slurm does not stop this group’s jobs when these run out."
    if BilledGroup.objects.filter(group=name).exists():
        return "Slurm stops this group’s jobs only when a limit is used up."
    return "Slurm stops a job when no allocation that covers it has anything left, or a limit is used up."


def _money(group: Frame, *, has_bills: bool, has_cost: bool) -> dict[str, _Links]:
    request, name = group.request, group.name
    own = bill.of_group(request, name)
    files = {"pdf": "PDF", "xlsx": "Workbook"} if has_bills and "month" in own else {}
    today = [each for each in group.paying if each.cost_centre and each.first_date <= group.today]
    payers: _Links = [(_payer(each), None) for each in today[:_MOST_PAYERS]]
    return {
        "Bill": _links(
            *((f"{label} for {own['month']:%B}", own[key]) for key, label in files.items()),
            ("Any month or year", (has_bills or has_cost) and own.get("bill")),
        ),
        "Who pays": payers and [*payers, ("All payers", group.tab("bills"))],
        "Budgets": _links(
            ("Set a budget", budgets.of_group(request, name)),
            ("All its budgets", group.has_budgets and group.tab("allocations")),
        ),
    }


def _payer(share: Paying) -> str:
    until = f", until {share.last_date}" if share.last_date else ""
    return f"{share.cost_centre}: {_share(share, '')}{until}"


def _share(share: Paying, whole: str) -> str:
    of = f" of {part}" if (part := share.part or whole) else ""
    return f"{plain(share.share)}%{of}{share.cluster and ' on '}{share.cluster}"


def _deputies(group: Frame) -> _Links:
    found = deputies.of_group(group.request, group.name)
    label = "Change the deputies" if found["deputies"] else "Name a deputy"
    return [*((login, None) for login in found["deputies"]), *_links((label, found["address"]))]


def _payers(group: Frame) -> Iterator[str]:
    """Yield the payers that end soon, and the shares that nobody pays."""
    if not group.sees_payers:
        return
    rules, today = group.rules, group.today
    ending = endings(rules, today=today, groups=[group.name])
    yield from (" ".join(each.sentences) for each in ending)
    told = {each.last_date + DAY for each in ending}
    # A site without prices needs no payers.
    for each in group.paying if rules.rates or rules.storage_rates else ():
        is_near = each.first_date <= today + NOTICE_DAYS * DAY and each.first_date not in told
        if each.cost_centre is None and is_near:
            first = f" from {each.first_date}" * (each.first_date > today)
            days = first + f" until {each.last_date}" * bool(each.last_date)
            yield f"Nobody pays for {_share(each, 'this group')}{days}. Its charges need a payer."
