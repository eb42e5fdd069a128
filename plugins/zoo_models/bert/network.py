from dataclasses import replace

import keras
from keras import layers, ops

from zoo.graph import Network, Spec, Tensor, TrainingData, Window, blocks, masked
from zoo_models.bert import Settings


class BERT(Network):
    """A bidirectional encoder in the manner of BERT (Devlin et al. 2019, arXiv:1810.04805).

    The horizon's tokens carry no target, like masked words, and attend to the history and to each other.
    Unlike the paper, it is pretrained only if `pretrain` is set, and then on the run's own data. Tokens are
    patches of numbers, filling them in is a regression, a chosen patch is always blanked, and there is no
    sentence task. The blocks use ReLU, normalise (by RMS) first, and widen twofold in place of fourfold.
    """

    def __init__(self, settings: Settings, spec: Spec) -> None:
        super().__init__(settings, spec)
        self.tokens = blocks.Tokens(spec, settings.width, settings.patch, positions=True)
        size = (settings.width, settings.heads, settings.dropout)
        self.encoder = [blocks.TransformerBlock(*size) for _ in range(settings.layers)]
        self.readout = blocks.Readout(spec, self.tokens.patch)
        if settings.pretrain:
            self.restore = layers.Dense(self.tokens.patch * spec.targets)
            self.restore.build((None, None, settings.width))
            self.seeds = keras.random.SeedGenerator()

    def encode(self, window: Window) -> Tensor:
        tokens = ops.concatenate(self.tokens(window), axis=1)
        for block in self.encoder:
            tokens = block(tokens)
        return tokens

    def call(self, window: Window, training: bool = False) -> Tensor:
        return self.readout(masked.part(self.encode(window), self.tokens.counts[0]))

    def prepare(self, data: TrainingData) -> None:
        if self.settings.pretrain:
            data.minimise(self.restoring_error, self.settings.pretrain)

    def restoring_error(self, window: Window) -> Tensor:
        count, patch = self.tokens.counts[0], self.tokens.patch
        draw = keras.random.uniform((ops.shape(window.target)[0], count, 1), seed=self.seeds)
        hidden = ops.cast(draw < self.settings.mask, "float32")
        shown = 1 - ops.repeat(hidden, patch, axis=1)[:, -self.spec.context :]
        # The core's own forecast is made from the whole history, and would give the hidden patches away.
        seen = replace(
            window, target=window.target * shown, observed=window.observed * shown, base=0 * window.base
        )
        error = ops.abs(
            ops.cast(self.restore(self.encode(seen)[:, :count]), "float32")
            - blocks.patches(window.target, patch)
        )
        scored = hidden * blocks.patches(window.observed, patch)
        return ops.sum(error * scored) / ops.maximum(ops.sum(scored), 1)
