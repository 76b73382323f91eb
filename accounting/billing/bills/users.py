"""Each user's part of each line of a group's bill, as the usage stood when the line was issued."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from accounting.billing import money
from accounting.billing.bills.lines import BillLine, GroupBill, Heading, issued
from accounting.billing.charges.by_user import booked, compute_of
from accounting.billing.charges.compute import Compute
from accounting.billing.charges.storage import Storage
from accounting.billing.closing.adjustments import key_of
from accounting.billing.lines import LineKey
from accounting.billing.models import Closing, Correction, GroupRename, StatementLine
from accounting.billing.rules.naming import name_now
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval
from accounting.storage.holdings import Holdings
from accounting.storage.models import Rows
from accounting.usage.groups.owners import NO_NAME

# In place of a login, for what nobody in particular has caused, such as a fee.
NO_USER = ""
# A closing's month and a correction's id, or None for a draft.
_Issue = tuple[date, int | None] | None
_Weights = Mapping[str, Fraction]


class UserPart(NamedTuple):
    amount_minor: int
    micro_hours: int


_Split = tuple[BillLine, dict[str, UserPart]]


def user_parts(bill: GroupBill) -> list[dict[str, UserPart]]:
    """Return for each of the bill's lines its parts by login, which add up to it exactly.

    A discount or a credit is shared like the charge that it reduces. An adjustment is what each user's part
    comes to after it, less what that came to before, so late runs fall to those who ran them.
    """
    adjusted = {line.usage_month for _, line in bill.lines if line.kind == StatementLine.Kind.ADJUSTMENT}
    earlier = StatementLine.objects.filter(
        usage_month__in=adjusted, statement__month__lt=bill.period.first_date
    )
    before = issued(bill.group, earlier)
    wanted, splitting = {_charge(each) for each in bill.lines}, _Splitting(bill.draft_rules)
    # By charge and statement: the charge's line, with its discount and its credits.
    batches: dict[tuple[LineKey, Heading, str], list[BillLine]] = defaultdict(list)
    for each in (*(each for each in before if _charge(each) in wanted), *bill.lines):
        batches[_charge(each), each.heading, each.line.group].append(each)
    found = {id(each.line): parts for batch in batches.values() for each, parts in splitting.add(batch)}
    return [found[id(line)] for _, line in bill.lines]


class _Splitting:
    def __init__(self, draft_rules: Rules | None) -> None:
        self._draft_rules, self._renames = draft_rules, list(GroupRename.objects.all())
        self._rules, self._hours = cache(self._read_rules), cache(self._read_hours)
        self._done: dict[LineKey, list[_Split]] = defaultdict(list)

    def add(self, batch: Sequence[BillLine]) -> list[_Split]:
        """Split the lines that one statement has for one charge. Earlier statements must come first."""
        (heading, first), done = batch[0], self._done[_charge(batch[0])]
        renames = [
            each for each in self._renames if not heading.number or each.last_statement < first.statement_id
        ]
        # Two groups that have one name today may still have been two then.
        own = [
            each
            for each in done
            if name_now(each[0].line.group, each[0].line.statement_id, renames) == first.group
        ]
        weights = self._weights(batch[0])
        is_covered = not sum(line.amount_minor for _, line in (*batch, *(each for each, _ in own)))
        for each in batch:
            same = [other for other in own if _unnamed(other[0]) == _unnamed(each)]
            # The last line of a charge that comes to nothing evens out the rounding of the others.
            is_last = is_covered and each is batch[-1]
            amounts = _change("amount_minor", each.line, own if is_last else same, weights)
            hours = _change("micro_hours", each.line, same, weights)
            users = sorted(user for user in {*amounts, *hours} if amounts[user] or hours[user])
            own.append((each, {user: UserPart(amounts[user], hours[user]) for user in users}))
        done += own[-len(batch) :]
        return own[-len(batch) :]

    def _weights(self, own: BillLine) -> _Weights:
        key, heading = _key(own).credited.listed, own.heading
        issue = (heading.month, heading.correction_id) if heading.number else None
        if key.source == Compute.name:
            return self._hours(issue, key.group, key.usage_month).get(key, {})
        return _held(self._rules(issue), key) if key.source == Storage.name else {}

    def _read_rules(self, issue: _Issue) -> Rules:
        if issue is None:
            return self._draft_rules or Rules.current()
        month, correction = issue
        record = (
            Correction.objects.filter(pk=correction) if correction else Closing.objects.filter(month=month)
        )
        return Rules.from_json(record.values_list("rules", flat=True).get())

    def _read_hours(self, issue: _Issue, group: str, day: date) -> dict[LineKey, _Weights]:
        rules, month = self._rules(issue), Interval.MONTH.around(day)
        compute = compute_of([group], month, rules, as_issued=bool(issue))
        found: dict[LineKey, dict[str, Fraction]] = defaultdict(lambda: defaultdict(Fraction))
        # Ties in rounding go to the earlier user, in an order that forgetting a login does not change.
        places = {each.user or NO_NAME: pk for pk, each in sorted(compute.usage.owners.items(), reverse=True)}
        for user, booking in sorted(booked(compute, month), key=lambda each: places[each[0]]):
            found[booking.key][user] += booking.hours
        return dict(found)


def _key(own: BillLine) -> LineKey:
    return key_of(own.line, own.heading.cost_centre_id)


def _unnamed(own: BillLine) -> LineKey:
    """Return a line's key without the group, whose name may have changed."""
    return _key(own)._replace(group="")


def _charge(own: BillLine) -> LineKey:
    return _unnamed(own).credited.listed


def _held(rules: Rules, key: LineKey) -> _Weights:
    """Return each user's part of a line of storage. Only a file system that counts users' rows has any."""
    found: dict[str, Fraction] = defaultdict(Fraction)
    pictures = Holdings(rules.picture_turn)
    if any(each.pk == key.item_id and pictures.counted(each) == Rows.USERS for each in rules.filesystems):
        for _, part in sorted(Storage(rules).trace(key, lambda origin, day: 1).items()):
            found[part.facts["user"]] += part.quantity
    return found


def _change(figure: str, line: StatementLine, earlier: Sequence[_Split], weights: _Weights) -> Counter[str]:
    """Share out the sum of a line and some earlier ones, and take off what each user has of those."""
    total = sum(getattr(each, figure) or 0 for each in (line, *(each.line for each, _ in earlier)))
    users, whole = [user for user in weights if weights[user]] or [NO_USER], sum(weights.values())
    exact = [total * weights[user] / whole if whole else Fraction(total) for user in users]
    found = Counter(dict(zip(users, money.apportion(total, exact), strict=True)))
    for _, parts in earlier:
        found.subtract({user: getattr(part, figure) for user, part in parts.items()})
    return found
