"""Whom a rule for every group is for: all groups, or those whose names fit its patterns."""

import fnmatch
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from django.core.exceptions import ValidationError

from scheduler.models.fields import NameField

# A comma between brackets is one of the characters that they allow.
_PATTERN = re.compile(r"(?:\[[^\]\n]+\]|[^,;\r\n])+")
# What a shell or a regular expression would read in another way, and the quotes that a shell would take off.
_FOREIGN = re.compile(r"""[{}|\\"“”]|^['\u2018^!]|['’]$|\[[\^:]""")
PATTERN_FIELDS = ("matching", "excepting")


def patterns(text: str) -> list[str]:
    return sorted({each.strip() for each in _PATTERN.findall(text)} - {""})


def spelt_patterns(text: str) -> str:
    """Spell a list of patterns in the one way in which it is stored, or raise ValueError."""
    for each in (found := patterns(text)):
        if _FOREIGN.search(each) or not each.isprintable() or "[" in re.sub(r"\[[^\]]+\]", "", each):
            raise ValueError(
                f"{each!r} is not a pattern. Use *, ?, [abc] and [!abc], with commas between patterns."
            )
    if text and not found:
        raise ValueError(f"{text!r} holds no pattern.")
    return ", ".join(found)


@lru_cache(1024)
def fitting(text: str) -> Callable[[str], object]:
    """Return the test of whether a whole name fits any of the patterns, in its own letter case."""
    return re.compile("|".join(map(fnmatch.translate, patterns(text))) or "(?!)").match


class ListField(NameField):
    """Some items as one text, in the one spelling that `spell` gives them."""

    def __init__(self, *args: Any, spell: Callable[[str], str], **kwargs: Any) -> None:
        self._spell = spell
        super().__init__(*args, **{"max_length": 1000, "blank": True, "default": ""} | kwargs)

    def clean(self, value: Any, model_instance: Any) -> Any:
        try:
            return self._spell(super().clean(value, model_instance))
        except ValueError as error:
            raise ValidationError(str(error)) from error

    def deconstruct(self) -> Any:
        # To the database it is a plain name.
        name, _, args, kwargs = super().deconstruct()
        return name, f"{NameField.__module__}.{NameField.__name__}", args, kwargs

    def clone(self) -> Any:
        _, _, args, kwargs = self.deconstruct()
        return NameField(*args, **kwargs)


def matching_field() -> ListField:
    return ListField(spell=spelt_patterns, help_text="For every group: only names such as lab-*, phys?.")


def excepting_field() -> ListField:
    return ListField("except", spell=spelt_patterns, help_text="For every group: no names such as *-paid.")


class ForGroups:
    """Whom an allocation is for, for the models and for their frozen values alike."""

    group: Any
    every_group: Any
    matching: Any
    excepting: Any

    def is_for(self, group: str) -> bool:
        if not (self.every_group and group):
            return bool(group) and group == self.group
        return bool(not self.matching or fitting(self.matching)(group)) and not fitting(self.excepting)(group)

    @property
    def whom(self) -> str:
        """Name the group or the groups. It is empty for a cost centre's allocation."""
        if not self.every_group:
            return str(self.group)
        matching = f" matching {self.matching}" if self.matching else ""
        return f"every group{matching}" + (f" except {self.excepting}" if self.excepting else "")

    def misplaced_patterns(self) -> dict[str, str]:
        given = [name for name in PATTERN_FIELDS if getattr(self, name) and not self.every_group]
        return dict.fromkeys(given, "Only an allocation for every group has patterns.")
