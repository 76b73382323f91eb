"""A field's value as a policy file has it: written, read and described, by the type of the field."""

import re
from collections.abc import Mapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import tomlkit
from django.db import models
from tomlkit.items import Item

from accounting.billing.changes.rule_fields import from_text
from accounting.billing.models.holders import ListField
from accounting.billing.models.storage import STORAGE
from accounting.common.periods import parse_date
from accounting.common.sheets import values as texts
from accounting.common.tables import plain
from accounting.storage import sizes
from accounting.storage.fields import SizeField, entered
from accounting.usage.groups.known_names import nearest
from scheduler.models.fields import NameField

MOST_LEVELS = 5
_MOST_DIGITS = 28
_PLAIN_NUMBER = re.compile(r"(0|[1-9][0-9]{0,15})(\.[0-9]{0,9}[1-9])?")
# Those who write 6.500 for an amount mostly mean thousands.
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{2}0")


def is_percentage(field: Any) -> bool:
    return "%" in field.verbose_name


def written(field: Any, value: Any) -> Any:
    """Return a stored value as the file has it. A number is a Decimal or an int, and never a float."""
    if value is None:
        return None
    if field.is_relation:
        return str(value)
    if isinstance(field, SizeField):
        return sizes.spelt(value)
    if isinstance(field, models.DecimalField):
        return f"{plain(Decimal(value))}%" if is_percentage(field) else Decimal(plain(Decimal(value)))
    if isinstance(field, models.JSONField):
        if isinstance(value, dict):
            # JSON has no exact decimals, so a mapping stores its figures as text.
            return {k: Decimal(v) if _PLAIN_NUMBER.fullmatch(str(v)) else v for k, v in sorted(value.items())}
        return value
    # A browser ends the lines of an address in its own way.
    return str(value).replace("\r\n", "\n") if isinstance(value, str) else value


def item(value: Any, *, is_long: bool = False) -> Item:
    """Return a written value for tomlkit. If it `is_long`, text and lists may take several lines."""
    if isinstance(value, Decimal):
        return tomlkit.value(f"{value:f}")
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: item(each) for key, each in value.items() if each is not None})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(item, value))
        return array.multiline(is_long and any(isinstance(each, dict) for each in value))
    if is_long and isinstance(value, str) and re.fullmatch(r"[^\n]+\n.+", value, re.DOTALL):
        return tomlkit.string(value, multiline=all(map(str.isprintable, value.split("\n"))))
    return tomlkit.item("" if value is None else value)


def spelt(value: Any) -> str:
    """Spell a written value as TOML, on one line."""
    return item(value).as_string()


def read(field: Any, given: Any) -> Any:
    """Return the value to store, or raise ValueError or ValidationError. A relation gives its name."""
    if given == "" and field.blank and not isinstance(field, models.JSONField):
        return None if field.null else ""
    if isinstance(field, models.JSONField):
        return _json(field, given)
    if isinstance(field, SizeField):
        return entered(_text(given, 'a size in quotes, such as "20 TB"', numbers=True))
    if isinstance(field, models.DateField):
        return _day(given)
    if isinstance(field, models.DecimalField | models.IntegerField):
        return _figure(field, given)
    if isinstance(field, models.BooleanField):
        return given if isinstance(given, bool) else from_text(field, _text(given, "true or false"))
    if isinstance(field, ListField) and isinstance(given, dict):
        given = [f"{name}={each}" for name, each in _plain_data(given, 1).items()]
    if isinstance(field, ListField) and isinstance(given, list):
        given = ", ".join(_text(each, "texts in quotes") for each in given)
    text = _text(given, "one text in quotes")
    if field.choices:
        return _choice(field, text)
    if isinstance(field, models.TextField):
        if re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", text):
            raise ValueError("It holds a control character. For a backslash, write \\\\.")
        return text
    return texts.name(text.strip() if field.is_relation or isinstance(field, NameField) else text)


def _text(given: Any, wanted: str, *, numbers: bool = False) -> str:
    if isinstance(given, str) or (numbers and type(given) in (int, Decimal)):
        return str(given)
    kinds: Mapping[type, str] = {
        bool: "true or false",
        list: "a list",
        dict: "a table",
        time: "a time of day",
    }
    found = kinds.get(type(given), "a date" if isinstance(given, date) else "a number")
    raise ValueError(f"This is {found}. Give {wanted}.")


def _day(given: Any) -> date:
    if isinstance(given, datetime) and (given.time() != time() or given.utcoffset()):
        raise ValueError(f"Rules hold for whole days, in the site's time zone. Write {given.date()}.")
    if isinstance(given, date):
        return parse_date(given.isoformat()[:10])
    return texts.day(_text(given, "a date such as 2026-07-01").strip())


def _figure(field: Any, given: Any) -> Decimal | int:
    if type(given) in (int, Decimal):
        number = _finite(given)
        if getattr(field, "decimal_places", 3) == 3 and _THOUSANDS.fullmatch(str(given)):
            raise ValueError(f"{given} is ambiguous. Write {plain(number * 1000)} or {plain(number)}.")
    else:
        text = _text(given, "a number").strip()
        if text.endswith("%"):
            if is_percentage(field):
                return texts.percent(text)
            raise ValueError(f"{text!r} is a percentage. Give a plain number, such as 1.5 for 50% more.")
        number = texts.number(text)
    if is_percentage(field) and 0 < number <= 1:
        raise ValueError(f'{given} is ambiguous. Write "{plain(number * 100)}%" or "{plain(number)}%".')
    if isinstance(field, models.DecimalField):
        return number
    if number != int(number):
        raise ValueError(f"{given} is not a whole number.")
    return int(number)


def _finite(given: int | Decimal) -> Decimal:
    too_long = f"A number has at most {_MOST_DIGITS} digits."
    if isinstance(given, int) and abs(given) >= 10**_MOST_DIGITS:
        raise ValueError(too_long)
    if not (number := Decimal(given)).is_finite():
        raise ValueError("Give a finite number. Where there is no limit, leave the key out.")
    if abs(number.adjusted()) >= _MOST_DIGITS or number.normalize() != number:
        raise ValueError(too_long)
    return Decimal(plain(number + 0))


def _choice(field: Any, text: str) -> str:
    """Read a choice in any letter case, and with any of hyphens, underscores and spaces."""
    choices = [str(value) for value, _ in field.flatchoices]
    for choice in choices:
        if folded(choice) == folded(str(from_text(field, text.strip()))):
            return choice
    if folded(text) == STORAGE:
        raise ValueError("Storage has tables of its own: [[storage_rates]] and [[storage_allocations]].")
    raise ValueError(f"{text!r} is not one of {', '.join(map(spelt, choices))}.{nearest(text, choices)}")


def folded(name: str) -> str:
    return re.sub(r"[- ]", "_", name.strip().lower())


def _json(field: Any, given: Any) -> Any:
    value = _plain_data(given, MOST_LEVELS)
    if not isinstance(default := field.get_default(), dict | list):
        return value
    if not isinstance(value, type(default)):
        raise ValueError("Give a list in [ ]." if default == [] else "Give a table, as in { name = 8 }.")
    if isinstance(value, dict):
        return {key: str(each) if type(each) is int else each for key, each in value.items()}
    return value


def _plain_data(given: Any, levels: int) -> Any:
    if isinstance(given, dict | list) and not levels:
        raise ValueError(f"This is nested deeper than the limit of {MOST_LEVELS} levels.")
    if isinstance(given, dict):
        return {key: _plain_data(each, levels - 1) for key, each in given.items()}
    if isinstance(given, list):
        return [_plain_data(each, levels - 1) for each in given]
    if type(given) in (int, Decimal):
        number = _finite(given)
        return given if isinstance(given, int) else plain(number)
    return given if isinstance(given, bool) else _text(given, "text in quotes, or a number")
