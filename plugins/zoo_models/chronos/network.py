"""Chronos-2 (Ansari and others, 2025; arxiv.org/abs/2510.15821), with its published weights."""

import math

import numpy as np
import tensorflow as tf
from safetensors import safe_open

from zoo.graph import Head, Network, QuantileHead, Spec, Tensor, TrainingData, Window, masked
from zoo.messages import InputError
from zoo_models.chronos import checkpoint
from zoo_models.chronos.checkpoint import (
    LEVELS,
    MAX_CONTEXT,
    MAX_HORIZON,
    PATCH,
    Settings,
)
from zoo_models.chronos.head import Levels
from zoo_models.chronos.layers import Block, Embedding, Norm, Read
from zoo_models.chronos.layout import Layout
from zoo_models.chronos.variates import variates


class Chronos(Network):
    """An encoder over patches that attends along time, then across a window's targets and covariates.

    It departs from the paper in fine-tuning, which has no dropout and uses the run's own loss; and in
    never putting different ids in one group.
    """

    def __init__(self, settings: Settings, spec: Spec) -> None:
        super().__init__(settings, spec)
        if spec.horizon > MAX_HORIZON:
            raise InputError(
                f"'chronos' forecasts at most {MAX_HORIZON:,} steps at once, not {spec.horizon:,}. "
                "Train with a shorter --horizon; `zoo forecast --horizon` can then go further."
            )
        self.context, self.variates = min(spec.context, MAX_CONTEXT), spec.targets + spec.columns
        # Both count patches.
        self.behind, self.ahead = math.ceil(self.context / PATCH), math.ceil(spec.horizon / PATCH)
        self.embed = Embedding(3 * PATCH, settings.hidden, settings.width)
        self.separator = self.add_weight((settings.width,), "zeros")
        self.blocks = [Block(settings, self.variates) for _ in range(settings.layers)]
        self.norm = Norm(settings.width)
        self.unembed = Embedding(settings.width, settings.hidden, len(LEVELS) * PATCH)

    @classmethod
    def choose_head(cls, settings: Settings, usual: Head) -> Head:
        if not isinstance(usual, QuantileHead):
            raise InputError("'chronos' forecasts quantiles, so its --loss cannot be a likelihood.")
        return Levels(usual.levels, usual.mean)

    def call(self, window: Window, training: bool = False) -> Tensor:
        horizon, targets = self.spec.horizon, self.spec.targets
        group = variates(window, self.context, horizon)
        x, layout = self._tokens(self._patches(group.values), self._patches(group.known))
        for block in self.blocks[:-1]:
            x = block(x, layout=layout, asking=layout)
        # Only the horizon's tokens are read out, so the last block works on no others.
        x = self.blocks[-1](x, layout=layout, asking=layout.last(self.ahead))
        x = tf.reshape(self.unembed(self.norm(x)), [-1, self.variates, self.ahead, len(LEVELS), PATCH])
        x = tf.transpose(x[:, :targets], [0, 2, 4, 1, 3])
        x = tf.reshape(x, [-1, self.ahead * PATCH, targets, len(LEVELS)])[:, :horizon]
        return group.centre[..., None] + group.deviation[..., None] * tf.sinh(x)

    def _patches(self, values: Tensor) -> Tensor:
        """To `[batch, variates, patches, PATCH]`, with the origin between two patches."""
        padded = masked.pad(values, -self.context % PATCH, -self.spec.horizon % PATCH)
        return tf.reshape(
            tf.transpose(padded, [0, 2, 1]), [-1, self.variates, self.behind + self.ahead, PATCH]
        )

    def _tokens(self, values: Tensor, known: Tensor) -> tuple[Tensor, Layout]:
        """The history's patches, a separator, and the horizon's patches."""
        width, ahead = self.settings.width, self.ahead
        clock = np.arange(-self.behind * PATCH, ahead * PATCH, dtype="float32") / MAX_CONTEXT
        patches = tf.concat([tf.zeros_like(values) + clock.reshape(-1, PATCH), values, known], -1)
        filled = tf.reduce_max(known[:, :, : self.behind], -1)
        visible = tf.pad(filled, [[0, 0], [0, 0], [0, 1 + ahead]], constant_values=1)
        # Nothing attends to an empty patch, so those before the batch's first value need no work.
        first = tf.argmax(tf.reduce_max(visible, [0, 1]), output_type="int32")
        patches, visible = patches[:, :, first:], visible[:, :, first:]

        x = tf.reshape(self.embed(tf.reshape(patches, [-1, 3 * PATCH])), [-1, tf.shape(patches)[2], width])
        x = tf.concat([x[:, :-ahead], tf.zeros_like(x[:, :1]) + self.separator, x[:, -ahead:]], 1)
        return tf.reshape(x, [-1, width]), Layout(visible, self.behind + 1 + ahead, self.settings)

    def prepare(self, data: TrainingData) -> None:
        if not np.any(data.windows(256).observed):
            raise InputError(
                "'chronos' forecasts from the target's history, and this run has none to show it."
            )
        path = checkpoint.fetch(self.settings)
        with safe_open(path, "numpy") as stored:
            shapes = {name: tuple(stored.get_slice(name).get_shape()) for name in stored.keys()}  # noqa: SIM118

            def read(name: str, shape: tuple[int, ...]) -> np.ndarray:
                if shapes.get(name) != shape:
                    raise InputError(
                        f"{path} has no {name} of the shape {shape}, as its config.json implies."
                    )
                return stored.get_tensor(name).astype("float32", copy=False)

            self._load(read)

    def _load(self, read: Read) -> None:
        self.embed.load(read, "input_patch_embedding")
        self.separator.assign(read("shared.weight", (2, self.settings.width))[1])
        for index, block in enumerate(self.blocks):
            block.load(read, f"encoder.block.{index}")
        self.norm.load(read, "encoder.final_layer_norm")
        self.unembed.load(read, "output_patch_embedding")
