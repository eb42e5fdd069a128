import shutil
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

import zoo
from zoo.runtime import folder, weights
from zoo.runtime.predictor import Predictor

HORIZON = 20
COVARIATES = {"past": "visits", "future": ["price", "offer"]}
ROLES = {
    "alone": {"target": "y"},
    "covariates": {"target": "y", **COVARIATES},
    "two targets": {"target": ["y", "other"], **COVARIATES},
}
# What chronos-forecasting 3.0.0's predict_df gives for `y`, from the tiny checkpoint and the first 70 rows
# of `table`: steps 1, 10 and 20 at the levels 0.125, 0.5 and 0.9.
PUBLISHED = {
    "alone": [[-38.6031, 3.6605, 44.4475], [-28.3713, 5.6545, 41.1442], [-30.0585, -1.7295, 37.7116]],
    "covariates": [[-44.1123, 3.8791, 41.7444], [-27.1464, 4.8235, 45.3864], [-31.252, -3.5184, 43.756]],
    "two targets": [[-44.5662, 3.8338, 40.9301], [-27.1248, 4.5982, 45.8823], [-31.1358, -3.6047, 44.2295]],
}


def table(rows=90):
    """Months with a gap, a second target, and three covariates."""
    step = np.arange(rows)
    y = 20 * np.sin(step / 2) + step / 3 - 10
    y[30:50] = np.nan
    return pd.DataFrame(
        {
            "unique_id": "a",
            "ds": pd.date_range("2000-01-01", periods=rows, freq="MS"),
            "y": y,
            "other": np.cos(step) * 300,
            "visits": np.where(step % 7, step % 11, np.nan),
            "price": 1e3 + step % 5,
            "offer": np.array(["free", "half", "none"])[step**2 % 7 % 3],
        }
    )


def train(tiny, **options):
    options = {"horizon": HORIZON, "context": 150, "target": "y"} | options
    return zoo.train(table(), model="chronos", set=tiny, **options)


@pytest.fixture(scope="module")
def runs(tiny):
    return {name: train(tiny, quantiles=[0.125, 0.5, 0.9], **roles) for name, roles in ROLES.items()}


@pytest.mark.parametrize("case", ROLES)
def test_it_gives_the_published_packages_quantiles(runs, case):
    run, rows = runs[case], table()
    assert run.manifest.summary.steps == 0 and run.manifest.summary.calibrated and run.onnx
    future = None if case == "alone" else rows[70:][["unique_id", "ds", "price", "offer"]]
    exported = run.forecast(rows[:70], future)
    on_tensorflow = Predictor(run.signature, run.graph.predict)
    pd.testing.assert_frame_equal(
        exported, on_tensorflow.forecast(on_tensorflow.read(rows[:70]), future=future).table(rows), atol=0.05
    )

    forecast = exported[exported.target == "y"] if "target" in exported else exported
    quantiles = forecast[["q0.125", "forecast", "q0.9"]].to_numpy()
    median, stretch = quantiles[:, 1:2], run.graph.stretch.numpy()[:, 0]
    uncalibrated = median + (quantiles - median) / stretch
    np.testing.assert_allclose(uncalibrated[[0, 9, 19]], PUBLISHED[case], atol=2e-3)


@pytest.mark.parametrize("case", ROLES)
def test_neither_other_rows_nor_padding_change_a_forecast(runs, case):
    run = runs[case]
    short, long = run.signature.sample(1, 21, missing=0.1), run.signature.sample(2, 140, seed=1)
    batch = {}
    for name, values in short.items():
        padding = np.full_like(long[name][:1, :119], "" if values.dtype == object else np.nan)
        batch[name] = np.concatenate([np.concatenate([padding, values], 1), long[name]])
    alone, together = run.predictor.engine(short), run.predictor.engine(batch)
    np.testing.assert_allclose(together["quantiles"][:1], alone["quantiles"], atol=2e-3)


def test_a_constant_series_stays_constant(runs):
    answer = runs["alone"].predictor.engine({"history": np.full((1, 40), 1e9 + 0.1)})
    np.testing.assert_allclose(answer["quantiles"], 1e9 + 0.1, rtol=0, atol=1e-4)


def test_levels_past_the_trained_ones_go_further_out():
    from zoo_models.chronos.head import LEVELS, Levels

    wanted, normal = (0.001, 0.01, 0.33, 0.999), np.vectorize(NormalDist(3).inv_cdf)
    outlook = Levels(wanted, mean=True).outlook(normal([LEVELS]).astype("float32"), None)
    np.testing.assert_allclose(outlook.quantiles[0], normal(wanted), atol=0.01)
    np.testing.assert_allclose(outlook.point, 3, atol=1e-5)


def test_fine_tuning_lowers_the_training_loss(tiny):
    tuned = train(
        tiny, steps=40, learning_rate=1e-3, early_stop=False, feature="diff(price, 1)", future="price"
    )
    first, *_, last = tuned.manifest.summary.checks
    assert tuned.manifest.summary.steps == 40
    assert last.training < 0.8 * first.training


def test_a_run_holds_its_weights_once_and_needs_no_checkpoint(tiny, tmp_path):
    import tensorflow as tf

    source = shutil.copytree(tiny["weights"], tmp_path / "source")
    trained = train(tiny | {"weights": source}, out=tmp_path / "run")
    shutil.rmtree(source)
    stored = safetensors.numpy.load_file(tmp_path / "run" / folder.WEIGHTS)
    assert max(values.nbytes for values in stored.values()) < weights.LARGE

    run = zoo.load(tmp_path / "run")
    np.testing.assert_equal(run.graph.weights_by_name(), trained.graph.weights_by_name())
    saved, request = run.export("savedmodel", tmp_path / "saved"), run.signature.sample(2, 50)
    answer = tf.saved_model.load(str(saved)).signatures["serving_default"](**request)
    np.testing.assert_allclose(answer["quantiles"], run.predictor.engine(request)["quantiles"], atol=0.01)
    # The graph's file stops at 2 GB, so the weights must lie beside it.
    assert (saved / "saved_model.pb").stat().st_size < len(run.onnx) / 4


def test_weights_past_the_onnx_limit_still_make_a_whole_run(tiny, runs, tmp_path, monkeypatch):
    monkeypatch.setattr("zoo_export.convert.MAX_FILE_BYTES", 10**6)
    train(tiny, out=tmp_path / "run")
    run = zoo.load(tmp_path / "run")
    assert run.onnx is None
    np.testing.assert_allclose(
        run.forecast(table()).forecast, runs["alone"].forecast(table()).forecast, atol=0.01
    )
    with pytest.raises(zoo.ExportError, match='format="savedmodel"'):
        run.export("onnx", tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"loss": "student-t"}, "likelihood"), ({"context": 0, "future": "price"}, "history")],
)
def test_what_it_cannot_do_is_refused(tiny, options, message):
    with pytest.raises(zoo.InputError, match=message):
        train(tiny, **options)
