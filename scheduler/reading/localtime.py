"""Reads printed times, and decides which reading a time in the repeated hour has."""

import itertools
from collections.abc import Sequence
from zoneinfo import ZoneInfo

import polars as pl

from scheduler import limits
from scheduler.reading import days, frames

# In seconds: every zone's offset is a multiple of the first, and no two differ by more than the second.
ZONE_STEP, WIDEST_ZONE_GAP = 900, 26 * 3600
# How far apart the two readings of a time in the repeated hour can be.
CLOCK_CHANGES = [1800, 3600, 7200]
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?(?:Z| ?UTC| ?[-+]\d\d(?::?\d\d)?)?"
SHAPE = (
    rf"\d{{1,10}}|(?:{days.SHAPE}|\d\d?[-./]\d\d?[-./]\d\d)(?:[T, ]+{_CLOCK})?|[A-Z ]+\d+ {_CLOCK} \d{{4}}"
)
# `date` and `ctime` print the year last.
_PARTS = rf"^(?<day>.+?)(?:T|,? +)(?<clock>{_CLOCK})(?<year> \d{{4}})?$"
_CLOCKS = ("%H:%M:%S%.f", "%I:%M:%S%.f%p")


def read_times(frame: pl.DataFrame, source: str, target: str, zone: ZoneInfo) -> pl.DataFrame:
    """Add Unix seconds as `target`, the last possible reading as `target_last`, and `target_local`."""
    text = frame[source]
    exact = text.cast(pl.Int64, strict=False)
    clock = _parse(text, "%Y-%m-%dT%H:%M:%S")
    ambiguous = pl.lit(False)
    if (text.is_not_null() & exact.is_null() & clock.is_null()).any():
        text, ambiguous = _with_plain_days(text)
        for spelling in _CLOCKS:
            clock = clock.fill_null(_parse(text, f"%Y-%m-%d {spelling}"))
            exact = exact.fill_null(_parse(text, f"%Y-%m-%d {spelling}%#z").dt.epoch("s"))
    first, last = (
        clock.dt.replace_time_zone(zone.key, ambiguous=reading, non_existent="null").dt.epoch("s")
        for reading in ("earliest", "latest")
    )
    return frame.with_columns(
        exact.fill_null(first).replace(0, None).alias(target),
        exact.fill_null(last).replace(0, None).alias(f"{target}_last"),
        clock.is_not_null().alias(f"{target}_local"),
        ambiguous.alias(f"{target}_ambiguous"),
    )


def _with_plain_days(text: pl.Series) -> tuple[pl.Series, pl.Expr]:
    """Respell the times' days as 2026-03-01, and mark the ambiguous ones. Each day is read once."""
    parts = text.str.to_uppercase().str.extract_groups(_PARTS).struct.unnest()
    spelt = parts["day"] + parts["year"].fill_null("")
    plain, ambiguous = {}, []
    for day in spelt.drop_nulls().unique():
        try:
            plain[day] = f"{days.read_day(day)} "
        except days.Ambiguous:
            ambiguous.append(day)
        except ValueError:
            continue
    clock = parts["clock"].str.replace_all(" ", "", literal=True).str.replace("Z|UTC", "+00:00")
    day = spelt.replace_strict(plain, default=None, return_dtype=pl.String)
    return day + clock, pl.lit(spelt.is_in(ambiguous))


def _parse(text: pl.Series, spelling: str) -> pl.Series:
    return text.str.to_datetime(spelling, time_unit="ms", strict=False)


def unreadable(source: str, target: str, zone: ZoneInfo) -> list[frames.Problem]:
    """List the reasons why `read_times` may have found no time where there was text."""
    text = pl.col(source)
    failed = pl.col(target).is_null() & (text != "0")
    causes = [
        (pl.col(f"{target}_local"), f"does not exist in {zone.key}; is that the file's zone (--timezone)?"),
        (pl.col(f"{target}_ambiguous"), "could be day or month first; write 2026-03-01T12:00:00"),
        (text.str.contains(r"^\d\d?[-./]\d\d?[-./]\d\d\b"), "has a short year; write 2026-03-01T12:00:00"),
        (
            text.str.contains(r"[T ]\d\d?:\d\d(?: ?[AP]M)?$"),
            "has lost its seconds; load the scheduler's own output",
        ),
        (pl.lit(True), "is not a time such as 2026-03-01T12:00:00 or Unix seconds"),
    ]
    return [(failed & test, frames.quoting(source, source, cause)) for test, cause in causes]


def settle(frame: pl.DataFrame, times: Sequence[str]) -> pl.DataFrame:
    """Pick readings in the repeated hour, and set a bit of `guessed_times` for each that stays a guess.

    `times` are in their natural order, ending with start and end. The frame's `elapsed` and `suspended`
    give the distance between those two.
    """
    repeated = pl.any_horizontal(pl.col(name) != pl.col(f"{name}_last") for name in times).fill_null(False)
    frame = frame.with_columns(guessed_times=pl.lit(0, pl.Int64))
    doubtful = frame.filter(repeated)
    if doubtful.is_empty():
        return frame
    settled = [_settle_row(row, times) for row in doubtful.iter_rows(named=True)]
    columns = pl.DataFrame(settled, schema=dict.fromkeys([*times, "guessed_times"], pl.Int64), orient="row")
    return pl.concat([frame.filter(~repeated), doubtful.with_columns(columns)]).sort("line")


def _settle_row(row: frames.Row, times: Sequence[str]) -> tuple[int | None, ...]:
    def faults(reading: tuple[int | None, ...]) -> tuple[bool, int, bool]:
        known = [time for time in reading if time is not None]
        disorder = sum(later < earlier for earlier, later in itertools.combinations(known, 2))
        start, end = reading[-2:]
        if start is None or end is None or row["elapsed"] is None:
            return False, disorder, False
        spare = end - start - row["elapsed"] - (row["suspended"] or 0)
        # Time to spare can be a suspension that the dump doesn't show, so order counts for more.
        return spare < -1, disorder, spare > 1

    readings = list(itertools.product(*(dict.fromkeys([row[name], row[f"{name}_last"]]) for name in times)))
    least = min(map(faults, readings))
    best = [reading for reading in readings if faults(reading) == least]
    guessed = sum(1 << bit for bit, values in enumerate(zip(*best, strict=True)) if len(set(values)) > 1)
    return *best[0], guessed


def in_zone(wall: pl.Expr, zone: ZoneInfo) -> pl.Expr:
    """Turn a local clock's seconds since 1970 into Unix seconds. A repeated hour gets its first reading."""
    clock = pl.from_epoch(wall.clip(limits.FIRST_TIME, limits.LAST_TIME))
    return clock.dt.replace_time_zone(zone.key, ambiguous="earliest", non_existent="null").dt.epoch("s")
