"""Finds refunds that nobody meant: billed usage that has since lost its funding or its rate."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date
from fractions import Fraction
from zoneinfo import ZoneInfo

from accounting.billing import money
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
