"""Dates, numbers and names as people spell them. Each function raises ValueError with the reason."""

import re
from datetime import date
from decimal import Decimal

from accounting.common.periods import parse_date
from scheduler.reading.days import read_day

_MIDNIGHT = re.compile(r"[T, ]+(?:0?0:00(?::00(?:\.0+)?)?Z?|12:00(?::00)? ?AM)$", re.IGNORECASE)
_SCIENTIFIC = re.compile(r"[+-]?[0-9](?:[.,][0-9]{1,20})?[Ee]\+?[01]?[0-9]")


def day(text: str) -> date:
    try:
        found = read_day(_MIDNIGHT.sub("", text))
    except ValueError as error:
        raise ValueError(f"{text!r} {error}.") from None
    return parse_date(found.isoformat())


def percent(text: str) -> Decimal:
    # No share reaches a thousand, so a comma is always a decimal mark.
    match = re.fullmatch(r"\+?([0-9]{1,9}(?:[.,][0-9]*)?|[.,][0-9]+|[0-9][.,][0-9]+E[+-]0[0-9])\s*%?", text)
    if not match or (share := Decimal(match[1].replace(",", "."))) > 100:
        raise ValueError(f"{text!r} is not a percentage from 0 to 100.")
    return round(share, 4)


def number(text: str) -> Decimal:
    """Read a number with either decimal mark, and with or without thousands grouped."""
    if _SCIENTIFIC.fullmatch(text):
        return _scientific(text)
    digits = re.sub(r"(?<=\d)[ '’\u202f](?=\d{3}\b)", "", text.removeprefix("+"))
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits, re.ASCII):
        whole, part = digits[:-4], digits[-3:]
        raise ValueError(f"{text!r} is ambiguous. Write {whole}{part} or {whole}.{part}0.")
    grouped = re.fullmatch(r"[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", digits, re.ASCII)
    digits = (digits.replace(grouped[1], "") if grouped else digits).replace(",", ".")
    if not re.fullmatch(r"-?(\d{1,20}(\.\d*)?|\.\d+)", digits, re.ASCII):
        raise ValueError(f"{text!r} is not a number such as 1000 or 12.50.")
    return Decimal(digits).normalize() + 0


def rounding(text: str) -> str:
    """Return a warning if a spreadsheet may have rounded a cell that was read all the same."""
    if not (_SCIENTIFIC.fullmatch(text) and _lacks_digits(shown := Decimal(text.replace(",", ".")))):
        return ""
    return f"{text} is read as exactly {shown:f}. If a spreadsheet has rounded it, write it in full."


def _scientific(text: str) -> Decimal:
    """Read a round number only: CSV holds a cell as it was shown, so 1234567 comes as 1.23E+06."""
    shown = Decimal(text.replace(",", "."))
    if _lacks_digits(shown) and len(shown.normalize().as_tuple().digits) > 2:
        raise ValueError(
            f"{text!r} may have lost digits in a spreadsheet. Format the column as plain numbers, or write "
            f"{shown:f} if that is exact."
        )
    return shown.normalize() + 0


def _lacks_digits(shown: Decimal) -> bool:
    return int(shown.as_tuple().exponent) > 0


def yes_or_no(text: str) -> bool:
    if (word := text.lower()) not in ("yes", "y", "true", "1", "x", "no", "n", "false", "0"):
        raise ValueError(f"{text!r} is neither yes nor no.")
    return word in ("yes", "y", "true", "1", "x")


def name(text: str) -> str:
    if re.fullmatch(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!)|\d[.,]\d+E\+\d\d", text):
        raise ValueError(f"{text!r} is what a spreadsheet leaves of a value that it has lost.")
    if re.search(r"[\x00-\x1f\x7f-\x9f]", text):
        raise ValueError("It holds a line break or control character. Is a quotation mark left open?")
    return text
