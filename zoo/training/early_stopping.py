"""Which weights are judged during training, and which are kept."""

import math
from collections.abc import Callable

import keras
import numpy as np

PATIENCE = 3
# Early weights must beat later ones by this much to be preferred, since validation is noisy too.
MARGIN = 0.015

Weights = list[np.ndarray]


class EarlyStopping:
    """Early stopping with weight averaging: validates the mean of recent weights, and keeps the best.

    Training is undone altogether unless it improves on the starting weights by the share `min_delta`.
    Weights from before `start_from_step` are never restored.
    """

    def __init__(
        self, layer: keras.layers.Layer, validate: Callable[[], float], min_delta: float, start_from_step: int
    ) -> None:
        self.layer, self.start_from_step = layer, start_from_step
        self.validate = validate
        self.start: Weights = layer.get_weights()
        self.lowest = math.inf if start_from_step else self.validate()
        self.to_beat = self.lowest * (1 - min_delta)
        self.step, self.weights, self.error = 0, self.start, math.inf
        self.mean: Weights = []
        self.snapshots = self.worse = 0

    def snapshot(self) -> None:
        self.snapshots += 1
        now = self.layer.get_weights()
        pairs = zip(self.mean or now, now, strict=True)
        self.mean = [np.asarray(old + (new - old) / self.snapshots, new.dtype) for old, new in pairs]

    def check(self, step: int) -> float:
        self.snapshot()
        current = self.layer.get_weights()
        self.layer.set_weights(self.mean)
        error = self.validate()
        self.layer.set_weights(current)
        if step >= self.start_from_step:
            self.lowest = min(self.lowest, error)
        if error <= self.lowest * (1 + MARGIN):
            self.step, self.weights, self.error, self.worse = step, self.mean, error, 0
        else:
            self.worse += 1
        self.mean, self.snapshots = [], 0
        return error

    @property
    def should_stop(self) -> bool:
        return self.worse >= PATIENCE

    def restore(self) -> int:
        """Put the weights to keep in place, and return their step."""
        step, weights = (self.step, self.weights) if self.error < self.to_beat else (0, self.start)
        self.layer.set_weights(weights)
        return step
