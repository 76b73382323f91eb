"""Replaces a person with a pseudonym, in every table and in later loads."""

import secrets
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from django.contrib.admin.models import LogEntry
from django.db import transaction

from accounting.access.models import DirectoryAccount
from accounting.billing.models import SettledMonth
from accounting.common.locks import all_clusters_locked
from accounting.imports.rebuilding import rebuild_daily_usage
from accounting.people.repairing import restore_names
from accounting.people.replacing import Replacing
from accounting.people.traces import Leftovers, Traces
from accounting.reporting.models import ScheduledReport
from accounting.storage.models import StorageOwner
from accounting.usage.groups.known_names import nearest
from accounting.usage.groups.mentions import Mark, mark
from accounting.usage.models import FullName, Owner, Pseudonym, Run, RunVersion
from accounting.usage.sums import stamps
from accounting.usage.sums.grains import GRAINS
from scheduler.models import Cluster
from scheduler.runs import OWNER


class CannotForget(Exception):
    pass


@dataclass(frozen=True)
class Request:
    login: str
    # Names and addresses that the site doesn't have on record for them.
    known_as: Collection[str] = ()
    # Staff say that the group of that name is named after them, though others use it.
    also_group: bool = False
    # Staff say that the login, as a word in anyone's text, means them.
    also_text: bool = False


@dataclass
class Forgotten:
    """What forgetting did. The counters hold numbers of rows by kind."""

    pseudonym: str = ""
    changed: Counter[str] = field(default_factory=Counter)
    restored: Counter[str] = field(default_factory=Counter)
    left: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Their names and addresses, which only the first pass can still read.
    texts: set[str] = field(default_factory=set)


def forget(*, request: Request, dry_run: bool = False) -> Forgotten:
    """Replace the person everywhere. A repeat takes out whatever has come since. Raises `CannotForget`."""
    result = Forgotten(texts=set(request.known_as))
    while True:
        with all_clusters_locked() as locked, transaction.atomic():
            _forget(request, result)
            transaction.set_rollback(dry_run)
        # An import into a cluster that was created meanwhile met no lock, and saw no pseudonym.
        if dry_run or not Cluster.objects.exclude(pk__in=locked).exists():
            return result


def _forget(request: Request, result: Forgotten) -> None:
    found = (model.objects.values_list("user", flat=True).distinct() for model in (Owner, StorageOwner))
    login, users = request.login, set[str]().union(*found) - {""}
    if Pseudonym.objects.filter(name=login).exists():
        raise CannotForget("That is a pseudonym. Give the login that it stands for.")
    person = Pseudonym.of(login) or Pseudonym.new(login)
    traces = Traces(login, person.name, users)
    is_holder = traces.storage_of_the_name().exists()
    if not (person.pk or traces.exist() or (is_holder and request.also_group)):
        hint = " A group or fileset has that name. If it is a person's, give --also group."
        raise CannotForget(f"Nobody has the login {login!r}.{hint if is_holder else nearest(login, users)}")
    restored = restore_names(login=login, pseudonym=person.name) if person.marks is None else Counter()
    result.pseudonym, result.restored = person.name, result.restored + restored
    result.texts |= traces.names_and_addresses()
    _remember(person, traces, request, result.texts)
    if person.has_group is False and (alias := traces.alias_of_both()):
        raise CannotForget(
            f"The alias {alias} books both this user's storage and a group of that name which others use, "
            "so the two must keep one name. Give --also group."
        )
    _remove_names(traces)
    left = Leftovers(login, result.texts)
    result.changed += Replacing(login=login, pseudonym=person.name, left=left).everywhere()
    result.left = left.lines()
    result.notes += _stop_reports(traces)
    if _join_equal_owners() or restored:
        rebuild_daily_usage(keep_zone=True)
    # A group can have a person's login for its name.
    SettledMonth.objects.all().delete()
    stamps.forget_all()


def _remember(person: Pseudonym, traces: Traces, request: Request, texts: set[str]) -> None:
    """Store the digests by which stored text and later loads are searched."""
    marks = list(traces.marks(texts))
    if request.also_text:
        marks.append((Mark.ANYWHERE, traces.login.lower()))
    person.marks = sorted({*(person.marks or ()), *(mark(person.salt, kind, text) for kind, text in marks)})
    person.has_group = request.also_group or person.has_group or traces.has_group()
    person.save()


def _remove_names(traces: Traces) -> None:
    theirs, accounts = traces.name_rows(), list(traces.accounts().order_by("pk"))
    logged = {
        "fullname": {
            *FullName.objects.filter(theirs).values_list("pk", flat=True),
            *FullName.history.filter(theirs).values_list("id", flat=True),
        },
        "user": {each.pk for each in accounts},
    }
    for kind, ids in logged.items():
        entries = LogEntry.objects.filter(content_type__model=kind, object_id__in=list(map(str, ids)))
        entries.update(object_repr=traces.pseudonym)
    FullName.objects.filter(theirs).delete()
    FullName.history.filter(theirs).delete()
    DirectoryAccount.objects.filter(user__in=accounts).delete()
    for number, account in enumerate(accounts):
        # They may have signed in again since an earlier forgetting.
        account.username = f"{traces.pseudonym}-{secrets.token_hex(2)}" if number else traces.pseudonym
        account.first_name = account.last_name = account.email = ""
        account.password, account.is_active = "!", False
        account.save()


def _stop_reports(traces: Traces) -> list[str]:
    """Disable the scheduled reports that can no longer go out, and return a note on each."""
    reports = ScheduledReport.objects.filter(enabled=True)
    owned = reports.filter(owner__username__startswith=traces.pseudonym).exclude(recipients="")
    notes = [
        f"The scheduled report {each.name!r} showed what they could see, and is disabled. To keep it, "
        f"someone else must schedule it for {each.recipients}."
        for each in owned
    ]
    unread = reports.filter(recipients="")
    notes += [
        f"The scheduled report {each.name!r} has no other recipient, and is disabled." for each in unread
    ]
    (owned | unread).update(enabled=False)
    return notes


def _join_equal_owners() -> bool:
    """Join owners that now have the same names, and tell whether any did: their sums need a rebuild."""
    first: dict[tuple[object, ...], int] = {}
    rows = Owner.objects.order_by("pk").values_list("pk", "cluster_id", *OWNER)
    twins = {pk: kept for pk, *names in rows if (kept := first.setdefault(tuple(names), pk)) != pk}
    for pk, kept in twins.items():
        for model in (Run, RunVersion):
            model.objects.filter(owner=pk).update(owner=kept)
        for grain in (grain for grain in GRAINS if grain.whose == "owner_id"):
            grain.model.objects.filter(**{grain.whose: pk}).delete()
        Owner.objects.filter(pk=pk).delete()
    return bool(twins)
