"""The ready roles: Django groups that `migrate` creates and keeps complete."""

from typing import Any

from django.apps import apps as installed
from django.contrib.auth.management import create_permissions
from django.contrib.auth.models import User
from django.db import DEFAULT_DB_ALIAS
from django.db.models.signals import m2m_changed
from django.dispatch import receiver

from accounting.access.visibility import LEADER_ROLE, SEE_ALL_GROUPS
from scheduler.registry import MIRROR_NAMES

USER_ROLE = "User"


def _view(models: str, app: str = "accounting") -> set[str]:
    return {f"{app}.view_{model}" for model in models.split()}


def _edit(models: str, app: str = "accounting") -> set[str]:
    verbs = ("view", "add", "change", "delete")
    return {f"{app}.{verb}_{model}" for verb in verbs for model in models.split()}


_OWN = _edit("apitoken scheduledreport")
_REPORTS = _view("dailyusage run budget allocation")
_STAFF = _REPORTS | {SEE_ALL_GROUPS} | _view("cluster", "scheduler")
_SITE = """source capacity gpucapacity downtime groupalias account limitedgroup
    orgunit orglevel placement fullname"""
_LOADED = _view("import rejectedline node plan snapshot limitchange") | _view(
    " ".join(MIRROR_NAMES), "scheduler"
)
_MONEY = "rate weight policy waiver manualentry costcentre funding issuer monthlock budget allocation"
_RENAMING = {"accounting.view_grouprename", "accounting.add_grouprename"}
_ISSUED = _view("closing statement statementline delivery")

# Also the most that someone who may not see every group can do, whatever else they are granted.
LEADER_PERMISSIONS = frozenset(_REPORTS | _OWN | _view("statementline"))
ROLES = {
    "Operator": {
        *(_STAFF | _OWN | _RENAMING | _LOADED | _edit(_SITE) | _edit("cluster", "scheduler")),
        *("accounting.add_import", "accounting.withdraw_import", "accounting.change_rejectedline"),
    },
    "Finance": {
        *(
            _STAFF
            | _OWN
            | _RENAMING
            | _ISSUED
            | _edit(_MONEY)
            | _view("import groupalias limitedgroup limitchange")
        ),
        *("accounting.close_period", "accounting.add_delivery"),
    },
    "Read-only staff": _STAFF | _LOADED | _ISSUED | _view(f"{_SITE} {_MONEY} grouprename"),
    USER_ROLE: _edit("apitoken"),
    LEADER_ROLE: set(LEADER_PERMISSIONS),
}


def complete_roles(*, apps: Any = installed, using: str = DEFAULT_DB_ALIAS, **signal: Any) -> None:
    """Adds what is missing and removes nothing, so that a site's own additions stay."""
    try:
        groups, permissions = (apps.get_model("auth", name).objects for name in ("Group", "Permission"))
    except LookupError:
        return  # Only some other app has been migrated.
    # Django would create these only after this receiver has run.
    for label in ("accounting", "scheduler"):
        create_permissions(installed.get_app_config(label), verbosity=0, using=using, apps=apps)
    rows = permissions.using(using).values_list("content_type__app_label", "codename", "pk")
    ids = {f"{label}.{codename}": pk for label, codename, pk in rows}
    for name, wanted in ROLES.items():
        role, _ = groups.using(using).get_or_create(name=name)
        role.permissions.add(*(ids[each] for each in wanted & ids.keys()))


@receiver(m2m_changed, sender=User.groups.through)
def _let_sign_in(*, instance: Any, action: str, reverse: bool, pk_set: Any, **signal: Any) -> None:
    """A new role brings staff status, without which the admin lets nobody in."""
    if action != "post_add" or not pk_set:
        return
    User.objects.filter(pk__in=pk_set if reverse else [instance.pk], is_staff=False).update(is_staff=True)
    if not reverse:
        instance.is_staff = True
