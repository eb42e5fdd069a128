"""Two kinds of published model that a plugin can be: one in the frequency domain, and one across series."""

import numpy as np
import polars as pl
from keras import layers, ops

import zoo
from zoo.authoring import check
from zoo.graph import Network, blocks


class Spectral(Network):
    """Maps the low frequencies of the context to those of the context and the horizon, as FITS does."""

    def __init__(self, settings, spec):
        super().__init__(settings, spec)
        self.modes = spec.context // 4 + 1
        self.mix = layers.Dense(2 * self.modes)
        self.readout = blocks.Readout(spec, patch=spec.horizon)

    def call(self, window, training=False):
        spec = self.spec
        parts = [part[..., : self.modes] for part in ops.rfft(ops.swapaxes(window.target, 1, 2))]
        real, imaginary = ops.split(self.mix(ops.concatenate(parts, -1)), 2, -1)
        steps = ops.irfft((real, imaginary), fft_length=spec.context + spec.horizon)
        return self.readout(ops.reshape(steps, (-1, spec.targets * (spec.context + spec.horizon))))


class Across(Network):
    """Makes a token of each series and attends over the series, as iTransformer does."""

    def __init__(self, settings, spec):
        super().__init__(settings, spec)
        self.embed = blocks.Dense(16)
        self.identity = self.add_weight((spec.targets, 16), "random_normal")
        self.block = blocks.TransformerBlock(16, heads=2)
        self.project = blocks.Dense(spec.horizon * spec.head.width, kernel_initializer="zeros")

    def call(self, window, training=False):
        tokens = self.block(self.embed(ops.swapaxes(window.target, 1, 2)) + self.identity)
        shape = (-1, self.spec.targets, self.spec.horizon, self.spec.head.width)
        return ops.swapaxes(ops.reshape(self.project(tokens), shape), 1, 2)


def not_passed(name):
    return [result for result in check(name) if result.outcome != "passed"]


def test_a_model_with_an_fft_passes_every_check():
    zoo.register(zoo.Model("spectral", Spectral, uses=(), tasks=("forecast",)))
    assert not_passed("spectral") == []


def test_a_model_mixes_the_targets_and_says_that_it_cannot_mix_wide_columns(capsys):
    zoo.register(zoo.Model("across", Across, uses=(), tasks=("forecast",), multivariate=True))
    assert not_passed("across") == []
    noise = np.random.default_rng(0).normal(size=402)
    table = pl.DataFrame({"ds": range(400), "leader": noise[2:], "follower": noise[:-2]})
    options = {"model": "across", "horizon": 2, "context": 4, "anchor": "none", "skip": False}

    run = zoo.train(table, target=["leader", "follower"], steps=150, learning_rate=0.02, **options)
    windows = np.lib.stride_tricks.sliding_window_view(table[:, 1:].to_numpy(), 6, axis=0).swapaxes(1, 2)
    forecast = run.predictor.engine({"history": windows[:, :4].copy()})["forecast"]
    # The follower's own past is noise, so only the leader can tell where it goes.
    assert np.corrcoef(forecast[..., 1].ravel(), windows[:, 4:, 1].ravel())[0, 1] > 0.5
    assert "one at a time" not in capsys.readouterr().err

    zoo.train(table, wide=True, steps=1, **options)
    assert "across sees one at a time" in capsys.readouterr().err
