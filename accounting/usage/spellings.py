"""Matches the logins and groups in staff's files in any letter case, as Open XDMoD does."""

from collections import defaultdict
from collections.abc import Iterable


class Spellings:
    def __init__(self, known: Iterable[str]) -> None:
        self._by_lower: dict[str, set[str]] = defaultdict(set)
        for name in known:
            self._by_lower[name.lower()].add(name)

    def of(self, name: str) -> list[str]:
        """The known names that it can mean. Unix tells `geo` from `Geo`, so an exact one stands alone."""
        found = self._by_lower.get(name.lower(), set())
        return [name] if name in found else sorted(found)
