"""Seasonal naive on plain arrays, so that judging a saved run needs no TensorFlow."""

import numpy as np

from zoo.data.panel import Panel
from zoo.data.windows import Windows

NAME = "seasonal-naive"


def seasonal_naive(panel: Panel, windows: Windows, horizon: int, season: int) -> np.ndarray:
    """The newest known value from the same point of the season; failing that the newest of all, or zero."""
    firsts = panel.offsets[windows.series, None]
    origins = firsts + windows.origins[:, None]
    forecast = np.zeros((len(windows), 1, panel.target.shape[1]))
    for period in sorted({1, season}):
        rows = origins - period + np.arange(min(period, horizon))
        sources = _newest_known(panel.target, period)[np.maximum(rows, 0)]
        found = (rows >= firsts)[..., None] & (sources >= firsts[..., None])
        forecast = np.where(found, panel.target[sources, np.arange(forecast.shape[2])], forecast)
    return forecast.take(np.arange(horizon) % season, axis=1)


def _newest_known(values: np.ndarray, period: int) -> np.ndarray:
    """For each row, the nearest with a value that lies a whole number of periods back; -1 if none does."""
    rows = np.where(np.isfinite(values), np.arange(len(values))[:, None], -1)
    cycles = np.pad(rows, [(0, -len(rows) % period), (0, 0)]).reshape(-1, period, rows.shape[1])
    return np.maximum.accumulate(cycles).reshape(-1, rows.shape[1])
