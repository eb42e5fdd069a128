from dataclasses import replace
from itertools import combinations

import keras
import numpy as np
import tensorflow as tf

from zoo.graph import Spec, Tensor, TrainingData, Window, join, masked
from zoo.graph.ridge import RidgeNetwork
from zoo_models.gaps import bridged
from zoo_models.minirocket import Settings

TAPS = 9
# Every way of giving three taps the weight 2 and the others -1: [taps, 84].
KERNELS = np.array(
    [[2 if tap in high else -1 for high in combinations(range(TAPS), 3)] for tap in range(TAPS)]
)
COUNT = KERNELS.shape[1]
GOLDEN = (5**0.5 + 1) / 2
COMPARISONS_AT_ONCE = 25_000_000  # About 100 MB of floats; a whole batch at once took gigabytes.


class Dilated(keras.layers.Layer):
    """All the kernels at one dilation, each with several biases."""

    def __init__(self, channels: int, dilation: int, biases: int, parity: int) -> None:
        super().__init__(dtype="float32")
        self.dilation = dilation
        # Every other kernel leaves out the padded ends, so the kernels are counted in pairs.
        self.trimmed = (np.arange(2) != parity).astype("float32")[:, None, None]
        self.channels = self.add_weight((channels, COUNT), "ones", trainable=False)
        self.biases = self.add_weight((COUNT, biases), "zeros", trainable=False)

    def convolve(self, values: Tensor) -> Tensor:
        """`[batch, kernels, 1, steps]`."""
        kernels = self.channels * KERNELS[None, :, None].astype("float32")
        convolved = tf.nn.conv2d(values[:, None], kernels, 1, "SAME", dilations=(1, self.dilation))
        return tf.transpose(convolved, [0, 3, 1, 2])

    def call(self, values: Tensor, begun: Tensor) -> Tensor:
        """For each kernel and bias, the share of the steps at which the convolution is the greater."""
        inner = masked.shift(begun, 4 * self.dilation) * masked.shift(begun, -4 * self.dilation)
        length = begun.shape[1]
        inner, whole = (tf.reshape(steps, [-1, 1, 1, 1, length]) for steps in (inner, begun))
        # A series too short to have an inner part is counted whole.
        counted = whole + self.trimmed * (tf.reduce_max(inner, 4, keepdims=True) * (inner - whole))
        pairs = tf.reshape(self.convolve(values), [-1, COUNT // 2, 2, 1, length])
        above = pairs + (counted - 1) * 1e30 > tf.reshape(self.biases, [COUNT // 2, 2, -1, 1])
        shares = tf.reduce_sum(tf.cast(above, "float32"), 4) / tf.maximum(tf.reduce_sum(counted, 4), 1)
        return tf.reshape(shares, [-1, COUNT * self.biases.shape[1]])

    def fit(self, values: Tensor, begun: Tensor, first: int) -> None:
        """Give each kernel a few channels, and biases from its convolution with one of these cases."""
        channels = self.channels.shape[0]
        used = np.exp2(np.random.uniform(0, np.log2(min(channels, TAPS) + 1), COUNT)).astype(int)
        self.channels.assign((np.random.rand(channels, COUNT).argsort(0) < used).astype("float32"))
        cases = np.random.randint(len(values), size=COUNT)
        convolved = np.asarray(self.convolve(values))[cases, np.arange(COUNT), 0]
        levels = (first + 1 + np.arange(COUNT * self.biases.shape[1]).reshape(COUNT, -1)) * GOLDEN % 1
        biases = [*map(np.quantile, map(np.compress, np.asarray(begun)[cases, :, 0] > 0, convolved), levels)]
        # Flat stretches tie with their own quantiles, and rounding should not be what settles a tie.
        self.biases.assign(np.array(biases, "float32") + 1e-4)


class MiniRocket(RidgeNetwork):
    """MiniRocket (Dempster, Schmidt and Webb 2021, arXiv:2012.08791), in its multivariate form.

    Unlike the paper, it pools over each series' own steps, bridges gaps, takes each dilation's biases from 16
    cases, and by default computes as many features again on first differences, an idea from MultiRocket (Tan
    et al. 2022).
    """

    def __init__(self, settings: Settings, spec: Spec) -> None:
        each = max(1, settings.features // COUNT // (1 + settings.differences))
        super().__init__(settings, spec, (1 + settings.differences) * each * COUNT + spec.static * COUNT)
        widest = max(1, (spec.context - 1) / (TAPS - 1))
        spaced = np.geomspace(1, widest, min(each, settings.dilations)).astype(int)
        dilations, biases = np.unique(np.resize(spaced, each), return_counts=True)
        self.banks = [
            [
                Dilated(spec.targets + spec.past, int(dilation), int(count), index % 2)
                for index, (dilation, count) in enumerate(zip(dilations, biases, strict=True))
            ]
            for _ in range(1 + settings.differences)
        ]

    def call(self, window: Window, training: bool = False) -> Tensor:
        """A few series at a time, since each compares every one of its steps with every bias."""
        whole = super().call
        size = max(1, COMPARISONS_AT_ONCE // (self.settings.features * self.spec.context))

        def add_rows(start: Tensor, done: Tensor) -> tuple[Tensor, Tensor]:
            names = "target", "observed", "past", "static"
            rows = replace(window, **{name: getattr(window, name)[start : start + size] for name in names})
            return start + size, tf.concat([done, whole(rows)], 0)

        shape = [1, self.spec.targets, self.spec.head.width]
        _, output = tf.while_loop(
            lambda start, _: start < tf.shape(window.target)[0],
            add_rows,
            (tf.constant(0), tf.zeros([0, *shape])),
            shape_invariants=(tf.TensorShape([]), tf.TensorShape([None, *shape])),
        )
        return output

    def _paired(self, window: Window) -> list[tuple[Dilated, Tensor, Tensor]]:
        values, begun = bridged(window)
        views = values, (values - masked.shift(values, 1)) * masked.shift(begun, 1)
        return [(layer, view, begun) for bank, view in zip(self.banks, views, strict=False) for layer in bank]

    def features(self, window: Window) -> Tensor:
        # One copy of a static covariate would be lost among the thousands of other features.
        static = tf.tile(window.static, [1, COUNT])
        return join(*(layer(view, begun) for layer, view, begun in self._paired(window)), static)

    def prepare(self, data: TrainingData) -> None:
        done = 0
        for layer, view, begun in self._paired(data.windows(COUNT)):
            some = np.random.permutation(COUNT)[:16]
            layer.fit(tf.gather(view, some), tf.gather(begun, some), done)
            done += COUNT * layer.biases.shape[1]
