"""Whatever a user hands over as data, as a Table."""

import os
from typing import Any

import numpy as np

from zoo.data.ingest.frames import PandasTable, PolarsTable, comes_from, is_pandas
from zoo.data.ingest.remote import fetch, is_database
from zoo.data.ingest.table import Table, Upload, from_array, from_records
from zoo.data.options import FileOptions
from zoo.declared import Texts
from zoo.messages import InputError


def resolve(source: Any, options: FileOptions) -> Any:
    """A command's main data, fetched if it is remote. A query that cannot apply to it is refused."""
    if options.query and not is_database(source) and not isinstance(source, Table):
        raise InputError(
            "--query needs a database, such as postgresql://host/database or an SQLite file, and the data "
            "is none. Check its name, or leave the query out."
        )
    return fetch(source, options.query)


def as_table(source: Any, options: FileOptions, usual_sheet: str | None = None, wanted: Texts = ()) -> Table:
    """Open a source. Unless the options choose among a file's tables, the last two arguments may.

    `usual_sheet` is read if a workbook has it, and the one table that has the `wanted` columns.
    """
    table = _open(fetch(source, options.query), options, usual_sheet, wanted)
    if not table.height or not table.columns:
        raise InputError(f"There are no rows in {table.name}.")
    return table


def _open(source: Any, options: FileOptions, usual_sheet: str | None, wanted: Texts) -> Table:
    if isinstance(source, Table):
        return source
    if comes_from(source, "polars"):
        import polars as pl

        frame = source.collect() if isinstance(source, pl.LazyFrame) else source
        return PolarsTable(frame.to_frame(frame.name or "y") if isinstance(frame, pl.Series) else frame)
    if is_pandas(source) and hasattr(source, "index"):
        return PandasTable(source)
    if isinstance(source, str | os.PathLike | Upload):
        from zoo.data.ingest.files import open_file  # imports polars

        return open_file(source, options, usual_sheet, wanted)
    if isinstance(source, list) and all(isinstance(row, dict) for row in source):
        return from_records(source)
    if isinstance(source, np.ndarray | list | tuple):
        return from_array(source)
    raise InputError(
        f"Cannot read a {type(source).__name__}. Give a path, a pandas or polars table, or a NumPy array."
    )
