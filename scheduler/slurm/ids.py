"""Slurm's job ids: `12`, `12_3`, `12_[4-9%2]` and `12+1`, each with an optional `.step`."""

import polars as pl

JOB_SHAPE = r"[0-9]{1,10}(?:_[0-9]{1,10}|_\[[^\]|]*\]?|\+[0-9]{1,10})?"
SHAPE = rf"{JOB_SHAPE}(?:\.[\w+-]+)?"
_PARTS = r"^([0-9]+)(?:_([0-9]+)|_\[([^\]]*)\]?|\+([0-9]+))?$"


def with_ids(frame: pl.DataFrame) -> pl.DataFrame:
    """Fill the id columns from `printed_id` and the raw `job_id`, either of which may be null."""
    frame = frame.with_columns(_id=pl.col("printed_id").str.extract_groups(_PARTS))
    number, task, tasks, offset = (pl.col("_id").struct.field(str(group)) for group in (1, 2, 3, 4))
    number, task, offset = (part.cast(pl.Int64, strict=False) for part in (number, task, offset))
    return frame.with_columns(
        job_number=number,
        # A plain job, and the tasks that an array has yet to start, have the raw id that they print.
        job_id=pl.coalesce("job_id", pl.when(task.is_null() & (offset.fill_null(0) == 0)).then(number)),
        array_job_id=pl.when(task.is_not_null() | tasks.is_not_null()).then(number),
        array_task_id=task,
        array_task_str=tasks,
        het_job_id=pl.when(offset.is_not_null()).then(number),
        het_job_offset=offset,
        printed_id=pl.when(tasks.is_null() | (pl.col("printed_id").str.len_chars() <= 200))
        .then("printed_id")
        .otherwise(pl.format("{}_[...]", number)),
    ).drop("_id")


def member_id() -> pl.Expr:
    """Return the printed id of one array task or component, and null for any other record."""
    printed = pl.col("printed_id")
    return pl.when(printed.str.contains(r"_\d|\+")).then(printed)


def printed(
    raw: str | None, *, array: tuple[str | None, str | None], component: tuple[str | None, str | None]
) -> str | None:
    """Return the id that sacct would print, from an array's id and tasks or a component's id and offset."""
    if array[0] not in (None, "0") and array[1]:
        return f"{array[0]}_{array[1]}" if array[1].isdigit() else f"{array[0]}_[{array[1]}]"
    if component[0] not in (None, "0") and component[1] is not None:
        return f"{component[0]}+{component[1]}"
    return raw
