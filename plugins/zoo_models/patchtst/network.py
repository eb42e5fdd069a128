import math

import keras
import numpy as np
import tensorflow as tf

from zoo.graph import Network, Spec, Tensor, Window, blocks, masked
from zoo_models.flattening import flat
from zoo_models.patchtst import Settings


class PatchTST(Network):
    """The supervised PatchTST (Nie, Nguyen, Sinthong and Kalagnanam 2023, arXiv:2211.14730).

    Each channel by itself is cut into overlapping patches and encoded, and one linear head reads all its
    tokens. The paper's instance normalisation is the core's scaling by window. Unlike the paper, the patches
    end at the newest step with no padding after it, and also show which steps are missing. The blocks use
    ReLU, normalise first, by RMS in place of by batch, and pass no attention scores on to the next.
    """

    def __init__(self, settings: Settings, spec: Spec) -> None:
        super().__init__(settings, spec)
        self.patch = settings.patch or 2 * spec.patch
        stride = settings.stride or math.ceil(self.patch / 2)
        # Back from the newest step, until the oldest is in a patch.
        overlap = min(max(self.patch - stride, 0), spec.context - 1)
        ends = np.arange(spec.context, overlap, -stride)[::-1]
        self.steps = ends[:, None] + np.arange(self.patch)  # of the context, once it is padded by a patch
        self.embed = blocks.Dense(settings.width)
        self.positions = self.add_weight(
            (len(ends), settings.width), keras.initializers.RandomNormal(stddev=0.2)
        )
        size = (settings.width, settings.heads, settings.dropout)
        self.encoder = [blocks.TransformerBlock(*size) for _ in range(settings.layers)]
        self.head = blocks.Dense(spec.horizon * spec.head.width, kernel_initializer="zeros")

    def call(self, window: Window, training: bool = False) -> Tensor:
        spec = self.spec
        channels = (
            tf.reshape(tf.transpose(part, [0, 2, 1]), [-1, spec.context])
            for part in (window.target, window.observed)
        )
        patches = [tf.gather(masked.pad(part, self.patch), self.steps, axis=1) for part in channels]
        tokens = self.embed(tf.concat(patches, -1)) + self.positions
        for block in self.encoder:
            tokens = block(tokens)
        # Small steps, since every token moves the forecast at once.
        output = self.head(flat(tokens) / len(self.steps) ** 0.5)
        return tf.transpose(
            tf.reshape(output, [-1, spec.targets, spec.horizon, spec.head.width]), [0, 2, 1, 3]
        )
