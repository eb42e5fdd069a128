import numpy as np
import pandas as pd
import polars as pl
import pytest

import zoo
from zoo.runtime.engine import OnnxEngine

NUMBERS = ["forecast", "q0.1", "q0.9"]


def test_a_model_beats_the_baselines_on_seasonal_data(sales_run):
    errors = {name: scores["mase"] for name, scores in sales_run.manifest.summary.validation.items()}
    assert errors["tcn"] < errors["seasonal-naive"] < errors["naive"]


def test_the_same_kind_of_table_comes_back(sales, sales_run):
    from_pandas, from_polars = sales_run.forecast(sales), sales_run.forecast(pl.from_pandas(sales))
    assert isinstance(from_pandas, pd.DataFrame)
    assert from_polars.columns == ["unique_id", "ds", *NUMBERS]
    assert (from_pandas.unique_id[0], from_pandas.ds[0]) == ("000", pd.Timestamp("2025-01-01"))
    np.testing.assert_array_equal(from_pandas[NUMBERS], from_polars[NUMBERS].to_numpy())
    np.testing.assert_array_equal(
        from_pandas[NUMBERS], zoo.load(sales_run.path).forecast()[NUMBERS].to_numpy()
    )


@pytest.mark.parametrize("length", [1, 2, 13])
def test_a_short_series_is_forecast_the_same_alone_and_among_others(sales, sales_run, length):
    short = sales[sales.unique_id == "007"].tail(length).assign(unique_id="short")
    alone, among = sales_run.forecast(short), sales_run.forecast(pd.concat([sales, short]))
    np.testing.assert_allclose(alone[NUMBERS], among[among.unique_id == "short"][NUMBERS], rtol=1e-5)
    assert alone.forecast.between(short.y.min() / 3, short.y.max() * 3).all()


def test_history_beyond_the_context_changes_nothing(sales, sales_run):
    one = sales[sales.unique_id == sales.unique_id.value_counts().index[0]]
    assert len(one) > sales_run.signature.context
    pd.testing.assert_frame_equal(
        sales_run.forecast(one), sales_run.forecast(one.tail(sales_run.signature.context))
    )


def test_what_follows_an_origin_never_changes_its_forecast(sales, sales_run):
    random = np.random.default_rng(1)
    for origin in random.choice(pd.date_range("2022-01-01", "2024-06-01", freq="MS"), 4):
        changed = sales.assign(y=sales.y.where(sales.ds <= origin, random.normal(0, 1e6, len(sales))))
        expected = sales_run.forecast(sales[sales.ds <= origin])
        pd.testing.assert_frame_equal(sales_run.forecast(changed, origin=str(origin)[:10]), expected)


def test_any_history_gives_finite_ordered_quantiles(sales_run):
    random = np.random.default_rng(2)
    history = random.standard_cauchy((257, 70)) * 10.0 ** random.integers(-8, 12, (257, 1))
    history[random.random(history.shape) < random.random((257, 1))] = np.nan
    history[0], history[1], history[2], history[3, -1] = np.nan, 0, 7, np.inf
    quantiles = sales_run.predictor.engine({"history": history})["quantiles"]
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles) >= 0).all()


def test_small_changes_on_a_huge_level_survive():
    wave = np.tile([0, 0.5, 0.25, 0.125], 30)
    run = zoo.train(1e9 + wave, model="seasonal-naive", horizon=4, season=4)
    np.testing.assert_allclose(run.forecast()["forecast"].to_numpy() - 1e9, wave[:4], atol=1e-5)


def test_the_naive_models_skip_missing_values():
    values = np.array([1.0, 2, 3] * 6 + [4, 5, 6, 7, np.nan, 9])
    expected = {"naive": [9, 9, 9, 9], "seasonal-naive": [7, 5, 9, 7]}
    for model, forecast in expected.items():
        run = zoo.train(values, model=model, horizon=4, season=3)
        np.testing.assert_allclose(run.forecast()["forecast"], forecast, rtol=1e-6)


def test_only_a_target_that_was_never_negative_is_held_at_zero(sales):
    positive = zoo.train(sales, model="naive", horizon=10)
    falling = pd.DataFrame({"ds": pd.date_range("2020", periods=48, freq="MS"), "y": np.linspace(940, 0, 48)})
    assert positive.forecast(falling)["q0.1"].min() == 0
    assert positive.forecast(falling.assign(y=falling.y - 1))["q0.1"].min() < 0
    lowest = sales.groupby("unique_id").y.transform("min")
    signed = zoo.train(sales.assign(y=sales.y - lowest - 1), model="naive", horizon=10)
    assert signed.forecast(falling)["q0.1"].min() < 0


def test_a_longer_horizon_is_fed_back_and_marked(sales, sales_run):
    one = sales[sales.unique_id == "003"]
    trained, longer = sales_run.forecast(one), sales_run.forecast(one, horizon=13)
    np.testing.assert_array_equal(longer[NUMBERS][:10], trained[NUMBERS])
    fed = pd.concat([one, trained.rename(columns={"forecast": "y"})[one.columns]])
    np.testing.assert_allclose(longer.forecast[10:], sales_run.forecast(fed).forecast[:3], rtol=1e-6)
    assert longer.calibrated.tolist() == [True] * 10 + [False] * 3


def test_start_and_end_cut_the_result(sales_run):
    cut = sales_run.forecast(start="2025-02", end="2025-03")
    assert sorted({str(time)[:7] for time in cut["ds"]}) == ["2025-02", "2025-03"]


@pytest.mark.parametrize("origin", [None, "2024-06-01"])
def test_an_end_past_the_horizon_is_reached(sales, sales_run, origin):
    one = sales[sales.unique_id == "003"]
    reached = sales_run.forecast(one, end="2026-02", origin=origin)
    assert reached.ds.iloc[-1] == pd.Timestamp("2026-02-01")
    pd.testing.assert_frame_equal(reached, sales_run.forecast(one, horizon=len(reached), origin=origin))
    with pytest.raises(zoo.InputError, match="end= is 9000"):
        sales_run.forecast(one, end="9000")


def test_a_horizon_that_stops_before_the_end_is_noted(sales_run, capsys):
    sales_run.forecast(horizon=3, end="2025-03")
    assert "end=" not in capsys.readouterr().err
    assert str(sales_run.forecast(horizon=3, end="2025-04")["ds"].max())[:7] == "2025-03"
    assert "stop before end=" in capsys.readouterr().err


def test_rows_shared_among_threads_come_back_in_order(sales_run):
    inputs = sales_run.signature.sample(2001, sales_run.signature.context)
    alone, shared = (OnnxEngine(sales_run.onnx, threads)(inputs) for threads in (1, 3))
    for name in alone:
        np.testing.assert_allclose(shared[name], alone[name], rtol=1e-4)


def test_data_of_another_frequency_is_refused(sales_run):
    with pytest.raises(zoo.InputError, match="monthly"):
        sales_run.forecast(pd.DataFrame({"ds": pd.date_range("2024", periods=50), "y": 1.0}))


def test_a_series_that_fell_silent_is_not_given_the_panels_mean(sales, sales_run, capsys):
    longest = sales.unique_id == sales.unique_id.value_counts().index[0]
    last = sales.ds[longest].iloc[-sales_run.signature.context - 2]
    silent = sales.assign(y=sales.y.mask(longest & (sales.ds > last)))
    pd.testing.assert_frame_equal(sales_run.forecast(silent), sales_run.forecast(silent.dropna()))
    assert "No reading in the last" in capsys.readouterr().err


def test_one_silent_target_among_several_is_left_empty(sales):
    run = zoo.train(sales.assign(cost=sales.y), model="naive", horizon=2, target="y,cost")
    forecast = run.forecast(sales.assign(cost=sales.y.mask(sales.unique_id == "003")))
    assert set(map(tuple, forecast[forecast["q0.9"].isna()][["unique_id", "target"]].values)) == {
        ("003", "cost")
    }


def test_a_period_outside_the_forecast_is_refused(sales_run):
    with pytest.raises(zoo.InputError, match="runs from 2025-01-01 to 2025-10-01"):
        sales_run.forecast(start="2027-01-01")


def test_intervals_keep_growing_past_the_trained_horizon(sales, sales_run):
    longer = sales_run.forecast(sales[sales.unique_id == "020"], horizon=100)
    assert (np.diff((longer["q0.9"] - longer.forecast)[9::10]) > 0).all()


def test_one_wild_reading_does_not_echo_in_the_forecast(sales, sales_run):
    one = sales[sales.unique_id == "005"].reset_index(drop=True)
    wild, missing = (
        one.assign(y=one.y.mask(one.index == len(one) - 9, value)) for value in (999_999, np.nan)
    )
    np.testing.assert_allclose(
        sales_run.forecast(wild)[NUMBERS], sales_run.forecast(missing)[NUMBERS], rtol=1e-5
    )
