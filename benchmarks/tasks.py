"""The suite's tasks: how each is split and scored. It needs only pandas, so the peers' environments share it.

A suite is a folder of Parquet files with the columns `unique_id, ds, y`, and a `tasks.json` that gives each
file's `horizon`, `season`, number of test `windows`, and its `future`, `past` and `static` covariates.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

KEYS = ["unique_id", "ds"]
LEVELS = (0.1, 0.5, 0.9)
QUANTILES = [f"q{level}" for level in LEVELS]

Predict = Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame]
"""From the history and the rows ahead, with their known covariates, to `KEYS` and `QUANTILES`."""


@dataclass(frozen=True)
class Task:
    name: str
    table: pd.DataFrame
    horizon: int
    season: int
    windows: int
    future: list[str]
    past: list[str]
    static: list[str]

    @property
    def training(self) -> pd.DataFrame:
        return without_last(self.table, self.windows * self.horizon)

    def origins(self) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """The history before each test window, and the window's rows."""
        for later in reversed(range(self.windows)):
            seen = without_last(self.table, later * self.horizon)
            history = without_last(seen, self.horizon)
            yield history, seen.drop(history.index)

    def forecasts(self, predict: Predict) -> pd.DataFrame:
        """Every known test value, beside its quantiles."""
        parts = []
        for history, ahead in self.origins():
            forecast = predict(history, ahead[[*KEYS, *self.future]])[[*KEYS, *QUANTILES]]
            parts.append(ahead[[*KEYS, "y"]].merge(forecast.astype({"ds": ahead.ds.dtype}), "left", KEYS))
        return pd.concat(parts, ignore_index=True).dropna(subset="y")

    def score(self, forecasts: pd.DataFrame) -> dict[str, float]:
        """The quantile loss of each series over its mean change in a season, averaged over the series."""
        misses = forecasts[["y"]].to_numpy() - forecasts[QUANTILES].to_numpy()
        assert np.isfinite(misses).all(), f"Some of {self.name} was not forecast."
        pinball = pd.Series((np.abs(misses) + (2 * np.array(LEVELS) - 1) * misses).mean(1), forecasts.index)
        training = self.training
        scale = training.groupby("unique_id").y.diff(self.season).abs().groupby(training.unique_id).mean()
        losses = pinball.groupby(forecasts.unique_id).mean() / scale[scale > 0]
        covered = pd.Series((misses[:, 0] >= 0) & (misses[:, -1] <= 0), forecasts.index)
        # Misses come in runs, so the error is clustered: by window, or with too few of those by series.
        window = forecasts.ds.rank(method="dense").sub(1) // self.horizon
        clusters = covered.groupby(window if self.windows > 2 else forecasts.unique_id).mean()
        return {"loss": losses.mean(), "coverage": covered.mean(), "coverage_error": clusters.sem()}


def without_last(table: pd.DataFrame, steps: int) -> pd.DataFrame:
    return table[table.groupby("unique_id").cumcount(ascending=False) >= steps]


def read_tasks(folder: Path, names: list[str] | None = None, earlier: bool = False) -> Iterator[Task]:
    """With `earlier`, the test windows are cut off, and those before them take their place."""
    for name, spec in json.loads((folder / "tasks.json").read_text()).items():
        if names and name not in names:
            continue
        table = pd.read_parquet(folder / f"{name}.parquet").astype({"y": float, "unique_id": str})
        table = table.sort_values(KEYS, ignore_index=True)
        fields = [spec[key] for key in ("horizon", "season", "windows", "future", "past", "static")]
        yield Task(name, without_last(table, earlier * spec["windows"] * spec["horizon"]), *fields)


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("suite", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--tasks", nargs="+")
    parser.add_argument("--earlier", action="store_true", help="use the origins before the test windows")
    parser.add_argument("--keep", type=Path, help="a folder for the forecasts")
    return parser


def report(task: Task, model: str, forecasts: pd.DataFrame, keep: Path | None, **figures: float) -> None:
    if keep:
        forecasts.to_parquet(keep / f"{task.name}.{model}.parquet")
    print(json.dumps({"task": task.name, "model": model, **task.score(forecasts), **figures}), flush=True)
