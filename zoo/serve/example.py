"""A table of generated values with a model's columns, to try it on and to copy the layout from.

It is made from the rounded ranges in the signature, so it shows none of the readings.
"""

import math
from collections.abc import Iterable
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from zoo.data.ranges import TrainedRange
from zoo.messages import collecting_notes
from zoo.runtime.predictor import DEFAULTS, Predictor
from zoo.runtime.signature import Engine, Signature, Tensor
from zoo.tasks.detect.task import score_table

FIRST_DAY = np.datetime64("2024-01-01", "us")
MIN_STEPS, MAX_STEPS = 8, 1000
STEPS_SCORED = 100
UNKNOWN_RANGE = TrainedRange(low=50, high=150)  # for runs of earlier releases


class Shape(NamedTuple):
    """A generated series, in shares of the trained range."""

    level: float = 0.5
    wave: float = 0.2
    noise: float = 0.02
    spike: bool = False


SHAPES_TRIED: dict[str, Iterable[Any]] = {
    "noise": (0.005, 0.02, 0.05, 0.12),
    "wave": np.linspace(-0.4, 0.4, 17),
    "level": np.linspace(0.1, 0.9, 17),
}
MAX_TARGETS_FITTED = 4


def example_table(signature: Signature, engine: Engine | None = None) -> Any:
    """A seasonal series in the trained range. Given a scorer's `engine`, it is normal but for a spike."""
    shapes = [Shape()] * len(signature.table.targets)
    if signature.task == "detect" and engine:
        shapes = _usual_shapes(Predictor(signature, engine), shapes)
        shapes[0] = shapes[0]._replace(spike=True)
    return _table(signature, shapes)


def _usual_shapes(scorer: Predictor, shapes: list[Shape]) -> list[Shape]:
    """The shapes that a scorer finds least unusual, by two rounds of coordinate descent.

    It has learned how its data swings and how noisy it is, and would flag any other series from end to end.
    """

    def mean_squared_score(tried: list[Shape]) -> float:
        table = _table(scorer.signature, tried).head(MAX_STEPS)
        with collecting_notes():
            scored = score_table(scorer, table, DEFAULTS)
        return float(np.mean(np.nan_to_num(scored.score) ** 2))

    targets = range(min(len(shapes), MAX_TARGETS_FITTED))
    for _, target, (name, values) in product(range(2), targets, SHAPES_TRIED.items()):
        before, after = shapes[:target], shapes[target + 1 :]
        changed = (shapes[target]._replace(**{name: value}) for value in values)
        shapes = min(([*before, shape, *after] for shape in changed), key=mean_squared_score)
    return shapes


def _table(signature: Signature, shapes: list[Shape]) -> Any:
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
        columns[target] = np.where(steps < history, _readings(signature, shapes[index], index, steps), np.nan)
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


def _readings(signature: Signature, shape: Shape, target: int, steps: np.ndarray) -> np.ndarray:
    trained = signature.target_ranges.get(signature.table.targets[target], UNKNOWN_RANGE)
    width = trained.high - trained.low or trained.most
    season = next(
        (season for season in (*signature.seasons, *signature.table.grid.seasons) if season > 1), 12
    )
    shares = shape.level + shape.wave * np.sin(2 * np.pi * steps / season)
    shares = np.clip(np.random.default_rng(target).normal(shares, shape.noise), 0, 1)
    if shape.spike and target == 0:
        steps_flagged = signature.alarm.min_duration if signature.alarm else 1
        shares[-STEPS_SCORED // 4 - steps_flagged :][:steps_flagged] += 2
    decimals = 3 - math.floor(math.log10(width))
    return np.round(trained.low + width * shares, decimals)


def _usual_value(tensor: Tensor) -> str | float:
    if tensor.dtype == "string":
        return (*(tensor.categories or ()), "")[0]
    trained = tensor.trained_range
    if trained is None:
        return 1.0
    # A range that starts at zero and keeps clear of it is a switch or a discount, which is usually off.
    return 0.0 if trained.low == 0 and trained.least else float(f"{(trained.low + trained.high) / 2:.6g}")
