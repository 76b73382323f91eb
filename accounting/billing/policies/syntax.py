"""Turns a policy file's bytes into TOML's tables, and knows the line of each entry and key."""

import re
import tomllib
from collections import defaultdict
from decimal import Decimal
from typing import Any

from accounting.billing.policies.values import MOST_LEVELS
from accounting.common.sheets.cells import Unreadable
from scheduler.limits import Refused
from scheduler.reading.decoding import Decoder

MOST_BYTES = 2**20
# tomllib's time grows with the square of the parts of a dotted key.
_DOTTED = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){30}""")
_HEADING = re.compile(r"""\s*+\[\[?\s*+["']?([\w -]++)["']?\s*+\]\]?\s*+(?:#.*)?""")
_KEY = re.compile(r"""\s*+["']?([\w -]++)["']?\s*+[=.]""")
# What a line that TOML refuses may look like, and what then to do. The first that fits is given.
_SLIPS = {
    r"[“”„\u2018’«»]": 'Use straight quotes ("), which a word processor turns into curly ones.',
    r"[\xa0\u2000-\u200b\u202f\ufeff]": "It holds an invisible character or a special space. Type it again.",
    r"^(<<<<<<<|=======|>>>>>>>)": "Resolve git's conflict first.",
    r"^\s*(//|;)": "A comment begins with #.",
    r"^[^=]*$": "A line is `key = value`, a heading such as [[rates]], or a comment after #.",
    r"=\s*$": "Give a value, or leave the key out.",
    r"=\s*(\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}|\d{4}-\d\d)\b": "Write a date as 2026-07-01.",
    r"=\s*([$€£¥]|[\d.,]+\s*[$€£¥])": "Leave out the sign of the currency.",
    r"=\s*[\d.]+\s*%": 'Put a share in quotes, as in "50%". A factor is a plain number, such as 1.5.',
    r"=\s*[\d.]+[, ']\d": "Write a number with a decimal point and no groups, as in 0.014 or 6500.",
    r"=\s*\.\d": "Write a 0 before the point.",
    r"(?i)=\s*(true|false|yes|no)\s*$": "Write true or false, in lower case.",
    r'=\s*".*\\': "In quotes, write a backslash as \\\\.",
    r"""=\s*([^\s"'\[{\d]|0\d|[\d.]+\s*[A-Za-z-])""": 'Put text, codes and sizes in quotes, as in "20 TB".',
}


class Document:
    """A file's tables and keys, or `Unreadable`."""

    def __init__(self, content: bytes) -> None:
        text = _text_of(content)
        self.data = _parsed(text)
        # By table, the lines of each entry's keys. The heading's is under "".
        self._lines: dict[str, list[dict[str, int]]] = defaultdict(list, {"": [keys := {}]})
        for number, line in enumerate(text.split("\n"), 1):
            if heading := _HEADING.fullmatch(line):
                self._lines[heading[1].strip()].append(keys := {"": number})
            elif key := _KEY.match(line):
                keys.setdefault(key[1].strip(), number)

    def lines(self, table: str, index: int = 0) -> dict[str, int]:
        """Return the line of each key of an entry. The table "" has the keys at the top."""
        own = self._lines[table]
        return own[index] if index < len(own) else {"": self._lines[""][0].get(table, 1)}


def _text_of(content: bytes) -> str:
    if len(content) > MOST_BYTES:
        raise Unreadable(f"The file is larger than the limit of {MOST_BYTES >> 20} MiB.")
    try:
        text = Decoder(content).decode(content, final=True)
    except Refused as error:
        raise Unreadable(str(error)) from error
    if "\0" in text or text.startswith("{\\rtf"):
        raise Unreadable("This is not plain text in a known encoding. Save it as plain text, in UTF-8.")
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def _parsed(text: str) -> dict[str, Any]:
    too_deep = f"This is nested deeper than the limit of {MOST_LEVELS} levels."
    if dotted := _DOTTED.search(text):
        raise Unreadable(too_deep, text.count("\n", 0, dotted.start()) + 1)
    try:
        return tomllib.loads(text, parse_float=Decimal)
    except tomllib.TOMLDecodeError as error:
        raise _slip(str(error), text.split("\n")) from error
    except RecursionError as error:
        raise Unreadable(too_deep) from error
    except (ValueError, ArithmeticError) as error:
        raise Unreadable("A number in it has too many digits.") from error


def _slip(message: str, lines: list[str]) -> Unreadable:
    """Show the line that TOML refuses, and say what its author probably meant."""
    reason, _, place = message.rpartition(" (at ")
    number = int(found[1]) if (found := re.match(r"line (\d+)", place)) else len(lines)
    line = lines[number - 1][:100]
    if not line.strip():
        return Unreadable(f"This is not TOML: {reason[:100]}. Is a quote or a bracket left open?", number)
    if reason.startswith("Cannot") and _HEADING.fullmatch(line):
        advice = "Head each entry in double brackets, as in [[rates]]. Only [issuer] has single ones, once."
    elif reason.startswith("Cannot"):
        advice = "The entry has this key already. Is the heading of the next entry missing?"
    else:
        code = line.partition(" #")[0]
        advice = next((text for slip, text in _SLIPS.items() if re.search(slip, code)), f"{reason[:100]}.")
    headings = (found[0] for each in reversed(lines[: number - 1]) if (found := _HEADING.fullmatch(each)))
    under = f"Under {heading.partition('#')[0].strip()}, " if (heading := next(headings, "")) else ""
    return Unreadable(f"{under}`{line.strip()}` is not TOML. {advice}", number)
