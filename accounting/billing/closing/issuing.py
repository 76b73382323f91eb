"""What closings and corrections share: drafting statements, and issuing them under a lock."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime

from django.db import transaction

from accounting.billing import money
from accounting.billing.allocations.balances import on_statement
from accounting.billing.allocations.drawing import Draw
from accounting.billing.models import Closing, Correction, Issuer, SettledMonth, Statement, StatementLine
from accounting.billing.pricing.months import Lines, Pricing
from accounting.billing.rules.snapshots import Rules
from accounting.common.locks import all_clusters_locked
from accounting.imports.reweighing import reweigh

_KIND_ORDER = ["usage", "credit", "adjustment", "manual"]


@dataclass
class Draft:
    """A statement and its lines, saved or not."""

    statement: Statement
    lines: list[StatementLine]

    @property
    def corrects(self) -> list[str]:
        """The numbers of the statements that its adjustments correct."""
        return sorted({line.corrects for line in self.lines} - {""})


@contextmanager
def settled_rules() -> Iterator[Rules]:
    """Today's rules, in a transaction during which no import, closing or correction runs."""
    reweigh()
    with all_clusters_locked() as cluster_ids, transaction.atomic():
        rules = Rules.current()
        # A cluster that has appeared meanwhile may be loading. Its usage becomes an adjustment.
        yield replace(
            rules,
            clusters=[cluster for cluster in rules.clusters if cluster.pk in cluster_ids],
            last_turns={pk: turn for pk, turn in rules.last_turns.items() if pk in cluster_ids},
        )


def fingerprint_of(drafts: list[Draft], *more: object) -> str:
    rows = [row.expected_digest() for draft in drafts for row in (draft.statement, *draft.lines)]
    return hashlib.sha256(ascii([rows, *more]).encode()).hexdigest()[:32]


def changed_since_preview(drafts: list[Draft], currency: str) -> str:
    total = money.from_minor(sum(each.statement.total_minor for each in drafts), currency)
    return f"Something has changed since the preview. The total is now {total:,} {currency}."


def issue(
    drafts: list[Draft],
    closing: Closing,
    correction: Correction | None = None,
    *,
    settled: Sequence[SettledMonth],
) -> None:
    adjusted = {line.usage_month for draft in drafts for line in draft.lines if line.manual_id is None}
    SettledMonth.objects.filter(month__in={*adjusted, *(each.month for each in settled)}).delete()
    SettledMonth.objects.bulk_create(settled, batch_size=1)
    # Should the lock ever fail, the primary key refuses a number that is taken.
    last = Statement.objects.values_list("pk", flat=True).last() or 0
    for number, draft in enumerate(drafts, last + 1):
        statement = draft.statement
        statement.pk, statement.number, statement.closing = number, f"S-{number:06}", closing
        statement.correction = correction
        statement.seal()
        for line in draft.lines:
            line.statement = statement
            line.seal()
    Statement.objects.bulk_create([draft.statement for draft in drafts], batch_size=500)
    StatementLine.objects.bulk_create([line for draft in drafts for line in draft.lines], batch_size=500)


def drafts_for(
    lines: Lines, pricing: Pricing, month: date, now: datetime, draws: Sequence[Draw] = ()
) -> list[Draft]:
    by_centre = defaultdict(list)
    for key, line in lines.items():
        by_centre[pricing.tariffs.centres[key.cost_centre_id]].append(line)
    by_holder = defaultdict(list)
    for draw in draws:
        by_holder[draw.pot.group or draw.pot.allocation.cost_centre_id].append(draw)
    issuer, drafts = Issuer.objects.first() or Issuer(), []
    for centre in sorted(by_centre, key=lambda centre: centre.code):
        own = sorted(by_centre[centre], key=_order)
        for position, line in enumerate(own, 1):
            line.position = position
        holders: list[str | int] = [*sorted({line.group for line in own if line.group}), centre.pk]
        statement = Statement(
            number="draft",
            month=month,
            issued_at=now,
            cost_centre_id=centre.pk,
            currency=pricing.rules.currency,
            total_minor=sum(line.amount_minor for line in own),
            line_count=len(own),
            balances=[
                on_statement(draw, pricing.rules.currency) for each in holders for draw in by_holder[each]
            ],
            **{name: getattr(centre, name) for name in Statement.RECIPIENT},
            **{name: getattr(issuer, name.removeprefix("issuer_")) for name in Statement.ISSUER},
        )
        drafts.append(Draft(statement, own))
    return drafts


def _order(line: StatementLine) -> tuple[object, ...]:
    place = (line.usage_month, line.group, line.cluster_name, line.part, line.resource, line.description)
    return (
        _KIND_ORDER.index(line.kind),
        *place,
        line.days[0] or date.min,
        line.rate_id or 0,
        line.manual_id or 0,
        line.allocation_id or 0,
    )
