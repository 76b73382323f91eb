"""Gathers what the site knows a person by, and lists the text that may still name them afterwards."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl
from django.contrib.auth.models import User
from django.db.models import Model, Q, QuerySet

from accounting.backfill.models import Plan
from accounting.billing.models import Funding
from accounting.imports.pseudonyms import GROUP_FIELDS
from accounting.imports.records import TABLES, mirror
from accounting.storage.models import Rows, StorageOwner
from accounting.usage.groups.mentions import Mark, folded_words, marks_of
from accounting.usage.models import FullName, GroupAlias, Node, Owner
from scheduler.models import Cluster
from scheduler.personal import PERSONAL

_SHORTEST_NAME, _MOST_IDS = 3, 5


@dataclass(frozen=True)
class Traces:
    login: str
    pseudonym: str
    # All users of jobs and of storage.
    users: set[str]

    def exist(self) -> bool:
        elsewhere = (*(model.objects.filter(user=self.login) for model in (Plan, Funding)), self.accounts())
        return self.login in self.users or any(
            rows.exists() for rows in (FullName.objects.filter(self.name_rows()), *elsewhere)
        )

    def spellings(self, logins: Iterable[str]) -> set[str]:
        """Return the logins that are the person's, in any letter case unless that is another user's."""
        alike = {each for each in logins if each.lower() == self.login.lower()}
        return {self.login, self.pseudonym} | (alike - self.users)

    def accounts(self) -> QuerySet[User]:
        # MySQL would compare these names without case and accents.
        names = dict(User.objects.values_list("pk", "username"))
        theirs = self.spellings(names.values())
        return User.objects.filter(pk__in=[pk for pk, name in names.items() if name in theirs])

    def name_rows(self) -> Q:
        """Return the condition that selects the person's full names, and the history of those."""
        current = FullName.objects.values_list("login", flat=True)
        former = FullName.history.values_list("login", flat=True)
        return Q(login__in=self.spellings({*current, *former}))

    def names_and_addresses(self) -> set[str]:
        rows = [*FullName.objects.filter(self.name_rows()), *FullName.history.filter(self.name_rows())]
        return _texts(rows, self.accounts())

    def marks(self, texts: set[str]) -> Iterator[tuple[Mark, str]]:
        """Yield what to search for. A name or an address that another user has too is left out."""
        others = User.objects.exclude(pk__in=self.accounts())
        users = self.users | {each.username for each in others}
        named = [each for each in FullName.objects.exclude(self.name_rows()) if each.login in users]
        taken = {tuple(sorted(folded_words(text))) for text in _texts(named, others)}
        own = {text for text in texts if tuple(sorted(folded_words(text))) not in taken}
        addresses = {text for text in own if "@" in text}
        yield from marks_of(self.login, own - addresses, addresses)
        yield from ((Mark.UID, f"{cluster_id}:{uid}") for cluster_id, uid in self.uids())
        places = (
            Owner.objects.filter(Q(queue=self.login) | Q(qos=self.login) | Q(gpu_type=self.login)),
            Node.objects.filter(name=self.login),
            Cluster.objects.filter(name=self.login),
        )
        if any(rows.exists() for rows in places) or self.has_group() is False:
            yield Mark.SHARED, self.login

    def uids(self) -> set[tuple[int, int]]:
        """Return the person's clusters and uids. A uid that has also been another login's is left out."""
        found = set()
        for table in TABLES:
            if (columns := PERSONAL.get(table.model)) and columns.uid:
                rows = mirror(table)._default_manager.values_list("cluster_id", columns.uid, columns.user)
                logins = defaultdict(set)
                for cluster_id, uid, login in rows.order_by().distinct():
                    if uid is not None and login not in (None, str(uid)):
                        logins[cluster_id, uid].add(login)
                found |= {key for key, names in logins.items() if names <= {self.login, self.pseudonym}}
        return found

    def has_group(self) -> bool | None:
        """Tell whether the group named like the person's login is theirs alone. None if there is none."""
        members = Owner.objects.filter(Q(*((name, self.login) for name in GROUP_FIELDS), _connector=Q.OR))
        users = set(members.exclude(user="").values_list("cluster_id", "user"))
        if GroupAlias.objects.filter(group=self.login).exclude(name=self.login).exists():
            return False
        sharers = set(self.storage_of_the_name().values_list("user", flat=True))
        if sharers - {"", self.login, self.pseudonym}:
            return False
        if not users:
            is_made = GroupAlias.objects.filter(group=self.login, name=self.login).exclude(filesystem="")
            return True if sharers or is_made.exists() else None
        numbers = {(cluster_id, str(uid)) for cluster_id, uid in self.uids()}
        return all(user in (self.login, self.pseudonym) for _, user in users - numbers)

    def storage_of_the_name(self) -> QuerySet[StorageOwner]:
        """Return the owners of storage whose group, fileset or project is named like the login."""
        return StorageOwner.objects.filter(name=self.login).exclude(rows=Rows.USERS)

    def alias_of_both(self) -> str:
        """Name an alias, present or past, that books both their own storage and a group of their name."""
        if not StorageOwner.objects.filter(rows=Rows.USERS, name=self.login).exists():
            return ""
        places = {"", *self.storage_of_the_name().values_list("filesystem__name", flat=True)}
        found = GroupAlias.history.filter(name=self.login, cluster=None, filesystem__in=places)
        alias = found.exclude(group=self.login).first()
        return str(alias.instance) if alias else ""


def _texts(names: Iterable[FullName], accounts: Iterable[User]) -> set[str]:
    found = {text for each in names for text in (each.name, each.email)}
    return found.union(*((each.get_full_name(), each.email) for each in accounts)) - {""}


class Leftovers:
    """The text that may still name a forgotten person, which only staff can judge."""

    def __init__(self, login: str, texts: Iterable[str]) -> None:
        """Look for the login and for `texts`, the person's names and addresses."""
        parts = (part for text in texts for part in ([text] if "@" in text else re.findall(r"\w+", text)))
        words = sorted({login, *(part for part in parts if len(part) >= _SHORTEST_NAME)})
        any_word = "|".join(map(pl.escape_regex, words))
        # Python and polars both read this pattern.
        self._pattern = re.compile(rf"(?i)(?:^|[\W\d_])(?:{any_word})(?:$|[\W\d_])")
        self._found: dict[tuple[str, str], set[Any]] = defaultdict(set)

    def check(self, model: type[Model], field: str, pk: Any, text: str) -> None:
        if self._pattern.search(text):
            self._found[str(model._meta.verbose_name_plural), field].add(pk)

    def check_rows(self, model: type[Model], rows: pl.DataFrame, columns: Iterable[str]) -> None:
        for name in columns:
            if ids := rows.filter(pl.col(name).str.contains(self._pattern.pattern))["id"].to_list():
                self._found[str(model._meta.verbose_name_plural), name].update(ids)

    def lines(self) -> list[str]:
        return [
            f"{len(ids):>9,} {kind}, in {field}: "
            f"id {', '.join(map(str, sorted(ids)[:_MOST_IDS]))}{', …' if len(ids) > _MOST_IDS else ''}"
            for (kind, field), ids in sorted(self._found.items())
        ]
