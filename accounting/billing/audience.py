"""The one rule for whose prices a user sees."""

from dataclasses import dataclass
from datetime import date

from django.utils import timezone

from accounting.access.visibility import AnyUser, Visibility
from accounting.billing.funding import Payers
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import months_later
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.owners import NO_NAME, owner_rows
from accounting.usage.models import MonthlyUsage, Owner


@dataclass(frozen=True)
class Audience:
    """The groups that a user may quote for, and the rate classes of their payers. None means all.

    The prices that name no class are for everybody.
    """

    groups: frozenset[str] | None = None
    classes: frozenset[str] | None = None

    @classmethod
    def of(cls, user: AnyUser, rules: Rules, day: date) -> "Audience":
        """Return what a user may see of the prices of a day."""
        if user.has_perm("accounting.view_rate"):
            return cls()
        if (seen := Visibility.of(user).groups) is not None:
            seen |= _member_of(user, rules)
        payers = Payers(rules)
        centres = {
            pk for group in (rules.groups if seen is None else seen) for pk in payers.funders(group, day)
        }
        return cls(seen, frozenset(payers.centres[pk].rate_class for pk in centres))

    def sees_class(self, rate_class: str) -> bool:
        return not rate_class or self.classes is None or rate_class in self.classes


def _member_of(user: AnyUser, rules: Rules) -> set[str]:
    """Return the groups of a user's own runs in the last twelve months, as their own page has them."""
    if not user.is_active:
        return set()
    today, grouping = timezone.localdate(), Grouping(clusters=rules.clusters, aliases=rules.aliases)
    own = Owner.objects.filter(user=user.get_username(), cluster__logins_sign_in=True)
    used = MonthlyUsage.objects.filter(owner__in=own, date__gte=months_later(today, -11)).values("owner_id")
    return {grouping.group(owner, today) for owner in owner_rows(own.filter(pk__in=used))} - {NO_NAME}
