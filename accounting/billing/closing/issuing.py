"""What closings and corrections share: one way to plan statements, to check the plan, and to issue it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date, datetime

from django.db import transaction
from django.utils import timezone

from accounting.billing import currency, money
from accounting.billing.allocations.balances import on_statement
from accounting.billing.charges import SOURCES, is_one_off
from accounting.billing.closing import (
    adjustments,
    causes,
    choosing,
    late_charges,
    leaving_out,
    ledger_codes,
    obstacles,
    refunds,
)
from accounting.billing.closing.adjustments import Differences, Rows
from accounting.billing.closing.choosing import EVERYBODY, Choice, Limit
from accounting.billing.models import (
    Closing,
    Correction,
    Issuer,
    Repricing,
    SettledMonth,
    Statement,
    StatementLine,
)
from accounting.billing.models.funding import CentreValue
from accounting.billing.pricing.drawing import Draw
from accounting.billing.pricing.months import Priced, Pricing
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules.doubts import Doubt, overrule
from accounting.billing.rules.snapshots import Rules, last_issue
from accounting.common.locks import all_clusters_locked
from accounting.common.periods import Period
from accounting.imports.reweighing import reweigh

_KIND_ORDER = ["usage", "fee", "lapse", "credit", "adjustment", "transfer", "manual", "prepayment"]
_STANDS_WITH = {"service": "fee", "discount": "usage"}


class Refused(Exception):
    """The error for statements that cannot be issued."""

    def __init__(self, reasons: list[str]) -> None:
        super().__init__("\n".join(reasons))
        self.reasons = reasons


@dataclass
class Draft:
    """A statement and its lines, saved or not."""

    statement: Statement
    lines: list[StatementLine]
    is_correction: bool = False

    def __post_init__(self) -> None:
        self.is_correction |= bool(self.statement.correction_id)

    @property
    def corrects(self) -> list[str]:
        """Return the numbers of the statements that its adjustments correct."""
        return sorted({line.corrects for line in self.lines} - {""})


@dataclass
class Plan:
    """The statements that a closing or a correction would issue, and what stands in their way."""

    drafts: list[Draft] = field(default_factory=list)
    blockers: list[str] = field(default_factory=list)  # nothing overrides these
    obstacles: list[str] = field(default_factory=list)  # `force` does
    warnings: list[str] = field(default_factory=list)
    locked_differences: Rows = field(default_factory=dict)
    settled: list[SettledMonth] = field(default_factory=list)
    choice: Choice = field(default_factory=Choice)
    held: dict[CentreValue, list[StatementLine]] = field(default_factory=dict)
    doubts: list[Doubt] = field(default_factory=list)  # among the obstacles
    is_one_change: bool = False

    @property
    def is_repricing(self) -> bool:
        """Tell whether it would bill what corrected rules have changed, before anyone has accepted that."""
        return any(obstacles.undecided_repricing(self.choice.billed))

    @property
    def lines(self) -> list[StatementLine]:
        return [line for draft in self.drafts for line in draft.lines]

    @property
    def fingerprint(self) -> str:
        """Return a hash of all that would be issued or overridden."""
        raise NotImplementedError

    def refusals(self, *, force: bool) -> list[str]:
        return self.blockers if force else self.blockers + self.obstacles

    def check(self, *, force: bool, fingerprint: str) -> list[str]:
        """Return the reasons not to issue the plan. Given a fingerprint, it must be that very plan."""
        if fingerprint and fingerprint != self.fingerprint:
            code = currency.site_currency()
            total = money.from_minor(sum(each.statement.total_minor for each in self.drafts), code)
            return [
                f"Something has changed since the preview. The total is now {total:,} {code}. "
                "Check the new preview, and try again."
            ]
        return self.refusals(force=force)


def plan(
    pricing: RememberingPricing,
    earlier: Differences,
    own: Priced | None = None,
    *,
    month: Period,
    now: datetime,
    limit: Limit = EVERYBODY,
) -> Plan:
    """Draft a month's statements from the earlier differences, and its `own` lines if it is being closed."""
    rules, last = pricing.rules, last_issue()
    since = last and causes.Causes(last, pricing)
    if since:
        since.explain(earlier.billable)
    rows = {
        key: adjustments.as_row(key, line, rules.currency)
        for key, line in (own.lines if own else {}).items()
        if line.amount_minor or not is_one_off(key)
    }
    today = timezone.localdate(now)
    choice = choosing.choose(
        earlier.billable, rows, limit=limit, rules=rules, before=month.end_date, today=today
    )
    rows |= choice.billed
    drafts = _drafts(rows | choice.following, pricing, month.first_date, now, own.draws if own else ())
    drafts = [replace(draft, is_correction=not own) for draft in drafts]
    ledger_codes.send_refunds_back([(draft.statement, draft.lines) for draft in drafts])
    doubted = obstacles.unforced_doubts(rows, rules, month=month if own else None)
    unsettled = {key.usage_month for key in choice.held | choice.outside if not is_one_off(key)}
    proofs = earlier.proofs | ({month.first_date: own.proof} if own else {})
    unsound = [
        f"The usage of {day:%Y-%m} does not add up. Do a group's shares pass 100%? "
        "Also run `hpcreport reconcile`."
        for day, proof in proofs.items()
        if not proof.holds()
    ]
    return Plan(
        drafts,
        blockers=[*currency.conflicts(), *unsound],
        obstacles=[
            *obstacles.undecided_repricing(choice.billed),
            *(each.text for each in doubted),
            *refunds.unintended(pricing, choice.billed, earlier.proofs),
        ],
        warnings=[
            *late_charges.notes(choice.held, rules),
            *earlier.gaps,
            *obstacles.kept_amounts(earlier.proofs),
            *_locked_notes(earlier.locked, rules.currency),
            *obstacles.missing_details([draft.statement for draft in drafts]),
        ],
        locked_differences=earlier.locked,
        settled=[
            pricing.settled(day)
            for day in earlier.settled + ([month.first_date] if own else [])
            if day not in unsettled
        ],
        choice=choice,
        held=_by_centre(choice.held, pricing),
        doubts=doubted,
        is_one_change=bool(since and not own and choice.billed and since.is_one_change(choice.billed)),
    )


@contextmanager
def settled_rules() -> Iterator[Rules]:
    """Give today's rules, in a transaction during which no import, closing or correction runs."""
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


def issue(plan: Plan, record: Closing | Correction, rules: Rules, *, by: str) -> None:
    """Complete and store the closing or correction, and then number, seal and store its statements."""
    drafts = plan.drafts
    record.statement_count, record.overridden, record.rules = len(drafts), plan.obstacles, rules.to_json()
    record.left_out = leaving_out.to_json(held=plan.choice.held, others=plan.choice.outside)
    record.seal()
    record.save()
    overrule(plan.doubts, by=by)
    if plan.is_repricing:
        Repricing.objects.create(is_declined=False)
    closing, correction = (record, None) if isinstance(record, Closing) else (record.closing, record)
    adjusted = {line.usage_month for draft in drafts for line in draft.lines if not is_one_off(line)}
    SettledMonth.objects.filter(month__in={*adjusted, *(each.month for each in plan.settled)}).delete()
    SettledMonth.objects.bulk_create(plan.settled, batch_size=1)
    # Should the lock ever fail, the primary key refuses a number that is taken.
    last = Statement.objects.values_list("pk", flat=True).last() or 0
    for number, draft in enumerate(drafts, last + 1):
        statement = draft.statement
        statement.pk, statement.number, statement.closing = number, Statement.number_of(number), closing
        statement.correction = correction
        statement.seal()
        for line in draft.lines:
            line.statement = statement
            line.seal()
    Statement.objects.bulk_create([draft.statement for draft in drafts], batch_size=500)
    StatementLine.objects.bulk_create([line for draft in drafts for line in draft.lines], batch_size=500)


def _by_centre(lines: Rows, pricing: Pricing) -> dict[CentreValue, list[StatementLine]]:
    """Return each cost centre's lines in their order, by the order of the codes."""
    found = defaultdict(list)
    for key, line in lines.items():
        found[pricing.payers.centres[key.cost_centre_id]].append(line)
    return {
        centre: sorted(found[centre], key=line_order) for centre in sorted(found, key=lambda each: each.code)
    }


def _drafts(lines: Rows, pricing: Pricing, month: date, now: datetime, draws: Sequence[Draw]) -> list[Draft]:
    by_holder = defaultdict(list)
    for draw in draws:
        by_holder[draw.pot.group or draw.pot.allocation.cost_centre_id].append(draw)
    issuer, drafts = Issuer.objects.first() or Issuer(), []
    for centre, own in _by_centre(lines, pricing).items():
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


def section_of(line: StatementLine) -> tuple[int, int]:
    """Return the place of a line's section on its statement. Credits and adjustments have one each."""
    by_source = line.kind not in (StatementLine.Kind.CREDIT, StatementLine.Kind.ADJUSTMENT)
    kind = _STANDS_WITH.get(line.kind, line.kind)
    headings = [source.labels.heading for source in SOURCES.values()]
    return _KIND_ORDER.index(kind), headings.index(SOURCES[line.source].labels.heading) if by_source else 0


def line_order(line: StatementLine) -> tuple[object, ...]:
    source = list(SOURCES).index(line.source)
    # A discount follows its line, whose description it continues.
    title = line.description.rpartition(": ")[0] if line.discount else line.description
    if line.is_credit:
        # Allocation 9 comes before allocation 10.
        title = title.replace(str(line.allocation_id), f"{line.allocation_id:020}", 1)
    place = (
        line.usage_month,
        line.group,
        source,
        line.cluster_name,
        line.part,
        line.resource,
        title,
    )
    ids = (line.rate_id or 0, line.item_id or 0, line.allocation_id or 0)
    return section_of(line), *place, line.days[0] or date.min, *ids, line.prepaid, line.discount


def _locked_notes(lines: Rows, currency: str) -> list[str]:
    by_month = defaultdict(list)
    for line in lines.values():
        by_month[line.usage_month].append(line.amount_minor)
    return [
        f"{month:%Y-%m} is locked: {len(amounts)} lines now differ by "
        f"{money.from_minor(sum(amounts), currency):+} {currency} in all, which is not billed."
        for month, amounts in sorted(by_month.items())
    ]
