"""A table of generated values with a model's columns, to try it on and to copy the layout from.

It is made from the rounded ranges in the signature, so it shows none of the readings.
"""

import math
from typing import Any

import numpy as np

from zoo.data.ranges import TrainedRange
from zoo.runtime.signature import Signature, Tensor

FIRST_DAY = np.datetime64("2024-01-01", "us")
MIN_STEPS, MAX_STEPS = 8, 1000
STEPS_SCORED = 100
UNKNOWN_RANGE = TrainedRange(low=50, high=150)  # for runs of earlier releases
WAVE, NOISE = 0.2, 0.02  # as shares of the trained range


def example_table(signature: Signature) -> Any:
    """One seasonal series in the middle of the trained range. A scorer's has a spike near its end."""
    import polars as pl

    schema = signature.table
    history = _history_length(signature)
    ahead = signature.horizon if schema.having("future") and signature.task == "forecast" else 0
    steps = np.arange(history + ahead)
    columns = {
        **{name: ["example"] * len(steps) for name in schema.id or ["unique_id"]},
        schema.time[0] if len(schema.time) == 1 else "ds": _times(signature, steps),
    }
    for index, target in enumerate(schema.targets):
        columns[target] = np.where(steps < history, _readings(signature, index, steps), np.nan)
    for tensor in signature.inputs:
        if tensor.column is not None:
            known, value = history if "n" in tensor.shape else len(steps), _usual_value(tensor)
            columns[tensor.column] = [value if step < known else None for step in steps]
    return pl.DataFrame(columns, nan_to_null=True)


def _history_length(signature: Signature) -> int:
    if signature.task == "detect":
        return signature.context + STEPS_SCORED
    return signature.context if signature.episodes else min(max(signature.context, MIN_STEPS), MAX_STEPS)


def _times(signature: Signature, steps: np.ndarray) -> Any:
    import polars as pl

    grid = signature.table.grid
    first = np.array([0 if grid.unit == "integer" else FIRST_DAY.astype(np.int64)])
    times = pl.Series(grid.times(grid.locate(first), steps))
    return times.dt.replace_time_zone("UTC").dt.convert_time_zone(grid.zone) if grid.zone else times


def _readings(signature: Signature, target: int, steps: np.ndarray) -> np.ndarray:
    trained = signature.target_ranges.get(signature.table.targets[target], UNKNOWN_RANGE)
    width = trained.high - trained.low or trained.most
    season = next(
        (season for season in (*signature.seasons, *signature.table.grid.seasons) if season > 1), 12
    )
    shape = WAVE * np.sin(2 * np.pi * steps / season + target)
    shape += np.random.default_rng(target).uniform(-NOISE, NOISE, len(steps))
    if signature.task == "detect" and target == 0:
        shape[-STEPS_SCORED // 4] = 2
    decimals = 3 - math.floor(math.log10(width))
    return np.round((trained.low + trained.high) / 2 + width * shape, decimals)


def _usual_value(tensor: Tensor) -> str | float:
    if tensor.dtype == "string":
        return (*(tensor.categories or ()), "")[0]
    trained = tensor.trained_range
    if trained is None:
        return 1.0
    # A range that starts at zero and keeps clear of it is a switch or a discount, which is usually off.
    return 0.0 if trained.low == 0 and trained.least else float(f"{(trained.low + trained.high) / 2:.6g}")
