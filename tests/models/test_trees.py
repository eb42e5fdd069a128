import lightgbm
import numpy as np
import pandas as pd
import pytest

import zoo
from zoo.graph import calendar
from zoo.graph.trees import Forest
from zoo_models.gbdt.boosting import Booster


@pytest.mark.parametrize("level", [0.9, None])
def test_the_forest_gives_what_lightgbm_does(monkeypatch, level):
    grown, train = [], lightgbm.train
    monkeypatch.setattr(lightgbm, "train", lambda *arguments: grown.append(train(*arguments)) or grown[0])
    table = np.random.default_rng(0).normal(size=(2_000, 6)).round(1).astype("float32")
    table[::7, 2] = -1e30
    forest = Forest(trees=20, leaves=15, depth=5)
    Booster(table, min_leaf=10, seed=0).grow(
        forest, table[:, 0] * table[:, 1] + (table[:, 2] > 0), level, 0.2, 15
    )
    np.testing.assert_allclose(forest(table), grown[0].predict(table), atol=1e-5)


def test_the_graphs_calendar_is_the_gregorian_one():
    times = pd.date_range("1890-01-01 13:45", "2110-01-01", freq="D")
    date = calendar.date(times.as_unit("s").asi8)
    usual = ~(times.is_leap_year & (times.month == 2))
    assert (np.asarray(date.minute) == 13 * 60 + 45).all()
    np.testing.assert_array_equal(date.weekday, times.dayofweek)
    np.testing.assert_array_equal(date.day_of_month, times.day - 1)
    np.testing.assert_array_equal(np.asarray(date.days_left)[usual], (times.days_in_month - times.day)[usual])


def test_trees_learn_a_promotion_and_export_to_both_formats(tmp_path):
    random = np.random.default_rng(0)
    promotion = random.random((6, 307)) < 0.15
    sales = np.arange(1, 7)[:, None] * 50 * np.where(promotion, 2, 1) * random.normal(1, 0.05, (6, 307))
    days = np.tile(pd.date_range("2023-01-01", periods=307), 6)
    table = pd.DataFrame(
        {"id": np.repeat(list("abcdef"), 307), "ds": days, "y": sales.ravel(), "promotion": promotion.ravel()}
    )
    ahead = table.ds > table.ds.iloc[299]
    zoo.train(table[~ahead], model="gbdt", horizon=7, future="promotion", out=tmp_path / "run")
    run = zoo.load(tmp_path / "run")
    forecast = run.forecast(future_data=table[ahead].drop(columns="y"))
    np.testing.assert_allclose(forecast.forecast, table.y[ahead], rtol=0.2)
    assert run.export("savedmodel", tmp_path / "served").is_dir()  # which verifies it
