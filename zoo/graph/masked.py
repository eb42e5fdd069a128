"""Arithmetic over time on tensors with missing values. Time is axis 1."""

import math

import numpy as np
import tensorflow as tf

from zoo.graph.window import Tensor


def split_missing(values: Tensor) -> tuple[Tensor, Tensor]:
    """The values with 0 for NaN and infinity, and 1 or 0 for whether each is known."""
    known = tf.math.is_finite(values)
    return tf.where(known, values, tf.zeros([], values.dtype)), tf.cast(known, values.dtype)


def mean(values: Tensor, known: Tensor, axis: int = 1) -> Tensor:
    """The mean of the known values, keeping the axis; 0 if there are none."""
    count = tf.maximum(tf.reduce_sum(known, axis, keepdims=True), 1)
    return tf.reduce_sum(values * known, axis, keepdims=True) / count


def ratio(numerator: Tensor, denominator: Tensor) -> Tensor:
    """A quotient of float64 with a denominator that is not negative; 0 over 0 is 0.

    Adding a tiny number would not do: onnxruntime drops one that is zero as a float32.
    """
    return numerator / tf.maximum(denominator, np.float64(1e-150))


def moments(values: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    centre = mean(values, known)
    return centre, tf.sqrt(mean(tf.square(values - centre), known))


def pad(values: Tensor, before: int, after: int = 0, fill: float = 0) -> Tensor:
    if not before and not after:
        return values
    widths = [[0, 0], [before, after], *[[0, 0]] * (len(values.shape) - 2)]
    return tf.pad(values, widths, constant_values=np.array(fill, values.dtype.as_numpy_dtype))


def shift(values: Tensor, steps: int, fill: float = 0) -> Tensor:
    """Each step receives the value from `steps` earlier, or later if negative."""
    length = values.shape[1]
    steps = max(-length, min(steps, length))
    if steps > 0:
        return pad(part(values, 0, length - steps), steps, 0, fill)
    return pad(part(values, -steps), 0, -steps, fill)


def part(values: Tensor, start: int, stop: int | None = None, axis: int = 1) -> Tensor:
    """`values[:, start:stop]`, or the same on another `axis`, with a gradient that is ten times cheaper."""
    length, rank = values.shape[axis], len(values.shape)
    start, stop, _ = slice(start, stop).indices(length)
    if stop - start == length:
        return values
    begin, size = [0] * rank, [-1] * rank
    begin[axis], size[axis] = start, stop - start
    return tf.slice(values, begin, size)


def fold(values: Tensor, size: int, at_start: bool = True) -> Tensor:
    """`[batch, steps, channels]` to `[batch, groups, size, channels]`, padding one end with zeros."""
    _, length, channels = values.shape
    spare = -length % size
    padded = pad(values, spare, 0) if at_start else pad(values, 0, spare)
    return tf.reshape(padded, [-1, (length + spare) // size, size, channels])


def latest(values: Tensor, known: Tensor, period: int) -> Tensor:
    """For each of the next `period` steps, the newest known value a whole number of periods before it.

    Where there is none, the newest known value of all; failing that, 0.
    """
    cycles, seen = fold(values, period), fold(known, period)
    recency = seen * np.arange(1, seen.shape[1] + 1, dtype="float32")[:, None, None]
    newest = tf.reduce_max(recency, 1, keepdims=True)
    found = tf.reduce_sum(cycles * seen * tf.cast(tf.equal(recency, newest), "float32"), 1)
    return found if period == 1 else found + (1 - tf.minimum(newest[:, 0], 1)) * latest(values, known, 1)


def project(values: Tensor, matrix: Tensor) -> Tensor:
    """A linear map over time, by a `matrix` of `[steps, new steps]`."""
    rows = tf.reshape(tf.transpose(values, [0, 2, 1]), [-1, values.shape[1]])
    return tf.transpose(tf.reshape(rows @ matrix, [-1, values.shape[2], matrix.shape[1]]), [0, 2, 1])


def repeat(cycle: Tensor, steps: int) -> Tensor:
    """A cycle repeated until it is `steps` long."""
    return part(tf.tile(cycle, [1, math.ceil(steps / cycle.shape[1]), 1]), 0, steps)
