"""How a mirror is listed. One entry gives it an admin page and an API list."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar

from django.db.models import Model, Q, QuerySet

from scheduler.loadleveler import values
from scheduler.models import Cluster
from scheduler.models.mirror import Mirror
from scheduler.reading.hostlist import expand_or_keep
from scheduler.registry import SCHEDULERS
from scheduler.web.meanings import Meaning

if TYPE_CHECKING:
    from scheduler.web.admin import MirrorAdmin

NUMBER = "(?P<number>[0-9]{1,18})"
M = TypeVar("M", bound=Model)


@dataclass(frozen=True, kw_only=True)
class MirrorList:
    model: type[Mirror]
    route: str
    columns: Sequence[str]
    numbers: Sequence[str] = ()  # job numbers, each with an index on (cluster, number)
    full_id: str = ""  # matches a printed id; groups other than `number` are named for fields
    names: Sequence[str]  # searched and filtered by exact value
    title: str  # searched by part
    ended: str = ""
    planned_nodes: str = ""  # a folded list of hosts
    states: Mapping[str, Q] = field(default_factory=dict)
    meanings: Mapping[str, Meaning] = field(default_factory=dict)  # by field
    page: "type[MirrorAdmin] | None" = None  # if the plain one won't do

    def numbered(self, number: int) -> Q:
        # Naming every cluster lets the database use an index that starts with the cluster.
        clusters = list(Cluster.objects.values_list("pk", flat=True))
        usual, *others = (Q(cluster__in=clusters, **{name: number}) for name in self.numbers)
        # MariaDB answers an OR of two such conditions by reading the whole table, so each is asked alone.
        ids = self.model._default_manager.values_list("pk", flat=True)
        more = [pk for other in others for pk in ids.filter(other).exclude(usual)]
        return Q(pk__in=[*ids.filter(usual), *more]) if more else usual

    def matching(self, term: str) -> Q:
        if self.full_id and (match := re.fullmatch(self.full_id, term)):
            parts = {name: value for name, value in match.groupdict().items() if value}
            found = self.numbered(int(parts.pop("number")))
            if "from_host" in parts:
                host = values.short_name(parts.pop("from_host"))
                found &= Q(from_host__iexact=host) | Q(from_host__istartswith=f"{host}.")
            return found & Q(**parts)
        return Q(**dict.fromkeys(self.names, term), **{f"{self.title}__icontains": term}, _connector=Q.OR)


def mirror_lists() -> list[MirrorList]:
    return [
        each for scheduler in SCHEDULERS for each in import_module(f"scheduler.web.{scheduler.name}").MIRRORS
    ]


def naming_host(rows: QuerySet[M], *, field: str, host: str) -> QuerySet[M]:
    """Select rows by a host in a folded list, which SQL can't look into."""
    lists = rows.filter(**{f"{field}__gt": ""}).order_by().values_list(field, flat=True).distinct()
    return rows.filter(**{f"{field}__in": [text for text in lists if host in expand_or_keep(text)]})
