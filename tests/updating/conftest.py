import shutil

import numpy as np
import pandas as pd
import pytest

import zoo

TRAINED_DAYS, DAYS = 150, 330


@pytest.fixture(scope="session")
def sales():
    """Daily sales of two items in each of three regions. `day` counts from the first after training."""

    def make(noise=1.0, seed=0):
        random, steps = np.random.default_rng(seed), np.arange(DAYS)
        parts = [
            {
                "region": region,
                "item": item,
                "ds": pd.date_range("2023-01-01", periods=DAYS),
                "y": 100
                + 15 * np.sin(2 * np.pi * (steps + shift) / 7)
                + 2 * random.normal(size=DAYS) * np.where(steps < TRAINED_DAYS, 1, noise),
                "day": steps - TRAINED_DAYS,
            }
            for shift, region in enumerate(["east", "north", "west"])
            for item in ("coffee", "tea")
        ]
        return pd.concat(map(pd.DataFrame, parts), ignore_index=True)

    return make


@pytest.fixture(scope="session")
def trained(sales, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "sales"
    return zoo.train(sales().query("day < 0"), id=["region", "item"], model="ets", horizon=7, out=out)


@pytest.fixture
def home(trained, tmp_path, monkeypatch):
    """A working folder with a copy of the run in `sales`."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(trained.path, "sales")
    return tmp_path
