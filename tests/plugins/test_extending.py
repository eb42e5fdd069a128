"""The contract is enough for a researcher's model, and for a stranger's export format."""

import json
from pathlib import Path

import numpy as np
import pytest
from keras import layers, ops

import zoo
from zoo.authoring import check
from zoo.graph import Network, QuantileHead, blocks

EXPORTER = """
import json
import zoo

def write(source, path):
    request = source.signature.sample(batch=1, n=5)
    path.write_text(json.dumps(source.graph.predict(request)["forecast"].tolist()))
    return path

@zoo.hookimpl
def zoo_exporters():
    return [zoo.Exporter("reply", "zoo_reply:write", summary="One worked reply.", suffix=".json")]
"""


class Cautious(QuantileHead):
    """Forecasting too little costs nine times as much as forecasting too much."""

    def loss(self, output, window, actual):
        miss = actual - self.value(output, window.base, window)
        return ops.maximum(0.9 * miss, -0.1 * miss)


class Research(Network):
    """An encoder that is first trained to restore the history, with a penalty on its code."""

    class Settings(zoo.Settings):
        penalty: float = 1e-4

    def __init__(self, settings, spec):
        super().__init__(settings, spec)
        self.encode, self.decode = layers.Dense(16), layers.Dense(spec.context)
        self.decode.build((None, 16))
        self.readout = blocks.Readout(spec, spec.horizon)
        self.restoring = self.add_weight((2,), "zeros", trainable=False)  # the error before and after

    @classmethod
    def choose_head(cls, settings, usual):
        return Cautious(usual.levels, usual.mean)

    def call(self, window, training=False):
        code = self.encode(window.target[..., 0])
        self.add_loss(self.settings.penalty * ops.mean(ops.square(code)))
        return self.readout(code)

    def prepare(self, data):
        def error(window):
            return ops.mean(
                ops.square(self.decode(self.encode(window.target[..., 0])) - window.target[..., 0])
            )

        sample = data.windows(64)
        before = error(sample)
        data.minimise(error, data.steps)
        self.restoring.assign([before, error(sample)])


RESEARCH = zoo.Model("research", Research, settings=Research.Settings, uses=(), tasks=("forecast",))


def test_a_model_with_its_own_loss_and_pretraining_conforms():
    zoo.register(RESEARCH)
    assert [result for result in check("research") if result.outcome != "passed"] == []


def test_its_loss_penalty_and_pretraining_all_take_effect():
    zoo.register(RESEARCH)
    noise = np.random.default_rng(0).normal(size=(200, 60))
    options = {"model": "research", "context": 12, "horizon": 2, "steps": 200, "learning_rate": 0.02}
    run = zoo.train(noise, quantiles="none", **options)
    assert np.mean(run.graph.predict({"history": noise})["forecast"]) == pytest.approx(1.28, abs=0.25)
    before, after = run.graph.members[0].network.restoring.numpy()
    assert after < before / 10
    penalised = zoo.train(noise, quantiles="none", set={"penalty": 10}, **options)
    sizes = [np.abs(r.graph.members[0].network.encode.kernel.numpy()).mean() for r in (run, penalised)]
    assert sizes[1] < 0.75 * sizes[0]


def test_registering_again_replaces_but_never_takes_a_packages_name(zoo_command):
    for summary in "First.", "Second.":
        zoo.register(zoo.Model("mine", Research, summary=summary))
    assert "Second." in zoo_command("models", "mine")[1]
    with pytest.raises(zoo.InputError, match="belongs to series-zoo"):
        zoo.register(zoo.Model("tcn", Research))


def test_a_strangers_export_format(install, zoo_command):
    install("zoo-reply", EXPORTER)
    assert "One worked reply." in zoo_command("models")[1]
    run = zoo.train(model="naive", horizon=3, out="runs/shops")
    assert zoo_command("export", "--format", "reply")[:2] == (0, "shops.json\n")
    last = run.signature.sample(batch=1, n=5)["history"][0, -1]
    assert json.loads(Path("shops.json").read_text()) == [pytest.approx([last] * 3)]
