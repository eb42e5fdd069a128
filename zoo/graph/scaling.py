"""From real units to values near one. All in float64, since a large level hides changes in float32."""

import keras
import numpy as np
import tensorflow as tf

from zoo import metrics
from zoo.graph import masked
from zoo.graph.window import Tensor
from zoo.runtime.config import Scaling

FLAT = 1e-13  # a deviation below this share of the mean is rounding
BY_WINDOW = ("window", "log")
LOG_FROM = 0.1  # of a window's mean size, below which log scaling turns linear
LOG_HEADROOM, MAX_BEYOND = 0.7, 2  # so a forecast can reach six times the largest reading
FLAT_READINGS = 8  # from which a window that never changes is taken to be constant
WILD = 10  # times the range of the middle 98% of the values


def log_scaled(values: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """The inverse hyperbolic sine, a logarithm that also takes zeros and negatives; and its unit."""
    unit = tf.maximum(LOG_FROM * masked.mean(tf.abs(values), known), np.float64(1e-100))
    return tf.asinh(values / unit), unit


def log_undone(values: Tensor, largest: Tensor) -> Tensor:
    """The hyperbolic sine. Well past the window's `largest` it goes on straight, lest an error explode."""
    bend = largest + LOG_HEADROOM
    size = tf.abs(values)
    inner, beyond = tf.minimum(size, bend), tf.minimum(tf.maximum(size - bend, 0), MAX_BEYOND)
    return tf.sign(values) * tf.sinh(inner) * (1 + beyond)


def _without_wild(values: np.ndarray) -> np.ndarray:
    known = values[np.isfinite(values)]
    low, high = np.quantile(known[:: 1 + len(known) // 20_000], (0.01, 0.99)) if len(known) else (0, 0)
    if low == high:  # a rare flag
        return values
    return np.where(np.abs(values - (low + high) / 2) > WILD * (high - low), np.nan, values)


class Moments(keras.layers.Layer):
    """Each channel's mean and deviation in the training data, without its wild values."""

    def __init__(self, channels: int) -> None:
        super().__init__(dtype="float64", autocast=False)
        self.mean = self.add_weight((channels,), "zeros", trainable=False)
        self.deviation = self.add_weight((channels,), "ones", trainable=False)

    def adapt(self, values: Tensor) -> None:
        rows = np.reshape(values, (-1, values.shape[-1]))
        rows = np.stack([_without_wild(column) for column in rows.T], 1)
        centre = np.nan_to_num(metrics.known_mean(rows, 0))
        deviation = np.sqrt(metrics.known_mean((rows - centre) ** 2, 0))
        self.mean.assign(centre)
        self.deviation.assign(np.where(deviation > FLAT * np.abs(centre), deviation, 1))


class TargetScaler(Moments):
    def __init__(self, targets: int, scaling: Scaling) -> None:
        super().__init__(targets)
        self.scaling = scaling
        # What a typical window's deviation is, outright and as a share of its mean.
        self.typical = self.add_weight((targets,), "ones", trainable=False)
        self.typical_share = self.add_weight((targets,), "ones", trainable=False)

    def adapt(self, values: Tensor) -> None:
        super().adapt(values)
        centre, deviation = (
            moment.numpy()[:, 0].T for moment in masked.moments(*masked.split_missing(values))
        )
        for variable, sizes in (
            (self.typical, deviation),
            (self.typical_share, metrics.ratio(deviation, abs(centre))),
        ):
            usable = (deviation > FLAT * abs(centre)) & np.isfinite(sizes)
            variable.assign(
                [np.median(row[ok]) if ok.any() else 1e-6 for row, ok in zip(sizes, usable, strict=True)]
            )

    def measure(self, values: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
        """The `loc` and `scale` of each window: `[batch, 1, targets]`."""
        if self.scaling not in BY_WINDOW:
            zero = tf.zeros_like(values[:, :1])
            return (zero + self.mean, zero + self.deviation) if self.scaling == "global" else (zero, zero + 1)
        centre, deviation = masked.moments(values, known)
        empty = 1 - tf.reduce_max(known, 1, keepdims=True)
        centre, deviation = centre + empty * self.mean, deviation + empty * self.deviation
        size = tf.abs(centre)
        # A flat window has no scale of its own. A short one borrows the usual share of its level. One that
        # has long been constant, or is zero, gets next to none, so that no other series' scale reaches it.
        borrowed = tf.minimum(self.typical_share * size, self.typical)
        constant = tf.reduce_sum(known, 1, keepdims=True) >= FLAT_READINGS
        borrowed = tf.maximum(tf.where(constant, 1e-9 * size, borrowed), np.float64(1e-100))
        return centre, tf.where(deviation > FLAT * size, deviation, borrowed)
