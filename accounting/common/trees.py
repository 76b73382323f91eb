"""Walks in a tree of names, such as that of accounts or of the organization. Each takes linear time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping


def upwards(name: str, parents: Mapping[str, str]) -> list[str]:
    """Return the name, and then each one above it. In a circle, stop before a name would come again."""
    path = {name: None}
    while (name := parents.get(name, "")) and name not in path:
        path[name] = None
    return list(path)


def downwards(names: Iterable[str], parents: Mapping[str, str]) -> list[str]:
    """Return these names and all below them, each after the one through which it was reached."""
    children = defaultdict(list)
    for child, parent in parents.items():
        children[parent].append(child)
    found = list(dict.fromkeys(names))
    seen = set(found)
    for name in found:
        found.extend(child for child in children[name] if child not in seen)
    return found


def from_the_top(parents: Mapping[str, str]) -> list[str]:
    """Return each name after its parent. Those in or below a circle have no top, and are left out."""
    names = (*parents, *filter(None, parents.values()))
    return downwards((name for name in names if not parents.get(name)), parents)


def beginnings(parents: Mapping[str, str], length: int) -> dict[str, list[str]]:
    """Map each name that has a top to the first `length` names on the way from there down to it."""
    found: dict[str, list[str]] = {}
    for name in from_the_top(parents):
        found[name] = [*found.get(parents.get(name, ""), ()), name][:length]
    return found
