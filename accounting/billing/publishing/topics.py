"""What the parts of a price list have in common."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any

from accounting.billing import money
from accounting.billing.models.tiers import factors_in_force
from accounting.billing.rules.snapshots import Rules
from accounting.common.tables import Column, Table, plain


@dataclass(frozen=True)
class Section:
    title: str
    sentences: Sequence[str]
    tables: Sequence[Table] = ()


class Topic(ABC):
    """One part of the list, as it holds for one class on one day. The empty class has the general prices."""

    title: str

    def __init__(self, rules: Rules, day: date, rate_class: str) -> None:
        self.rules, self.day, self.rate_class = rules, day, rate_class

    @abstractmethod
    def subjects(self) -> Mapping[Hashable, str]:
        """Return the name of each thing that has terms of its own that day, by a key that outlasts them."""

    @abstractmethod
    def terms(self, key: Any) -> str:
        """Say what holds for a subject, also for one that only another day lists."""

    @abstractmethod
    def sentences(self) -> list[str]: ...

    def tables(self) -> list[Table]:
        return []

    @cached_property
    def factor(self) -> Decimal:
        """Return what the class's surcharge multiplies the general prices by."""
        return factors_in_force(self.rules.surcharges, self.day).get(self.rate_class, Decimal(1))

    def places(self, amount: Decimal) -> int:
        return max(money.places(self.rules.currency), len(plain(amount).partition(".")[2]))

    def in_money(self, amount: Decimal) -> str:
        return f"{amount:,.{self.places(amount)}f} {self.rules.currency}"

    def where(self, scope: Any) -> str:
        """Name the cluster, queue and QOS of a rule, such as ` on orion in queue long`."""
        cluster = next((each.name for each in self.rules.clusters if each.pk == scope.cluster_id), "")
        parts = {"on": cluster, "in queue": scope.queue, "with QOS": scope.qos}
        return "".join(f" {label} {value}" for label, value in parts.items() if value)


def table(title: str, rows: Sequence[Mapping[str, Any]], *figures: Column, **headings: str) -> list[Table]:
    """Return a table without the columns of text that are empty, or none if it has no rows."""
    texts = [Column(key, heading) for key, heading in headings.items() if any(row[key] for row in rows)]
    return [Table(title, [*texts, *figures], rows)] if rows else []


def precedence(things: str, ranks: Iterable[tuple[int, ...]], *, order: str) -> list[str]:
    """Say which row holds, as far as a reader of rows with these values of `specificity` needs it."""
    counts = [rank[0] for rank in set(ranks)]
    found = [f"Where several {things} fit a job, the most specific holds."] * (len(counts) > 1)
    ties = len(counts) > len(set(counts))
    return found + [f"Of two that name equally much, the one wins that names the earlier of: {order}."] * ties
