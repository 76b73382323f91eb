"""Reads a funding file, checks its rows against each other, and stores them."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache, partial
from typing import IO, Any

from django.contrib.auth.models import User
from django.db import transaction

from accounting.billing.changes.applying import recorded
from accounting.billing.models import CostCentre, Funding
from accounting.common.sheets import storing, tables, values
from accounting.common.sheets.cells import located, refusal
from accounting.common.sheets.tables import Contents
from accounting.common.tables import plain
from accounting.imports.pseudonyms import Pseudonyms
from accounting.usage.groups.known_names import KnownNames, cluster_named
from scheduler.models import Cluster

_REQUIRED = ("group", "cost_centre", "share", "from")
# By column, the field of the cost centre.
_CENTRE_FIELDS = {
    **{name: name for name in ("email", "name", "department", "address")},
    **{name: name for name in ("order_reference", "ledger_code", "rate_class")},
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
    "to": tables.TO,
}


@dataclass
class Row:
    line: int
    group: str
    cluster_id: int | None
    first_date: date
    code: str
    share: Decimal
    centre: dict[str, object]  # the fields that the row fills in
    parts: tuple[str, ...]


# By group, cluster, first day and `Funding.PARTS`, and then by the cost centre's code.
_Sets = dict[tuple[str, int | None, date, tuple[str, ...]], dict[str, Row]]


def read(file: IO[bytes], name: str) -> Contents:
    """Read the rows of a funding file. Raise `BadFile` where the file as a whole is at fault."""
    layout = tables.Layout(
        "funding", _SPELLINGS, _REQUIRED, partial(_value, cache(cluster_named), Pseudonyms())
    )
    contents = tables.read(file, name, layout)
    contents.rows = [_row(line, found) for line, found in contents.rows]
    return contents


def _row(line: int, found: dict[str, Any]) -> Row:
    centre = {field: found[column] for column, field in _CENTRE_FIELDS.items() if column in found}
    place = found["group"], found.get("cluster"), found["from"]
    parts = tuple(found.get(name, "") for name in Funding.PARTS)
    return Row(line, *place, found["cost_centre"], found["share"], centre, parts)


def _value(clusters: Callable[[str], Cluster], forgotten: Pseudonyms, column: str, text: str) -> object:
    if column == "address":
        return forgotten.named(column, "\n".join(text.splitlines()))
    if column == "to":
        raise ValueError(
            "Shares have no last day: they hold until the group's next ones. "
            "For a cost centre's own last day, name the column cost_centre_ends."
        )
    if column in ("from", "cost_centre_ends"):
        return values.day(text)
    if column == "share":
        return values.percent(text)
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

    @property
    def summary(self) -> str:
        return (
            f"Shares: {self.new:,} new, {self.changed:,} changed, {self.unchanged:,} unchanged, "
            f"{self.removed:,} removed. "
            f"Cost centres: {self.new_centres:,} new, {self.changed_centres:,} changed."
        )

    def __str__(self) -> str:
        return "\n".join([self.summary, *self.warnings])


def load_funding(*, file: IO[bytes], name: str, user: User | None = None, reason: str = "") -> LoadedFunding:
    """Replace the shares of each group, cluster and day that the file names. Raise `BadFile`."""
    contents = read(file, name)
    sets, details = _sets(contents), _centre_details(contents)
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
    warnings = located(name, contents.warnings)
    return LoadedFunding(warnings, states["new"], states["changed"], **shares)


def _sets(contents: Contents) -> _Sets:
    sets: _Sets = defaultdict(dict)
    for row in contents.rows:
        if sum(map(bool, row.parts)) > 1:
            contents.problems.append((row.line, "Give at most one of project, account and user."))
        first = sets[row.group, row.cluster_id, row.first_date, row.parts].setdefault(row.code, row)
        if first is not row:
            reason = f"Line {first.line} already gives {row.code} a share of {row.group} from that day."
            contents.problems.append((row.line, reason))
    for (group, _, day, parts), rows in sets.items():
        total, line = sum(row.share for row in rows.values()), max(row.line for row in rows.values())
        whose = ", ".join(filter(None, (group, *parts)))
        text = f"The shares of {whose} from {day} add up to {plain(Decimal(total))}%."
        if total > 100:
            contents.problems.append((line, text))
        elif total < 100:
            hint = " Shares are percentages: write 50 for a half." if 0 < total <= 1 else ""
            contents.warnings.append((line, f"{text} The rest is unassigned.{hint}"))
    return sets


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
