"""Columns of figures, as a table of the user's kind or as rows for JSON."""

from typing import Any

import numpy as np

from zoo.data.ingest.frames import is_pandas

Columns = dict[str, np.ndarray]


def plain_table(columns: Columns, like: object) -> Any:
    """pandas if `like` is, and otherwise polars."""
    if is_pandas(like):
        import pandas as pd

        return pd.DataFrame(columns)
    import polars as pl

    cells = {name: values.tolist() if values.dtype == object else values for name, values in columns.items()}
    return pl.DataFrame(cells, nan_to_null=True)


def records(columns: Columns) -> list[dict[str, Any]]:
    """A figure that is undefined becomes None."""
    cells = [
        np.where(np.isfinite(values), values, np.array(None)) if values.dtype.kind == "f" else values
        for values in columns.values()
    ]
    rows = zip(*(column.tolist() for column in cells), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def kind_of(data: Any) -> object:
    """Enough of a table to give back the same kind, without keeping its rows."""
    return data.head(0) if is_pandas(data) else None
