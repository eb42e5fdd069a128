import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import zoo
from zoo.cli import build
from zoo.runtime.engine import OnnxEngine
from zoo.tasks.classify.temperature_scaling import pool, softmax

PERIODS = {"<slow>": 19, "fast": 4, "007": 9}
SMALL = {"model": "minirocket", "set": {"features": 504, "dilations": 3}}


def machines(count, seed):
    """Two channels, unequal lengths, gaps, and classes of unequal size."""
    random, parts = np.random.default_rng(seed), []
    for number in range(count):
        state, steps = [*PERIODS][max(0, number % 5 - 2)], np.arange(random.integers(25, 41))
        size = random.uniform(1, 3)
        wave = size * np.sin(2 * np.pi * (steps / PERIODS[state] + random.random()))
        wave[random.random(len(steps)) < 0.05] = np.nan
        noise = random.normal(0, 0.2, (2, len(steps)))
        columns = {"machine": f"m{number}", "step": steps, "x": noise[0], "y": 1e6 + wave + noise[1]}
        parts.append(pd.DataFrame(columns | {"state": state, "size": size}))
    return pd.concat(parts, ignore_index=True)


def labels_of(table, column="state"):
    return table.groupby("machine", sort=False)[column].first().to_numpy()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "machines"
    zoo.train(machines(40, 0), task="classify", label="state", out=folder, **SMALL)
    return zoo.load(folder)


def test_a_long_table_is_classified(saved):
    fresh = machines(60, 1)
    answer = saved.classify(fresh.drop(columns="state"))
    assert list(answer.columns) == ["unique_id", "label", "p_007", "p_<slow>", "p_fast"]
    assert answer.unique_id.tolist() == fresh.machine.unique().tolist()
    assert np.mean(answer.label == labels_of(fresh)) > 0.9
    np.testing.assert_allclose(answer.filter(like="p_").sum(axis=1), 1)


def test_a_column_that_is_constant_in_each_series_is_no_channel(saved):
    assert saved.signature.table.targets == ("x", "y")


def test_the_export_takes_raw_values_and_agrees(saved, tmp_path):
    fresh = machines(5, 2)
    engine, answer = OnnxEngine(saved.export("onnx", tmp_path / "model.onnx")), saved.classify(fresh)
    for row, (_, case) in enumerate(fresh.groupby("machine", sort=False)):
        request = {"history": case[["x", "y"]].to_numpy()[None]}
        for reply in engine(request), saved.graph.predict(request):
            assert reply["label"].tolist() == [answer.label[row]]
            np.testing.assert_allclose(
                reply["probabilities"][0], answer.iloc[row, 2:].astype(float), atol=2e-3
            )


def test_the_report_has_the_figures_and_shows_labels_as_text(saved):
    page = saved.files["report.html"].decode()
    assert all(part in page for part in ("accuracy", "macro F1", "Confusion matrix", "&lt;slow&gt;"))
    assert "<slow>" not in page


def test_a_result_reports_on_the_series_that_have_a_label(saved, tmp_path):
    fresh = machines(10, 1)
    result = saved.classify_rows(fresh.assign(state=fresh.state.mask(fresh.machine == "m0")))
    assert result.figures()["series"] == np.sum(result.figures()["confusion"]) == 9
    page = result.report(tmp_path / "result.html").read_text()
    assert "Confusion matrix" in page and "&lt;slow&gt;" in page
    unlabelled = saved.classify_rows(fresh.drop(columns="state"))
    assert len(unlabelled.plot().axes[0].lines[0].get_ydata()) == 10


def test_the_command_names_an_unseen_label_and_counts_it_wrong(saved, tmp_path):
    fresh = machines(10, 3)
    fresh.loc[fresh.machine == "m0", "state"] = "broken"
    fresh.to_csv(tmp_path / "new.csv", index=False)
    arguments = ["classify", str(tmp_path / "new.csv"), "--run", str(saved.path), "--json"]
    result = CliRunner().invoke(build(("classify",)), [*arguments, "-o", str(tmp_path / "out.csv")])
    assert "unseen in training: broken" in result.stderr
    figures = json.loads(result.stdout)
    assert figures["accuracy"] == np.trace(figures["confusion"]) / 10 <= 0.9
    assert len(pd.read_csv(tmp_path / "out.csv")) == 10


def test_a_classifier_does_not_forecast(saved):
    with pytest.raises(zoo.InputError, match="zoo classify"):
        saved.forecast(machines(3, 0))


def test_a_number_is_predicted_in_real_units():
    def priced(table):
        return table.assign(size=5e8 + 100 * table["size"]).drop(columns="state")

    run, fresh = (
        zoo.train(priced(machines(60, 0)), task="regress", label="size", **SMALL),
        priced(machines(40, 1)),
    )
    truth = labels_of(fresh, "size")
    assert np.abs(run.classify(fresh).label - truth).mean() < 0.6 * np.abs(truth - truth.mean()).mean()


@pytest.mark.parametrize(
    ("model", "settings"), [("inception", {"filters": 4, "depth": 1}), ("tcn", {"width": 16})]
)
def test_a_network_learns_from_arrays_and_returns_their_integers(model, settings):
    random = np.random.default_rng(0)
    labels = np.tile([10, 2, 2], 300)
    cases = random.normal(size=(900, 2, 8))
    cases[:, 1] += 2 * (labels == 10)[:, None]
    run = zoo.train(cases[:700], task="classify", label=labels[:700], model=model, set=settings, steps=80)
    assert run.onnx
    assert np.mean(run.classify(cases[700:])["label"].to_numpy() == labels[700:]) > 0.9


def test_overconfident_evidence_is_calibrated_and_noise_is_dropped():
    random, prior = np.random.default_rng(0), np.array([0.8, 0.15, 0.05])
    logits = random.normal(0, 1.5, (4000, 3))
    chances = softmax(logits + np.log(prior))
    wanted = random.multinomial(1, chances).astype(float)
    factors, offset = pool([7 * logits, random.normal(size=logits.shape)], wanted, wanted.mean(0))
    assert factors[1] == 0
    assert np.abs(softmax(factors[0] * 7 * logits + offset) - chances).mean() < 0.02


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.assign(state="fast"), {}, "single class"),
        (lambda t: t.assign(state=t.step % 2), {}, "same throughout a series"),
        (lambda t: t, {"label": "size"}, 'task="regress"'),
        (lambda t: t, {"task": "regress"}, "holds text"),
        (lambda t: t, {"label": None}, "label="),
        (lambda t: t, {"label": "stat"}, "Did you mean 'state'"),
        (lambda t: t, {"horizon": 3}, "horizon= is for forecasting"),
        (lambda t: t, {"model": "naive"}, "but not classify"),
        (lambda t: t, {"task": "forecast"}, "label= goes with"),
    ],
)
def test_what_cannot_be_learned_is_refused(change, options, message):
    with pytest.raises(zoo.InputError, match=message):
        zoo.train(
            change(machines(10, 0)), **{"task": "classify", "label": "state", "id": "machine"} | options
        )
