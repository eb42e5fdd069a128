"""Each check catches a network that is faulty in its own way, and says what to change."""

import json
import re

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, ops

import zoo
from zoo.authoring import cases
from zoo.graph import Network, blocks
from zoo.messages import ZooError


class Sound(Network):
    """A linear map of the target. Each faulty network changes one thing."""

    def __init__(self, settings, spec):
        super().__init__(settings, spec)
        self.readout = blocks.Readout(spec, spec.horizon)

    def features(self, window):
        return ops.reshape(window.target, (-1, self.spec.context * self.spec.targets))

    def call(self, window, training=False):
        return self.readout(self.features(window))


class NeedsWholeSeasons(Sound):
    def features(self, window):
        seasons = ops.reshape(window.target, (-1, self.spec.context // self.spec.season, self.spec.season))
        return ops.mean(seasons, axis=1)


class OneNumber(Sound):
    def call(self, window, training=False):
        return super().call(window)[..., 0]


class BranchesOnValues(Sound):
    def features(self, window):
        return super().features(window) * (1 if ops.max(window.observed) > 0 else 0)


class Dead(Sound):
    def __init__(self, settings, spec):
        super().__init__(settings, spec)
        self.hidden = layers.Dense(8, activation="relu", kernel_initializer="zeros")

    def features(self, window):
        return self.hidden(super().features(window))


class Peeks(Sound):
    def call(self, window, training=False):
        return super().call(window) + (0 if window.teacher is None else window.teacher[..., None])


class CentresTheBatch(Sound):
    def features(self, window):
        return super().features(window) - ops.mean(super().features(window), axis=0)


class AlwaysDrops(Sound):
    def features(self, window):
        return tf.nn.dropout(super().features(window), 0.1)


class DividesByCount(Sound):
    def features(self, window):
        return super().features(window) / ops.sum(window.observed, axis=1)


class Unseeded(Sound):
    def __init__(self, settings, spec):
        super().__init__(settings, spec)
        drawn = keras.initializers.Constant(np.random.default_rng().normal(size=(spec.context, 2)))
        self.mix = self.add_weight((spec.context, 2), drawn, trainable=False)

    def features(self, window):
        return super().features(window) @ self.mix


class KeepsAnAttribute(Sound):
    offset = 0.0

    def prepare(self, data):
        self.offset = float(ops.max(data.windows(8).target))

    def features(self, window):
        return super().features(window) - self.offset


class Bessel(layers.Layer):
    def call(self, values):
        return tf.math.bessel_i1e(values)


class Exotic(Sound):
    def __init__(self, settings, spec):
        super().__init__(settings, spec)
        self.squash = Bessel(name="squash")

    def features(self, window):
        return self.squash(super().features(window))


class CallsPython(Sound):
    def features(self, window):
        values = super().features(window)
        return tf.ensure_shape(tf.numpy_function(np.tanh, [values], "float32"), values.shape)


FAULTS = [
    ("declaration", "no_such_module:Net", {}, "importable"),
    ("declaration", dict, {}, "subclass of zoo.graph.Network"),
    ("declaration", Sound, {"search": {"width": (1, 2)}}, "`search`"),
    ("declaration", Sound, {"defaults": {"learning-rate": 0.1}}, "`defaults`"),
    ("shapes", NeedsWholeSeasons, {}, "shorter than the horizon, a season"),
    ("shapes", OneNumber, {}, r"\[batch, horizon, targets, spec.head.width\]"),
    ("trains", BranchesOnValues, {}, "ops.where"),
    ("learns", Dead, {}, "gradients reach the weights"),
    ("learns", Dead, {"tasks": ("classify",)}, "gradients reach the weights"),
    ("uses-inputs", Dead, {}, "window.target"),
    ("uses-inputs", Sound, {"uses": ("future",)}, "take 'future' out"),
    ("blind-to-the-future", Peeks, {}, "Shift `window.teacher`"),
    ("independent-of-the-batch", CentresTheBatch, {}, "axis 0"),
    ("independent-of-the-batch", AlwaysDrops, {}, "only if `training`"),
    ("missing-values", DividesByCount, {}, "an empty history"),
    ("same-seed", Unseeded, {}, "fixed seed"),
    ("save-and-load", KeepsAnAttribute, {}, "add_weight"),
    ("onnx", Exotic, {}, "BesselI1e in the layer '.*squash"),
    ("savedmodel", CallsPython, {}, "calls back into Python"),
]


def register(network, **declared):
    zoo.register(zoo.Model("mine", network, **{"uses": (), "tasks": ("forecast",)} | declared))


def case_named(name):
    return next(case for case in cases("mine") if case.name == name)


@pytest.mark.parametrize(("check", "network", "declared", "advice"), FAULTS)
def test_a_fault_is_caught(check, network, declared, advice):
    register(network, **declared)
    result = case_named(check).result()
    assert result.outcome == "failed"
    assert re.search(advice, result.message), result.message


def test_every_check_has_a_fault_and_none_blames_the_sound_network(zoo_command):
    register(Sound)
    code, out, _ = zoo_command("plugin", "check", "mine", "--json")
    assert code == 0
    assert {row["check"]: row["outcome"] for row in json.loads(out)} == {row[0]: "passed" for row in FAULTS}


def test_a_network_that_raises_shows_its_own_line(zoo_command):
    class Raises(Sound):
        def features(self, window):
            return {}["width"]

    register(Raises)
    code, out, error = zoo_command("plugin", "check", "mine")
    assert code == 1
    assert 'return {}["width"]' in out and "site-packages" not in out
    assert "shapes, trains" in error
    with pytest.raises(KeyError) as raised:
        zoo.train(model="mine")
    assert "features" in [entry.name for entry in raised.traceback]
    with pytest.raises(ZooError):
        case_named("trains").run()


def test_a_model_that_lacks_its_weights_is_skipped_without_fetching_them(zoo_command):
    register(Sound, missing=lambda settings: "its weights", fetch=pytest.fail)
    outcomes = {
        row["check"]: row["outcome"]
        for row in json.loads(zoo_command("plugin", "check", "mine", "--json")[1])
    }
    assert outcomes.pop("declaration") == "passed"
    assert set(outcomes.values()) == {"skipped"}


@pytest.mark.parametrize("arguments", [["tnc"], ["tcn", "--set", "widht=3"], ["tcn", "--set", "width"]])
def test_a_wrong_name_or_setting_is_the_users_error(zoo_command, arguments):
    assert zoo_command("plugin", "check", *arguments)[:2] == (2, "")


def test_a_network_without_an_onnx_form_does_everything_else(zoo_command):
    register(Exotic)
    code, _, notes = zoo_command(
        "train", "--model", "mine", "--steps", "5", "--no-early-stop", "--out", "run"
    )
    assert code == 0
    assert "on TensorFlow" in notes
    forecast = zoo.load("run").forecast()
    assert len(forecast) and np.isfinite(forecast["forecast"].to_numpy()).all()
    assert (zoo.load("run").export("savedmodel", "served") / "saved_model.pb").is_file()
    code, _, error = zoo_command("export", "--format", "onnx")
    assert code == 1
    assert "BesselI1e" in error and "squash" in error
