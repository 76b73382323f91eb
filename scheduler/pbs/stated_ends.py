"""The end of an attempt as staff state it. It is loaded as a file, so it can be traced and withdrawn."""

import json
from collections.abc import Iterator

from scheduler.limits import Refused
from scheduler.pbs.events import Event
from scheduler.pbs.fields import COLUMNS, JOBS
from scheduler.reading import frames
from scheduler.reading.batches import Batch, ReadOptions, Reject
from scheduler.reading.text import Text

FORMAT = "pbs-end"
_FIELDS = {
    **dict.fromkeys(("job_id", "stated_by", "stated_reason"), str),
    **dict.fromkeys(("job_number", "ctime", "start_time", "stated_end"), int),
}


def read(text: Text, options: ReadOptions) -> Iterator[Batch]:
    """Read a JSON object with `_FIELDS`, and `array_index` for a task."""
    try:
        given = json.loads(text.head)
        row = {name: _checked(given[name], kind) for name, kind in _FIELDS.items()}
        index = given.get("array_index")
        row["array_index"] = None if index is None else _checked(index, int)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise Refused(f"The format {FORMAT} is written only by hpcreport endrun.") from error
    row |= {"line": 1, "text": text.head, "event": Event.STATED.value}
    rows = frames.from_rows([row], frames.schema(frames.SOURCE | COLUMNS))
    rejects: list[Reject] = []
    yield Batch({JOBS.model: frames.sift(rows, frames.out_of_bounds(COLUMNS), rejects).drop("text")}, rejects)


def _checked(value: object, kind: type) -> object:
    if type(value) is not kind or (isinstance(value, int) and not 0 <= value < 2**62):
        raise TypeError(value)
    return value
