"""Owners as plain values, which are much quicker to make than model instances."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import QuerySet

from accounting.usage.models import Owner

# What reports show for a name that is empty.
NO_NAME = "(none)"


class OwnerRow(NamedTuple):
    """The fields of an `Owner`."""

    id: int
    cluster_id: int
    user: str = ""
    unix_group: str = ""
    account: str = ""
    project: str = ""
    department: str = ""
    queue: str = ""
    qos: str = ""
    gpu_type: str = ""
    default_group: str = ""


AnyOwner = Owner | OwnerRow


class Scope(NamedTuple):
    """The fields of an owner that decide its formula for service units."""

    cluster_id: int
    queue: str
    qos: str
    gpu_type: str


def owner_rows(owners: QuerySet[Owner]) -> list[OwnerRow]:
    return list(map(OwnerRow._make, owners.values_list(*OwnerRow._fields)))


def stored_names(shown: Iterable[str]) -> set[str]:
    """Return the values in the database that reports show under these names."""
    names = set(shown)
    return names | {""} if NO_NAME in names else names
