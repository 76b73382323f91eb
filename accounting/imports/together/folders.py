"""The choice of which files, among those of one command, are loaded together."""

from collections.abc import Callable, Iterator, Sequence

from accounting.imports.models import Import
from accounting.imports.operations import Report
from accounting.imports.options import ImportOptions
from accounting.imports.together.operations import import_together
from accounting.imports.together.reading import Reading, ShortFile
from scheduler.registry import FORMATS

# Fewer gain nothing, since each file that repeats a job of theirs takes a round.
_FEWEST_FILES = 3
# If more than these can't be loaded together, each half of them is tried.
_MOST_ALONE = 16


def load_in_turn(
    names: Sequence[str],
    options: ImportOptions,
    *,
    alone: Callable[[str, ImportOptions], Import],
    report: Report,
) -> None:
    """Load the files in this order. One that was loaded `alone` shows the cluster and format to expect."""
    readings: dict[tuple[int, str], Reading] = {}
    done, model = 0, None
    while done < len(names):
        files, others = list[ShortFile](), iter([names[done]])
        if model and model.cluster and len(names) - done >= _FEWEST_FILES:
            # Where clusters or formats take turns, no file is read ahead twice for the same.
            readings = {key: each for key, each in readings.items() if each.end > done}
            if (key := (model.cluster.pk, model.format)) not in readings:
                readings[key] = Reading(
                    names, done, options=options, cluster=model.cluster, format=model.format
                )
            while file := readings[key].file(done + len(files) + 1):
                files.append(file)
            others = _left_over(readings[key], files, report) if files else others
        for name in others:
            entry = alone(name, options)
            if entry.status == Import.Status.FINISHED and entry.cluster and entry.has_runs:
                model = entry if FORMATS[entry.format][1].read_together else None
        done += max(len(files), 1)


def _left_over(reading: Reading, files: Sequence[ShortFile], report: Report) -> Iterator[str]:
    """Load the files together as far as that works, and yield each of the others in its turn."""
    if len(files) >= _FEWEST_FILES and (entries := import_together(reading, files)):
        for entry in entries:
            report(entry, [])
    elif len(files) > _MOST_ALONE:
        for half in (files[: len(files) // 2], files[len(files) // 2 :]):
            yield from _left_over(reading, half, report)
    else:
        yield from (file.name for file in files)
