"""Parquet data too large to read at once: a shard at a time, into a memory-mapped Panel."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from zoo.data.ingest.columns import find
from zoo.data.ingest.frames import PolarsTable
from zoo.data.ingest.table import Table
from zoo.data.large.mapped import gather
from zoo.data.panel import Panel
from zoo.data.schema import Schema

LARGE = 8_000_000  # rows


def stream(source: Any, outline: Callable[[Table], Schema], read: Callable[[Table], Panel]) -> Panel | None:
    """`None` for data that is read at once: all that is not a large, long Parquet table with ids.

    `outline` tells the columns from the first rows, and `read` is given each shard in turn.
    """
    if not isinstance(source, str | os.PathLike) or source == "-":
        return None
    from zoo.data.ingest.files.parquet import ParquetSet, reading
    from zoo.data.large import shards  # imports polars

    with reading(str(source)):
        files = ParquetSet(Path(source))
        if sum(files.heights) <= LARGE:
            return None
        ids, guesses = _ids(PolarsTable(next(files.batches(shards.ROWS)), str(source)), outline)
        if not ids:
            return None
        panel = gather(map(read, shards.shards(files, ids, str(source))))
    return replace(panel, notes=(*guesses, *panel.notes))


def _ids(first: Table, outline: Callable[[Table], Schema]) -> tuple[list[str], list[str]]:
    """The id columns, and the notes on what was guessed."""
    schema = outline(first)
    found = [column for name in schema.id if (column := find(first, name))]
    if len(found) < len(schema.id):
        found = [column] if (column := find(first, "unique_id")) else []
    return found if schema.reading.layout == "long" else [], [
        note for note in first.notes if "Guessed" in note
    ]
