import math
from typing import Any

import keras
import tensorflow as tf

from zoo.graph import Network, Spec, Tensor, Window, blocks, join, masked
from zoo.graph.likelihoods import LikelihoodHead
from zoo_models.deepar import Settings


class DeepAR(Network):
    """DeepAR (Salinas, Flunkert, Gasthaus and Januschowski 2020, arXiv:1704.04110).

    One LSTM reads the previous values and the present covariates, and gives a distribution. It is trained on
    the true values, and forecasts by feeding itself samples. With a loss that is no likelihood, it feeds
    itself its point forecast.

    Unlike the paper, it steps a patch at a time, also reads the core's simple forecast, is scored on the
    horizon only, and has Student's t in place of the Gaussian. Scaling and the drawing of windows are the
    core's. Its samples come from stored noise, so every runtime gives the same answer, and their
    distributions are merged into one of the same mean and variance, so a few paths are enough.
    """

    def __init__(self, settings: Settings, spec: Spec) -> None:
        super().__init__(settings, spec)
        self.patch = settings.patch or spec.patch
        self.cells = blocks.Recurrent("lstm", settings.width, settings.layers)
        self.previous = blocks.Dense(settings.width, use_bias=False)
        self.present = blocks.Dense(settings.width)
        self.static = blocks.Dense(settings.width, use_bias=False) if spec.static else None
        self.readout = blocks.Readout(spec, self.patch)
        shape = (settings.paths // 2, math.ceil(spec.horizon / self.patch), self.patch, spec.targets, 2)
        self.noise = self.add_weight(
            shape, keras.initializers.RandomNormal(0, 1), trainable=False, autocast=False
        )

    def call(self, window: Window, training: bool = False) -> Tensor:
        spec, patch = self.spec, self.patch
        history = blocks.patches(join(window.target, window.observed), patch)
        count = history.shape[1]
        # In the history, the core's simple forecast is absent; a flag marks where it is present.
        earlier = join(
            tf.zeros_like(join(window.target, window.target[..., :1])), window.future[:, : spec.context]
        )
        later = join(window.base, tf.ones_like(window.base[..., :1]), window.ahead())
        known = self.present(
            tf.concat([blocks.patches(earlier, patch), blocks.patches(later, patch, at_start=False)], 1)
        )
        if self.static:
            known += self.static(window.static)[:, None]

        if window.teacher is not None:
            truth = blocks.patches(_with_flags(window.teacher), patch, at_start=False)
            outputs, _ = self.cells(self.previous(masked.shift(tf.concat([history, truth], 1), 1)) + known)
            return self.readout(masked.part(outputs, count))
        _, state = self.cells(self.previous(masked.shift(history, 1)) + masked.part(known, 0, count))
        return self.sample(window, masked.part(known, count), history[:, -1], state)

    def sample(self, window: Window, known: Tensor, last: Tensor, state: Any) -> Tensor:
        """Run the paths side by side as rows of one batch."""
        spec, head = self.spec, self.spec.head
        likelihood = head if isinstance(head, LikelihoodHead) else None
        # Each path has a mirror image, which cancels most of the luck in their mean.
        noise = tf.concat([self.noise, -self.noise], 0) if likelihood else self.noise[:1]
        paths = noise.shape[0]

        def copied(rows: Tensor) -> Tensor:
            return tf.tile(rows, [paths, 1])

        def step(now: tuple[Tensor, ...], carried: Any) -> tuple[Tensor, Any]:
            ahead, base, draws = now
            token, state = self.cells.step(self.previous(carried[0]) + copied(ahead), carried[1])
            output = masked.pad(tf.cast(self.readout(token), "float32"), 0, max(0, self.patch - spec.horizon))
            by_path = tf.reshape(output, [paths, -1, *output.shape[1:]])
            value = (
                likelihood.sample(by_path, base, window, draws[:, None])
                if likelihood
                else head.value(by_path, base, window)
            )
            return output, (tf.reshape(_with_flags(value), [-1, last.shape[-1]]), state)

        inputs = (known, masked.fold(window.base, self.patch, at_start=False), noise)
        outputs, _ = blocks.scan(step, inputs, tf.nest.map_structure(copied, (last, state)))
        outputs = tf.reshape(outputs, [paths, -1, known.shape[1] * self.patch, spec.targets, head.width])
        outputs = outputs[:, :, : spec.horizon]
        return likelihood.mixed(outputs, window) if likelihood else outputs[0]


def _with_flags(values: Tensor) -> Tensor:
    """As the history is given: the values, then that they are known."""
    return join(values, tf.ones_like(values))
