"""One run, trained on ordinary series, meets histories with glitches, new levels and bounds."""

import numpy as np
import pytest

import zoo

DAYS = 140


@pytest.fixture(scope="module", params=["tcn", "gbdt"])
def forecast(request, table, weekly_wave):
    series = {f"s{n}": weekly_wave(DAYS, 20 * (n + 1), seed=n) for n in range(8)}
    run = zoo.train(table(series), model=request.param, horizon=14, steps=60)
    return lambda values: run.forecast(table({"new": values}))


@pytest.mark.parametrize(
    ("size", "length", "ago"),
    [(9999, 2, 20), (1e5, 2, 20), (400, 4, 9), (1e9, 8, 30), (0, 1, 5), (9999, 1, 1)],
)
def test_a_glitch_is_kept_from_the_forecast(forecast, weekly_wave, size, length, ago):
    values = weekly_wave(DAYS)
    values[DAYS - ago :][:length] = size
    assert forecast(values)[["q0.1", "forecast", "q0.9"]].stack().between(70, 130).all()


@pytest.mark.parametrize(("factor", "days"), [(3, 14), (3, 6), (1.6, 10), (0.3, 20)])
def test_a_level_that_has_stayed_is_the_new_level(forecast, weekly_wave, factor, days):
    values = weekly_wave(DAYS)
    values[-days:] *= factor
    assert forecast(values).forecast.mean() == pytest.approx(100 * factor, rel=0.08)


@pytest.mark.parametrize("days", [14, 45])
def test_a_series_that_has_stopped_stays_at_zero(forecast, weekly_wave, days):
    values = weekly_wave(DAYS)
    values[-days:] = 0
    assert forecast(values)["q0.9"].max() < 1e-6


def test_a_closed_day_each_week_is_no_stop(forecast, weekly_wave):
    values = weekly_wave(DAYS)
    values[6::7] = values[5::7] = 0
    assert forecast(values).forecast.max() > 80


def test_a_share_that_sits_at_its_ceiling_stays_under_it(forecast, weekly_wave):
    assert forecast(np.minimum(weekly_wave(DAYS, 92), 100))["q0.9"].max() <= 100


def test_a_constant_series_is_forecast_as_it_is(forecast):
    np.testing.assert_allclose(forecast(np.full(DAYS, 7.0))[["q0.1", "forecast", "q0.9"]], 7, rtol=1e-6)
