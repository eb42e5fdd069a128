import keras
import numpy as np
import pytest

import zoo
from zoo.data.options import DataOptions
from zoo.data.reading import read
from zoo.data.seasons import find_seasons
from zoo.graph.member import Member
from zoo.tasks.forecast import calibration
from zoo.training import planning
from zoo.training.options import TrainOptions

SMALL = {"model": "rnn", "horizon": 4, "steps": 30, "set": {"width": 8}, "early_stop": False}


def test_the_same_seed_gives_the_same_result(sales):
    first, again, other = (zoo.train(sales, seed=seed, **SMALL).forecast().forecast for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_validation_is_measured_before_the_tail_is_trained_on(sales):
    """Changing only the held-out values must leave the training losses up to validation as they were."""
    changed = sales.assign(y=sales.y.where(sales.ds < "2024-09-01", 3 * sales.y))
    plain, shocked = (zoo.train(table, **SMALL) for table in (sales, changed))
    losses = [[check.training for check in run.manifest.summary.checks] for run in (plain, shocked)]
    assert losses[0] == losses[1] != []
    # ... and yet the newest data is not wasted.
    assert not plain.forecast(sales).forecast.equals(shocked.forecast(sales).forecast)


def test_a_network_that_only_memorises_noise_is_undone():
    walk = np.random.default_rng(3).uniform(-18, 18, 200).cumsum()
    run = zoo.train(walk, model="tcn", horizon=1, steps=600)
    assert run.manifest.summary.steps < 300
    assert abs(run.forecast()["forecast"][0] - walk[-1]) < 3


def test_a_time_limit_ends_training(sales):
    assert zoo.train(sales, **SMALL | {"steps": 10**7}, time_limit=3).manifest.summary.steps < 10**5


def test_keras_objects_are_taken_and_padding_reaches_no_loss(sales):
    def undefined_at_zero(actual, forecast):
        return keras.ops.abs(1 - forecast / actual)

    rate = keras.optimizers.schedules.CosineDecay(0.01, 30)
    gappy = sales.assign(y=sales.y.mask(np.arange(len(sales)) % 7 == 0))
    run = zoo.train(gappy, loss=undefined_at_zero, optimizer=keras.optimizers.RMSprop(rate), **SMALL)
    assert run.manifest.summary.validation["rnn"]["mase"] < 1.2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            {"loss": lambda actual, forecast: keras.ops.log(-actual) * forecast},
            "before any weight had changed",
        ),
        ({"loss": "mse", "optimizer": "sgd", "learning_rate": 1e30}, "lower learning_rate="),
        ({"loss": "msee"}, "Did you mean 'mse'"),
        ({"optimizer": "adamm"}, "Did you mean 'adam'"),
    ],
)
def test_a_loss_or_optimizer_that_cannot_work_says_why(sales, options, cause):
    with pytest.raises(zoo.InputError, match=cause):
        zoo.train(sales, **SMALL, **options)


def test_intermittent_data_gets_a_mean_that_adds_up():
    counts = np.random.default_rng(4).poisson(0.4, (300, 60)).astype(float)
    table = zoo.train(counts, model="tcn", horizon=6, steps=100, set={"width": 8}).forecast()
    assert table.columns == ["unique_id", "ds", "forecast", "q0.1", "q0.5", "q0.9"]
    assert table["forecast"].mean() == pytest.approx(0.4, rel=0.15)
    assert table["q0.5"].mean() < 0.25


def test_a_loss_decides_what_the_forecast_is_called():
    counts = np.random.default_rng(4).poisson(0.4, (5, 30)).astype(float)
    assert zoo.train(counts, model="naive", loss="mae").signature.point == "median"
    assert (
        zoo.train(counts + 1, model="naive", loss=keras.losses.MeanSquaredError()).signature.point == "mean"
    )
    with pytest.raises(zoo.InputError, match="trains for the median"):
        zoo.train(counts, model="naive", loss="mae", point="mean")


def test_auto_does_not_pass_over_a_mistyped_option(sales):
    with pytest.raises(zoo.InputError, match="Did you mean 'adam'"):
        zoo.train(sales, optimizer="adma")


def test_running_totals_have_quantiles_of_the_total():
    counts = np.random.default_rng(5).poisson(3, (400, 72)).astype(float)
    history = np.where(np.random.default_rng(6).random((400, 60)) < 0.1, np.nan, counts[:, :60])
    run = zoo.train(history, model="tcn", horizon=12, steps=100, set={"width": 8}, cumulative=True)
    upper = run.forecast()["q0.9"].to_numpy().reshape(400, 12)
    assert (np.diff(upper) >= 0).all()
    assert (counts[:, 60:].sum(1) <= upper[:, -1]).mean() == pytest.approx(0.9, abs=0.05)
    assert upper[:, -1].mean() < 50  # twelve monthly 90% quantiles add up to 60


def test_intervals_cover_fresh_data_at_every_step():
    walks = np.random.default_rng(6).normal(size=(1500, 50)).cumsum(1)
    table = zoo.train(walks[:, :42], model="naive", horizon=8).forecast()
    lower, upper = (table[name].to_numpy().reshape(-1, 8) for name in ("q0.1", "q0.9"))
    np.testing.assert_allclose(((lower <= walks[:, 42:]) & (walks[:, 42:] <= upper)).mean(0), 0.8, atol=0.04)


def test_calibration_finds_the_factor_for_any_level():
    random = np.random.default_rng(7)
    actual = random.normal(0, 3, (4000, 3, 1))
    quantiles = np.broadcast_to([-1.645, -0.674, 0, 1.282], (4000, 3, 1, 4))
    for skewed in False, True:
        found = calibration.stretch(
            actual, 0 * actual, quantiles, (0.05, 0.25, 0.5, 0.9), actual.size, skewed
        )
        np.testing.assert_allclose(found[:, [0, 1, 3]], 3, rtol=0.1)


def test_too_little_data_to_calibrate_is_said(capsys):
    run = zoo.train(np.array([3.0, 4, 5, 4, 6]), model="tcn", horizon=2, steps=3)
    assert "too few to calibrate" in capsys.readouterr().err
    assert np.isfinite(run.forecast()["q0.9"].to_numpy()).all()


def test_a_short_series_gets_intervals_that_widen_unless_it_returns_to_a_level():
    noise = np.random.default_rng(3).normal(size=27)
    growth = []
    for series in noise.cumsum() + np.arange(27), noise:
        run = zoo.train(series, model="naive", horizon=9, season=1)
        widths = (run.forecast()["q0.9"] - run.forecast()["q0.1"]).to_numpy()
        growth.append(widths[-1] / widths[0])
    assert growth[0] == pytest.approx(3)
    assert growth[1] < 1.5


def test_auto_holds_the_bare_anchor_once():
    walk = np.random.default_rng(0).normal(size=60).cumsum()
    run = zoo.train(walk, horizon=3, season=1, steps=0)
    assert [member.model for member in run.manifest.config.members if member.anchor == "fitted"] == ["tcn"]


@pytest.mark.parametrize(("context", "horizon", "patch"), [(336, 24, 48), (192, 48, 48), (96, 24, 24)])
def test_a_long_context_is_not_cut_more_coarsely_to_save_time(context, horizon, patch):
    options = TrainOptions(model="tcn", context=context, horizon=horizon, season=24)
    panel = read(np.arange(2000.0), options)
    config = planning.plan(panel, options)
    assert Member(config, planning.member_config(panel, config, options)).network.spec.patch == patch


def test_losing_to_a_baseline_is_said(sales, capsys):
    zoo.train(sales, model="naive", horizon=6)
    assert "naive lost to seasonal-naive" in capsys.readouterr().err


def test_auto_is_one_run_that_is_rebuilt_from_its_weights(sales, tmp_path):
    trained = zoo.train(sales, horizon=6, steps=20, out=tmp_path / "auto")
    run = zoo.load(tmp_path / "auto")
    assert len(run.manifest.config.members) > 1
    inputs = run.signature.sample(3, 40, missing=0.1)
    np.testing.assert_allclose(
        run.graph.predict(inputs)["quantiles"], run.predictor.engine(inputs)["quantiles"], rtol=1e-3
    )
    errors = [scores["mase"] for scores in trained.manifest.summary.validation.values()]
    assert errors[0] == min(errors)


@pytest.mark.parametrize("period", [5, 7, 12, 24, 52, 96])
def test_a_season_is_found_in_integer_steps(period):
    random = np.random.default_rng(period)
    steps = np.arange(12 * period + 60)
    values = 0.05 * steps + 5 * np.sin(2 * np.pi * steps / period) + random.normal(0, 0.5, len(steps))
    assert find_seasons(read(values, DataOptions()))[0] == period


def test_no_season_is_found_in_noise():
    random = np.random.default_rng(8)
    for values in random.normal(size=300), random.normal(size=3000).cumsum(), np.ones(50):
        assert find_seasons(read(values, DataOptions())) == ()
