"""The linear paths around the network."""

import keras
import numpy as np
import tensorflow as tf

from zoo.graph import masked, regression
from zoo.graph.anchor import AnchorLayer
from zoo.graph.window import Tensor, Window

MAX_LOCAL = 16  # covariates that each window is regressed on


class Skip(keras.layers.Layer):
    """Adds to the anchor a linear map of the history, and the direct effect of what is known ahead.

    That effect is taken out of the history and put back over the horizon, as in a regression with
    autocorrelated errors. Its weights are shared by all steps, so it is learned from little data. The first
    `numeric` channels of `future` are also regressed on within each window, since series respond differently.
    """

    def __init__(self, context: int, horizon: int, numeric: int, reach: tuple[int, int] | None) -> None:
        super().__init__()
        self.context, self.numeric = context, min(numeric, MAX_LOCAL)
        self.horizon = horizon
        shape = (min(context, reach[0]), min(horizon, reach[1])) if reach else (context, horizon)
        self.linear = self.add_weight(shape, "zeros", autocast=False)
        self.local = self.add_weight((), "zeros", autocast=False) if numeric else None
        self.direct = keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros", dtype="float32")
        self.hidden = keras.layers.Dense(16, activation="relu", dtype="float32")
        self.curved = keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros", dtype="float32")

    def forecast(self, target: Tensor, observed: Tensor, future: Tensor, anchor: AnchorLayer) -> Tensor:
        ahead = 0
        if future.shape[-1]:
            effect = self.direct(future) + self.curved(self.hidden(future))
            if self.local is not None:
                effect += self.local * self._local_effect(target, observed, future, anchor.seasons[0])
            target -= masked.part(effect, 0, self.context) * observed
            ahead = masked.part(effect, self.context)
        # Small steps, since every step of a long history moves the forecast at once.
        behind, steps = self.linear.shape
        linear = masked.project(masked.part(target, -behind), self.linear) * (2 / behind**0.5)
        return anchor.forecast(target, observed) + masked.pad(linear, 0, self.horizon - steps) + ahead

    def _local_effect(self, target: Tensor, observed: Tensor, future: Tensor, season: int) -> Tensor:
        """Fitted to the changes over a season, which a shared trend or cycle does not confound."""
        inputs = tf.stop_gradient(future[..., : self.numeric])
        pairs = tf.reduce_min(observed * masked.shift(observed, season), -1, keepdims=True)
        moved, changed = (
            (part - masked.shift(part, season)) * pairs for part in (inputs[:, : self.context], target)
        )
        return inputs @ regression.regress_each(moved, changed, ridge=0.1)

    def adapt(
        self, window: Window, actual: np.ndarray, anchor: AnchorLayer, evidence: float, mean: bool
    ) -> None:
        """Start the linear effects at their best values: descent would overfit before it reached them."""
        if not window.future.shape[-1] or anchor.kind == "none":
            return
        target, observed = window.target, window.observed
        effects = [channel[..., None] for channel in tf.unstack(window.future, axis=-1)]
        if self.local is not None:
            effects.append(self._local_effect(target, observed, window.future, anchor.seasons[0]))
        rows = regression.known_rows(actual)
        moves = (
            effect[:, self.context :] - anchor.forecast(effect[:, : self.context] * observed, observed)
            for effect in effects
        )
        design = np.stack([np.asarray(move / window.unit, float)[rows] for move in moves], axis=-1)
        wanted = np.asarray((actual - anchor.forecast(target, observed)) / window.unit, float)[rows]
        found = regression.regress(design, wanted, robust=not mean, ridge=25 / evidence).astype("float32")
        self.direct.kernel.assign(found[: window.future.shape[-1], None])
        if self.local is not None:
            self.local.assign(found[-1])
