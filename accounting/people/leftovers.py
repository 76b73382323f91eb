"""Lists the text that may still name a forgotten person, and that only staff can judge."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import polars as pl

_SHORTEST_NAME, _MOST_IDS = 3, 5


class Leftovers:
    def __init__(self, login: str, texts: Iterable[str]) -> None:
        """`texts` are the person's names and addresses."""
        parts = (part for text in texts for part in ([text] if "@" in text else re.findall(r"\w+", text)))
        words = sorted({login, *(part for part in parts if len(part) >= _SHORTEST_NAME)})
        # Python and polars both read this pattern.
        self._pattern = re.compile(
            rf"(?i)(?:^|[\W\d_])(?:{'|'.join(map(pl.escape_regex, words))})(?:$|[\W\d_])"
        )
        self._found: dict[tuple[str, str], set[Any]] = defaultdict(set)

    def check(self, model: Any, field: str, pk: Any, text: str) -> None:
        if self._pattern.search(text):
            self._found[str(model._meta.verbose_name_plural), field].add(pk)

    def check_rows(self, model: Any, rows: pl.DataFrame, columns: Iterable[str]) -> None:
        for name in columns:
            if ids := rows.filter(pl.col(name).str.contains(self._pattern.pattern))["id"].to_list():
                self._found[str(model._meta.verbose_name_plural), name].update(ids)

    def lines(self) -> list[str]:
        return [
            f"{len(ids):>9,} {kind}, in {field}: "
            f"id {', '.join(map(str, sorted(ids)[:_MOST_IDS]))}{', …' * (len(ids) > _MOST_IDS)}"
            for (kind, field), ids in sorted(self._found.items())
        ]
