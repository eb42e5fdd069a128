"""From real units to values near one. All in float64, since a large level hides changes in float32."""

import keras
import numpy as np
import tensorflow as tf

from zoo import metrics
from zoo.graph import masked
from zoo.graph.window import Tensor
from zoo.runtime.config import Scaling

FLAT = 1e-13  # a deviation below this share of the mean is rounding
OUTLIER_SIGMAS = 10  # deviations of the other readings


def lone_spikes(values: Tensor, known: Tensor, season: int) -> Tensor:
    """1 for a reading far from all the others in its window, which would otherwise echo in the forecast.

    The newest two may be the start of a new level, and a peak that was seen in only one season may recur.
    """
    count = tf.reduce_sum(known, 1, keepdims=True)
    squares = tf.square(values - masked.mean(values, known)) * known
    # Each reading's share of the squares, set against the share that it would have if it were that wild.
    share = OUTLIER_SIGMAS**2 / (count + OUTLIER_SIGMAS**2) * (count - 1) / tf.maximum(count, 1)
    wild = (squares > share * tf.reduce_sum(squares, 1, keepdims=True)) & (count >= max(24, 2 * season))
    older = np.arange(values.shape[1])[:, None] < values.shape[1] - 2
    return tf.cast(wild, values.dtype) * older.astype(float)


class Moments(keras.layers.Layer):
    """Each channel's mean and deviation in the training data."""

    def __init__(self, channels: int) -> None:
        super().__init__(dtype="float64", autocast=False)
        self.mean = self.add_weight((channels,), "zeros", trainable=False)
        self.deviation = self.add_weight((channels,), "ones", trainable=False)

    def adapt(self, values: Tensor) -> None:
        rows = np.reshape(values, (-1, values.shape[-1]))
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
        if self.scaling != "window":
            zero = tf.zeros_like(values[:, :1])
            return (zero + self.mean, zero + self.deviation) if self.scaling == "global" else (zero, zero + 1)
        centre, deviation = masked.moments(values, known)
        empty = 1 - tf.reduce_max(known, 1, keepdims=True)
        centre, deviation = centre + empty * self.mean, deviation + empty * self.deviation
        size = tf.abs(centre)
        # A flat window has no scale of its own; one of a small series must not get a large series' scale.
        borrowed = tf.where(size > 0, tf.minimum(self.typical_share * size, self.typical), self.typical)
        return centre, tf.where(deviation > FLAT * size, deviation, borrowed)
