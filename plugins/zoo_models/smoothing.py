"""Exponential smoothing, fitted to each window inside the graph by running many candidates side by side."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from zoo.graph import Network, QuantileHead, Spec, Tensor, Window, masked
from zoo.graph.likelihoods import from_positive
from zoo_models.decomposition import adjusted, factor, seasonal_shape, slope_of
from zoo_models.recursion import Candidate, smooth

TEMPER = 0.5  # of the log-likelihood, since one-step errors overstate what is known of later steps


class Smoothing(Network):
    """Averages the forecasts of `candidates`, each weighted by its likelihood on the window."""

    def __init__(self, settings: Any, spec: Spec) -> None:
        super().__init__(settings, spec)
        self.season = spec.season
        # Compiled, since stepping through a long window eagerly takes seconds.
        steps, single = (tf.TensorSpec([None, length, 1]) for length in (self._length(), 1))
        self.fit = tf.function(self._fit, input_signature=[steps, steps, single, single], autograph=False)

    def candidates(self) -> Sequence[Candidate]:
        raise NotImplementedError

    def forms(self) -> Sequence[bool]:
        """Each candidate is run in each form: with season and error multiplicative, or not."""
        return False, True

    def call(self, window: Window, training: bool = False) -> Tensor:
        centre, deviation = masked.moments(window.target, window.observed)
        deviation += 1e-6 * window.unit
        values = (window.target - centre) / deviation * window.observed
        height = (tf.cast(window.loc / window.scale, "float32") + centre) / deviation
        positive = tf.reduce_min(values, 1, keepdims=True) > -height * (1 - 1e-4)
        growth = tf.cast(positive, "float32") / tf.maximum(height, 1e-6)
        values, seen = (
            masked.pad(part, self._length() - self.spec.context) for part in (values, window.observed)
        )
        forecast, variance = self.fit(values, seen, growth, window.unit / deviation)

        head = self.spec.head
        output = head.output_for(centre + deviation * forecast, window)
        if not isinstance(head, QuantileHead):
            return output
        spread = from_positive(tf.sqrt(variance) * deviation / window.unit)
        return output + (1 - head.centres()) * spread[..., None]

    def _length(self) -> int:
        return math.ceil(self.spec.context / self.season) * self.season

    def _fit(self, values: Tensor, seen: Tensor, growth: Tensor, unit: Tensor) -> tuple[Tensor, Tensor]:
        """The forecast and its variance. Each form of each window is a row, until they are averaged."""
        grid, forms = Candidate(*np.array(self.candidates(), "float32").T[..., None, None]), self.forms()
        values, seen, unit = (tf.tile(part, [len(forms), 1, 1]) for part in (values, seen, unit))
        growth = tf.concat([growth * float(multiplicative) for multiplicative in forms], 0)
        shape = seasonal_shape(values, seen, self.season, growth)
        plain = adjusted(values, shape, growth)
        slope = slope_of(plain, seen)
        values, seen, growth, unit, shape, plain, slope = (
            tf.reshape(part, [1, -1, part.shape[1]])
            for part in (values, seen, growth, unit, shape, plain, slope)
        )
        start = _start(grid, plain, seen, slope * grid.slope)
        trend, shape, squares, log_sizes = smooth(grid, values, seen, growth, start, shape)

        ahead = np.arange(1, self.spec.horizon + 1, dtype="float32")
        reach = np.cumsum(grid.damping**ahead, -1)
        line = trend @ np.concatenate([np.ones_like(reach), reach], 1)
        seasonal = tf.tile(shape, [1, 1, math.ceil(len(ahead) / shape.shape[-1])])[..., : len(ahead)]
        forecasts = line + seasonal * factor(line, growth)
        # How far an error moves each later forecast. This is exact for additive candidates.
        echoes = (grid.alpha + grid.beta * reach + grid.gamma * (ahead % self.season == 0)) ** 2
        count = tf.reduce_sum(seen, -1, keepdims=True)
        # One made-up error keeps a very short history from looking certain.
        noise = (squares * tf.square(factor(forecasts, growth)) + tf.square(unit)) / (count + 1)
        variances = noise * (1 + np.cumsum(echoes, -1) - echoes)
        fit = -count / 2 * tf.math.log(squares + 1e-5 * (count + 1)) - log_sizes
        return _mixed(
            *(
                tf.reshape(part, [len(grid.alpha) * len(forms), -1, part.shape[-1]])
                for part in (TEMPER * fit - grid.cost, forecasts, variances)
            )
        )


def _start(grid: Candidate, plain: Tensor, seen: Tensor, slope: Tensor) -> Tensor:
    """Level and slope before the first known value, from the values without their season."""
    rank = tf.cumsum(seen, -1)
    # The level is smoothed backwards in time, so a slow candidate starts from more values.
    rates, each = np.unique(np.log(np.maximum(1 - grid.alpha.ravel(), 0.3)), return_inverse=True)
    weights = seen * tf.exp(tf.maximum((rank - 1) * rates[:, None, None], -30))
    level, age = (tf.gather(masked.mean(part, weights, axis=-1), each) for part in (plain, rank))
    return tf.concat([level - slope * age, slope], -1)


def _mixed(scores: Tensor, forecasts: Tensor, variances: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and variance of a mixture along the first axis, as `[batch, horizon, 1]`."""
    sound = tf.math.is_finite(scores + tf.reduce_sum(variances, -1, keepdims=True))  # some can be unstable
    weights = tf.nn.softmax(tf.where(sound, scores, -1e30), 0)

    def average(part: Tensor) -> Tensor:
        return tf.reduce_sum(weights * tf.where(sound, part, 0.0), 0)

    forecast = average(forecasts)
    return forecast[..., None], average(variances + tf.square(forecasts - forecast))[..., None]
