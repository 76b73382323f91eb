"""The ready roles: Django groups that `migrate` creates and keeps complete."""

from django.apps import apps as installed
from django.apps.registry import Apps
from django.contrib.auth.management import create_permissions
from django.db import DEFAULT_DB_ALIAS

from accounting.access import roles
from accounting.access.granting import by_full_name
from accounting.access.roles import editing, viewing
from accounting.access.visibility import LEADER_ROLE, SEE_ALL_GROUPS
from accounting.billing.rules.kinds import FINANCE, KINDS, OPERATOR
from scheduler.registry import MIRROR_NAMES

READ_ONLY = "Read-only staff"


def _staff(role: str) -> set[str]:
    """Return what all staff may do, and what the kinds of rule give to this role."""
    permissions = {*roles.REPORTS, SEE_ALL_GROUPS}
    for kind in KINDS:
        if role in kind.editors:
            permissions.update(map(kind.permission, kind.model._meta.default_permissions))
        elif role in kind.readers or (role == READ_ONLY and kind.editors):
            permissions.add(kind.permission("view"))
    return permissions


_MIRRORS = {f"scheduler.view_{name}" for name in MIRROR_NAMES}
_LOADED = viewing("import rejectedline node plan snapshot limitchange") | _MIRRORS
_ISSUED = viewing("closing statement statementline delivery forcedchange journalbatch grouprequest")
_ISSUED |= viewing("groupdraft")
ROLES = {
    OPERATOR: {
        *(_staff(OPERATOR) | roles.OWN_THINGS | _LOADED | editing("source account")),
        *("accounting.add_import", "accounting.withdraw_import", "accounting.change_rejectedline"),
    },
    FINANCE: {
        *(_staff(FINANCE) | roles.OWN_THINGS | _ISSUED | viewing("import limitchange")),
        *("accounting.close_period", "accounting.add_delivery", "accounting.add_journalbatch"),
        "accounting.decide_grouprequest",
    },
    READ_ONLY: _staff(READ_ONLY) | _LOADED | _ISSUED | viewing("source account"),
    roles.USER_ROLE: editing("apitoken"),
    LEADER_ROLE: set(roles.LEADER_PERMISSIONS),
}


def complete_roles(*, apps: Apps = installed, using: str = DEFAULT_DB_ALIAS, **signal: object) -> None:
    """Add what is missing and remove nothing, so that a site's own additions stay."""
    try:
        groups, permissions = (apps.get_model("auth", name).objects for name in ("Group", "Permission"))
    except LookupError:
        return  # Only some other app has been migrated.
    # Django would create these only after this receiver has run.
    for label in ("accounting", "scheduler"):
        create_permissions(installed.get_app_config(label), verbosity=0, using=using, apps=apps)
    ids = by_full_name(permissions.using(using))
    for name, wanted in ROLES.items():
        role, _ = groups.using(using).get_or_create(name=name)
        role.permissions.add(*(ids[each] for each in wanted & ids.keys()))
