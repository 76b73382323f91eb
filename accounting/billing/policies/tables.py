"""The tables and keys of a policy file, which follow from the declared kinds of rule and their models."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from django.db import models

from accounting.access.visibility import AnyUser, Visibility
from accounting.billing.changes.rule_fields import named_fields
from accounting.billing.currency import site_currency
from accounting.billing.models import CostCentre
from accounting.billing.policies import values
from accounting.billing.rules.kinds import KINDS, Kind, Section
from accounting.common.periods import first_fiscal_month

# The keys that would give a rule to one group or payer.
HOLDERS = ("group", "cost_centre")
EVERY_GROUP = "every_group"
# The key that numbers the second and later rules of one identity, where a site has such.
NTH = "nth"
# The site's settings that a file may state, each with the way to read it.
SETTINGS = {"currency": site_currency, "fiscal_year_first_month": first_fiscal_month}


@dataclass(frozen=True)
class Table:
    """The rules of one kind that belong in the file."""

    kind: Kind

    @property
    def name(self) -> str:
        return self.kind.route.replace("-", "_")

    @property
    def heading(self) -> str:
        return f"[{self.name}]" if self.is_single else f"[[{self.name}]]"

    @property
    def is_single(self) -> bool:
        """Tell whether a site has one such row, which it can't delete."""
        return "delete" not in self.kind.actions

    @cached_property
    def fields(self) -> dict[str, Any]:
        return {key: each for key, each in named_fields(self.kind.model).items() if key not in HOLDERS}

    @property
    def adds_up(self) -> bool:
        """Tell whether these are allowances. They add to each other, where prices replace each other."""
        return EVERY_GROUP in self.fields

    @cached_property
    def identity(self) -> list[str]:
        """Return the keys in which an entry agrees with the stored rule that it corrects.

        A kind that declares none is told by all but its figures and its last day.
        """
        if self.kind.identity or self.is_single:
            return [key for key, each in self.fields.items() if each.attname in self.kind.identity]
        figures = models.DecimalField | models.IntegerField | models.JSONField
        return [key for key, each in self.fields.items() if key != "to" and not isinstance(each, figures)]

    def new(self) -> Any:
        return self.kind.model(**({EVERY_GROUP: True} if self.adds_up else {}))

    def stored(self) -> list[Any]:
        """Return the rules that no one group or payer holds, in the order in which they were added."""
        related = [each.name for each in self.fields.values() if each.is_relation]
        rows = self.kind.model._default_manager.select_related(*related).order_by("pk")
        return list(rows.filter(**{EVERY_GROUP: True}) if self.adds_up else rows)

    def written(self, row: Any) -> dict[str, Any]:
        """Return a rule's keys with their values as the file has them, defaults too."""
        return {key: values.written(each, getattr(row, each.name)) for key, each in self.fields.items()}

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return {key: values.written(each, each.get_default()) for key, each in self.fields.items()}

    def entry(self, row: Any) -> dict[str, Any]:
        """Return a rule without its defaults. Its days come first, and then what it is for."""
        written = self.written(row)
        keys = dict.fromkeys(["from", "to", *self.identity, *written])
        # What a price is for is spelt out, even where it is the default.
        shown = ("resource", "per", "unit")
        return {
            key: written[key]
            for key in keys
            if key in written and (written[key] != self.defaults[key] or (key in shown and written[key]))
        }

    def identity_of(self, row: Any) -> tuple[str, ...]:
        written = self.written(row)
        return tuple(
            "" if written[key] in (None, "") else values.spelt(written[key]) for key in self.identity
        )


def _is_listed(kind: Kind) -> bool:
    """Tell whether a kind has rules that are for everybody: prices, or allowances for every group."""
    keys = named_fields(kind.model).keys()
    is_held = kind.model is CostCentre or not keys.isdisjoint(HOLDERS)
    return EVERY_GROUP in keys or (kind.section == Section.PRICES and not is_held)


@cache
def tables() -> dict[str, Table]:
    """Return the file's tables by name, in its order: the issuer, and then as the kinds are declared."""
    found = (Table(kind) for kind in KINDS if _is_listed(kind))
    return {table.name: table for table in sorted(found, key=lambda table: not table.is_single)}


def may_export(user: AnyUser) -> bool:
    """Tell whether a user may see all of the list. Part of it would pass for the whole."""
    return all(table.kind.permits(user, "view") for table in tables().values())


def may_apply(user: AnyUser) -> bool:
    """Tell whether a user may upload a file at all. Each rule that it touches needs its own right."""
    kinds = (table.kind for table in tables().values())
    is_editor = any(kind.permits(user, action) for kind in kinds for action in kind.actions)
    return is_editor and not Visibility.of(user).is_limited
