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


def compare(table: Table, said: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """Return how what a file `said` differs from the records as its import left them, for `pack`."""
    pairs = said.join(stored, on="id", suffix="_old")
    flags = pairs.select(pl.col(name).ne_missing(old(name)) for name in table.columns)
    differing = [flag for flag in flags if flag.any()]
    return pairs.select(
        "import_id",
        *_STEPPED,
        *(flag.alias(f"{flag.name}_differs") for flag in differing),
        *(pl.when(flag).then(flag.name).alias(f"{flag.name}_said") for flag in differing),
    )


def pack(table: Table, differences: pl.DataFrame) -> pl.DataFrame:
    """Return rows of `Sighting` for each import among the differences."""
    if differences.is_empty():
        return pl.DataFrame()
    flags, said = (
        [name for name in differences.columns if name.endswith(end)] for end in ("_differs", "_said")
    )
    rows = differences.sort("import_id", "id").with_columns(
        pl.col(flags).fill_null(False), part=pl.int_range(pl.len()).over("import_id") // _RECORDS_PER_ROW
    )
    parts = rows.group_by("import_id", "part", maintain_order=True).agg(
        pl.len(), pl.col(flags).any(), pl.col(said).count(), first_id=pl.first("id"), last_id=pl.last("id")
    )
    columns = rows.with_columns(_steps(name).over("import_id", "part") for name in _STEPPED).to_dict()
    packed, at = [], 0
    for part in parts.iter_rows(named=True):
        names = [*_STEPPED, *(name for name in (*flags, *said) if part[name])]
        packed.append(_encoded(pl.DataFrame([columns[name].slice(at, part["len"]) for name in names])))
        at += part["len"]
    return parts.select(
        "first_id", "last_id", seen_by_id="import_id", mirror=pl.lit(table.model), packed=pl.Series(packed)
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


def repack(unpacked: pl.DataFrame) -> str:
    """Pack a frame of the form that `unpack` returns."""
    return _encoded(unpacked.with_columns(map(_steps, _STEPPED)))


def _steps(name: str) -> pl.Expr:
    return pl.col(name).diff().fill_null(pl.col(name))


def _encoded(frame: pl.DataFrame) -> str:
    buffer = io.BytesIO()
    frame.write_parquet(buffer, statistics=False)
    # Parquet leaves its description of the columns uncompressed, and that is most of a small file.
    return base64.b64encode(zlib.compress(buffer.getvalue())).decode()
