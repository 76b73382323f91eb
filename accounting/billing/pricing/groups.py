"""Prices one group's month without the rest of the site."""

from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import date

from accounting.billing.charges import usage
from accounting.billing.charges.compute import Compute
from accounting.billing.charges.storage import Storage
from accounting.billing.pricing.months import Carried, Pricing
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules.snapshots import Rules


def _stored(rules: Rules, among: Collection[int]) -> usage.Usage:
    return usage.Stored(rules, among=among)


class FewGroups(Pricing):
    """Prices some groups. What earlier months have drawn and counted comes from the site's summaries."""

    def __init__(
        self,
        site: RememberingPricing,
        groups: Collection[str],
        used: Callable[[Rules, Collection[int]], usage.Usage] = _stored,
    ) -> None:
        own = [each for each in site.rules.allocations if not each.group or each.group in groups]
        rules, self._site = replace(site.rules, allocations=own), site
        compute = Compute(rules, used(rules, usage.members(rules, groups)))
        super().__init__(rules, compute, Storage(rules, groups=groups))

    def _carried_into(self, day: date) -> Carried:
        return self._site._carried_into(day)
