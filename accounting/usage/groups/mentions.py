"""The search for forgotten people in text by digests, as their names and addresses are no longer stored."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum, auto
from functools import lru_cache

import polars as pl

from accounting.usage.models import Pseudonym

PSEUDONYM = re.compile(r"person-[0-9a-f]{10}")
# These scripts put no spaces between words, so each character counts as one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_WORD_IN_POLARS = rf"[{_UNSPACED}]|[\p{{L}}\p{{N}}--{_UNSPACED}]+"
_MOST_WORDS = 12
_TITLES = re.compile(r"^(?:(?:dr|prof|mr|mrs|ms)\.? )+", re.IGNORECASE)
_BETWEEN_FIELDS = re.compile(r'[|:;/"=\t\n]|[\W_]{4}')
_BEFORE_A_LOGIN = re.compile(r"(?:/home[\w-]*/|/[Uu]sers/|~|(?<![\w-])user[ =]'?)$")
_GOES_ON = re.compile(r"[\w-]|\.\w")
# So short a digest fits many words, and so doesn't give a first name away.
_CUE_LENGTH = 4


class Mark(StrEnum):
    """The kinds of text that a digest in `Pseudonym.marks` can stand for."""

    CUE = auto()  # the first word of a mention
    NAME = auto()  # the folded words of a name, joined
    SOLE_NAME = auto()  # a name of one word, as it is spelt
    ADDRESS = auto()  # in lower case
    LOGIN = auto()  # in lower case
    ANYWHERE = auto()  # the login in lower case, once staff have said that it always means the person
    SHARED = auto()  # the login, if a queue or the like has that name too
    UID = auto()  # `CLUSTER:UID`


def mark(salt: str, kind: Mark, text: str) -> str:
    return Pseudonym.digest_of(salt, kind.value, text)[: _CUE_LENGTH if kind is Mark.CUE else None]


def folded_words(text: str) -> list[str]:
    """Return the words of a text, without case and accents."""
    return list(map(_folded, _WORD.findall(text)))


def marks_of(login: str, names: Iterable[str], addresses: Iterable[str]) -> Iterator[tuple[Mark, str]]:
    """Yield the texts by which `Mentions` finds a person."""
    for kind, text in ((Mark.LOGIN, login), *((Mark.ADDRESS, each) for each in addresses)):
        yield kind, text.lower()
        yield from ((Mark.CUE, word) for word in folded_words(text)[:1])
    for name in (_TITLES.sub("", each) for each in names):
        words = folded_words(name)
        if len(words) > 1:
            first, *middle, last = words
            for order in (
                words,
                [last, first, *middle],
                [*middle, last, first],
                [first, last],
                [last, first],
            ):
                yield from ((Mark.NAME, "".join(order)), (Mark.CUE, "".join(order)), (Mark.CUE, order[0]))
        # A name that is only the login is as likely to be an ordinary word as the login is.
        elif words and words != folded_words(login):
            yield from ((Mark.SOLE_NAME, name), (Mark.SOLE_NAME, name.upper()), (Mark.CUE, words[0]))


class Mentions:
    """A replacer of what can only mean a forgotten person: a name, an address, or a login after `/home/`."""

    def __init__(self, people: Sequence[Pseudonym]) -> None:
        self._salt = people[0].salt if people else ""
        self._marks = {each: person.name for person in people for each in person.marks or ()}
        self._logins = {person.digest: person.name for person in people}
        self._is_cue = lru_cache(2**16)(lambda word: bool(self.marked(Mark.CUE, _folded(word))))

    def marked(self, kind: Mark, text: str) -> str | None:
        """Return the pseudonym of the person who has this mark."""
        return self._marks.get(mark(self._salt, kind, text)) if self._marks else None

    def replacements(self, texts: pl.Series) -> dict[str, str]:
        """Map each text that changes to its new form. Only the few that have a cue are read word by word."""
        if not self._marks:
            return {}
        texts = texts.drop_nulls().unique()
        words = texts.str.extract_all(_WORD_IN_POLARS)
        cues = [word for word in words.explode().drop_nulls().unique() if self._is_cue(word)]
        likely = texts.filter(words.list.eval(pl.element().is_in(cues)).list.any()) if cues else ()
        return {text: new for text in likely if (new := self.replaced(text)) != text}

    def replaced(self, text: str) -> str:
        words, parts, done = list(_WORD.finditer(text)), [], 0
        for at, word in enumerate(words):
            if word.start() < done or not self._is_cue(word[0]) or PSEUDONYM.match(text, word.start()):
                continue
            for last in reversed(words[at : at + _MOST_WORDS]):
                if person := self._meant(text, word.start(), last.end()):
                    parts += [text[done : word.start()], person]
                    done = last.end()
                    break
        return "".join([*parts, text[done:]])

    def _meant(self, text: str, start: int, end: int) -> str | None:
        said, before = text[start:end], text[max(0, start - 30) : start]
        stands_alone = not _GOES_ON.match(text, end)
        if "@" in said and stands_alone and not re.search(r"\w[._+-]$", before):
            return self.marked(Mark.ADDRESS, said.lower())
        is_login = stands_alone and _BEFORE_A_LOGIN.search(before)
        return (
            (self._logins.get(Pseudonym.digest_of(self._salt, said)) if is_login else None)
            or self.marked(Mark.ANYWHERE, said.lower())
            or self.marked(Mark.SOLE_NAME, said)
            or (None if _BETWEEN_FIELDS.search(said) else self.marked(Mark.NAME, "".join(folded_words(said))))
        )


def _folded(word: str) -> str:
    if word.isascii():
        return word.lower()
    return "".join(each for each in unicodedata.normalize("NFKD", word.casefold()) if each.isalnum())
