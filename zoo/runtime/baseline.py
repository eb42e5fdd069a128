"""Seasonal naive on plain arrays, so that judging a saved run needs no TensorFlow."""

import numpy as np

from zoo.data.panel import Panel
from zoo.data.windows import Windows

NAME = "seasonal-naive"
MAX_CYCLES = 64  # that are read at once


def seasonal_naive(panel: Panel, windows: Windows, horizon: int, season: int) -> np.ndarray:
    """The newest known value from the same point of the season; failing that the newest of all, or zero."""
    forecast = _newest_known(panel, windows, season, min(season, horizon))
    if np.isnan(forecast).any():
        forecast = np.where(np.isnan(forecast), np.nan_to_num(_newest_known(panel, windows, 1, 1)), forecast)
    return forecast.take(np.arange(horizon) % season, axis=1)


def _newest_known(panel: Panel, windows: Windows, period: int, steps: int) -> np.ndarray:
    """For the first `steps` of each window, the nearest value a whole number of periods back, or NaN.

    It looks further back only for the windows that still lack one, so a long panel is never read whole.
    """
    found = np.full((len(windows), steps, panel.target.shape[1]), np.nan)
    lacking, back, cycles = np.arange(len(windows)), 0, 1
    while len(lacking):
        earlier = Windows(windows.series[lacking], windows.origins[lacking] - back)
        values = earlier.gather(panel, panel.target, cycles * period, 0)
        values = values.reshape(len(lacking), cycles, period, -1)[:, ::-1, :steps]
        newest = np.take_along_axis(values, np.isfinite(values).argmax(axis=1, keepdims=True), axis=1)[:, 0]
        found[lacking] = np.where(np.isnan(found[lacking]), newest, found[lacking])
        back, cycles = back + cycles * period, min(2 * cycles, MAX_CYCLES)
        lacking = lacking[np.isnan(found[lacking]).any(axis=(1, 2)) & (windows.origins[lacking] > back)]
    return found
