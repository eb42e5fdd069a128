"""Heads read a network's output as a forecast, and score it."""

from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from zoo.graph import masked
from zoo.graph.window import Tensor, Window


class Prediction(NamedTuple):
    """A forecast with its quantiles, as tensors or as arrays."""

    point: Tensor  # [batch, horizon, targets]
    median: Tensor  # [batch, horizon, targets]
    quantiles: Tensor  # [batch, horizon, targets, levels]

    def map(self, function: Callable[[Tensor], Tensor]) -> "Prediction":
        """The same function applied to each field."""
        return Prediction(*map(function, self))


class Head:
    """Works in scaled units. The output's first channel moves the point forecast."""

    width: int

    def __init__(self, levels: tuple[float, ...], mean: bool) -> None:
        self.levels, self.mean = levels, mean

    def value(self, output: Tensor, base: Tensor, window: Window) -> Tensor:
        """The point forecast for some steps, from their output and their part of `window.base`."""
        return base + window.unit * masked.part(output, 0, 1, axis=-1)[..., 0]

    def output_for(self, forecast: Tensor, window: Window) -> Tensor:
        """The output that gives this point forecast, for a model that computes one outright."""
        return ((forecast - window.base) / window.unit)[..., None] * self.centres()

    def centres(self) -> np.ndarray:
        """1 for each channel that moves the centre of the forecast, and 0 for those that shape it."""
        return np.eye(self.width, dtype="float32")[0]

    def outlook(self, output: Tensor, window: Window) -> Prediction:
        raise NotImplementedError

    def loss(self, output: Tensor, window: Window, actual: Tensor) -> Tensor | None:
        """A loss for each step, such as a likelihood. With `None`, the core scores the outlook."""
        return None


class QuantileHead(Head):
    """Quantiles as positive gaps outward from the median, so that they cannot cross."""

    def __init__(self, levels: tuple[float, ...], mean: bool) -> None:
        super().__init__(levels, mean)
        # An output of zero gives the shape of a normal distribution.
        edges = np.array([NormalDist().inv_cdf(level) for level in sorted({*levels, 0.5})])
        wanted = np.array([NormalDist().inv_cdf(level) for level in levels])
        lower, upper = edges[:-1, None], edges[1:, None]
        gaps = np.clip(wanted, lower, upper) - np.clip(0, lower, upper)  # [gaps, levels]
        self.gaps = (gaps / np.log(2)).astype("float32")
        self.width = 1 + len(gaps) + (mean and bool(levels))

    def centres(self) -> np.ndarray:
        return np.array([1] + [0] * len(self.gaps) + [1], "float32")[: self.width]

    def outlook(self, output: Tensor, window: Window) -> Prediction:
        point = self.value(output, window.base, window)
        median = self.value(masked.part(output, -1, axis=-1), window.base, window) if self.mean else point
        if not len(self.gaps):
            return Prediction(point, median, median[..., None][..., : len(self.levels)])
        spread = tf.nn.softplus(masked.part(output, 1, 1 + len(self.gaps), axis=-1)) * window.unit[..., None]
        gaps = tf.reshape(spread, [-1, len(self.gaps)]) @ self.gaps
        return Prediction(
            point, median, median[..., None] + tf.reshape(gaps, [-1, *point.shape[1:], len(self.levels)])
        )
