"""Each user's part of each line of a group's bill, as the usage stood when the line was issued."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import date
from fractions import Fraction
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from accounting.billing import money
from accounting.billing.bills.lines import BillLine, GroupBill, issued
from accounting.billing.charges import usage
from accounting.billing.charges.compute import Compute
from accounting.billing.charges.storage import Storage
from accounting.billing.closing.adjustments import key_of
from accounting.billing.exports.users import booked
from accounting.billing.lines import LineKey
from accounting.billing.models import Closing, Correction, GroupRename, StatementLine
from accounting.billing.rules.naming import name_now
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Interval
from accounting.storage.holdings import Holdings
from accounting.storage.models import Rows
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.runs.queries import of_owners, overlapping

# In place of a login, for what nobody in particular has caused, such as a fee.
NO_USER = ""
# A closing's month and a correction's id, or None for a draft.
_Issue = tuple[date, int | None] | None
_Weights = Mapping[str, Fraction]


class UserPart(NamedTuple):
    amount_minor: int
    micro_hours: int


def user_parts(bill: GroupBill) -> list[dict[str, UserPart]]:
    """Return for each of the bill's lines its parts by login, which add up to it exactly.

    A discount or a credit is shared like the charge that it reduces. An adjustment is what each user's part
    comes to after it, less what that came to before, so late runs fall to those who ran them.
    """
    splitting = _Splitting(bill)
    return [splitting.parts(each) for each in bill.lines]


class _Splitting:
    def __init__(self, bill: GroupBill) -> None:
        self._draft_rules, self._renames = bill.draft_rules, list(GroupRename.objects.all())
        self._rules, self._hours = cache(self._read_rules), cache(self._read_hours)
        self._known: dict[int, dict[str, UserPart]] = {}
        adjusted = {line.usage_month for _, line in bill.lines if line.kind == StatementLine.Kind.ADJUSTMENT}
        self._history: dict[LineKey, list[BillLine]] = defaultdict(list)
        for each in issued(bill.group, StatementLine.objects.filter(usage_month__in=adjusted)):
            self._history[_key(each)._replace(group="")].append(each)

    def parts(self, own: BillLine) -> dict[str, UserPart]:
        if own.line.pk in self._known:
            return self._known[own.line.pk]
        earlier, weights = self._earlier(own), self._weights(own)
        before = [part for each in earlier for part in self.parts(each).items()]
        amounts, hours = (
            _shared(sum(getattr(line, name) or 0 for _, line in (*earlier, own)), weights)
            for name in UserPart._fields
        )
        for user, part in before:
            amounts[user] -= part.amount_minor
            hours[user] -= part.micro_hours
        users = sorted(user for user in {*amounts, *hours} if amounts[user] or hours[user])
        found = {user: UserPart(amounts[user], hours[user]) for user in users}
        if own.line.pk:
            self._known[own.line.pk] = found
        return found

    def _earlier(self, own: BillLine) -> list[BillLine]:
        """Return the lines that an adjustment adds to, of all the groups that were one by then."""
        if own.line.kind != StatementLine.Kind.ADJUSTMENT:
            return []
        number = own.line.statement_id if own.heading.number else float("inf")
        renames = [each for each in self._renames if each.last_statement < number]
        return [
            each
            for each in self._history[_key(own)._replace(group="")]
            if each.line.statement_id < number
            and name_now(each.line.group, each.line.statement_id, renames) == own.line.group
        ]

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
        owners, during = usage.members(rules, [group]), overlapping(month, ZoneInfo(rules.zone))
        used: usage.Usage = (
            usage.Summed(rules, [f"{each} AND {during}" for each in of_owners(owners)], among=owners)
            if issue
            else usage.Stored(rules, among=owners)
        )
        found: dict[LineKey, dict[str, Fraction]] = defaultdict(lambda: defaultdict(Fraction))
        # Ties in rounding go to the earlier user, in an order that forgetting a login does not change.
        places = {each.user or NO_NAME: pk for pk, each in sorted(used.owners.items(), reverse=True)}
        for user, booking in sorted(booked(Compute(rules, used), month), key=lambda each: places[each[0]]):
            found[booking.key][user] += booking.hours
        return dict(found)


def _key(own: BillLine) -> LineKey:
    return key_of(own.line, own.heading.cost_centre_id)


def _held(rules: Rules, key: LineKey) -> _Weights:
    """Return each user's part of a line of storage. Only a file system that counts users' rows has any."""
    found: dict[str, Fraction] = defaultdict(Fraction)
    pictures = Holdings(rules.picture_turn)
    if any(each.pk == key.item_id and pictures.counted(each) == Rows.USERS for each in rules.filesystems):
        for _, part in sorted(Storage(rules).trace(key, lambda origin, day: 1).items()):
            found[part.facts["user"]] += part.quantity
    return found


def _shared(total: int, weights: _Weights) -> Counter[str]:
    users = [user for user in weights if weights[user]] or [NO_USER]
    whole = sum(weights.values())
    exact = [total * weights[user] / whole if whole else Fraction(total) for user in users]
    return Counter(dict(zip(users, money.apportion(total, exact), strict=True)))
