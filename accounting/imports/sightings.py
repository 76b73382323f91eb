"""The packed form of what a file said of records that were already stored, so that it can be said again.

Only ids, lines and the values that differ from the stored result are kept, as compressed Parquet. Ids and
lines are steps from the one before, so a stretch of unchanged records takes a few bytes.
"""

import base64
import io
import zlib

import polars as pl

from scheduler.tables import Table, old

# Keeps a row well below what MySQL takes in one statement.
_RECORDS_PER_ROW = 10_000
_STEPPED = ("id", "line")


def pack(table: Table, said: pl.DataFrame, stored: pl.DataFrame, *, import_id: int) -> pl.DataFrame:
    """Return rows of `Sighting` for what a file `said`. `stored` has the records as the import left them."""
    pairs = said.join(stored, on="id", suffix="_old").sort("id")
    return pl.DataFrame(
        [
            {
                "packed": _packed(table, part),
                "seen_by_id": import_id,
                "mirror": table.model,
                "first_id": part["id"][0],
                "last_id": part["id"][-1],
            }
            for part in pairs.iter_slices(_RECORDS_PER_ROW)
        ]
    )


def unpack(packed: str) -> pl.DataFrame:
    """Return `id`, `line`, and the differences in the form that `restore` reads."""
    frame = pl.read_parquet(io.BytesIO(zlib.decompress(base64.b64decode(packed))))
    return frame.with_columns(pl.col(_STEPPED).cum_sum())


def restore(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Return the records as the file had them, from unpacked sightings joined with the rows that it left."""
    return rows.with_columns(
        pl.when(f"{name}_differs")
        .then(pl.col(f"{name}_said") if f"{name}_said" in rows else None)
        .otherwise(name)
        .alias(name)
        for name in table.columns
        if f"{name}_differs" in rows
    )


def _packed(table: Table, pairs: pl.DataFrame) -> str:
    flags = pairs.select(pl.col(name).ne_missing(old(name)) for name in table.columns)
    differing = [flag for flag in flags if flag.any()]
    said = pairs.select(pl.when(flag).then(flag.name).alias(f"{flag.name}_said") for flag in differing)
    frame = pairs.select(_STEPPED).with_columns(
        *(flag.alias(f"{flag.name}_differs") for flag in differing),
        *(values for values in said if values.count()),
    )
    return repack(frame)


def repack(unpacked: pl.DataFrame) -> str:
    """Pack a frame of the form that `unpack` returns."""
    frame = unpacked.with_columns(pl.col(name).diff().fill_null(pl.col(name)) for name in _STEPPED)
    buffer = io.BytesIO()
    frame.write_parquet(buffer, statistics=False)
    # Parquet leaves its description of the columns uncompressed, and that is most of a small file.
    return base64.b64encode(zlib.compress(buffer.getvalue())).decode()
