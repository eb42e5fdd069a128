from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from zoo.api import assembly
from zoo.api import train as api


@pytest.fixture(scope="session")
def sales():
    """Makes daily series with a weekly cycle, and a tendency to swing back that only training can find."""

    def make(days=200, series=12, swing=-0.8, seed=0):
        random = np.random.default_rng(seed)
        noise = random.normal(size=(days, series))
        for day in range(3, days):
            noise[day] += swing * noise[day - 3]
        y = 50 + 5 * np.sin(np.arange(days)[:, None] * 2 * np.pi / 7 + np.arange(series)) + noise
        return pl.DataFrame(
            {
                "unique_id": [f"shop {shop}" for shop in range(series) for _ in range(days)],
                "ds": [date(2022, 1, 1) + timedelta(day) for day in range(days)] * series,
                "y": y.T.ravel(),
            }
        )

    return make


@pytest.fixture(scope="session")
def small():
    return {"model": "tcn", "horizon": 3, "context": 14, "steps": 60, "set": "width=16", "calendar": False}


@pytest.fixture(scope="package")
def unconverted():
    """Converting to ONNX takes longer than these trainings."""
    return lambda graph, record, files, convert=True, run_of=assembly.run_of: run_of(
        graph, record, files, False
    )


@pytest.fixture
def quick(monkeypatch, tmp_path, unconverted):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(assembly, "run_of", unconverted)


@pytest.fixture(scope="session")
def plain_run(sales, small):
    """One process, never stopped."""
    return api.train(sales(), **small)


@pytest.fixture(scope="session")
def gap():
    """The largest difference between two runs' weights."""

    def between(one, other):
        ours, theirs = (run.graph.weights_by_name() for run in (one, other))
        return max(np.abs(ours[name] - theirs[name]).max(initial=0) for name in ours)

    return between
