"""What sheets and policy files call a rule's fields, and how they read a value that is given as text."""

from typing import Any

from django.db import models

from accounting.common.sheets import tables, values

# By field, the names that differ from it. They are those of the commands' options.
_NAMES = {
    "first_date": "from",
    "last_date": "to",
    "entry_date": "date",
    "rate_class": "class",
    "excepting": "except",
}
# By name, the other ways to spell it.
SPELLINGS = {
    "group": "groupname",
    "cost_centre": "costcentrecode",
    "amount": "allocated allocation",
    "from": tables.FROM,
    "to": tables.TO,
    "every": "renews renewsevery",
    "queue": "partition",
    "reason": "description",
    "email": tables.EMAIL,
    "reference": "ref",
    "date": "day entrydate servicedate",
    "quantity": "qty",
    "price": "unitprice priceperunit",
    "class": "rateclass",
    "size": "amount",
    "except": "excepting",
    "factors": "factor",
}
# The other ways to spell a choice.
_WORDS = {
    "units": "su",
    "service units": "su",
    "sus": "su",
    "tb-hours": "storage-hours",
    "monthly": "month",
    "quarterly": "quarter",
    "half-yearly": "half-year",
    "yearly": "year",
}


def name_of(field: str) -> str:
    return _NAMES.get(field, field)


def named_fields(model: type[models.Model]) -> dict[str, Any]:
    """Return the fields that staff set, by their names in files."""
    fields = (each for each in model._meta.fields if each.editable and not isinstance(each, models.AutoField))
    return {name_of(each.name): each for each in fields}


def is_required(field: Any) -> bool:
    return not (field.blank or field.has_default())


def from_text(field: Any, text: str) -> object:
    """Read a date, number, truth value, choice or name as people spell it, or raise ValueError."""
    if isinstance(field, models.DateField):
        return values.day(text)
    if isinstance(field, models.DecimalField):
        return values.number(text)
    if isinstance(field, models.BooleanField):
        return values.yes_or_no(text)
    if field.choices:
        return _WORDS.get(text.lower(), text.lower())
    return values.name(text)
