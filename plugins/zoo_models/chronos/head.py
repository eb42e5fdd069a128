"""From the levels that Chronos-2 was trained on to those that the user asked for."""

from statistics import NormalDist

import numpy as np
import tensorflow as tf

from zoo.graph import Head, Prediction, Tensor, Window
from zoo_models.chronos.checkpoint import LEVELS

OWN = np.eye(len(LEVELS))
MEDIAN = OWN[LEVELS.index(0.5)]


class Levels(Head):
    """The output is a forecast at each of `LEVELS`. Every answer is a weighted sum of those."""

    width = len(LEVELS)

    def __init__(self, levels: tuple[float, ...], mean: bool) -> None:
        super().__init__(levels, mean)
        shares = [_mean() if mean else MEDIAN, MEDIAN, *map(_quantile, levels)]
        self.shares = np.stack(shares, axis=1).astype("float32")

    def value(self, output: Tensor, base: Tensor, window: Window) -> Tensor:
        return self.outlook(output, window).point

    def outlook(self, output: Tensor, window: Window) -> Prediction:
        answers = tf.tensordot(output, self.shares, 1)
        return Prediction(answers[..., 0], answers[..., 1], answers[..., 2:])


def _quantile(level: float) -> np.ndarray:
    """Straight between two trained levels; past the outermost, as far again as a normal tail would go."""
    inside = float(np.clip(level, LEVELS[0], LEVELS[-1]))
    shares = np.array([np.interp(inside, LEVELS, own) for own in OWN])
    if inside == level:
        return shares
    return MEDIAN + (shares - MEDIAN) * NormalDist().inv_cdf(level) / NormalDist().inv_cdf(inside)


def _mean() -> np.ndarray:
    """Each level stands for the probability that is nearer to it than to any other."""
    return np.diff([0, *np.convolve(LEVELS, [0.5, 0.5], "valid"), 1])
