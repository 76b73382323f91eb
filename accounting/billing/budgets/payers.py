"""Who pays for a group and until when, the payers that are about to end, and who pays in their place."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from accounting.billing.funding import Payers, Shares
from accounting.billing.models.funding import CentreValue
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY, Period, change_days, end_after
from accounting.common.tables import plain, printable

NOTICE_DAYS = 30


@dataclass(frozen=True)
class Ending:
    group: str
    centre: CentreValue
    last_date: date
    # For each part of the group's usage that it pays for: its share, and who pays then.
    sentences: list[str]


class Paying(NamedTuple):
    """One payer's share of a group over some days, with all that the group's leaders may know of it."""

    cluster: str  # empty for the clusters that have no row of their own
    part: str  # such as `project p7`; empty for all that has no row of its own
    first_date: date
    last_date: date | None
    cost_centre: str | None  # its code; None for a share that nobody pays
    name: str
    share: Decimal
    is_fallback: bool


def who_pays(rules: Rules, group: str, *, today: date) -> list[Paying]:
    """Return a group's payers from today on. For each cluster, part and day, the shares add up to 100."""
    funding = [each for each in rules.funding if each.group == group]
    fallbacks = [each for each in rules.fallbacks if each.group == group]
    payers = Payers(replace(rules, funding=funding, fallbacks=fallbacks))
    regular = Payers(replace(rules, funding=funding, fallbacks=[]))
    ids = {row.cost_centre_id for rows in (funding, fallbacks) for row in rows}
    ends = {end_after(payers.centres[pk].last_date) for pk in ids}
    stretches = Period(today, date.max).cut_at(change_days([*funding, *fallbacks]) | ends)

    def paid(cluster_id: int | None, part: str, day: date) -> Iterator[tuple[int | None, Decimal, bool]]:
        shares = regular.shares(cluster_id, group, part, day)
        if shares == regular.shares(None, group, part, day) and (cluster_id or (part and not shares)):
            return
        # A part with no shares of its own goes by those of its group.
        shares = shares or regular.shares(cluster_id, group, "", day)
        yield from ((pk, share, False) for pk, share in shares)
        if (rest := 100 - sum((share for _, share in shares), Decimal(0))) > 0:
            yield (fallback := payers.fallback(group, day)), rest, bool(fallback)

    clusters: dict[int | None, str] = {None: "", **{each.pk: each.name for each in rules.clusters}}
    found: list[Paying] = []
    for cluster_id, part in payers.places(group):
        begun: dict[tuple[int | None, Decimal, bool], date] = {}
        for days in stretches:
            begun = {key: begun.get(key, days.first_date) for key in paid(cluster_id, part, days.first_date)}
            last = days.last_date if days.end_date < date.max else None
            for key in begun.keys() - set(paid(cluster_id, part, days.end_date) if last else ()):
                centre = payers.centres.get(key[0] or 0)
                code, name = (centre.code, centre.name) if centre else (None, "")
                found.append(Paying(clusters[cluster_id], part, begun[key], last, code, name, *key[1:]))
    return sorted(found, key=lambda r: (*r[:3], not r.cost_centre, r.is_fallback, r.cost_centre or ""))


def endings(rules: Rules, *, today: date, groups: Collection[str] | None = None) -> list[Ending]:
    """Return, soonest first, the payers whose own last day, or that as a fallback payer, is near."""
    payers, soon = Payers(rules), today + NOTICE_DAYS * DAY
    ends = {each.pk: each.last_date for each in rules.centres}
    shares = {(ends[each.cost_centre_id], each.group, each.cost_centre_id) for each in rules.funding}
    fallbacks = {
        (last, each.group, each.cost_centre_id)
        for each in rules.fallbacks
        for last in (ends[each.cost_centre_id], each.last_date)
    }
    candidates = [
        (last, group, centre_id)
        for last, group, centre_id in shares | fallbacks
        if last and today <= last <= soon and (groups is None or group in groups)
    ]
    clusters = {each.pk: each.name for each in rules.clusters}
    return [
        Ending(group, payers.centres[centre_id], last, sentences)
        for last, group, centre_id in sorted(candidates)
        if (sentences := list(_sentences(payers, group, centre_id, last, clusters)))
    ]


def _sentences(
    payers: Payers, group: str, centre_id: int, last: date, clusters: dict[int, str]
) -> Iterator[str]:
    def change(cluster_id: int | None, part: str) -> tuple[Decimal, Shares]:
        share = dict(payers.shares(cluster_id, group, part, last)).get(centre_id, Decimal(0))
        # A part with no shares of its own goes by those of its group.
        then = (payers.shares(cluster_id, group, each, last + DAY) for each in (part, ""))
        return share, next(filter(None, then), ())

    places = payers.places(group)
    named = sorted({cluster_id for cluster_id, _ in places if cluster_id})
    for part in sorted({part for _, part in places}):
        special = [each for each in named if change(each, part) != change(None, part)]
        for cluster_id in (*special, None):
            share, then = change(cluster_id, part)
            if share > dict(then).get(centre_id, 0):
                where = f" on {clusters[cluster_id]}" if cluster_id else " on other clusters" * bool(special)
                yield printable(
                    f"Cost centre {_name(payers.centres[centre_id])} pays {plain(share)}% of the usage of "
                    f"{f'{part} in ' if part else ''}{group}{where} until {last}. "
                    f"After that, {_who_pays(payers, then, payers.fallback(group, last + DAY))}."
                )


def _who_pays(payers: Payers, shares: Shares, fallback: int | None) -> str:
    said = [
        f"{_name(payers.centres[pk])}{' (the fallback payer)' * (pk == fallback)} pays {plain(share)}%"
        for pk, share in shares
    ]
    if (rest := 100 - sum((share for _, share in shares), Decimal(0))) > 0:
        said.append(f"{plain(rest)}% has no payer")
    return " and ".join(filter(None, (", ".join(said[:-1]), said[-1]))) if shares else "it has no payer"


def _name(centre: CentreValue) -> str:
    return f"{centre.code} {centre.name}".strip()
