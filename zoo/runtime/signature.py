"""What an exported graph takes and returns. Every export carries this, and is called from it alone."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from pydantic import ConfigDict

from zoo.data.cases import Label
from zoo.data.ranges import TrainedRange
from zoo.data.schema import Schema
from zoo.declared import FrozenModel
from zoo.messages import InputError
from zoo.runtime.scorer import Alarm
from zoo.runtime.totals import Totals

Arrays = dict[str, np.ndarray]
Engine = Callable[[Arrays], Arrays]
"""Runs a graph: named inputs in, named outputs out. Strings are object arrays of `str`."""

Task = Literal["forecast", "detect", "classify", "regress"]

METADATA_KEY = "zoo.signature"


class Tensor(FrozenModel):
    name: str
    dtype: Literal["float64", "int64", "bool", "string"]
    shape: tuple[int | Literal["batch", "n", "n+horizon", "points"], ...]
    """`points` are the newest point and each earlier one that has a whole context before it."""
    column: str | None = None
    """The covariate that this input carries, whose own name may be no legal tensor name."""
    categories: tuple[str, ...] | None = None
    """The values met in training. Inside the graph the first is 1, and any other string is 0."""
    trained_range: TrainedRange | None = None
    """Roughly where a numeric covariate lay in training."""

    def sizes(self, batch: int, n: int, horizon: int) -> tuple[int, ...]:
        free = {"batch": batch, "n": n, "n+horizon": n + horizon, "points": n + 1}  # at most
        return tuple(free[axis] if isinstance(axis, str) else axis for axis in self.shape)


class Bounds(FrozenModel):
    """Of one target. A given bound always holds, and one from the data unless a history passes it."""

    lower: float | None = None
    upper: float | None = None
    lower_given: bool = False
    upper_given: bool = False


class Signature(FrozenModel):
    model_config = ConfigDict(extra="ignore")  # so that an older server opens a file with newer fields

    task: Task = "forecast"
    model: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    horizon: int
    context: int
    """The steps before the horizon that the graph reads. It pads fewer, and ignores more."""
    levels: tuple[float, ...] = ()
    point: Literal["median", "mean"] = "median"
    cumulative: bool = False
    """Whether the outputs are running totals over the horizon."""
    nonnegative: tuple[bool, ...] = (False,)
    """For each target, whether its forecasts are held at zero or above, unless the history is not."""
    bounds: tuple[Bounds, ...] = ()
    episodes: bool = False
    holidays: tuple[int, ...] = ()
    """The days, counted from 1970, that a holiday or a calendar event bears on."""
    holidays_until: int | None = None
    """The last year in the stored table of holidays."""
    seasons: tuple[int, ...] = ()
    error_shape: tuple[float, ...] = ()
    """Where the held-out readings fell among the quantiles, from which other levels are worked out."""
    target_ranges: dict[str, TrainedRange] = {}  # noqa: RUF012
    """Roughly where each target lay in training."""
    totals: Totals | None = None
    label: Label | None = None
    alarm: Alarm | None = None
    table: Schema
    opset: int | None = None
    example: dict[str, Any] | None = None
    """A request of generated values, and the reply to it."""

    @property
    def continues(self) -> bool:
        """Whether a forecast goes on from the end of a history, unlike an episode's or a simulation's."""
        return self.reads_history and not self.episodes

    @property
    def reads_history(self) -> bool:
        return any(tensor.name == "history" for tensor in self.inputs)

    @property
    def ranges(self) -> dict[str, TrainedRange]:
        """By column, for the covariates that have one."""
        return {one.column: one.trained_range for one in self.inputs if one.column and one.trained_range}

    def require(self, *tasks: Task) -> None:
        if self.task not in tasks:
            command = "classify" if self.label else self.task
            raise InputError(
                f"This run was trained to {self.task}, not to {tasks[0]}. Use it with `zoo {command}`, "
                "or name another with --run."
            )

    def sample(self, batch: int, n: int, *, missing: float = 0.0, seed: int = 0) -> Arrays:
        """Generated inputs, in which a share `missing` of the numbers are NaN."""
        random = np.random.default_rng(seed)
        inputs = {}
        for tensor in self.inputs:
            shape = tensor.sizes(batch, n, self.horizon)
            if tensor.dtype == "string":
                values = random.choice(np.array(["", *(tensor.categories or ())], object), shape)
            elif tensor.dtype == "int64":
                step = max(1, round(self.table.grid.seconds or 1))
                days = random.integers(-10_000, 20_000, (batch, 1))
                values = days * 86_400 + np.arange(shape[1]) * step
            else:
                values = random.uniform(50, 150, shape).round(1)
                values[random.random(shape) < missing] = np.nan
            inputs[tensor.name] = values
        return inputs
