"""Reads a funding file, checks its rows against each other, and stores them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache, partial
from typing import IO, Any

from django.contrib.auth.models import User
from django.db import transaction

from accounting.billing.changes.applying import author_may, recorded
from accounting.billing.changes.rule_files import follow_renames, store_row
from accounting.billing.models import CostCentre, FallbackPayer, Funding
from accounting.common.sheets import storing, tables, values
from accounting.common.sheets.cells import located, refusal
from accounting.common.sheets.tables import Contents
from accounting.common.tables import plain
from accounting.imports.pseudonyms import Pseudonyms
from accounting.usage.groups.known_names import KnownNames, cluster_named
from scheduler.models import Cluster

_REQUIRED = ("group", "cost_centre", "share", "from")
# In place of a share, these make the cost centre the group's fallback payer.
_REST = ("rest", "fallback")
# By column, the field of the cost centre.
_CENTRE_FIELDS = {
    **{name: name for name in ("email", "name", "department", "address")},
    **{name: name for name in ("order_reference", "ledger_code", "rate_class", "late_days")},
    "cost_centre_ends": "last_date",
}
_SPELLINGS = {
    **dict.fromkeys(("cluster", *Funding.PARTS, *_CENTRE_FIELDS), ""),
    "group": "groupname",
    "cost_centre": "costcentrecode",
    "share": "sharepercent shareinpercent sharein percent percentage",
    "from": tables.FROM,
    "email": tables.EMAIL,
    "name": "costcentrename",
    "order_reference": "purchaseorder",
    "rate_class": "class",
    "cost_centre_ends": "costcentreend costcentreenddate",
    "late_days": "daysforlatecharges",
    "to": tables.TO,
}


@dataclass
class Row:
    line: int
    group: str
    cluster_id: int | None
    first_date: date
    code: str
    share: Decimal | None  # None for a fallback payer
    centre: dict[str, object]  # the fields that the row fills in
    parts: tuple[str, ...]
    last_date: date | None


# By group, cluster, first day and `Funding.PARTS`, and then by the cost centre's code.
_Sets = dict[tuple[str, int | None, date, tuple[str, ...]], dict[str, Row]]


def read(file: IO[bytes], name: str) -> Contents:
    """Read the rows of a funding file. Raise `BadFile` where the file as a whole is at fault."""
    layout = tables.Layout(
        "funding", _SPELLINGS, _REQUIRED, partial(_value, cache(cluster_named), Pseudonyms())
    )
    contents = tables.read(file, name, layout)
    follow_renames(Funding, contents, name)
    contents.rows = [_row(line, found) for line, found in contents.rows]
    return contents


def _row(line: int, found: dict[str, Any]) -> Row:
    centre = {field: found[column] for column, field in _CENTRE_FIELDS.items() if column in found}
    place = found["group"], found.get("cluster"), found["from"]
    parts = tuple(found.get(name, "") for name in Funding.PARTS)
    return Row(line, *place, found["cost_centre"], found["share"], centre, parts, found.get("to"))


def _value(clusters: Callable[[str], Cluster], forgotten: Pseudonyms, column: str, text: str) -> object:
    if column == "address":
        return forgotten.named(column, "\n".join(text.splitlines()))
    if column in ("from", "to", "cost_centre_ends"):
        return values.day(text)
    if column == "share":
        try:
            return None if text.lower() in _REST else values.percent(text)
        except ValueError as error:
            raise ValueError(f"{error} For a fallback payer, write rest.") from error
    if column == "late_days":
        if (days := values.number(text)) % 1:
            raise ValueError(f"{text!r} is not a whole number of days.")
        CostCentre._meta.get_field("late_days").run_validators(int(days))
        return int(days)
    if column == "cluster":
        return clusters(text).pk
    field: Any = (Funding if column in ("group", *Funding.PARTS) else CostCentre)._meta.get_field(
        "code" if column == "cost_centre" else column
    )
    field.run_validators(values.name(text))
    return forgotten.named(column, text)


@dataclass
class LoadedFunding:
    warnings: list[str]
    new_centres: int
    changed_centres: int
    new: int = 0
    changed: int = 0
    unchanged: int = 0
    removed: int = 0
    # What became of each fallback payer: `new`, `changed` or `unchanged`.
    fallbacks: Sequence[str] = ()

    @property
    def summary(self) -> str:
        return (
            f"Shares: {self.new:,} new, {self.changed:,} changed, {self.unchanged:,} unchanged, "
            f"{self.removed:,} removed. "
            f"Cost centres: {self.new_centres:,} new, {self.changed_centres:,} changed."
        ) + (f" Fallback payers: {storing.counted(list(self.fallbacks))}." if self.fallbacks else "")

    def __str__(self) -> str:
        return "\n".join([self.summary, *self.warnings])


def load_funding(*, file: IO[bytes], name: str, user: User | None = None, reason: str = "") -> LoadedFunding:
    """Replace the shares of each group, cluster and day that the file names. Raise `BadFile`."""
    contents = read(file, name)
    sets, fallbacks, details = _sets(contents), _fallbacks(contents), _centre_details(contents)
    if contents.problems:
        raise refusal(name, contents.problems)
    _warn_of_unknown_groups(contents)
    history = storing.history(name)
    with transaction.atomic(), recorded(user=user, reason=reason):
        # Two loads at once would each add their shares.
        centres = {centre.code: centre for centre in CostCentre.objects.select_for_update()}
        _warn_of_lookalikes(contents, centres)
        states = Counter(
            storing.store(centres.setdefault(code, CostCentre(code=code)), fields, history)
            for code, fields in details.items()
        )
        shares = _store_shares(sets, centres, history)
        payers = _store_fallbacks(fallbacks, centres, name=name, with_ends="to" in contents.columns)
        _warn_of_the_rest(contents, sets)
    warnings = located(name, contents.warnings)
    return LoadedFunding(warnings, states["new"], states["changed"], **shares, fallbacks=payers)


def _sets(contents: Contents) -> _Sets:
    sets: _Sets = defaultdict(dict)
    for row in (row for row in contents.rows if row.share is not None):
        if row.last_date:
            reason = (
                "to: Shares have no last day: they hold until the group's next ones. "
                "For a cost centre's own last day, name the column cost_centre_ends."
            )
            contents.problems.append((row.line, reason))
        if sum(map(bool, row.parts)) > 1:
            contents.problems.append((row.line, "Give at most one of project, account and user."))
        first = sets[row.group, row.cluster_id, row.first_date, row.parts].setdefault(row.code, row)
        if first is not row:
            reason = f"Line {first.line} already gives {row.code} a share of {row.group} from that day."
            contents.problems.append((row.line, reason))
    contents.problems += [(last.line, text) for last, total, text in _totals(sets) if total > 100]
    return sets


def _totals(sets: _Sets) -> Iterator[tuple[Row, Decimal, str]]:
    """Yield each set's last row, the sum of its shares, and a sentence that gives it."""
    for (group, _, day, parts), rows in sets.items():
        total = Decimal(sum(row.share or 0 for row in rows.values()))
        whose = ", ".join(filter(None, (group, *parts)))
        yield [*rows.values()][-1], total, f"The shares of {whose} from {day} add up to {plain(total)}%."


def _warn_of_the_rest(contents: Contents, sets: _Sets) -> None:
    """Warn of shares that leave a rest which no fallback payer takes, or that look like fractions."""
    payers = defaultdict(list)
    for each in FallbackPayer.objects.order_by("first_date"):
        payers[each.group].append(each)
    for last, total, text in _totals(sets):
        begun = [each for each in payers[last.group] if each.first_date <= last.first_date]
        is_paid = begun and last.first_date <= (begun[-1].last_date or date.max)
        rest = " The rest is unassigned." if total < 100 and not is_paid else ""
        hint = " Shares are percentages: write 50 for a half." if 0 < total <= 1 else ""
        if rest or hint:
            contents.warnings.append((last.line, f"{text}{rest}{hint}"))


def _fallbacks(contents: Contents) -> list[Row]:
    found: dict[tuple[str, date], Row] = {}
    is_allowed = cache(partial(author_may, FallbackPayer, "add", "change"))
    for row in (row for row in contents.rows if row.share is None):
        first = found.setdefault((row.group, row.first_date), row)
        if not is_allowed():
            reason = "You may not add and change fallback payers."
        elif row.cluster_id or any(row.parts):
            reason = "A fallback payer is for all of a group. Leave cluster, project, account and user empty."
        elif row.last_date and row.last_date < row.first_date:
            reason = "to: This is before the first day."
        elif first is not row:
            reason = f"Line {first.line} already gives {row.group} a fallback payer from that day."
        else:
            continue
        contents.problems.append((row.line, reason))
    return list(found.values())


def _store_fallbacks(
    rows: list[Row], centres: dict[str, CostCentre], *, name: str, with_ends: bool
) -> list[str]:
    stored, states = {(each.group, each.first_date): each for each in FallbackPayer.objects.all()}, []
    for row in rows:
        payer = stored.get((row.group, row.first_date)) or FallbackPayer(
            group=row.group, first_date=row.first_date
        )
        changes: dict[str, object] = {"cost_centre_id": centres[row.code].pk}
        changes |= {"last_date": row.last_date} if with_ends else {}
        states.append(store_row(payer, changes, name=name, line=row.line))
    return states


def _named(parts: tuple[str, ...]) -> dict[str, str]:
    return dict(zip(Funding.PARTS, parts, strict=True))


def _centre_details(contents: Contents) -> dict[str, dict[str, object]]:
    details: dict[str, dict[str, object]] = defaultdict(dict)
    for row in contents.rows:
        known = details[row.code]
        for name, value in row.centre.items():
            if known.setdefault(name, value) != value:
                reason = f"An earlier row gives {row.code} another {name}: {known[name]}."
                contents.problems.append((row.line, reason))
    return details


def _warn_of_unknown_groups(contents: Contents) -> None:
    known = KnownNames()
    for row in {(row.group, row.cluster_id, row.parts): row for row in reversed(contents.rows)}.values():
        found = known.check_group(row.group, cluster_id=row.cluster_id)
        found += known.check(cluster_id=row.cluster_id, **_named(row.parts))
        contents.warnings += [(row.line, text) for text in found]


def _warn_of_lookalikes(contents: Contents, centres: dict[str, CostCentre]) -> None:
    """Warn of a new code that resembles a stored one, since a spreadsheet drops leading zeros."""
    known = {code.lstrip("0").casefold(): code for code in centres}
    for row in {row.code: row for row in reversed(contents.rows)}.values():
        if row.code not in centres and (other := known.get(row.code.lstrip("0").casefold())):
            contents.warnings.append((row.line, f"{row.code} is a new cost centre, beside {other}."))


def _store_shares(sets: _Sets, centres: dict[str, CostCentre], history: dict[str, object]) -> Counter[str]:
    """Store the sets in place of the stored ones, and count the shares by what became of them."""
    stored, states = {}, Counter[str]()
    for old in Funding.objects.select_related("cost_centre"):
        key = (old.group, old.cluster_id, old.first_date, tuple(getattr(old, name) for name in Funding.PARTS))
        if key in sets and old.cost_centre.code not in sets[key]:
            vars(old).update(history)
            old.delete()
            states["removed"] += 1
        else:
            stored[key, old.cost_centre.code] = old
    for key, rows in sets.items():
        group, cluster_id, day, parts = key
        for code, row in rows.items():
            share = stored.get((key, code)) or Funding(
                group=group, cluster_id=cluster_id, first_date=day, cost_centre=centres[code], **_named(parts)
            )
            states[storing.store(share, {"share": row.share}, history)] += 1
    return states
