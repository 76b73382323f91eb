"""Damages a valid file in ways that a seed decides."""

import json
import random
import re

WORDS = [
    *(
        "",
        "0",
        "-1",
        "-0",
        "+1",
        "1.5",
        "1e400",
        "nan",
        "inf",
        "1_0",
        "0x10",
        "٣",
        "²",
        "\uff11\uff12",
        "\0",
        "é" * 300,
    ),
    *map(str, (2**31, 2**32 - 2, 2**53, 2**63 - 1, 2**63, -(2**63), 2**64, 10**12, 10**40)),
    *("9" * 5000, "9999", "0000", "99", "Unknown", "None", "(null)", "N/A", "[", "n[9-1]", '"', "%", " "),
]
VALUES = [
    *(None, True, 0, -1, 1.5, 1e300, float("nan"), float("inf"), 2**63 - 1, 2**63, -(2**63), 10**400),
    *("", "x", "7", "²", "\0", "\ud800", "x" * 300, [], [None], [1], ["x"], [[]], [{}], {}, {"x": 1}),
    *({"set": True, "number": number} for number in ("x", 2**64, None, [])),
]


def mutated(text, seed):
    chance = random.Random(seed)
    if text.startswith("{") and chance.random() < 0.7:
        return _wrong_types(text, chance).encode()
    for _ in range(chance.choice([1, 1, 2, 4, 8])):
        text = chance.choice([_number, _number, _field, _field, _lines, _column])(text, chance)
    data = bytearray(text.encode())
    if data and chance.random() < 0.2:
        for _ in range(3):
            data[chance.randrange(len(data))] = chance.randrange(256)
    return bytes(data[: chance.randint(0, len(data))] if chance.random() < 0.1 else data)


def _replace(pattern, text, chance):
    """Replace one match, or all that are spelt like it, so that a whole column can go wrong."""
    found = list(re.finditer(pattern, text))
    if not found:
        return text
    match, word = chance.choice(found), chance.choice(WORDS)
    if chance.random() < 0.3 and len(word) < 100:
        return re.sub(pattern, lambda other: word if other[0] == match[0] else other[0], text)
    return text[: match.start()] + word + text[match.end() :]


def _number(text, chance):
    return _replace(r"[0-9]+", text, chance)


def _field(text, chance):
    return _replace(chance.choice([r"[^|\n]+", r"[^\s|:=<>,'\"]+"]), text, chance)


def _lines(text, chance):
    lines = text.split("\n")
    one, other = chance.randrange(len(lines)), chance.randrange(len(lines))
    swapped = list(lines)
    swapped[one], swapped[other] = lines[other], lines[one]
    dropped, repeated = lines[:one] + lines[one + 1 :], lines[:one] + lines[other:]
    return "\n".join(chance.choice([swapped, dropped, repeated, [*lines[:one], ""]]))


def _column(text, chance):
    delimiter = max("|: ", key=text.count)
    rows = [line.split(delimiter) for line in text.split("\n")]
    at, times = chance.randrange(max(map(len, rows))), chance.choice([0, 0, 2])
    return "\n".join(delimiter.join(row[:at] + row[at : at + 1] * times + row[at + 1 :]) for row in rows)


def _wrong_types(text, chance):
    documents = [json.loads(part) for part in ([text] if text.startswith("{\n") else text.splitlines())]
    places = [place for document in documents for place in _places(document)]
    for holder, key in chance.sample(places, 1 + len(places) // chance.choice([10, 30, 100])):
        holder[key] = chance.choice(VALUES)
    indent = 1 if text.startswith("{\n") else None
    return "".join(json.dumps(document, indent=indent) + "\n" for document in documents)


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
