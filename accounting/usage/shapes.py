"""The classes of job size and run length. Stored rows hold their numbers, so the edges are fixed."""

from typing import NamedTuple


class Classes(NamedTuple):
    field: str  # of a run
    starts: tuple[int, ...]  # the least value of each class but the first
    labels: tuple[str, ...]

    def bounds(self, label: str) -> tuple[int, int]:
        """From, and up to but not including."""
        index, edges = self.labels.index(label), (0, *self.starts, 2**31 - 1)
        return edges[index], edges[index + 1]


SHAPES = {
    "size": Classes(
        "cores", (2, 5, 17, 65, 257, 1025), ("1", "2-4", "5-16", "17-64", "65-256", "257-1024", "1025+")
    ),
    "length": Classes(
        "elapsed",
        (300, 3600, 4 * 3600, 12 * 3600, 86400, 3 * 86400),
        ("0-5min", "5-60min", "1-4h", "4-12h", "12-24h", "1-3d", "3d+"),
    ),
}
