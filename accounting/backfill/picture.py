"""Lays out one snapshot: a row for each node, time running across, and boxes for each job."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush

from django.utils import timezone

from accounting.backfill.charts import DAY, HOUR, MINUTE, time_ticks
from accounting.backfill.models import Plan, Snapshot, seen_at
from accounting.usage.capacity.node_sizes import NodeSizes
from scheduler.reading import hostlist

HORIZONS = {
    5 * MINUTE: "5 minutes",
    15 * MINUTE: "15 minutes",
    HOUR: "1 hour",
    4 * HOUR: "4 hours",
    12 * HOUR: "12 hours",
    DAY: "1 day",
    3 * DAY: "3 days",
    7 * DAY: "7 days",
    30 * DAY: "30 days",
}
# Past these, a host list stays as one row of text.
MOST_NODES, MOST_NODE_VISITS = 50_000, 500_000
# More would make a browser crawl.
MOST_BOXES = 15_000

# In the picture's own units, which are about a pixel.
LEFT, NOW, RIGHT = 130, 210, 970
_LEAST_WIDTH, _OPEN_WIDTH, _LETTER, _LINE = 3, 30, 6.5, 15


@dataclass(frozen=True)
class View:
    partition: str = ""
    horizon: int | None = None
    first_node: str = ""
    last_node: str = ""


@dataclass
class Box:
    x: float
    y: float
    width: float
    height: float


@dataclass
class Shape:
    plan: Plan
    left: float
    right: float
    rows: list[int]
    elsewhere: bool  # in another partition than the chosen one
    boxes: list[Box] = field(default_factory=list)

    @property
    def label_box(self) -> Box | None:
        box = max(self.boxes, key=lambda box: box.height)
        return box if box.height >= _LINE and box.width >= _LETTER * len(self.plan.printed_id) + 6 else None


@dataclass(frozen=True)
class Band:
    """Rows that share a label."""

    y: float
    height: float
    names: list[str]

    @property
    def label(self) -> str:
        return hostlist.fold(self.names)


@dataclass(frozen=True)
class Picture:
    height: float
    node_count: int
    bands: list[Band]
    ticks: list[tuple[float, str]]
    shapes: list[Shape]
    horizon: int
    partitions: list[str]
    unplanned: int
    beyond: int
    left_out: int

    left, now, right = LEFT, NOW, RIGHT


def draw(*, snapshot: Snapshot, view: View) -> Picture:
    at = snapshot.observed_at.timestamp()
    seen = Plan.objects.filter(seen_at(snapshot.observed_at), cluster=snapshot.cluster_id)
    placed = seen.filter(start_at__isnull=False, nodes__gt="")
    plans = list(placed.order_by("start_at", "job_number", "job_id"))
    nodes = NodeSizes(snapshot.cluster_id).on(timezone.localdate(snapshot.observed_at))
    queues = {name: size.queues for name, size in nodes.items()}
    hosts = _expanded(plans)
    names = _rows(view, queues, plans, hosts)
    index = {name: row for row, name in enumerate(names)}
    rows = {text: sorted({index[name] for name in hosts[text] if name in index}) for text in hosts}
    shown = [plan for plan in plans if rows[plan.nodes or ""]]
    horizon = view.horizon or _fitting_horizon(shown, at)
    scale = (RIGHT - NOW) / horizon

    shapes = []
    for plan in shown:
        left, right = _extent(plan, at, scale)
        if left < RIGHT:
            shapes.append(Shape(plan, left, right, rows[plan.nodes or ""], not _is_in(plan.partition, view)))
    row_height = min(36, min(max(720, len(names)), 2_000) / max(1, len(names)))
    _add_boxes(shapes, row_height)
    kept = _largest_shapes(shapes)
    each = next(n for n in (1, 2, 5, 10, 20, 50, 100, 500, len(names)) if n * row_height >= 14)
    bands = [(row, names[row : row + each]) for row in range(0, len(names), each)]
    ticks = time_ticks(at - (NOW - LEFT) / scale, at + horizon, most=9)
    lists = {*queues.values(), *(plan.partition for plan in plans)}
    return Picture(
        height=len(names) * row_height,
        node_count=len(names),
        bands=[Band(row * row_height, len(band) * row_height, band) for row, band in bands],
        ticks=[(NOW + (moment - at) * scale, label) for moment, label in ticks],
        shapes=kept,
        horizon=horizon,
        partitions=sorted({name for text in lists for name in text.split(",")} - {""}),
        unplanned=seen.filter(running=False).count() - sum(not plan.running for plan in plans),
        beyond=len(shown) - len(shapes),
        left_out=len(shapes) - len(kept),
    )


def _is_in(partitions: str, view: View) -> bool:
    return view.partition in ("", *partitions.split(","))


def _expanded(plans: list[Plan]) -> dict[str, list[str]]:
    hosts: dict[str, list[str]] = {}
    visits = 0
    for text in (plan.nodes or "" for plan in plans):
        if text not in hosts:
            hosts[text] = hostlist.expand_or_keep(text) if visits < MOST_NODE_VISITS else [text]
        visits += len(hosts[text])
        if len(hosts[text]) > MOST_NODES:
            # One such list must not use up what the others need.
            visits -= len(hosts[text]) - MOST_NODES
            hosts[text] = [text]
    return hosts


def _rows(view: View, queues: dict[str, str], plans: list[Plan], hosts: dict[str, list[str]]) -> list[str]:
    names = {name for name in queues if _is_in(queues[name], view)}
    for text in {plan.nodes or "" for plan in plans if _is_in(plan.partition, view)}:
        names.update(hosts[text])
    first, last = hostlist.natural_order(view.first_node), hostlist.natural_order(view.last_node)
    return [
        name
        for key, name in sorted((hostlist.natural_order(name), name) for name in names)
        if (not view.first_node or first <= key) and (not view.last_node or key <= last)
    ]


def _fitting_horizon(plans: list[Plan], at: float) -> int:
    """Choose a horizon past three in four of the planned starts, and the ends of half of all jobs."""
    starts = sorted(plan.start_at.timestamp() for plan in plans if plan.start_at and not plan.running)
    ends = sorted(plan.end_at.timestamp() for plan in plans if plan.end_at)
    # Slurm gives a job without a time limit a year, which says nothing of the scale.
    ends = [end for end in ends if end - at < max(HORIZONS)]
    needed = max(starts[len(starts) * 3 // 4] if starts else at, ends[len(ends) // 2] if ends else at) - at
    return next((horizon for horizon in HORIZONS if horizon > needed * 1.1), max(HORIZONS))


def _extent(plan: Plan, at: float, scale: float) -> tuple[float, float]:
    start, end = (
        NOW + (moment.timestamp() - at) * scale if moment else None for moment in (plan.start_at, plan.end_at)
    )
    left = max(LEFT, start or LEFT)
    right = max(left, NOW) + _OPEN_WIDTH if end is None else max(end, NOW) if plan.running else end
    return left, min(RIGHT, max(right, left + _LEAST_WIDTH))


def _add_boxes(shapes: list[Shape], row_height: float) -> None:
    """Give a job one box for neighbouring rows that it has to itself, and split a shared row into lanes."""
    on_row: dict[int, list[Shape]] = defaultdict(list)
    for shape in sorted(shapes, key=lambda shape: shape.left):
        for row in shape.rows:
            on_row[row].append(shape)
    whole_until: dict[int, int] = {}
    for row in sorted(on_row):
        for shape, lane, lanes in _lanes(on_row[row]):
            if lanes == 1 and whole_until.get(id(shape)) == row:
                shape.boxes[-1].height += row_height
            else:
                y = (row + lane / lanes) * row_height
                shape.boxes.append(Box(shape.left, y, shape.right - shape.left, row_height / lanes))
            if lanes == 1:
                whole_until[id(shape)] = row + 1


def _lanes(shapes: list[Shape]) -> Iterator[tuple[Shape, int, int]]:
    """Yield each of a row's shapes, from the left, with its lane and the number of lanes around it."""
    group: list[tuple[Shape, int]] = []
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    for shape in shapes:
        # An overlap too small to see needs no lane.
        while busy and busy[0][0] <= shape.left + 1:
            heappush(free, heappop(busy)[1])
        if not busy:
            yield from ((each, lane, len(free)) for each, lane in group)
            group, free = [], []
        lane = heappop(free) if free else len(busy)
        heappush(busy, (shape.right, lane))
        group.append((shape, lane))
    yield from ((each, lane, len(free) + len(busy)) for each, lane in group)


def _largest_shapes(shapes: list[Shape]) -> list[Shape]:
    """Keep the largest shapes that fit into MOST_BOXES: planned jobs first, each kind by its start."""
    kept, room = set(), MOST_BOXES
    for shape in sorted(shapes, key=lambda shape: -sum(box.width * box.height for box in shape.boxes)):
        if len(shape.boxes) <= room:
            room -= len(shape.boxes)
            kept.add(id(shape))
    return sorted((shape for shape in shapes if id(shape) in kept), key=lambda shape: shape.plan.running)
