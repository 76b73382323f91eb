"""Finds refunds that nobody meant: billed usage that has since lost its funding or its rate."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from zoneinfo import ZoneInfo

from accounting.billing import money
from accounting.billing.charges import usage
from accounting.billing.closing.adjustments import Differences
from accounting.billing.pricing.months import Place, Pricing, Proof, gaps, listed
from accounting.billing.rules.snapshots import Rules, last_issue
from accounting.common import bulk
from accounting.common.periods import Interval, Period
from accounting.usage.run_queries import overlapping


def unintended(pricing: Pricing, differences: Differences) -> Iterator[str]:
    """A reason to refuse the closing, for each closed month with such a refund."""
    refunding = {
        key.usage_month
        for key, line in differences.billable.items()
        if key.manual_id is None and line.amount_minor < 0
    }
    months = sorted(month for month in refunding if _gap(differences.proofs[month]))
    if not (months and (last := last_issue())):
        return
    billed = Rules.from_json(last.rules)
    for month in months:
        days, proof = Interval.MONTH.around(month), differences.proofs[month]
        lost = _lost_to_rules(billed, pricing, days)
        if lost or _lost_to_records(billed, days):
            lines = (line for key, line in differences.billable.items() if key.usage_month == month)
            change = sum(line.amount_minor for line in lines if line.manual_id is None)
            causes = listed(lost, "group") + "." if lost else " ".join(gaps(proof))
            yield (
                f"Billed usage of {month:%Y-%m} would be refunded, as it has become unassigned or unpriced "
                f"({money.from_minor(change, billed.currency):+,} {billed.currency} for that month): {causes}"
            )


def _gap(proof: Proof) -> Fraction:
    return proof.usage - proof.billed - proof.waived


def _lost_to_rules(billed: Rules, now: Pricing, days: Period) -> dict[Place, Fraction]:
    """By cluster and group, the core-seconds that the last closing's rules bill and today's don't."""
    # A change of policy is meant to refund.
    then = Pricing(replace(billed, policies=now.rules.policies))
    clusters = {cluster.pk: cluster.name for cluster in now.rules.clusters}
    cuts = sorted({*then.tariffs.cuts(days), *now.tariffs.cuts(days)})
    lost: dict[Place, Fraction] = defaultdict(Fraction)
    for day, owner_id, outcome, amounts in usage.current_uses(cuts, now.rules):
        if owner := then.owners.get(owner_id):
            old, new = (pricing.tariffs.of(owner, outcome, day) for pricing in (then, now))
            if amounts[0] and new.billed < old.billed:
                lost[clusters[new.cluster_id], new.group] += amounts[0] * (old.billed - new.billed)
    return lost


def _lost_to_records(billed: Rules, days: Period) -> bool:
    """Whether corrected records have moved usage to a group or queue that was not billed."""
    pricing, cuts = Pricing(billed), [days.first_date, days.end_date]
    with bulk.Bulk() as io:
        before = pricing.price(
            usage.Summed(io, billed, [overlapping(days, ZoneInfo(billed.zone))]).uses(cuts)
        )
    after = pricing.price(pricing.source.uses(pricing.tariffs.cuts(days)), waived=pricing.source.waived(days))
    return _gap(after.proof) > _gap(before.proof) and after.proof.billed < before.proof.billed
