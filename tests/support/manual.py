"""The pages of the manual, and the examples that they show.

An example is a block of `sh` or `python`. A `text` block directly below it is its output.
"""

import re
import shlex
from itertools import groupby
from typing import NamedTuple

from tests.support.processes import ROOT

PAGES = sorted(str(path.relative_to(ROOT)) for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```\n", re.MULTILINE | re.DOTALL)
_HERE_DOCUMENT = re.compile(r"^cat > (\S+) <<END\n(.*?)^END\n", re.MULTILINE | re.DOTALL)
_SEPARATORS = "();|&\n"


class Example(NamedTuple):
    language: str
    code: str
    output: str | None

    @property
    def commands(self):
        """The words of each command. A pipeline or a list counts as several."""
        code = re.sub(r"(^|[ \t])#.*", "", _HERE_DOCUMENT.sub("", self.code), flags=re.MULTILINE)
        words = shlex.shlex(code.replace("\\\n", ""), posix=True, punctuation_chars=_SEPARATORS)
        words.whitespace, words.whitespace_split, words.commenters = " \t", True, ""
        parts = groupby(words, lambda word: bool(word) and not word.strip(_SEPARATORS))
        return [list(part) for is_separator, part in parts if not is_separator]

    @property
    def arguments(self):
        """The arguments of each `hpcreport` command."""
        if self.language != "sh":
            return []
        own = (words[1:] for words in self.commands if words[0] == "hpcreport")
        return [words[:-2] if words[-2:-1] == [">"] else words for words in own]


def text_of(page):
    return (ROOT / page).read_text()


def prose_of(page):
    return FENCE.sub("", text_of(page))


def examples_of(page):
    text, found = text_of(page), []
    for block in FENCE.finditer(text):
        if block[2] in ("sh", "python"):
            below = FENCE.match(text, block.end() + 1)
            found.append(Example(block[2], block[3], below[3] if below and below[2] == "text" else None))
    return found


def files_of(page):
    """The files that a page spells out: in a here-document, or as CSV or TOML below their name."""
    named = re.findall(r"`([\w.]+)`:\n\n```(?:csv|toml)\n(.*?)```", text_of(page), re.DOTALL)
    return dict([*named, *_HERE_DOCUMENT.findall(text_of(page))])


def examples(page):
    """For each example of a page under `docs/`, the arguments of its `hpcreport` commands."""
    return [example.arguments for example in examples_of(f"docs/{page}")]


def assert_shown(shown, printed):
    """Compare output, but for spaces at the ends of lines. In the manual, `…` stands for what is left out."""
    shown, printed = (
        "".join(f"{line.rstrip()}\n" for line in text.splitlines()) for text in (shown, printed)
    )
    pattern = "".join(
        r"(?:.*\n)+?" if line == "…\n" else ".+".join(map(re.escape, line.split("…")))
        for line in shown.splitlines(keepends=True)
    )
    assert re.fullmatch(pattern, printed), f"The manual shows:\n{shown}\nThe real output is:\n{printed}"
