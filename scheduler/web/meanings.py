"""What the numbers and codes in a scheduler's record mean. The admin and the API's schema say so."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_SIZES = ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB")
# Those that have one number on every Unix.
_SIGNALS = {1: "HUP", 2: "INT", 3: "QUIT", 4: "ILL", 6: "ABRT", 8: "FPE", 9: "KILL", 11: "SEGV", 13: "PIPE"}
_SIGNALS |= {14: "ALRM", 15: "TERM"}


@dataclass(frozen=True)
class Meaning:
    description: str  # of the field
    show: Callable[[Any], str]  # one value, which stays readable as the scheduler wrote it


def each(meaning: Meaning, fields: str) -> dict[str, Meaning]:
    return dict.fromkeys(fields.split(), meaning)


def unit(name: str, easier: Callable[[int], str] = lambda _: "") -> Meaning:
    singular = re.sub("(?<=ch)es$|s$", "", name)

    def show(value: Any) -> str:
        number = f"{value:,.3f}".rstrip("0").rstrip(".") if isinstance(value, float) else f"{value:,}"
        return _beside(f"{number} {singular if value == 1 else name}", easier(value))

    return Meaning(f"In {name}.", show)


def code(description: str, words: Callable[[Any], str | None]) -> Meaning:
    return Meaning(description, lambda value: _beside(value, words(value) or "a code that is not known here"))


def bits(description: str, words: Mapping[int, str]) -> Meaning:
    """Describe a field of flags. `words` is keyed by the number of a bit, from 0."""

    def named(value: int) -> str:
        found = [word for bit, word in words.items() if value >> bit & 1]
        if others := value & ~sum(1 << bit for bit in words):
            found.append(f"other bits {others:#x}")
        return ", ".join(found) or "none"

    return code(description, named)


def guesses(times: Sequence[str]) -> Meaning:
    words = {bit: name.replace("_", " ") for bit, name in enumerate(times)}
    return bits("A bit for each time that was guessed, as the clocks repeated its hour.", words)


def signal(number: int) -> str:
    return f"killed by signal {number}" + (f", SIG{_SIGNALS[number]}" if number in _SIGNALS else "")


def exit_code(number: int) -> str:
    """Explain an exit code as a shell gives it."""
    if 128 < number <= 192:
        return f"exit code {number}, as when {signal(number - 128)}"
    return f"exit code {number}" if number else "success"


def _beside(value: object, words: str) -> str:
    return f"{value} ({words})" if words else str(value)


def _clock(seconds: float) -> str:
    if not 60 <= seconds < 2**63:
        return ""
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def _size(power: int) -> Meaning:
    def larger(value: int) -> str:
        steps = min((max(value, 1).bit_length() - 1) // 10, len(_SIZES) - 1 - power)
        return f"{value / 1024**steps:,.1f}".removesuffix(".0") + f" {_SIZES[power + steps]}" if steps else ""

    return unit(_SIZES[power], larger)


SECONDS, MINUTES = unit("seconds", _clock), unit("minutes", lambda minutes: _clock(60 * minutes))
BYTES, KIB, MIB = map(_size, range(3))
