"""Follows one job through its starts and events, and cuts it into the parts that each become a run."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from scheduler import limits
from scheduler.pbs.accounting import UNLIMITED_SECONDS
from scheduler.pbs.events import PROMPT, Event
from scheduler.reading.frames import Row
from scheduler.reading.localtime import ZONE_STEP
from scheduler.runs import Outcome

# A start that the next follows within so many seconds failed to launch.
_LAUNCH_SECONDS = 600
# A walltime is as old as the last poll of the job's node.
_POLL_SECONDS = 300
_HELD = ("cores", "gpus", "gpu_type", "memory", "node_count", "hosts", "req_gpus", "req_mem", "exec_vnode")
_STOPS = {
    Event.CHECKPOINTED: Outcome.REQUEUED,
    Event.REQUEUED: Outcome.REQUEUED,
    Event.NODE_DOWN: Outcome.NODE_FAILURE,
}
_REQUESTS = {Event.DELETED: Outcome.CANCELLED, Event.ABORTED: Outcome.FAILED}


@dataclass
class _Attempt:
    """The time from a start or a restart until the job left its nodes."""

    row: Row
    is_restart: bool = False
    next_start: int | None = None
    events: list[Row] = field(default_factory=list)

    @property
    def start(self) -> int:
        return int(self.row["start_time"])

    def of(self, *kinds: str) -> list[Row]:
        return [each for each in self.events if each["event"] in kinds]


def parts_of(records: list[Row], clock: int) -> Iterator[Row]:
    """Yield the parts of one job number and array index, in a log that has come as far as `clock`.

    Each part is a record's row with its own start and end, and with `is_open`, `until`, the seconds that it
    was `paused`, and its `fate` where the record doesn't tell the outcome.
    """
    whole, events = list[Row](), list[Row]()
    for row in records:
        row |= {"is_open": False, "until": row["end_time"], "paused": 0, "fate": None}
        if row["requeue_stamp"] is not None:
            row |= {"event": Event.REQUEUED, "event_stamp": row["requeue_stamp"]}
        (events if row["event"] else whole).append(row)
    unstarted = [row for row in whole if row["start_time"] is None]
    yield from unstarted
    started = sorted(
        (row for row in whole if row["start_time"]), key=lambda row: (row["start_time"], row["ctime"])
    )
    for event in events:
        event["moment"] = event["stated_end"] or _moment(event, started)
    events.sort(key=lambda row: (row["moment"], -(row["vnodes_length"] or 0), row["event"]))
    attempts = _attempts(started, events)
    _link(attempts, unstarted)
    yield from _assign_events(events, attempts)
    chain: list[Row] = []
    releases = Counter[int]()
    for attempt in attempts:
        if not (attempt.is_restart and chain and chain[-1]["ctime"] == attempt.row["ctime"]):
            chain = []
        parts = _split_into_phases(attempt, clock, earlier=chain, released=releases[attempt.row["ctime"]])
        releases[attempt.row["ctime"]] += len(parts) - 1
        chain += parts
        _share_cpu_time(chain)
        yield from parts


def _moment(event: Row, started: list[Row]) -> int:
    """Return an event's time. Its attempt's stamp gives the offset, if the cluster's zone doesn't fit."""

    def beside(row: Row | None) -> int:
        offset = row and row["end_offset"]
        if row and row["end_time"] is None and row["start_stamp"]:
            offset = (row["start_stamp"] - row["start_time"] + ZONE_STEP // 2) // ZONE_STEP * ZONE_STEP
            if event["stamp_in_zone"] and row["start_stamp"] - offset == row["stamp_in_zone"]:
                offset = None
        if offset is None:
            return int(event["stamp_in_zone"] or event["event_stamp"])
        return int(event["event_stamp"] - offset)

    later = bisect_left(started, True, key=lambda row: beside(row) < row["start_time"])
    return beside(started[max(later - 1, 0)] if started else None)


def _attempts(started: list[Row], events: list[Row]) -> list[_Attempt]:
    """List the starts, and the restarts that no end covers.

    A restart has the keys of the attempt before it, or else of the one after it.
    """
    attempts = [_Attempt(row) for row in started]
    restarts = []
    for event in (each for each in events if each["event"] == Event.RESTARTED):
        moment = event["moment"]
        at = bisect_right(attempts, moment + PROMPT, key=lambda each: each.start)
        before = attempts[at - 1] if at else None
        if before and moment <= max(before.row["end_time"] or 0, before.start + PROMPT):
            before.is_restart |= moment <= before.start + PROMPT
            continue
        known = [each.row for each in attempts[at : at + 1] if each.row["ctime"] <= moment]
        if before and before.row["record_type"] != "E":
            known = [before.row]
        if known:
            own = {name: event[name] for name in ("id", "line", "record_type", "open_until", "until")}
            unknown = dict.fromkeys(("end_time", "exit_status", "used_walltime", "used_cput", "used_mem"))
            times = {"start_time": moment, "start_stamp": event["event_stamp"]}
            restarts.append(_Attempt(known[0] | own | unknown | times, is_restart=True))
    return sorted(attempts + restarts, key=lambda each: each.start)


def _link(attempts: list[_Attempt], unstarted: list[Row]) -> None:
    """Give each attempt its job's next start. Job numbers wrap, so the `ctime` must be the same too."""
    by_job = defaultdict(list)
    for attempt in attempts:
        by_job[attempt.row["ctime"]].append(attempt)
    for own in by_job.values():
        for attempt, following in pairwise(own):
            attempt.next_start = following.start
    for row in unstarted:
        for last in by_job[row["ctime"]][-1:]:
            if (row["end_time"] or 0) >= last.start:
                last.next_start = row["end_time"]


def _assign_events(events: list[Row], attempts: list[_Attempt]) -> Iterator[Row]:
    """Give each event to its attempt, and yield the phases whose attempt is not loaded on their own."""
    starts, alone = [each.start for each in attempts], defaultdict(list)
    for event in events:
        if own := event["start_time"]:
            at = bisect_left(starts, own)
            if at < len(starts) and starts[at] <= own + PROMPT:
                attempts[at].events.append(event)
            elif event["event"] == Event.RELEASED:
                alone[own].append(event)
            elif event["event"] == Event.STATED and at and attempts[at - 1].is_restart:
                # It names the start of the restart's last phase.
                attempts[at - 1].events.append(event)
            continue
        at = bisect_right(starts, event["moment"])
        # What stops an attempt in the second in which the next one starts belongs to the first.
        if at and event["event"] in (Event.REQUEUED, Event.CHECKPOINTED):
            latest = attempts[at - 1]
            same_stamp = latest.row["end_time"] is None and event["event_stamp"] == latest.row["start_stamp"]
            if event["moment"] == latest.start or same_stamp:
                at -= 1
        if at and event["moment"] - starts[at - 1] <= limits.RUN_SECONDS:
            attempts[at - 1].events.append(event)
    for start, releases in alone.items():
        yield from _phases(releases, start, start + limits.RUN_SECONDS, [])


def _split_into_phases(attempt: _Attempt, clock: int, *, earlier: list[Row], released: int) -> list[Row]:
    """Return the attempt's phases. The last has the attempt's own record.

    The `earlier` parts ran before its checkpoint, and its job has `released` nodes so often before.
    """
    row, pauses = attempt.row, _pauses(attempt)
    spent = sum(map(_held_seconds, earlier))
    if earlier:
        row["etime"] = earlier[-1]["until"]
        if row["record_type"] == "T":
            row |= {name: earlier[-1][name] for name in _HELD}
    if row["end_time"] is None:
        row |= _ending(attempt, clock, pauses, spent)
    elif (stop := attempt.of(Event.CHECKPOINTED)[-1:]) and _ran_no_more(attempt, stop[0]["moment"]):
        row |= dict.fromkeys(("end_time", "until"), stop[0]["moment"])
    if kept := [each for each in attempt.of(Event.KEPT) if each["cores"] is not None]:
        smallest = min(kept, key=lambda each: (each["vnodes_length"] or 0, each["cores"]))
        row |= {name: smallest[name] for name in _HELD}
    releases = attempt.of(Event.RELEASED)
    if row["until"] is None:
        return [*_phases(releases, attempt.start, attempt.next_start or attempt.start, pauses), row]
    if row["end_time"] is None and releases:
        row["until"] = max(row["until"], min(releases[-1]["moment"], attempt.start + limits.RUN_SECONDS))
    if phases := _phases(releases, attempt.start, row["until"], pauses):
        row |= dict.fromkeys(("start_time", "etime"), phases[-1]["until"]) | {"used_mem": None}
    row["paused"] = _overlap(pauses, row["start_time"], row["until"])
    if released:
        # OpenPBS takes the phases of an earlier attempt off this one's walltime too.
        for part in (*phases, row):
            part["used_walltime"] = _held_seconds(part)
    elif phases:
        _settle_walltime(row, releases_before=len(phases))
    elif earlier and (walltime := row["used_walltime"]) is not None:
        # The walltime goes on from the checkpoint's, if the site's restart keeps it.
        row["used_walltime"] = min(
            walltime - spent, walltime, key=lambda each: abs(each - _held_seconds(row))
        )
    return [*phases, row]


def _ending(attempt: _Attempt, clock: int, pauses: list[tuple[int, int]], spent: int) -> Row:
    """Work out what becomes of an attempt that has no E, nor an R with its usage."""
    start, following = attempt.start, attempt.next_start

    def ended(event: Row, fate: Outcome, latest: int | None) -> Row:
        moment = max(min(event["moment"], latest or limits.LAST_TIME), start)
        # An empty R leaves the state as it is.
        state = attempt.row["record_type"] if event["event"] == Event.REQUEUED else event["event"]
        return {"end_time": moment, "until": moment, "fate": fate, "record_type": state}

    for stop in attempt.of(*_STOPS)[:1]:
        if stop["moment"] <= (following or stop["moment"]) + PROMPT:
            return ended(stop, _STOPS[stop["event"]], following)
    for stated in attempt.of(Event.STATED)[-1:]:
        return ended(stated, Outcome.REQUEUED if following else Outcome.UNKNOWN, following)
    if following and following - start <= _LAUNCH_SECONDS and not attempt.is_restart:
        return {"fate": Outcome.FAILED}
    if following:
        return {"until": start, "fate": Outcome.UNKNOWN, "record_type": "no end"}
    furthest = _latest_end(attempt, pauses, spent)
    # An E mostly follows, and then holds.
    for request in attempt.of(*_REQUESTS)[-1:]:
        return ended(request, _REQUESTS[request["event"]], furthest)
    seen = max([clock, start, *(each["moment"] for each in attempt.events)])
    if pauses and pauses[-1][1] == limits.LAST_TIME:
        return {"is_open": True, "until": max(start, min(furthest, pauses[-1][0])), "open_until": None}
    return {"is_open": True, "until": min(seen, furthest), "open_until": furthest}


def _latest_end(attempt: _Attempt, pauses: list[tuple[int, int]], spent: int) -> int:
    """Return when the attempt reaches its limit, or the last moment at which loads still carry it on."""
    row = attempt.row
    limit = row["req_walltime"] if (row["req_walltime"] or 0) > 0 else UNLIMITED_SECONDS
    moment = attempt.start + max(min(limit, limits.RUN_SECONDS) - spent, 0)
    for begins, ends in pauses:
        if begins < moment:
            moment += ends - begins
    return int(min(moment, max(each["open_until"] for each in (row, *attempt.of(Event.RESUMED)))))


def _ran_no_more(attempt: _Attempt, checkpoint: int) -> bool:
    """Tell whether the job ended while it was held after that checkpoint."""
    walltime = attempt.row["used_walltime"]
    return (
        checkpoint + _POLL_SECONDS < attempt.row["end_time"]
        and walltime is not None
        and walltime <= checkpoint - attempt.start + PROMPT
        and all(each["moment"] < checkpoint for each in attempt.of(Event.RESTARTED))
    )


def _pauses(attempt: _Attempt) -> list[tuple[int, int]]:
    """List the suspensions. A suspension and a resumption in one second cancel out, in either order."""
    kinds, pauses = defaultdict(set), list[tuple[int, int]]()
    for event in attempt.of(Event.SUSPENDED, Event.RESUMED):
        kinds[event["moment"]].add(event["event"])
    for moment, found in kinds.items():
        is_paused = bool(pauses) and pauses[-1][1] == limits.LAST_TIME
        if found == {Event.SUSPENDED} and not is_paused:
            pauses.append((moment, limits.LAST_TIME))
        elif found == {Event.RESUMED} and is_paused:
            pauses[-1] = (pauses[-1][0], moment)
    return pauses


def _phases(releases: list[Row], start: int, end: int, pauses: list[tuple[int, int]]) -> list[Row]:
    phases: list[Row] = []
    for release in releases:
        until = max(start, min(release["moment"], end))
        phase = release | {"start_time": start, "end_time": until, "until": until, "fate": Outcome.COMPLETED}
        phase |= {"paused": _overlap(pauses, start, until), "used_cput": None, "used_mem": None}
        if phases:
            phase["etime"] = start
        _settle_walltime(phase, releases_before=len(phases))
        phases.append(phase)
        start = until
    return phases


def _settle_walltime(phase: Row, *, releases_before: int) -> None:
    """Make a phase last from stamp to stamp, unless its walltime shows an unrecorded suspension.

    From the second release on, OpenPBS takes the earlier phases off the walltime more than once.
    """
    held, walltime = _held_seconds(phase), phase["used_walltime"]
    if releases_before > 1 or walltime is None or walltime >= held - _POLL_SECONDS:
        phase["used_walltime"] = held


def _share_cpu_time(chain: list[Row]) -> None:
    """Share out the last record's CPU time, which covers all parts, so each has the job's efficiency."""
    if len(chain) > 1 and (total := chain[-1]["used_cput"]):
        sizes = [_held_seconds(part) * (part["cores"] or 0) for part in chain]
        whole, running = sum(sizes), 0
        for part, size in zip(chain, sizes if whole else (), strict=False):
            part["used_cput"] = total * (running + size) // whole - total * running // whole
            running += size


def _held_seconds(part: Row) -> int:
    return int(part["until"] - part["start_time"] - part["paused"]) if part["until"] else 0


def _overlap(pauses: list[tuple[int, int]], start: int, end: int) -> int:
    return sum(max(min(ends, end) - max(begins, start), 0) for begins, ends in pauses)
