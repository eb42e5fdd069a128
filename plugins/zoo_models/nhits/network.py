import math

import numpy as np
import tensorflow as tf
from keras import layers

from zoo.graph import Network, Spec, Tensor, Window, join
from zoo_models.flattening import flat
from zoo_models.nhits import Settings
from zoo_models.stacking import Block, stacked


class NHITS(Network):
    """N-HiTS (Challu et al. 2023, arXiv:2201.12886).

    Each block sees the residual history max-pooled at its own rate, and gives knots that are joined by
    straight lines, so coarse blocks draw the trend and fine ones the detail. Unlike the authors' code, one
    rate sets both the pooling and the knots, the backcast is drawn from knots too, and covariates that change
    over time reach the blocks through one shared linear layer.
    """

    def __init__(self, settings: Settings, spec: Spec) -> None:
        super().__init__(settings, spec)
        units = [settings.width] * settings.layers
        rates = settings.rates or (max(4, spec.horizon // 4), max(2, spec.horizon // 12), 1)
        self.blocks = [
            Block(spec, units, lines(spec.context, rate), lines(spec.horizon, rate), pool=rate)
            for rate in rates
        ]
        self.covariates = (
            layers.Dense(settings.width // 2 + 1, use_bias=False) if spec.past or spec.future else None
        )

    def call(self, window: Window, training: bool = False) -> Tensor:
        if not self.covariates:
            return stacked(self.blocks, window, window.static)
        values = join(*(flat(part) for part in (window.past, window.future) if part.shape[-1]))
        # However many there are, together they weigh as much as 16 values.
        embedded = self.covariates(values * min(1, 16 / values.shape[1]) ** 0.5)
        return stacked(self.blocks, window, window.static, tf.cast(embedded, "float32"))


def lines(steps: int, rate: int) -> np.ndarray | None:
    """Linear interpolation between knots that are about `rate` steps apart: `[knots, steps]`."""
    knots = math.ceil((steps - 1) / rate) + 1
    if knots == steps:
        return None
    return np.maximum(0, 1 - np.abs(np.linspace(0, knots - 1, steps) - np.arange(knots)[:, None]))
