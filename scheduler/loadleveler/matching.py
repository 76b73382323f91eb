"""Finds the stored version of a step, whose dispatch time is part of its identity but comes late."""

from collections import defaultdict

import polars as pl

from scheduler.limits import Refused
from scheduler.loadleveler import states, values
from scheduler.loadleveler.fields import EVENTS
from scheduler.reading.frames import Row
from scheduler.reading.localtime import CLOCK_CHANGES, ZONE_STEP

KEY_COLUMNS = (
    *("job_number", "proc", "from_host", "owner", "status", *EVENTS),
    *("running_until", "guessed_times", "local_times"),
)


def match(records: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """Add `id` to the records. `stored` has the key columns of the steps with their job numbers."""
    namesakes = defaultdict(list)
    for step in _steps(stored, "id"):
        namesakes[_name(step)].append(step)
    ids, shifted, known = [], [], 0
    for step in _steps(records, "line"):
        others = namesakes.get(_name(step), [])
        dispatches = [other for other in others if _same_time(step, other, "q_date")]
        version = _version(step, dispatches)
        ids.append(version["id"] if version else None)
        if dispatches:
            known += 1
        elif shift := next(filter(None, (_zone_shift(step, other) for other in others)), 0):
            shifted.append((step, shift))
    if len(shifted) > known:
        step, shift = shifted[0]
        raise Refused(
            f"The file seems to be in the wrong time zone: step {step['from_host']}.{step['job_number']}."
            f"{step['proc']} (line {step['line']}) equals a stored one but for a shift of "
            f"{shift / 3600:+g} h, like {len(shifted) - 1} more. Give its zone with --timezone."
        )
    return records.with_columns(id=pl.Series(ids, dtype=pl.Int64))


def _steps(steps: pl.DataFrame, handle: str) -> list[Row]:
    waits = ~states.finished() & pl.col("running_until").is_null()
    return steps.select(handle, *KEY_COLUMNS, began=states.began(), waits=waits).to_dicts()


def _name(step: Row) -> tuple[str, int, int]:
    return values.short_name(step["from_host"]), step["job_number"], step["proc"]


def _same_time(step: Row, other: Row, name: str) -> bool:
    if step[name] is None or other[name] is None:
        return False
    guessed = (step["guessed_times"] | other["guessed_times"]) & (1 << EVENTS.index(name))
    return bool(step[name] == other[name] or (guessed and abs(step[name] - other[name]) in CLOCK_CHANGES))


def _version(step: Row, dispatches: list[Row]) -> Row | None:
    """Find the same dispatch, else the waiting step that this one was, else what this waiting step became."""
    dispatches = sorted(dispatches, key=lambda other: other["began"] or 0, reverse=True)
    began = step["began"]
    same = [other for other in dispatches if began == other["began"]]
    same += [other for other in dispatches if _same_dispatch(step, other)]
    same += [other for other in dispatches if other["waits"] and (not began or (other["began"] or 0) < began)]
    if step["waits"]:
        same += [other for other in dispatches if not began or began < (other["began"] or 0)]
    return next(iter(same), None)


def _same_dispatch(step: Row, other: Row) -> bool:
    if step["dispatch_time"] and other["dispatch_time"]:
        return _same_time(step, other, "dispatch_time")
    if not step["began"] or not other["began"]:
        return False
    # A source that has only the starter's time names the dispatch shortly before it.
    dispatched, started = (step, other) if step["dispatch_time"] else (other, step)
    return bool(0 <= started["began"] - dispatched["began"] <= 600)


def _zone_shift(step: Row, other: Row) -> int:
    shifts = {step[name] - other[name] for name in EVENTS if step[name] and other[name]}
    shift: int = shifts.pop()
    alike = not shifts and step["owner"] == other["owner"] and (step["local_times"] or other["local_times"])
    return shift if alike and shift % ZONE_STEP == 0 and abs(shift) < 86400 else 0


def prefer_exact_times(pairs: pl.DataFrame) -> pl.DataFrame:
    """Give both versions one reading of each time in the repeated hour: a sure one, else the later."""
    if not (pairs["guessed_times"].sum() or pairs["guessed_times_old"].sum()):
        return pairs
    guesses = []
    for bit, name in enumerate(EVENTS):
        mine, theirs = ((pl.col(f"guessed_times{side}") & (1 << bit)) > 0 for side in ("", "_old"))
        new, stored = pl.col(name), pl.col(f"{name}_old")
        same_clock = ((new - stored).abs().is_in([0, *CLOCK_CHANGES]) & (mine | theirs)).fill_null(False)
        best = pl.when(~mine).then(new).when(~theirs).then(stored).otherwise(pl.max_horizontal(new, stored))
        pairs = pairs.with_columns(
            pl.when(same_clock).then(best).otherwise(new).alias(name),
            pl.when(same_clock).then(best).otherwise(stored).alias(f"{name}_old"),
            _guessed=pl.when(same_clock).then(mine & theirs).otherwise(mine | theirs),
        )
        # A guess that now lies before an earlier event was the wrong reading.
        earlier = [f"{event}{side}" for event in EVENTS[:bit] for side in ("", "_old")]
        if earlier:
            pairs = pairs.with_columns(
                side
                + pl.when(pl.col("_guessed") & (side < pl.max_horizontal(earlier))).then(3600).otherwise(0)
                for side in (new, stored)
            )
        guesses.append(pairs["_guessed"].cast(pl.Int64) * (1 << bit))
    total = sum(guesses[1:], guesses[0])
    return pairs.with_columns(guessed_times=total, guessed_times_old=total)
