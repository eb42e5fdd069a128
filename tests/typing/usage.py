"""What a type checker makes of the Python API. `mypy` checks this file, and nothing runs it.

Each `type: ignore` marks a mistake that must be caught, since mypy reports an ignore that is not needed.
"""

from pathlib import Path
from typing import Any, assert_type

import numpy as np
import pandas as pd
import polars as pl
from matplotlib.figure import Figure

import zoo


def options_are_checked(df: pd.DataFrame, run: zoo.Run) -> None:
    zoo.train(df, horizon=7, id=["shop", "item"], future="price", quantiles=[0.1, 0.9], set={"width": 8})
    zoo.train(np.zeros((4, 9)), label=np.arange(4), min="none", horizon=None)
    zoo.train(df, **zoo.tune(df, trials=3).config)
    zoo.backtest(df, stride="1d", cutoff="10:00", refit=True)
    run.forecast(quantiles=0.95, components=True)

    zoo.train(df, horizn=7)  # type: ignore[call-arg]
    zoo.train(df, horizon="a week")  # type: ignore[arg-type]
    zoo.train(df, aggregate="total")  # type: ignore[arg-type]
    zoo.train(7)  # type: ignore[arg-type]
    zoo.backtest(df, fold=3)  # type: ignore[call-arg]
    zoo.compare(df, metric="mape")  # type: ignore[arg-type]
    zoo.tune(df, folds=3)  # type: ignore[call-arg]
    zoo.explain(df, refit=True)  # type: ignore[call-arg]
    zoo.inspect(df, horizon=7)  # type: ignore[call-arg]
    run.forecast(quantile=0.95)  # type: ignore[call-overload]
    run.classify(df, shet="Sales")  # type: ignore[call-arg]
    zoo.trian(df)  # type: ignore[attr-defined]


def tables_keep_their_kind(pandas: pd.DataFrame, polars: pl.DataFrame, series: "pd.Series[float]") -> None:
    assert_type(zoo.train(pandas).forecast(), pd.DataFrame)
    assert_type(zoo.train(series).forecast(), pd.DataFrame)
    assert_type(zoo.train(polars).forecast(), pl.DataFrame)
    assert_type(zoo.train(polars.lazy()).forecast(), pl.DataFrame)
    assert_type(zoo.train("sales.csv").template(), pl.DataFrame)
    assert_type(zoo.train(np.zeros(99)).forecast(), pl.DataFrame)
    assert_type(zoo.train().forecast(), pl.DataFrame)
    assert_type(zoo.load().forecast(), Any)
    assert_type(zoo.load().forecast(pandas, polars), pd.DataFrame)
    assert_type(zoo.train(polars).forecast(future_data=pandas), pd.DataFrame)
    assert_type(zoo.train(pandas).forecast(Path("sales.csv")), pl.DataFrame)
    assert_type(zoo.load().classify(pandas), pd.DataFrame)
    assert_type(zoo.backtest(pandas).forecasts(), pd.DataFrame)
    assert_type(zoo.compare(polars).by("step"), pl.DataFrame)


def results_are_alike(df: pd.DataFrame, run: zoo.Run) -> list[zoo.Result]:
    assert_type(zoo.backtest(df).plot(), Figure)
    assert_type(run.plot("forecast.png"), Path)
    return [
        *(zoo.inspect(df), zoo.backtest(df), zoo.compare(df), zoo.tune(df), zoo.explain(df)),
        *(zoo.update(df), zoo.score(df, df), zoo.detect(df), run.classify_rows(df)),
    ]
