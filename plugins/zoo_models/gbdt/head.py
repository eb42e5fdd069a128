"""From the three quantiles that the trees forecast to those that the user asked for."""

from statistics import NormalDist

import numpy as np
import tensorflow as tf

from zoo.graph import Head, Prediction, Tensor, Window

OUTER = 0.9  # the level of the upper trees, and 1 minus that of the lower ones


class SplitNormalHead(Head):
    """The output is the point, the median, and the gaps down and up to the outer quantiles.

    Other levels lie as they would in a normal distribution with a deviation of its own on each side.
    """

    width = 4

    def __init__(self, levels: tuple[float, ...], mean: bool) -> None:
        super().__init__(levels, mean)
        scores = np.array([NormalDist().inv_cdf(level) / NormalDist().inv_cdf(OUTER) for level in levels])
        self.shares = np.stack([0 * scores, 1 + 0 * scores, np.minimum(scores, 0), np.maximum(scores, 0)])

    def value(self, output: Tensor, base: Tensor, window: Window) -> Tensor:
        return output[..., 0]

    def outlook(self, output: Tensor, window: Window) -> Prediction:
        return Prediction(
            output[..., 0], output[..., 1], tf.tensordot(output, self.shares.astype("float32"), 1)
        )
