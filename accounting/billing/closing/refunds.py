"""Finds refunds that nobody meant: billed usage that has since lost its funding or its rate."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date
from fractions import Fraction
from zoneinfo import ZoneInfo

from accounting.billing import funding, money
from accounting.billing.charges import is_one_off
from accounting.billing.charges.base import Source
from accounting.billing.charges.compute import Compute
from accounting.billing.charges.proof import Place, Proof, listed
from accounting.billing.charges.usage import Summed
from accounting.billing.closing.adjustments import Rows
from accounting.billing.pricing.months import Pricing
from accounting.billing.rules.snapshots import Rules, last_issue
from accounting.common.periods import Interval, Period
from accounting.usage.runs.queries import overlapping


def unintended(pricing: Pricing, differences: Rows, proofs: Mapping[date, Proof]) -> Iterator[str]:
    """Give a reason not to issue the differences for each closed month with such a refund."""
    yield from _of_compute(pricing, differences, proofs)
    refunding = {
        (key.usage_month, key.source)
        for key, line in differences.items()
        if line.amount_minor < 0 and not (key.is_credit or key.source == Compute.name or is_one_off(key))
    }
    for month, name in sorted(refunding):
        days, source = Interval.MONTH.around(month), pricing.sources[name]
        if (gaps := _gaps(source, days)) and (last := last_issue()):
            before = _gaps(source.as_issued(Rules.from_json(last.rules)), days)
            if new := [text for what, text in gaps.items() if what not in before]:
                yield (
                    f"What was billed for {month:%Y-%m} under “{source.labels.heading}” would be refunded, "
                    f"as it has become unassigned or unpriced: {' '.join(dict.fromkeys(new))}"
                )


def _gaps(source: Source, days: Period) -> dict[str, str]:
    """Return the text of each gap in a source's rules, by that text, or by the group that has no payer."""
    charged, rules = source.charges(days), source.rules
    unassigned = funding.unassigned(funding.split(charged.charges, funding.Payers(rules)), rules.currency)
    groups = dict.fromkeys((each.key.group for each in unassigned), " ".join(funding.gaps(unassigned)))
    return {gap: gap for gap in charged.gaps} | groups


def _of_compute(pricing: Pricing, differences: Rows, proofs: Mapping[date, Proof]) -> Iterator[str]:
    lines = [line for line in differences.values() if line.source == Compute.name]
    refunding = {line.usage_month for line in lines if line.amount_minor < 0}
    months = sorted(month for month in refunding if _gap(proofs[month]))
    if not (months and (last := last_issue())):
        return
    billed = Rules.from_json(last.rules)
    for month in months:
        days, proof = Interval.MONTH.around(month), proofs[month]
        lost = _lost_to_rules(billed, pricing.compute, days)
        if lost or _lost_to_records(billed, days):
            change = sum(line.amount_minor for line in lines if line.usage_month == month)
            causes = listed(lost, "group") + "." if lost else " ".join(proof.gaps())
            yield (
                f"Billed usage of {month:%Y-%m} would be refunded, as it has become unassigned or unpriced "
                f"({money.from_minor(change, billed.currency):+,} {billed.currency} for that month): {causes}"
            )


def _gap(proof: Proof) -> Fraction:
    parts = proof.parts()
    return parts["unpriced"] + parts["unassigned"]


def _lost_to_rules(billed: Rules, now: Compute, days: Period) -> dict[Place, Fraction]:
    """Return, by cluster and group, the core-seconds that the last closing's rules bill and today's don't."""
    # A change of policy is meant to refund.
    then = Compute(replace(billed, policies=now.rules.policies))
    clusters = {cluster.pk: cluster.name for cluster in now.rules.clusters}
    cuts = sorted({*then.tariffs.cuts(days), *now.tariffs.cuts(days)})
    lost: dict[Place, Fraction] = defaultdict(Fraction)
    for day, owner_id, outcome, held, amounts in now.usage.uses(cuts):
        if owner := then.usage.owners.get(owner_id):
            old, new = (each.tariffs.of(owner, outcome, held, day) for each in (then, now))
            if amounts[0] and (less := old.terms.billed - new.terms.billed) > 0:
                lost[clusters[owner.cluster_id], new.group] += amounts[0] * less
    return lost


def _lost_to_records(billed: Rules, days: Period) -> bool:
    """Tell whether corrected records have moved usage to a group or queue that was not billed."""
    as_billed = Summed(billed, [overlapping(days, ZoneInfo(billed.zone))])
    before, after = (Compute(billed, usage).charges(days).proof for usage in (as_billed, None))
    return _gap(after) > _gap(before) and after.billed < before.billed
