"""The peers on the suite, each in its own environment. Seconds are those of fitting and of all the forecasts.

python -m benchmarks.peers.suite SUITE seasonal-naive Chronos-2 mlforecast statsforecast AutoGluon-20
"""

import tempfile
import time
from functools import cache, partial
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.tasks import KEYS, LEVELS, QUANTILES, Predict, Task, parser_for, read_tasks, report

NAMED = dict(zip(map(str, LEVELS), QUANTILES, strict=True))
NIXTLA = dict(zip(("model-lo-80", "model", "model-hi-80"), QUANTILES, strict=True))


def filled(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """With gaps carried over and steps that count from 0, which is what these libraries need."""
    values = table.groupby("unique_id")[columns].ffill().groupby(table.unique_id).bfill().fillna(0)
    return table[["unique_id"]].assign(ds=table.groupby("unique_id").cumcount(), **values)


def seasonal_naive(task: Task) -> Predict:
    cycle, phase = np.divmod(np.arange(task.horizon), task.season)
    scores = np.array([NormalDist().inv_cdf(level) for level in LEVELS])

    def quantiles(values: np.ndarray) -> np.ndarray:
        season = task.season if len(values) > task.season else 1
        deviation = np.sqrt(np.mean(np.square(values[season:] - values[:-season])) * (cycle + 1))
        return values[-season:][phase % season, None] + np.outer(deviation, scores)

    def predict(history: pd.DataFrame, ahead: pd.DataFrame) -> pd.DataFrame:
        found = [quantiles(y.to_numpy()) for _, y in filled(history, ["y"]).groupby("unique_id").y]
        return ahead.join(pd.DataFrame(np.concatenate(found), ahead.index, QUANTILES))

    return predict


def statistical(task: Task) -> Predict:
    """AutoETS; for a season too long for it, on the remainder of an MSTL decomposition."""
    from statsforecast import StatsForecast
    from statsforecast.models import MSTL, AutoETS, Naive

    long = task.season > 24
    model = MSTL(task.season, alias="model") if long else AutoETS(task.season, alias="model")
    forecaster = StatsForecast([model], freq=1, fallback_model=Naive())

    def predict(history: pd.DataFrame, ahead: pd.DataFrame) -> pd.DataFrame:
        recent = filled(history, ["y"]).groupby("unique_id").tail(max(1_000, 10 * task.season))
        found = forecaster.forecast(task.horizon, recent, level=[80]).rename(columns=NIXTLA)
        return ahead.join(found[QUANTILES].set_axis(ahead.index))

    return predict


def boosted(task: Task) -> Predict:
    """LightGBM on scaled lags, rolling means, the calendar and the covariates, with conformal intervals.

    The target is differenced over a season if that does better on the end of the training data.
    """
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean
    from mlforecast.target_transforms import Differences, LocalStandardScaler
    from mlforecast.utils import PredictionIntervals

    def prepared(table: pd.DataFrame) -> pd.DataFrame:
        fields = {name: getattr(table.ds.dt, name) for name in ("hour", "dayofweek", "month")}
        return filled(table, ["y", *task.future]).assign(**fields)

    training, season = prepared(task.training), task.season
    room = training.groupby("unique_id").size().min() - 2 * task.horizon
    lags = sorted(lag for lag in {1, 2, 3, *(season * n for n in (1, 2, 3, 4, 7))} if lag <= room / 2)

    def unfitted(differences: list[int]) -> MLForecast:
        means = [RollingMean(size, min_samples=1) for size in (max(season, 3), 4 * season + 8)]
        return MLForecast(
            {"model": LGBMRegressor(objective="l1", n_estimators=300, verbose=-1)},
            freq=1,
            lags=lags,
            lag_transforms={1: means},
            target_transforms=[*(Differences([lag]) for lag in differences), LocalStandardScaler()],
        )

    def error(differences: list[int]) -> float:
        found = unfitted(differences).cross_validation(
            training, 1 + (windows > 2), task.horizon, static_features=[], refit=False
        )
        return (found.y - found.model).abs().mean()

    windows = int(np.clip(room // (4 * task.horizon), 2, 5))
    forecaster = unfitted(min([[], [season]] if 2 * season < room else [[]], key=error))
    intervals = PredictionIntervals(windows, task.horizon)
    forecaster.fit(training, static_features=[], prediction_intervals=intervals)
    seen = list(training.index)

    def predict(history: pd.DataFrame, ahead: pd.DataFrame) -> pd.DataFrame:
        rows = prepared(pd.concat([history, ahead]).sort_values(KEYS))
        known = rows.loc[ahead.index].drop(columns="y")
        if len(new := rows.loc[history.index.difference(seen)]):
            forecaster.update(new)
            seen.extend(new.index)
        found = forecaster.predict(task.horizon, X_df=known, level=[80])
        return ahead.join(found.rename(columns=NIXTLA)[QUANTILES].set_axis(ahead.index))

    return predict


@cache
def pipeline() -> Any:
    from chronos import Chronos2Pipeline

    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def pretrained(task: Task) -> Predict:
    def predict(history: pd.DataFrame, ahead: pd.DataFrame) -> pd.DataFrame:
        recent = history[[*KEYS, "y", *task.future, *task.past]].groupby("unique_id").tail(2_048)
        names = {"id_column": "unique_id", "timestamp_column": "ds", "target": "y"}
        known = ahead if task.future else None
        found = pipeline().predict_df(
            recent, known, prediction_length=task.horizon, quantile_levels=list(LEVELS), **names
        )
        return found.rename(columns=NAMED)

    return predict


def autogluon(seconds: int, task: Task) -> Predict:
    """The models of its `medium_quality` preset, with the full Chronos-2 as the pretrained one."""
    from autogluon.timeseries import TimeSeriesDataFrame, TimeSeriesPredictor

    static = task.table.groupby("unique_id", as_index=False)[task.static].first() if task.static else None

    def frame(table: pd.DataFrame) -> Any:
        return TimeSeriesDataFrame.from_data_frame(
            table.drop(columns=task.static, errors="ignore"), *KEYS, static
        )

    predictor = TimeSeriesPredictor(
        target="y",
        prediction_length=task.horizon,
        known_covariates_names=task.future,
        quantile_levels=list(LEVELS),
        eval_metric="SQL",
        eval_metric_seasonal_period=task.season,
        path=tempfile.mkdtemp(),
        verbosity=0,
    )
    models = {name: {} for name in ("SeasonalNaive", "ETS", "Theta", "RecursiveTabular", "DirectTabular")}
    models["Chronos2"] = {"model_path": "amazon/chronos-2"}
    predictor.fit(frame(task.training), hyperparameters=models, time_limit=seconds)

    def predict(history: pd.DataFrame, ahead: pd.DataFrame) -> pd.DataFrame:
        found = pd.DataFrame(predictor.predict(frame(history), frame(ahead) if task.future else None))
        return found.rename_axis(KEYS).reset_index().rename(columns=NAMED)

    return predict


PEERS = {
    "seasonal-naive": seasonal_naive,
    "statsforecast": statistical,
    "mlforecast": boosted,
    "Chronos-2": pretrained,
}

if __name__ == "__main__":
    given = parser_for(__doc__).parse_args()
    for name in given.models:
        fit = PEERS.get(name) or partial(autogluon, int(name.removeprefix("AutoGluon-")))
        for task in read_tasks(given.suite, given.tasks, given.earlier):
            started = time.perf_counter()
            forecasts = task.forecasts(fit(task))
            report(task, name, forecasts, given.keep, seconds=time.perf_counter() - started)
