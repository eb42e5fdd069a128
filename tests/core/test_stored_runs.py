"""A run saved by any release keeps opening, whole. The folders in `stored` are never written again."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import zoo
from zoo.plugin.registry import registry
from zoo.runtime.config import ModelConfig
from zoo.runtime.predictor import Predictor
from zoo.tasks import task_named

STORED = Path(__file__).parent / "stored"
WEIGHTS = [json.loads(line) for line in (STORED / "format-2-weights.jsonl").read_text().splitlines()]


def rebuilt(run):
    """Predicts from the weights, through today's graph."""
    return Predictor(run.signature, run.graph.predict)


def assert_as_stored(table, name):
    expected = pd.read_csv(STORED / f"{name}.csv", dtype={"unique_id": str})
    assert list(table["unique_id"]) == list(expected.unique_id)
    figures = list(expected.select_dtypes("number"))
    np.testing.assert_allclose(table[figures].to_numpy(), expected[figures], rtol=1e-4)


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-2-ensemble", "format-3"])
def test_a_stored_run_gives_its_stored_forecast(name):
    run = zoo.load(STORED / name)
    assert_as_stored(run.forecast(), name)
    assert_as_stored(rebuilt(run).forecast(run.last_window).table(), name)


def test_a_stored_classifier_gives_its_stored_answers(tmp_path):
    run = zoo.load(STORED / "format-2-classifier")
    assert_as_stored(run.classify(STORED / "cases.csv"), "format-2-classifier")
    assert run.export("savedmodel", tmp_path / "served").is_dir()


def test_an_old_ensemble_exports_and_fine_tunes_and_says_that_it_was_rebuilt(tmp_path, caplog):
    run = zoo.load(STORED / "format-2-ensemble")
    exported = run.export("onnx", tmp_path / "shops.onnx")
    assert exported.read_bytes() == (STORED / "format-2-ensemble" / "model.onnx").read_bytes()
    with caplog.at_level("INFO", "zoo"):
        assert run.export("savedmodel", tmp_path / "served").is_dir()
    assert "rebuilt" in caplog.text
    tuned = zoo.train(STORED / "shops.csv", from_run=run, steps=4)
    np.testing.assert_allclose(tuned.forecast()["forecast"], run.forecast()["forecast"], rtol=0.1)


@pytest.mark.parametrize("stored", WEIGHTS, ids=lambda stored: stored["model"])
def test_every_model_has_the_weights_that_it_was_saved_with(stored):
    import zoo.graph  # noqa: F401

    graph = task_named(stored["task"]).build_graph(ModelConfig.model_validate(stored["config"]))
    assert {name: list(values.shape) for name, values in graph.weights_by_name().items()} == stored["weights"]


def test_a_run_depends_on_neither_attribute_names_nor_present_defaults(monkeypatch):
    from zoo_models.tcn.network import TCN

    build = TCN.__init__

    def with_another_name(self, *arguments):
        build(self, *arguments)
        self.last_layer = self.readout
        vars(self)["readout"] = lambda tokens: self.last_layer(tokens)

    monkeypatch.setattr(TCN, "__init__", with_another_name)
    claims = registry().models.claims
    changed = replace(registry().models["tcn"], defaults={"anchor": "none", "skip": False}, uses=())
    monkeypatch.setitem(claims, "tcn", dict.fromkeys(claims["tcn"], changed))
    run = zoo.load(STORED / "format-3")
    assert any("last_layer" in name for name in run.graph.weights_by_name())
    assert_as_stored(rebuilt(run).forecast(run.last_window).table(), "format-3")
