"""Who sets which budget. Finance sets any, and a leader those of their own groups that are no limits."""

from accounting.access import addresses
from accounting.access.visibility import AnyUser, manages
from accounting.billing.models import Budget


def sets_any(user: AnyUser, action: str) -> bool:
    return user.has_perm(f"accounting.{action}_budget")


def permits(user: AnyUser, action: str, budget: Budget | None) -> bool:
    if action == "view" or budget is None:
        return sets_any(user, action) or (action != "view" and bool(manages(user)))
    return not refusal(user, action, budget)


def refusal(user: AnyUser, action: str, budget: Budget) -> str:
    """Say why the user may not do this to a budget, as it is stored and as it would be. Empty if they may."""
    if sets_any(user, action if budget.pk else "add"):
        return ""
    stored = Budget.objects.filter(pk=budget.pk).first() or Budget(group=budget.group)
    if budget.cost_centre_id or not {budget.group, stored.group} <= manages(user):
        return "You can set the budgets only of the groups that you lead."
    if budget.group != stored.group:
        return "A budget stays with its group. Add one for the other group."
    if budget.is_limit or stored.is_limit:
        return "Only Finance sets, changes or deletes a budget that is marked as a limit."
    if budget.email not in ("", stored.email) and budget.email not in addresses.of_leaders(budget.group):
        return "Its e-mails can go to a leader or deputy of the group, or else to those who pay for it."
    return ""
