import math

import numpy as np
import tensorflow as tf

from zoo.graph import Network, Spec, Tensor, Window, blocks, join, masked
from zoo_models.tft import Settings
from zoo_models.tft.gating import Gate, GatedResidual, Selection


class TFT(Network):
    """The Temporal Fusion Transformer (Lim, Arik, Loeff and Pfister 2021, arXiv:1912.09363).

    Variable selection, an LSTM encoder and decoder, static enrichment, and masked attention whose heads
    share their values, all behind gates. Unlike the paper, it runs on patches, takes each input channel
    as a variable (the core's simple forecast too), and normalises by RMS with no learned gain.
    """

    def __init__(self, settings: Settings, spec: Spec) -> None:
        super().__init__(settings, spec)
        width, dropout = settings.width, settings.dropout
        self.patch, self.size = settings.patch or spec.patch, math.ceil(width / settings.heads)
        self.static = Selection(max(spec.static, 1), width, dropout)
        # For selection, enrichment, and the LSTM's two states.
        self.contexts = GatedResidual(width, dropout, copies=4)
        self.history = Selection(2 * spec.targets + spec.past + spec.future, width, dropout)
        self.ahead = Selection(spec.targets + spec.future, width, dropout)
        self.encoder, self.decoder = (blocks.Recurrent("lstm", width, 1) for _ in range(2))
        self.enrich, self.refine = (GatedResidual(width, dropout) for _ in range(2))
        self.gates = [Gate(width, dropout) for _ in range(3)]
        self.query, self.key = (blocks.Dense(settings.heads * self.size, use_bias=False) for _ in range(2))
        self.value, self.merge = (blocks.Dense(size, use_bias=False) for size in (self.size, width))
        self.readout = blocks.Readout(spec, self.patch)

    def call(self, window: Window, training: bool = False) -> Tensor:
        static = window.static if self.spec.static else tf.ones_like(window.target[:, 0, :1])
        static = tf.transpose(self.static(static[:, None, None]), [1, 0, 2])
        selection, enrichment, *state = tf.unstack(self.contexts(tf.tile(static, [4, 1, 1])))
        history = self.history(masked.fold(window.history(), self.patch), selection[:, None])
        known = masked.fold(join(window.base, window.ahead()), self.patch, at_start=False)
        ahead, past = self.ahead(known, selection[:, None]), history.shape[1]

        encoded, last = blocks.scan(self.encoder.step, history, [state])
        decoded, _ = blocks.scan(self.decoder.step, ahead, last)
        local = self.gates[0](tf.concat([encoded, decoded], 1), tf.concat([history, ahead], 1))
        enriched = self.enrich(local, enrichment[:, None])
        horizon = masked.part(enriched, past)
        fused = self.refine(self.gates[1](self.attend(horizon, enriched), horizon))
        return self.readout(self.gates[2](fused, masked.part(local, past)))

    def attend(self, horizon: Tensor, tokens: Tensor) -> Tensor:
        """The heads share their values, so their weights are averaged first."""
        count, length, heads = horizon.shape[1], tokens.shape[1], self.settings.heads
        queries = tf.transpose(tf.reshape(self.query(horizon), [-1, count, heads, self.size]), [0, 2, 1, 3])
        keys = tf.transpose(tf.reshape(self.key(tokens), [-1, length, heads, self.size]), [0, 2, 3, 1])
        later = np.triu(np.full((count, length), -1e4, "float32"), length - count + 1)
        weights = tf.nn.softmax(queries @ keys * self.size**-0.5 + tf.cast(later, keys.dtype))
        return self.merge(tf.reduce_mean(weights, 1) @ self.value(tokens))
