"""Warnings and doubts about the patterns of groups and the factors that allocations have."""

from collections.abc import Iterator

from accounting.billing.models import Allocation, GroupRename, StorageAllocation
from accounting.billing.models.allocations import read_factors
from accounting.billing.models.holders import PATTERN_FIELDS, fitting, patterns
from accounting.billing.rules.doubts import Doubt
from accounting.common.tables import some
from accounting.usage.groups.known_names import KnownNames, misspelt
from accounting.usage.groups.renames import Renames

_Given = Allocation | StorageAllocation


def check_patterns(row: _Given, known: KnownNames) -> Iterator[str]:
    """Warn of each pattern that fits no group, once there are groups."""
    own = [each for name in PATTERN_FIELDS for each in patterns(getattr(row, name))]
    if not (own and (groups := sorted(known.groups()))):
        return
    idle = [each for each in own if not any(map(fitting(each), groups))]
    for pattern in idle:
        text = f"The pattern {pattern!r} matches no group so far."
        if near := [each for each in groups if fitting(pattern.lower())(each.lower())]:
            text += f" Letter case counts, so it misses {some(near)}."
        elif old := next(filter(fitting(pattern), renamed := Renames().followed), None):
            text += f" Patterns go by today’s names, and {old!r} has been renamed to {renamed[old]!r}."
        elif " " in pattern:
            text += " Put a comma between two patterns."
        yield text
    if not idle and not any(map(row.is_for, groups)):
        yield "Every group that matches is also excepted, so none gets this so far."


def check_factors(row: Allocation, known: KnownNames) -> Iterator[str]:
    for name in read_factors(row.factors):
        yield from known.check(filesystem=name)


def misspelt_factor(row: Allocation) -> Iterator[Doubt]:
    """Doubt a factor for a name that has no pictures, and is near that of a file system without a factor."""
    factors = read_factors(row.factors)
    names = KnownNames().of("filesystem") if factors else set()
    for name in sorted(factors.keys() - names):
        if meant := misspelt(name, names - factors.keys()):
            yield Doubt(
                f"The file system {name!r} has no pictures. If it stands for {meant!r}, that would count 1.",
                ["misspelt", "factor", name, meant],
            )


def given_twice(row: _Given) -> Iterator[Doubt]:
    """Doubt an allocation that repeats another but for its patterns, if some group would get both."""
    if not row.every_group:
        return
    alike = type(row).objects.filter(**{name: getattr(row, name) for name in row.ALIKE if name != "matching"})
    for other in alike.exclude(pk=row.pk).exclude(matching=row.matching):
        groups = KnownNames().groups() | {*patterns(row.matching), *patterns(other.matching)}
        if both := sorted(each for each in groups if row.is_for(each) and other.is_for(each)):
            yield Doubt(
                f"{str(row._meta.verbose_name).capitalize()} {other.pk} is there already: {other.described}. "
                f"This one would give as much again to {some(both)}. To change who gets it, change that one.",
                ["both", row._meta.label, other.pk, row.matching],
            )


def rename_across_patterns(rename: GroupRename) -> Iterator[Doubt]:
    """Doubt a rename by which a group would gain or lose an allocation, since it holds for the past too."""
    old, new = rename.old_name, rename.new_name
    for model in (Allocation, StorageAllocation):
        for row in model.objects.filter(every_group=True):
            if (had := row.is_for(old)) != row.is_for(new):
                yield Doubt(
                    f"Patterns go by today’s names, so as {new!r} the group would {'lose' if had else 'get'} "
                    f"{model._meta.verbose_name} {row.pk} ({row.described}), also for the past. If that is "
                    "not meant, change its patterns first, so that they treat both names alike.",
                    ["patterns", model._meta.label, row.pk, old, new],
                )
