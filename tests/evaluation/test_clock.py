"""Backtests by the local clock, and on data that is streamed."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import zoo
from zoo.data.large import heads, streaming
from zoo.evaluation import inspection
from zoo.evaluation.options import BacktestOptions
from zoo.evaluation.setup import prepare


def load(end, zone="Europe/Berlin", freq="h"):
    times = pd.date_range(end=end, periods=1500, freq=freq, tz=zone)
    return pd.DataFrame({"ds": times, "y": 50.0 + times.hour + np.arange(1500) % 5})


@pytest.mark.parametrize(("end", "hours"), [("2024-04-02 17:00", 23), ("2024-10-29 23:00", 25)])
def test_the_cutoff_keeps_its_time_and_whole_local_days_are_scored(end, hours):
    result = zoo.backtest(load(end), model="seasonal-naive", stride="1d", cutoff="10:00", folds=4)
    rows = result.forecasts()
    assert set(rows.cutoff.dt.strftime("%H:%M")) == {"10:00"}
    assert (rows.ds.dt.date - rows.cutoff.dt.date == pd.Timedelta(days=1)).all()
    assert rows.groupby("cutoff").size().tolist() == ([24, 24, 23, 24] if hours == 23 else [24, 25, 24, 24])
    assert result.overall["seasonal-naive"]["mae"] == pytest.approx((rows.y - rows.forecast).abs().mean())


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe", "America/Santiago", None])
def test_a_stride_in_days_follows_the_clock(zone):
    options = BacktestOptions(horizon=10, stride="1d", start="2024-03-28")
    folds = prepare(load("2024-04-12 08:30", zone, "30min"), None, options).folds
    cutoffs = [folds.cutoff(fold) for fold in range(len(folds.backs))]
    assert cutoffs == [f"{day.date()} 03:30" for day in pd.date_range("2024-03-28", "2024-04-12")]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"stride": "90min"}, "no whole number of steps"),
        ({"stride": "soon"}, "Give a number of steps"),
        ({"stride": 5, "cutoff": "10:00"}, "in days"),
        ({"cutoff": "10:00", "gap": 3}, "sets the gap itself"),
        ({"cutoff": "ten"}, "cutoff"),
    ],
)
def test_refusals(options, said):
    with pytest.raises(zoo.InputError, match=said):
        zoo.backtest(load("2024-04-02"), **options)


def test_streamed_data_is_not_copied_into_memory(tmp_path, monkeypatch):
    count, steps = 100, 10_000
    values = np.random.default_rng(0).normal(size=count * steps)
    ids, times = np.arange(count).repeat(steps), np.tile(np.arange(steps), count)
    pd.DataFrame({"unique_id": ids, "ds": times, "y": values}).to_parquet(tmp_path / "long.parquet")
    options = BacktestOptions(horizon=5, folds=2, season=4)
    whole = prepare(tmp_path / "long.parquet", None, options)
    expected = whole.folds.training(), whole.scorecard({}).overall("seasonal-naive")
    monkeypatch.setattr(streaming, "LARGE", 1_000)
    monkeypatch.setattr(heads, "ROWS_AT_ONCE", 20_000)
    setup = prepare(tmp_path / "long.parquet", None, options)
    folds = setup.folds.apart()[0]
    tracemalloc.start()
    training, _, scores = folds.training(), folds.windows, setup.scorecard({}).overall("seasonal-naive")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 4
    assert np.array_equal(training.target, expected[0].target) and scores == expected[1]


def test_an_inspection_in_parts_counts_as_a_whole_one_does(monkeypatch):
    rows = np.arange(600)
    table = pd.DataFrame({"unique_id": rows // 50, "ds": rows % 50, "y": rows % 7 - 2.0})
    table = table.assign(y=table.y.mask(rows % 50 == 30))[~np.isin(rows % 50, (10, 11, 20))]
    monkeypatch.setattr(inspection, "MAX_ROWS", 120)
    found = zoo.inspect(table)
    assert found["gaps"] == {"count": 24, "steps": 36}
    expected = {"missing": 12, "zeros": sum(table.y == 0), "negatives": sum(table.y < 0)}
    assert (
        found["targets"][0].items() >= (expected | {"min": -2, "median": table.y.median(), "max": 4}).items()
    )
