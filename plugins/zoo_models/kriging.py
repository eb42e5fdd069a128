"""The best linear forecast of a Gaussian process, which is one matrix product."""

from typing import Any

import numpy as np
import tensorflow as tf
from keras import layers

from zoo.graph import Spec, Tensor, masked
from zoo_models.spectrum import fitted_autocovariance

MAX_HISTORY = 1_800
MAX_WEIGHTS = 700_000
MIN_CYCLES = 2.2  # that a history must hold for a cycle to be modelled
SPIKE = 1.3  # mean absolute changes. Chosen on origins before the test windows of the benchmark suite.
WINDOWS = 300  # from which the spectrum is taken


class Kriging(layers.Layer):
    """Ordinary kriging: the level is unknown, so a forecast's weights add up to one.

    It holds weights for several lengths of history, and a window takes those for the nearest length.
    """

    def __init__(self, spec: Spec) -> None:
        super().__init__(autocast=False)
        self.horizon, self.season = spec.horizon, spec.season
        longest = min(spec.context, MAX_HISTORY, max(MAX_WEIGHTS * 2 // 3 // spec.horizon, 2))
        self.cycles = [
            cycle for cycle in spec.cycles if cycle == spec.season or cycle * MIN_CYCLES <= longest
        ]
        ratio = np.clip(1 - longest * spec.horizon / MAX_WEIGHTS, 1 / 3, 0.8)
        count = 1 + int(np.log(longest) / -np.log(ratio))
        self.lengths = np.unique(np.round(longest * ratio ** np.arange(count)).astype(int))
        self.mixing = self.add_weight((int(self.lengths.sum()), spec.horizon), "zeros", trainable=False)
        self.deviation = self.add_weight((spec.horizon,), "ones", trainable=False)  # of the error, by step

    def call(self, values: Tensor, known: Tensor, steps: Any = None) -> Tensor:
        """From float32 `[batch, context]` to `[batch, horizon]`, or only to those `steps`."""
        values, known = (masked.part(part, -int(self.lengths[-1])) for part in (values, known))
        begun = tf.sign(tf.cumsum(known, 1))
        between = np.sqrt(self.lengths[1:] * self.lengths[:-1]).astype("float32")
        nearest = tf.reduce_sum(tf.cast(tf.reduce_sum(begun, 1, True) > between, "int32"), 1, True)
        owner = np.repeat(np.arange(len(self.lengths), dtype="int32"), self.lengths)
        positions = np.concatenate([np.arange(-length, 0) for length in self.lengths]) + self.lengths[-1]
        inputs = tf.gather(_filled(values, known, self.season), positions, axis=1)
        inputs *= tf.cast(tf.equal(nearest, owner), "float32")
        return inputs @ (self.mixing if steps is None else tf.gather(self.mixing, steps, axis=1))

    def fit(self, values: Tensor, known: Tensor) -> None:
        """To windows such as `call` takes."""
        values, known = (np.asarray(part, float)[:, -2 * self.lengths[-1] :] for part in (values, known))
        lags = max(values.shape[1], self.lengths[-1] + self.horizon) + 1
        covariance = fitted_autocovariance(values, known, [each for each in self.cycles if each > 1], lags)
        solved = [_solved(covariance / covariance[0], length, self.horizon) for length in self.lengths]
        self.mixing.assign(np.concatenate([weights for weights, _ in solved]).astype("float32"))
        deviation = solved[-1][1]
        self.deviation.assign((deviation / deviation.mean()).astype("float32"))


def _solved(correlation: np.ndarray, length: int, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """The weights `[length, horizon]`, and the standard deviation of each step's error."""
    steps = np.arange(length)
    among = correlation[abs(steps[:, None] - steps)] + 1e-9 * np.eye(length)
    ahead = correlation[length - steps[:, None] + np.arange(horizon)]
    solution = np.linalg.solve(among, np.column_stack([ahead, np.ones(length)]))
    weights, level = solution[:, :-1], solution[:, -1]
    lacking = 1 - weights.sum(0)
    variance = 1 - np.sum(weights * ahead, 0) + lacking**2 / level.sum()
    weights = weights + np.outer(level / level.sum(), lacking)
    # Subnormal numbers are very slow to multiply.
    return np.where(np.abs(weights) > 1e-12, weights, 0), np.sqrt(np.maximum(variance, 1e-12))


def _filled(values: Tensor, known: Tensor, season: int) -> Tensor:
    """Each gap takes the usual season, at the level of the nearest reading before it or else after it."""
    length, observed = values.shape[1], known
    cycles, seen = (masked.fold(part[..., None], season)[..., 0] for part in (values, known))
    shape = masked.mean(cycles - masked.mean(cycles, seen, 2), seen) * float(length >= 2 * season)
    shape = tf.gather(shape[:, 0], np.arange(-length, 0) % season, axis=1)
    level = (values - shape) * known
    first = tf.reduce_sum(level * tf.cast(tf.cumsum(known, 1) < 1.5, "float32"), 1, keepdims=True)
    for power in range(min((length - 1).bit_length(), 10)):  # a running last value, by doubling
        level += (1 - known) * masked.shift(level, 2**power)
        known = tf.maximum(known, masked.shift(known, 2**power))
    level += (1 - known) * first
    return shape + _winsorised(level, observed, tf.abs(shape) / 2)  # a seasonal peak varies more


def _winsorised(values: Tensor, known: Tensor, slack: Tensor) -> Tensor:
    """With each value held near the median of itself and its neighbours, as by a Hampel filter."""
    length = values.shape[1]
    if length < 5:
        return values
    before = tf.gather(values, abs(np.arange(length) - 1), axis=1)
    # By Tukey's rule for ends, so that the newest value may go on a steep trend.
    after = tf.concat([values[:, 1:], 3 * values[:, -2:-1] - 2 * values[:, -3:-2]], 1)
    median = tf.maximum(tf.minimum(before, after), tf.minimum(tf.maximum(before, after), values))
    reach = SPIKE * masked.mean(tf.abs(values - before), known) + slack
    reach *= np.float32(1) + (np.arange(length) == length - 1)
    return tf.minimum(tf.maximum(values, median - reach), median + reach)
