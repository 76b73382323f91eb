"""Net increases for cost centres that ended long ago. They are held until finance decides on them."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from typing import TypeVar

from accounting.billing import money
from accounting.billing.charges import revenue_labels
from accounting.billing.charges.base import GENERAL_REVENUE
from accounting.billing.charges.manual import Manual
from accounting.billing.charges.settlements import Transfers
from accounting.billing.closing import adjustments, leaving_out
from accounting.billing.closing.adjustments import Rows
from accounting.billing.lines import Line, LineKey
from accounting.billing.models import CostCentre, StatementLine
from accounting.billing.models.funding import CentreValue
from accounting.billing.rules.snapshots import Rules, last_issue
from accounting.common.tables import some

T = TypeVar("T")
# A cost centre's id, a month and a group.
_Place = tuple[int, date, str]


def _place(key: LineKey) -> _Place:
    return key.cost_centre_id, key.usage_month, key.group


def _revenue(key: LineKey) -> tuple[int, date, str, str]:
    """Return a line's place, and its heading if that has a revenue code of its own."""
    labels = revenue_labels(key)
    return *_place(key), "" if labels.revenue == GENERAL_REVENUE else labels.heading


def _net(lines: Rows, by: Callable[[LineKey], T]) -> Counter[T]:
    net: Counter[T] = Counter()
    for key, line in lines.items():
        net[by(key)] += line.amount_minor
    return net


def by_centre(lines: Rows) -> Counter[int]:
    return _net(lines, lambda key: key.cost_centre_id)


def past_their_time(rules: Rules, today: date) -> dict[int, date]:
    """Return the last day of each cost centre that takes no more charges, by its id."""
    ended = ((each, each.last_date) for each in rules.centres if each.last_date)
    return {each.pk: last for each, last in ended if (today - last).days > each.late_days}


def held(lines: Rows, rules: Rules, today: date) -> Rows:
    """Return the lines that are held. A month's refund to a group never is."""
    ends = past_their_time(rules, today)
    # A manual charge that is dated after the end has been asked about already.
    asked = {
        each.pk for each in rules.manual_entries if each.entry_date > ends.get(each.cost_centre_id, date.max)
    }
    late = {
        key: line
        for key, line in lines.items()
        if key.cost_centre_id in ends and not (key.source == Manual.name and key.item_id in asked)
    }
    totals, net = by_centre(late), _net(late, _place)
    return {
        key: line for key, line in late.items() if totals[key.cost_centre_id] > 0 and net[_place(key)] > 0
    }


def notes(lines: Rows, rules: Rules) -> Iterator[str]:
    totals = by_centre(lines)
    for centre in sorted((each for each in rules.centres if each.pk in totals), key=lambda each: each.code):
        yield (
            f"{money.from_minor(totals[centre.pk], rules.currency):,} {rules.currency} is held for the cost "
            f"centre {centre.code}, which ended on {centre.last_date}. Bill it, move it or write it off: "
            "under “Correct now”, or with `hpcreport correct --cost-centre CODE`."
        )


def last_held() -> str:
    """Name the cost centres for which the last closing or correction held something, with no pricing."""
    last = last_issue(unread=["rules"])
    ids = {key.cost_centre_id for key, each in leaving_out.of(last).items() if each.is_held} if last else ()
    return some(list(CostCentre.objects.filter(pk__in=ids).values_list("code", flat=True))) if ids else ""


def transfers(lines: Rows, *, to: CentreValue | None, rules: Rules) -> Rows:
    """Return the lines that take these charges off their cost centre again, to another or for good."""
    codes, found = {each.pk: each.code for each in rules.centres}, {}
    for (centre_id, month, group, part), amount in _net(lines, _revenue).items():
        key = LineKey(
            Transfers.name, month, group, item_id=to.pk if to else None, cost_centre_id=centre_id, part=part
        )
        text = f"Late charges, moved to cost centre {to.code}" if to else "Late charges, written off"
        found[key] = Line(text, -amount)
        if to:
            found[_counterpart(key)] = Line(
                f"Late charges, moved from cost centre {codes[centre_id]}", amount
            )
    return {key: adjustments.as_row(key, line, rules.currency) for key, line in found.items()}


def reversals(lines: Rows, rules: Rules) -> Rows:
    """Return the lines that undo transfers as far as these refund them. Nobody is refunded twice."""
    refunds = {place: -amount for place, amount in _net(lines, _revenue).items() if amount < 0}
    if not refunds:
        return {}
    billed = adjustments.billed(StatementLine.objects.filter(source=Transfers.name), rules.renames)
    changes: Counter[LineKey] = Counter()
    for key, line in sorted(billed.items(), key=lambda item: -item[1].pk):
        if (amount := min(-line.amount_minor, refunds.get(_revenue(key), 0))) > 0:
            refunds[_revenue(key)] -= amount
            changes[key] += amount
            if key.item_id:
                changes[_counterpart(key)] -= amount
    return _changed(billed, changes, rules.currency)


def _counterpart(key: LineKey) -> LineKey:
    return key._replace(item_id=key.cost_centre_id, cost_centre_id=key.item_id or 0)


def _changed(billed: Rows, changes: Mapping[LineKey, int], currency: str) -> Rows:
    due = {key: Line(billed[key].description, billed[key].amount_minor + n) for key, n in changes.items()}
    return adjustments.between({key: billed[key] for key in changes}, due, currency)
