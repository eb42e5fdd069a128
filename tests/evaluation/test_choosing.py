"""Comparing, explaining and tuning models."""

import json
import random
import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import zoo
from zoo.cli import build
from zoo.evaluation import significance, tuning
from zoo.evaluation.options import BacktestOptions
from zoo.evaluation.setup import prepare
from zoo.plugin.registry import registry


def promotions(count=12, days=140):
    """Sales follow the day of the week and promotions. The weather has nothing to do with them."""
    random = np.random.default_rng(0)
    promotion, weather, luck = random.random((3, count * days))
    weekly = np.tile(np.resize([0, 5, 10, 0, 20, 30, 0], days), count)
    return pd.DataFrame(
        {
            "unique_id": np.repeat(np.arange(count), days),
            "ds": np.tile(pd.date_range("2024-01-01", periods=days), count),
            "y": 100 + weekly + 8 * (promotion > 0.7) + luck,
            "promotion": 1.0 * (promotion > 0.7),
            "weather": weather,
        }
    )


def command(*words):
    result = CliRunner().invoke(build((words[0], "models")), list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    promotions().to_csv("sales.csv", index=False)
    return "sales.csv"


def test_compare_ranks_models_and_outlives_a_broken_one(data, tmp_path, monkeypatch):
    broken = replace(registry().models["naive"], name="broken", network="no.such:Network", baseline=False)
    monkeypatch.setitem(registry().models.claims, "broken", {"tests": broken})
    found = json.loads(command("compare", data, "--models", "broken,naive", "--horizon", 7, "--json"))
    best, naive = found["leaderboard"]
    assert (best["model"], best["verdict"]) == ("seasonal-naive", "best")
    assert (naive["model"], naive["verdict"]) == ("naive", "worse")
    assert naive["latency_ms"] > 0 and naive["train_seconds"] > 0 and 0.5 < naive["coverage"] <= 1
    assert "no.such" in found["failures"]["broken"]
    (page,) = tmp_path.glob("runs/compare-*/report.html")
    assert "broken failed" in page.read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "tcn,rnm"}, "Did you mean 'rnn'"),
        ({"models": ["tcn", "naive"], "set": "cell=gru"}, "has the setting 'cell'"),
        ({"models": ["tcn", "naive"], "set": "width=0"}, "'width'"),
    ],
)
def test_compare_refuses_a_mistake_before_it_trains(options, message):
    with pytest.raises(zoo.InputError, match=message):
        zoo.compare(promotions(), **options)


@pytest.mark.parametrize(("count", "shared_by"), [(1, (1, 10)), (12, (12, 1)), (12, (1, 10))])
def test_equal_models_are_rarely_told_apart_even_if_their_errors_go_together(count, shared_by):
    folds = prepare(promotions(count), None, BacktestOptions(horizon=7, folds=10)).folds
    random = np.random.default_rng(0)

    def errors():
        common = np.broadcast_to(random.normal(size=shared_by), (count, 10)).reshape(-1, 1, 1)
        return 10 + common + random.normal(size=(count * 10, 7, 1))

    rises, margins = np.array(
        [significance.paired_difference(errors(), errors(), "mae", folds) for _ in range(600)]
    ).T
    assert 0.025 < np.mean(abs(rises) > margins) < 0.08


def test_explain_finds_what_the_target_follows(tmp_path):
    options = {
        "model": "tcn",
        "horizon": 7,
        "steps": 80,
        "context": 14,
        "calendar": False,
        "set": {"width": 16},
    }
    result = zoo.explain(promotions(), future=["promotion", "weather"], **options)
    found = {row["input"]: row for row in result.inputs}
    assert found.keys() == {"promotion", "weather", "1 step back", "2 to 7 steps back", "8 to 14 steps back"}
    assert found["promotion"]["verdict"] == "matters"
    assert found["promotion"]["rise"] > 10 * abs(found["weather"]["rise"])
    result.plot(tmp_path / "inputs.svg")
    assert "promotion" in (tmp_path / "inputs.svg").read_text("utf-8")


def test_naive_relies_on_the_last_step_alone(data):
    found = json.loads(command("explain", data, "--model", "naive", "--horizon", 7, "--json"))
    assert [row["input"] for row in found["inputs"] if row["verdict"] != "no effect"] == ["1 step back"]


def test_tune_writes_a_config_that_train_takes(data, tmp_path):
    options = ["--model", "tcn", "--horizon", 7, "--steps", 8, "--set", "width=8", "--future", "promotion"]
    found = json.loads(command("tune", data, *options, "--trials", 2, "--json"))
    assert found["loss"] == min(trial["loss"] for trial in found["trials"]) <= found["default_loss"]
    assert tomllib.loads((tmp_path / "tuned.toml").read_text("utf-8")) == found["config"]
    command("train", data, "--config", "tuned.toml", "--out", "best")
    config = zoo.load("best").manifest.config
    assert config.members[0].settings.items() >= (found["config"]["set"] | {"width": 8}).items()
    assert [covariate.name for covariate in config.table.covariates] == ["promotion"]


def test_tune_prunes_and_goes_on_after_a_stop_but_only_on_the_same_data(tmp_path, monkeypatch):
    tried = []

    def loss_by_width(search, options, watch):
        tried.append(options)
        if len(tried) == 5:
            raise KeyboardInterrupt
        loss = options.set.get("width", 64) + (options.learning_rate or 0)
        for _ in range(8):
            watch(loss)
        return loss

    monkeypatch.setattr(tuning, "_validation_loss", loss_by_width)
    table, options = promotions(2), {"model": "tcn", "output": tmp_path / "best.toml"}
    with pytest.raises(KeyboardInterrupt):
        zoo.tune(table, trials=12, **options)
    assert options["output"].exists()
    result = zoo.tune(table, trials=12, **options)
    assert (len(result.trials), len(tried)) == (12, 13)
    assert "pruned" in {trial["state"] for trial in result.trials}
    assert result.config["set"]["width"] == 32
    assert len(zoo.tune(table.assign(y=table.y + 1), trials=1, **options).trials) == 1


def test_tune_tries_the_defaults_even_if_other_trials_finished_first(tmp_path, monkeypatch):
    other = {"state": "complete", "loss": 1.0, "changes": {"context": 7}, "error": None}
    monkeypatch.setattr(tuning.Search, "finished", lambda search: [other])
    monkeypatch.setattr(tuning, "_validation_loss", lambda search, options, watch: options.context or 2.0)
    result = zoo.tune(promotions(2), tmp_path / "best.toml", model="tcn", trials=2)
    assert (result.loss, result.default_loss) == (1, 2)


def test_tune_leaves_a_strangers_file_alone(tmp_path):
    (tmp_path / "best.study").write_text("my notes")
    with pytest.raises(zoo.InputError, match="holds something else"):
        zoo.tune(promotions(), tmp_path / "best.toml", model="tcn")


def test_training_leaves_the_callers_random_numbers_alone():
    def draws(between):
        np.random.seed(1), random.seed(1)
        between()
        return np.random.random(), random.random()

    values = np.arange(40.0) % 4
    assert draws(lambda: zoo.backtest(values, model="naive", horizon=2, folds=1)) == draws(lambda: None)


def test_an_inspection_is_a_dict_of_figures_with_a_report(tmp_path):
    found = zoo.inspect(pd.DataFrame({"ds": range(30), "<b>sold</b>": np.arange(30.0) % 3}))
    assert json.loads(json.dumps(found)) == found.figures()
    assert found["targets"][0]["zeros"] == 10
    page = found.report(tmp_path / "data.html").read_text()
    assert "&lt;b&gt;sold" in page and "<b>sold" not in page
