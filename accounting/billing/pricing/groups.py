"""Prices a few groups without the rest of the site."""

from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import date

from accounting.billing.charges import usage
from accounting.billing.charges.compute import Compute
from accounting.billing.charges.storage import Storage
from accounting.billing.pricing.months import Carried, Pricing
from accounting.billing.pricing.present import Present
from accounting.billing.rules.snapshots import Rules

_Reading = Callable[[Rules, Collection[int]], usage.Usage]


def _stored(rules: Rules, among: Collection[int]) -> usage.Usage:
    return usage.Stored(rules, among=among)


def _sources(rules: Rules, groups: Collection[str], used: _Reading = _stored) -> tuple[Compute, Storage]:
    return Compute(rules, used(rules, usage.members(rules, groups))), Storage(rules, groups=groups)


def narrowed(rules: Rules, groups: Collection[str], centre_ids: Collection[int]) -> Rules:
    """Return the rules without the allocations of other groups and other cost centres."""
    own = [
        each
        for each in rules.allocations
        if each.every_group or each.group in groups or each.cost_centre_id in centre_ids
    ]
    return replace(rules, allocations=own)


def pricing_of(groups: Collection[str], rules: Rules) -> Pricing:
    """Return a pricing that reads only these groups' usage, in earlier months too."""
    return Pricing(rules, *_sources(rules, groups))


class FewGroups(Pricing):
    """Prices some groups. What earlier months have drawn and counted comes from the site's summaries."""

    def __init__(
        self, present: Present, groups: Collection[str], used: _Reading = _stored, rules: Rules | None = None
    ) -> None:
        """`rules` may lack those of the present that don't bear on what is asked."""
        rules = rules or present.rules
        own = [each for each in rules.allocations if not each.group or each.group in groups]
        rules, self._present = replace(rules, allocations=own), present
        super().__init__(rules, *_sources(rules, groups, used))

    def _carried_into(self, day: date) -> Carried:
        return self._present.remembered(("carried", day), lambda: self._present.pricing._carried_into(day))
