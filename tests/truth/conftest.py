import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def table():
    """A long table from named series, which all end on the same date."""

    def build(series, freq="D", end="2024-06-30"):
        times = {name: pd.date_range(end=end, periods=len(y), freq=freq) for name, y in series.items()}
        parts = [pd.DataFrame({"unique_id": name, "ds": times[name], "y": y}) for name, y in series.items()]
        return pd.concat(parts, ignore_index=True)

    return build


@pytest.fixture(scope="session")
def weekly_wave():
    def build(days, level=100, noise=0.03, seed=0):
        wave = 1 + 0.15 * np.sin(2 * np.pi * np.arange(days) / 7)
        return level * wave * np.random.default_rng(seed).normal(1, noise, days)

    return build
