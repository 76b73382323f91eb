"""The payers that are about to end, and who pays in their place."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from accounting.billing.funding import Payers, Shares
from accounting.billing.models.funding import CentreValue
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY
from accounting.common.tables import plain, printable

NOTICE_DAYS = 30


@dataclass(frozen=True)
class Ending:
    group: str
    centre: CentreValue
    last_date: date
    # For each part of the group's usage that it pays for: its share, and who pays then.
    sentences: list[str]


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
