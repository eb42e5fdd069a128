"""A table of generated values with a model's columns, to try it on and to copy the layout from."""

from typing import Any

import numpy as np

from zoo.runtime.signature import Signature

FIRST_DAY = np.datetime64("2024-01-01", "us")
LONGEST = 200


def example_table(signature: Signature) -> Any:
    import polars as pl

    schema, grid = signature.table, signature.table.grid
    n = signature.context if signature.episodes else min(max(signature.context, 8), LONGEST)
    ahead = signature.horizon if schema.having("future") else 0
    steps = np.arange(n + ahead)
    first = np.array([0 if grid.unit == "integer" else FIRST_DAY.astype(np.int64)])
    times = pl.Series(grid.times(grid.locate(first), steps))
    if grid.zone:
        times = times.dt.replace_time_zone("UTC").dt.convert_time_zone(grid.zone)
    columns = {_only(schema.id, "unique_id"): ["example"] * len(steps), _only(schema.time, "ds"): times}
    random = np.random.default_rng(0)
    season = next((season for season in grid.seasons if season > 1), 12)
    for index, target in enumerate(schema.targets):
        wave = 100 + 20 * np.sin(2 * np.pi * steps / season + index) + random.normal(0, 4, len(steps))
        columns[target] = np.where(steps < n, wave.round(1), np.nan)
    for tensor in signature.inputs:
        if tensor.column is not None:
            value = (*(tensor.categories or ()), "")[0] if tensor.dtype == "string" else 1.0
            known = n if "n" in tensor.shape else len(steps)
            columns[tensor.column] = [value if step < known else None for step in steps]
    return pl.DataFrame(columns, nan_to_null=True)


def _only(names: tuple[str, ...], otherwise: str) -> str:
    return names[0] if len(names) == 1 else otherwise
