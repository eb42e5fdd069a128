"""From the three quantiles that a model forecasts to those that the user asked for."""

from statistics import NormalDist
from typing import Any

import numpy as np
import tensorflow as tf

import zoo
from zoo.graph import Head, Prediction, QuantileHead, Tensor, Window

OUTER = 0.9  # the upper level, and 1 minus the lower one


class SplitNormalHead(Head):
    """The output is the point, the median, and the gaps down and up to the outer quantiles.

    Other levels lie as they would in a normal distribution with a deviation of its own on each side.
    """

    width = 4

    def __init__(self, levels: tuple[float, ...], mean: bool) -> None:
        super().__init__(levels, mean)
        scores = np.array([NormalDist().inv_cdf(level) / NormalDist().inv_cdf(OUTER) for level in levels])
        self.shares = np.stack([0 * scores, 1 + 0 * scores, np.minimum(scores, 0), np.maximum(scores, 0)])

    @classmethod
    def instead_of(cls, settings: Any, usual: Head) -> Head:
        """A network's `choose_head`."""
        if not isinstance(usual, QuantileHead):
            raise zoo.InputError("This model forecasts quantiles, so its --loss cannot be a likelihood.")
        return cls(usual.levels, usual.mean)

    def value(self, output: Tensor, base: Tensor, window: Window) -> Tensor:
        return output[..., 0]

    def outlook(self, output: Tensor, window: Window) -> Prediction:
        return Prediction(
            output[..., 0], output[..., 1], tf.tensordot(output, self.shares.astype("float32"), 1)
        )
