"""The doubly residual stack of N-BEATS and N-HiTS."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from keras import layers

from zoo.graph import Spec, Tensor, Window, join, masked
from zoo_models.flattening import flat


class Block(layers.Layer):
    """A perceptron whose outputs are coefficients of curves over the context and over the horizon.

    A basis is `[coefficients, steps]`; with `None`, each step has a coefficient of its own.
    """

    def __init__(
        self,
        spec: Spec,
        units: Sequence[int],
        backward: np.ndarray | None,
        forward: np.ndarray | None,
        pool: int = 1,
    ) -> None:
        super().__init__()
        self.spec, self.backward, self.forward, self.pool = spec, backward, forward, pool
        self.hidden = [layers.Dense(size, activation="relu") for size in units]
        back = spec.context if backward is None else len(backward)
        ahead = spec.horizon if forward is None else len(forward)
        self.sizes = [back, ahead * spec.head.width]
        self.coefficients = layers.Dense(sum(self.sizes), kernel_initializer="zeros")

    def build(self, residual_shape: tuple[int, ...]) -> None:
        """The layers build themselves in the first call."""

    def call(self, residual: Tensor, extras: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """From `[batch, context]` to the backcast, and the forecast as `[batch * head width, horizon]`."""
        hidden = join(max_pooled(residual, self.pool), *extras)
        for layer in self.hidden:
            hidden = layer(hidden)
        back, ahead = tf.split(self.coefficients(hidden), self.sizes, axis=-1)
        ahead = tf.reshape(ahead, [-1, self.sizes[1] // self.spec.head.width])
        return _curve(back, self.backward), _curve(ahead, self.forward)


def max_pooled(steps: Tensor, size: int) -> Tensor:
    if size == 1:
        return steps
    padded = masked.pad(steps, -steps.shape[1] % size, 0, -1e4)
    return tf.reduce_max(tf.reshape(padded, [-1, padded.shape[1] // size, size]), -1)


def _curve(coefficients: Tensor, basis: np.ndarray | None) -> Tensor:
    return coefficients if basis is None else coefficients @ tf.cast(basis, coefficients.dtype)


def stacked(blocks: Sequence[Block], window: Window, *extras: Tensor) -> Tensor:
    """Each block sees what those before it left unexplained, and `extras`. Their forecasts add up."""
    residual, known, total, spec = window.target[..., 0], window.observed[..., 0], 0, blocks[0].spec
    if spec.targets > 1:  # only in a classifier, whose other channels every block is shown
        extras += (flat(window.target[..., 1:]),)
    for block in blocks:
        backcast, forecast = block(residual, extras)
        residual = (residual - tf.cast(backcast, "float32")) * known
        total += forecast
    output = tf.transpose(tf.reshape(total, [-1, spec.head.width, spec.horizon]), [0, 2, 1])[:, :, None]
    return tf.tile(output, [1, 1, spec.targets, 1]) if spec.targets > 1 else output
