"""Tables with a known truth that a forecaster once got confidently wrong."""

import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter

import zoo


@pytest.mark.parametrize(("peaks", "low", "high"), [((300, 300, 300), 270, 330), ((200, 300, 400), 330, 520)])
def test_a_peak_that_recurs_each_year_is_signal(table, peaks, low, high):
    values = 100.0 + np.arange(200) % 3
    values[[47, 99, 151]] = peaks
    run = zoo.train(table({"shop": values}, "W"), model="tcn", horizon=8, steps=60)
    assert low < run.forecast().forecast.max() < high


@pytest.mark.parametrize("model", ["tcn", "gbdt"])
def test_one_wild_series_spoils_no_other(table, weekly_wave, model):
    wild = np.zeros(80)
    wild[60] = 1e9
    series = {"wave": weekly_wave(80, 50), "wild": wild, "flat": np.full(80, 7.0)}
    run = zoo.train(table(series), model=model, horizon=7, steps=60)
    means = run.forecast().groupby("unique_id").forecast.mean()
    assert run.signature.point == "median"
    assert dict(means) == pytest.approx({"wave": 50, "wild": 0, "flat": 7}, rel=0.05, abs=1e-6)
    assert any("1e+09 at 2024-06-11 in wild" in note for note in run.manifest.notes)


def test_a_collapse_in_one_year_does_not_come_back(table):
    months = np.arange(98)
    truth = (1000 + 3 * months) * (1 + 0.2 * np.sin(2 * np.pi * months / 12))
    values = truth[:86] * np.random.default_rng(0).normal(1, 0.015, 86)
    values[75:78] *= [0.1, 0.2, 0.5]
    run = zoo.train(table({"hotel": values}, "MS"), model="tcn", horizon=12, steps=60)
    np.testing.assert_allclose(run.forecast().forecast, truth[86:], rtol=0.1)


@pytest.fixture(scope="module")
def profit(table):
    return table({"profit": 100.0 - 2 * np.arange(48)}, "MS")


def test_a_straight_decline_goes_through_zero_and_fading_sales_stop_there(table, profit):
    run = zoo.train(profit, model="tcn", horizon=12, steps=20)
    assert run.forecast().forecast.iloc[-1] == pytest.approx(-18, abs=3)
    fading = np.random.default_rng(0).poisson(np.linspace(100, 2, 48))
    assert run.forecast(table({"sales": fading}, "MS"))["q0.1"].min() == 0


def test_given_bounds_hold_in_the_exported_graph(profit):
    run = zoo.train(profit, model="ets", horizon=12, min=-5, max=1)
    outputs = run.predictor.engine({"history": profit.y.to_numpy()[None]})
    assert (outputs["quantiles"].min(), outputs["quantiles"].max()) == (-5, 1)
    with pytest.raises(zoo.InputError, match="not below"):
        zoo.train(profit, min=3, max=3)


def weekly_shop(days, seed=0):
    shape = np.array([1, 0.95, 1, 1.1, 1.3, 1.5, 0.8])[days.day_of_week]
    return 400 * shape * np.random.default_rng(seed).normal(1, 0.03, len(days))


DATES = {
    "Christmas": (lambda days: (days.month == 12) & (days.day == 25), 0, "2023-12-17", {"holidays": "US"}),
    "month's end": (lambda days: days.is_month_end, 2.5, "2024-05-24", {}),
    "Black Friday": (
        lambda days: (days.month == 11) & (days.day_of_week == 4) & days.day.isin(range(23, 30)),
        4,
        "2024-11-20",
        {},
    ),
}


@pytest.mark.parametrize(
    ("name", "model"), [("Christmas", "ets"), ("month's end", "gbdt"), ("Black Friday", "tcn")]
)
def test_a_date_that_recurs_has_its_own_effect(table, name, model):
    marks, factor, end, options = DATES[name]
    days = pd.date_range(end=pd.Timestamp(end) + pd.Timedelta(days=14), periods=1_150)
    values = weekly_shop(days) * np.where(marks(days), factor, 1)
    run = zoo.train(table({"shop": values[:-14]}, end=end), model=model, horizon=14, steps=20, **options)
    np.testing.assert_allclose(run.forecast().forecast, values[-14:], rtol=0.15, atol=1)


def test_easter_moves_with_its_week(table):
    weeks = pd.date_range(end="2024-04-27", periods=320, freq="W-SAT")
    marked = np.array([(pd.Timestamp(easter(week.year)) - week).days == 1 for week in weeks])
    values = np.where(marked, 1800, 1000) * np.random.default_rng(0).normal(1, 0.02, 320)
    data = table({"shop": values[:-8]}, "W-SAT", weeks[-9])
    run = zoo.train(data, model="tcn", horizon=8, steps=20, holidays="GB")
    np.testing.assert_allclose(run.forecast().forecast, values[-8:], rtol=0.1)


def test_an_event_of_some_series_is_not_forced_on_the_others(table):
    days = pd.date_range(end="2024-05-24", periods=500)
    series = {f"peaks{n}": weekly_shop(days, n) * np.where(days.is_month_end, 2.5, 1) for n in range(3)}
    run = zoo.train(table(series | {"plain": weekly_shop(days, 9)}, end=days[-1]), model="gbdt", horizon=14)
    month_end = run.forecast().set_index(["ds", "unique_id"]).forecast["2024-05-31"]
    assert dict(month_end) == pytest.approx({"plain": 520} | dict.fromkeys(series, 1300), rel=0.2)


def test_noise_holds_no_events(table):
    days = pd.date_range(end="2024-05-24", periods=1_200)
    run = zoo.train(table({"shop": weekly_shop(days)}, end=days[-1]), model="gp", horizon=7)
    assert [event.name for event in run.manifest.config.events if abs(event.factor - 1) > 0.12] == []


def test_a_flagged_holiday_is_like_a_sunday_for_any_model(table):
    days = pd.date_range(end="2024-05-26", periods=500)
    holiday = np.isin(np.arange(500), [*range(9, 486, 31), 489, 499])
    values = np.where(holiday, 320, weekly_shop(days))
    data = table({"shop": values}, end=days[-1]).assign(holiday=holiday)
    data.loc[486:, "y"] = np.nan
    run = zoo.train(data, model="gp", horizon=14, future="holiday")
    np.testing.assert_allclose(run.forecast().forecast, values[-14:], rtol=0.1)


def test_a_region_can_be_named_and_lunar_holidays_end_where_they_are_known(table, weekly_wave):
    data = table({"shop": weekly_wave(60)})
    assert zoo.train(data, model="naive", holidays="DE-Augsburg").signature.holidays_until == 2044
    assert zoo.train(data, model="naive", holidays="IN").signature.holidays_until < 2044


def test_a_network_that_cannot_fit_is_refused_with_an_estimate(table, weekly_wave):
    with pytest.raises(zoo.InputError, match=r"about \d.\d GB"):
        zoo.train(table({"shop": weekly_wave(200)}), model="tcn", set={"width": 512}, max_memory=1.05)


def test_a_models_defaults_are_checked_and_are_not_the_users_choices(table, weekly_wave):
    from dataclasses import replace

    from zoo.plugin.registry import registry

    data = table({"shop": weekly_wave(60)})
    assert zoo.train(data, model="tcn", steps=1).manifest.options == {"model": "tcn", "steps": 1}
    zoo.register(replace(registry().models["tcn"], name="bogus", auto=0, defaults={"scaling": "bogus"}))
    try:
        with pytest.raises(zoo.InputError, match="declares defaults"):
            zoo.train(data, model="bogus")
    finally:
        registry.cache_clear()


@pytest.mark.parametrize(
    ("marks", "factor", "end"),
    [
        (lambda days: np.arange(len(days)) % 10 == 4, 4, "2023-06-28"),
        (lambda days: (days.day <= 7) & (days.day_of_week == 0), 3, "2023-06-28"),
        (lambda days: (days.month == 12) & (days.day <= 24), 2.5, "2023-12-20"),
        (lambda days: (days.month >= 11) | (days.month <= 3), 0, "2024-03-28"),
    ],
    ids=["every tenth day", "first Monday", "Advent", "closed for the winter"],
)
def test_days_that_recur_in_any_pattern_keep_their_effect(table, marks, factor, end):
    days = pd.date_range(end=pd.Timestamp(end) + pd.Timedelta(days=14), periods=1_400)
    values = weekly_shop(days) * np.where(marks(days), factor, 1)
    run = zoo.train(table({"shop": values[:-14]}, end=end), model="tcn", horizon=14, steps=0)
    np.testing.assert_allclose(run.forecast().forecast, values[-14:], rtol=0.15, atol=1)


def test_a_break_in_the_held_out_part_leaves_the_intervals_sensible(table):
    values = 100 * np.random.default_rng(0).normal(1, 0.03, 48)
    values[43:] *= 3
    forecast = zoo.train(table({"shop": values}, "MS"), model="tcn", horizon=12, steps=0).forecast()
    assert forecast[["q0.1", "forecast", "q0.9"]].stack().between(230, 400).all()


def test_a_glitch_among_intermittent_series_is_still_left_out(table, weekly_wave):
    random, smooth = np.random.default_rng(0), weekly_wave(200)
    series = {f"rare{n}": random.poisson(0.4, 200) for n in range(4)} | {"smooth": smooth}
    smooth[192], series["rare0"][194] = 5_000, 99
    forecast = zoo.train(table(series), model="tcn", horizon=14, steps=30).forecast().groupby("unique_id")
    assert forecast.forecast.mean()["smooth"] == pytest.approx(100, rel=0.05)
    assert forecast.forecast.max()["rare0"] < 1.2
    assert forecast["q0.1"].median()["rare1"] == 0


@pytest.mark.parametrize("model", ["tcn", "gbdt"])
def test_a_higher_price_never_raises_demand(model):
    random, months = np.random.default_rng(0), pd.date_range("2019-01-01", periods=54, freq="MS")
    price = 10 * np.exp(random.normal(0, 0.08, (40, 54)))
    sales = 100 * (price / 10) ** random.uniform(-2.5, -0.5, (40, 1)) * random.lognormal(0, 0.2, (40, 54))
    data = pd.DataFrame({"sku": np.repeat(np.arange(40), 54), "ds": np.tile(months, 40)})
    data = data.assign(y=sales.ravel(), price=price.ravel())
    past, plan = data[data.ds < months[48]], data[data.ds >= months[48]].drop(columns="y")
    run = zoo.train(past, model=model, id="sku", target="y", future="price", horizon=6, steps=30)
    usual, dearer = (run.forecast(future_data=plan.assign(price=plan.price * k)).forecast for k in (1, 1.1))
    assert (dearer <= usual).all()
    assert (dearer / usual).mean() == pytest.approx(1.1**-1.5, abs=0.03)


def test_peaks_that_a_covariate_explains_are_no_glitches_however_common(table):
    random = np.random.default_rng(0)
    offer = random.random(900) < 0.2
    data = table({"site": 50 + 30 * offer + random.normal(size=900)}, "h").assign(offer=offer * 1.0)
    run = zoo.train(data[:600], model="tcn", horizon=3, steps=30, context=48, future="offer")
    for origin in range(600, 890, 10):
        ahead = data[origin : origin + 3]
        forecast = run.forecast(data[:origin], future_data=ahead.drop(columns="y")).forecast
        np.testing.assert_allclose(forecast, ahead.y, atol=6)


def test_a_closure_is_not_forced_on_a_signed_series_nor_zero_on_an_empty_one(table):
    days = pd.date_range(end="2023-12-20", periods=1_150)
    sales = np.where((days.month == 12) & (days.day == 25), 0, weekly_shop(days))
    run = zoo.train(table({"shop": sales}, end=days[-1]), model="tcn", horizon=7, steps=0)
    assert run.forecast().forecast[4] == 0
    assert run.forecast(table({"balance": -weekly_shop(days)}, end=days[-1])).forecast[4] < -300
    request = run.signature.sample(1, 5) | {"history": np.full((1, 5), np.nan)}
    assert run.predictor.engine(request)["forecast"].max() > 300
