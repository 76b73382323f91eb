"""A picture's figures as stored text: Arrow's stream format, compressed with Zstandard, in Base64."""

import base64
import io
from collections.abc import Sequence

import polars as pl

# `quota` is the soft quota, else the hard one. It and `files` are null where there is none.
SCHEMA = dict.fromkeys(("owner_id", "used", "quota", "files", "line"), pl.Int64)


def pack(figures: pl.DataFrame) -> str:
    """Pack figures of which each has an owner of its own."""
    stream = io.BytesIO()
    columns = (pl.col(name).cast(kind) for name, kind in SCHEMA.items())
    figures.select(columns).rechunk().write_ipc_stream(stream, compression="zstd")
    return base64.b64encode(stream.getvalue()).decode()


def unpack(packed: str, columns: Sequence[str] = tuple(SCHEMA)) -> pl.DataFrame:
    return pl.read_ipc_stream(base64.b64decode(packed), columns=list(columns))
