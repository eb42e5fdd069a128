"""The recursion of exponential smoothing, for many candidates and windows at once.

Stepping through time costs dozens of operators a step. But within a cycle the season is already known, and
level and slope are then a linear filter of the adjusted values, so one matrix product covers a whole stretch.
A row is stepped through only where a stretch has a gap, or a `factor` that is held at its floor.

Everything is `[candidates, rows, steps]` or broadcasts to it. A trend's last axis is level and slope.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from zoo.graph import Tensor, masked
from zoo_models.decomposition import SMALLEST_FACTOR, factor

MAX_STRETCH_LENGTH = 32


class Candidate(NamedTuple):
    """One model in error-correction form: level, slope and season move by their rate times each error."""

    alpha: Any
    beta: Any = 0.0
    gamma: Any = 0.0
    damping: Any = 1.0
    slope: Any = 0.0  # the starting slope, as a share of the window's least-squares slope
    cost: Any = 0.0  # taken from the log-likelihood: one for each extra parameter, as in Akaike's criterion


class State(NamedTuple):
    trend: Tensor
    shape: Tensor  # the season over the coming steps
    squares: Tensor  # of the one-step errors, relative if multiplicative
    log_sizes: Tensor  # of what those errors were divided by


class Stretch(NamedTuple):
    values: Tensor
    seen: Tensor
    begun: Tensor  # nothing moves before the first known value
    growth: Tensor
    seasonal: Tensor
    trend: Tensor  # before its first step


def smooth(
    grid: Candidate, values: Tensor, seen: Tensor, growth: Tensor, trend: Tensor, shape: Tensor
) -> State:
    """The state after the last of `values`, which are a whole number of seasons long."""
    season, changing, each = shape.shape[-1], grid.gamma.any(), [len(grid.alpha), 1, 1]
    ahead = (
        season if changing else season * max(1, MAX_STRETCH_LENGTH // season)
    )  # how far the season is known
    length = math.ceil(ahead / math.ceil(ahead / MAX_STRETCH_LENGTH))
    padding = -values.shape[-1] % length
    shape = tf.gather(shape, np.arange(-padding, ahead - padding) % season, axis=-1)
    values, seen, begun = (_cut(part, length) for part in (values, seen, tf.sign(tf.cumsum(seen, -1))))
    moving, whole = tf.reduce_max(begun, -1, keepdims=True), tf.reduce_min(seen, -1, keepdims=True)
    # The filter holds while level and season stay above this: never with a gap, always before the start.
    limits = tf.where(whole > 0, (SMALLEST_FACTOR - 1) / (growth + 1e-30), (moving - 0.5) * 1e38)
    # Broadcasting along a short last axis is slow, so it is done once.
    moving, growth = tf.tile(moving, [1, 1, 1, 2]), tf.tile(growth, [1, 1, length])
    to_levels, to_moves = _filter(grid, length)

    def advance(index: Tensor, trend: Tensor, shape: Tensor, squares: Tensor, log_sizes: Tensor) -> State:
        seasonal, *later = tf.split(shape, [length, ahead - length], -1) if length < ahead else [shape]
        value, known, started = (tf.gather(part, index) for part in (values, seen, begun))
        now = Stretch(value, known, started, growth, seasonal, trend)
        share = factor(seasonal, growth)
        adjusted = (value - seasonal) / share
        inputs = tf.concat([trend, adjusted if changing else tf.tile(adjusted, each)], -1)
        levels, trend = inputs @ to_levels, trend + tf.gather(moving, index) * (inputs @ to_moves)
        lowest = tf.reduce_min(tf.reduce_min(tf.minimum(levels, seasonal), 0), -1, keepdims=True)
        levels, trend = _mended(grid, now, ~(lowest > tf.gather(limits, index)), levels, trend)

        size = factor(levels, growth)
        errors = ((value - levels) / size - seasonal) * known
        return State(
            trend,
            tf.concat([*later, seasonal + grid.gamma * errors if changing else seasonal], -1),
            squares + tf.square(errors / share),
            log_sizes + tf.math.log(size * share) * known,
        )

    zero = tf.tile(tf.zeros_like(growth), each)
    start = State(trend, tf.tile(shape, each) if changing else shape, zero, zero)
    trend, shape, *sums = _repeat(values.shape[0], advance, *start)
    return State(trend, shape, *(tf.reduce_sum(part, -1, keepdims=True) for part in sums))


def _cut(steps: Tensor, length: int) -> Tensor:
    """Into stretches along a new first axis. The oldest is padded."""
    return tf.transpose(masked.fold(tf.reshape(steps, [-1, steps.shape[-1], 1]), length), [1, 3, 0, 2])


def _filter(grid: Candidate, length: int) -> list[np.ndarray]:
    """Matrices from a trend and the adjusted values that follow it, to their levels and to how it moves."""
    level, slope, *adjusted = np.eye(2 + length)[:, None, :, None] * np.ones_like(grid.alpha)
    levels = []
    for value in adjusted:
        slope = slope * grid.damping
        level = level + slope
        levels.append(level)
        level, slope = level + grid.alpha * (value - level), slope + grid.beta * (value - level)
    matrices = np.concatenate(levels, -1), np.concatenate([level, slope], -1) - np.eye(2 + length, 2)
    # Subnormal numbers are very slow to multiply.
    return [np.where(np.abs(matrix) > 1e-12, matrix, 0).astype("float32") for matrix in matrices]


def _mended(grid: Candidate, now: Stretch, wrong: Tensor, *filtered: Tensor) -> tuple[Tensor, Tensor]:
    """The filter's levels and trend, with those of the `wrong` rows replaced by stepping."""
    wrong = tf.reshape(tf.cast(wrong, "int32"), [-1])

    def mend(_: Tensor, *filtered: Tensor) -> tuple[Tensor, ...]:
        rows, count = tf.reshape(tf.where(wrong > 0), [-1]), tf.size(wrong)
        stepped = _stepped(grid, Stretch(*(tf.gather(part, rows, axis=1) for part in now)))
        sources = tf.where(wrong > 0, count - 1 + tf.cumsum(wrong), tf.range(count))
        return tuple(
            tf.gather(tf.concat(both, 1), sources, axis=1) for both in zip(filtered, stepped, strict=True)
        )

    # A loop that runs once or never, since tf2onnx loses the shapes in a `tf.cond`.
    return _repeat(tf.reduce_max(wrong), mend, *filtered)


def _stepped(grid: Candidate, now: Stretch) -> tuple[Tensor, Tensor]:
    """The level expected at each step, and the trend after the last."""
    weights = now.seen / factor(now.seasonal, now.growth)
    steps = [tf.transpose(part, [2, 0, 1]) for part in (now.values, now.begun, now.seasonal, weights)]
    alpha, beta, damping = grid.alpha[..., 0], grid.beta[..., 0], grid.damping[..., 0]
    length, growth = now.values.shape[-1], now.growth[..., 0]

    def step(index: Tensor, level: Tensor, slope: Tensor, levels: tf.TensorArray) -> tuple[Any, ...]:
        value, begun, seasonal, weight = (tf.gather(part, index) for part in steps)
        slope += begun * slope * (damping - 1)
        level += begun * slope
        change = (value - level - seasonal * factor(level, growth)) * weight
        return level + alpha * change, slope + beta * change, levels.write(index, level)

    level, slope = tf.unstack(now.trend, axis=-1)
    empty = tf.TensorArray("float32", length, element_shape=level.shape)
    level, slope, levels = _repeat(length, step, level, slope, empty)
    levels = tf.ensure_shape(levels.stack(), [length, *level.shape])
    return tf.transpose(levels, [1, 2, 0]), tf.stack([level, slope], -1)


def _repeat(times: int | Tensor, body: Callable[..., tuple[Any, ...]], *carried: Any) -> Any:
    """`carried = body(index, *carried)` as a loop in the graph."""
    return tf.while_loop(
        lambda index, *_: index < times,
        lambda index, *carried: (index + 1, *body(index, *carried)),
        (0, *carried),
        parallel_iterations=1,
    )[1:]
