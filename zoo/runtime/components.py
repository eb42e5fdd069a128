"""The parts of a forecast, for any model, found by forecasting again with some inputs made ordinary.

- A covariate's part is the change from its usual value, which is its median in the context. That change is
  taken with the other covariates at their planned values and at their usual ones, and the two are averaged.
- The holidays' part is the change from the same weekday in the nearest ordinary weeks on either side.
- What is left is split into trend and season by a centred moving average, as in classical decomposition.
- `other` is the remainder: mostly what the effects do only in combination.
"""

import warnings

import numpy as np

from zoo.metrics import known_mean
from zoo.runtime.signature import Arrays, Engine, Signature, Tensor

PREFIX = "part."
FIXED = ("trend", "season", "holidays", "other")
LONGEST_SEASON = 200  # steps; a longer cycle, such as a year of days, counts as trend
FARTHEST = 6  # weeks or years that are searched for an ordinary day
DAY = 86_400


def part_name(column: str) -> str:
    return PREFIX + column + "_" * (column.rstrip("_") in FIXED)


def with_components(signature: Signature, engine: Engine) -> Engine:
    """An engine whose outputs also hold the parts, which add up to `forecast`."""

    def run(inputs: Arrays) -> Arrays:
        outputs = engine(inputs)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "All-NaN slice")  # whose median is NaN, as it should be
            return outputs | _parts(signature, engine, inputs, outputs["forecast"])

    return run


def _parts(signature: Signature, engine: Engine, inputs: Arrays, forecast: np.ndarray) -> Arrays:
    def point(changed: Arrays) -> np.ndarray:
        return engine(inputs | changed)["forecast"]

    covariates = [tensor for tensor in signature.inputs if tensor.column]
    usual = {tensor.name: _usual(tensor, inputs[tensor.name], signature.context) for tensor in covariates}
    base, effects = point(usual) if usual else forecast, {}
    for tensor in covariates:
        effect = forecast - base
        if len(usual) > 1:
            alone = point(usual | {tensor.name: inputs[tensor.name]}) - base
            effect = (alone + forecast - point({tensor.name: usual[tensor.name]})) / 2
        effects[part_name(str(tensor.column))] = effect
    ordinary = base
    if signature.holidays and (special := _special(signature, inputs["time"])[:, signature.context :]).any():
        earlier, later = (point(usual | {"time": _moved(signature, inputs["time"], way)}) for way in (-1, 1))
        # In a running total, a holiday's effect stays.
        special = np.logical_or.accumulate(special, axis=1) if signature.cumulative else special
        ordinary = np.where(special.T, (earlier + later).T / 2, base.T).T
    steps = np.diff(ordinary, axis=1, prepend=0) if signature.cumulative else ordinary
    periods, lift = _periods(signature), np.zeros_like(steps[:, :1])
    if periods and periods[-1] > steps.shape[1] and not signature.cumulative:
        # The history fills up the season, so what promotions added to it must not pass for trend.
        typical = {
            tensor.name: _typical(inputs[tensor.name], signature.context) for tensor in _planned(signature)
        }
        lift = (point(usual | typical) - base).mean(axis=1, keepdims=True) if typical else lift
    trend, season = _decomposed(inputs.get("history", steps[:, :0]), lift, steps, periods)
    if signature.cumulative:
        trend, season = trend.cumsum(axis=1), season.cumsum(axis=1)
    parts = {
        PREFIX + "trend": trend,
        PREFIX + "season": season,
        PREFIX + "holidays": base - ordinary,
    } | effects
    return parts | {PREFIX + "other": forecast - sum(parts.values())}


def _usual(tensor: Tensor, values: np.ndarray, context: int) -> np.ndarray:
    """A known-ahead covariate at its usual value ahead, a past one at it throughout, a static one unknown."""
    if values.ndim == 1:
        return np.full_like(values, "" if tensor.dtype == "string" else np.nan)
    if tensor.dtype == "string":
        counted = (np.unique(row.astype(str), return_counts=True) for row in values[:, :context])
        usual = np.array([labels[counts.argmax()].item() for labels, counts in counted], object)
    else:
        usual = np.nanmedian(values[:, :context], axis=1)
    changed = values.copy()
    changed[:, 0 if tensor.shape[1] == "n" else context :] = usual[:, None]
    return changed


def _special(signature: Signature, time: np.ndarray) -> np.ndarray:
    return np.isin(time // DAY, signature.holidays)


def _moved(signature: Signature, time: np.ndarray, way: int) -> np.ndarray:
    """Each holiday ahead moved to the nearest ordinary week on one side; in monthly data, year."""
    waiting, moved = _special(signature, time), time.copy()
    waiting[:, : signature.context] = False
    for distance in way * np.arange(1, FARTHEST + 1):
        other = time + distance * 7 * DAY
        if signature.table.grid.unit == "month":
            months = time.astype("datetime64[s]").astype("datetime64[M]")
            other = time + ((months + 12 * distance).astype("datetime64[s]") - months).astype(np.int64)
        found = waiting & ~_special(signature, other)
        moved[found], waiting = other[found], waiting & ~found
    return moved


def _planned(signature: Signature) -> list[Tensor]:
    return [each for each in signature.inputs if each.dtype == "float64" and "n+horizon" in each.shape]


def _typical(values: np.ndarray, context: int) -> np.ndarray:
    """A known-ahead covariate whose steps ahead take values in the same proportions as its context."""
    horizon, ordered = values.shape[1] - context, np.sort(values[:, :context], axis=1)  # NaN comes last
    ranks = np.isfinite(ordered).sum(axis=1, keepdims=True) * (np.arange(horizon) + 0.5) / horizon
    return np.concatenate([values[:, :context], np.take_along_axis(ordered, ranks.astype(int), 1)], axis=1)


def _periods(signature: Signature) -> list[int]:
    seasons = signature.seasons or signature.table.grid.seasons
    return sorted(size for size in seasons if 1 < size <= max(LONGEST_SEASON, seasons[0]))


def _decomposed(
    history: np.ndarray, lift: np.ndarray, forecast: np.ndarray, periods: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Trend and season, by the longest season that each series has nearly the whole of."""
    trend, season, horizon = forecast, np.zeros_like(forecast), forecast.shape[1]
    for period in periods:
        lacking = [(0, 0), (max(0, period - history.shape[1]), 0), *[(0, 0)] * (history.ndim - 2)]
        path = np.concatenate(
            [np.pad(history[:, -period:], lacking, constant_values=np.nan), forecast], axis=1
        )
        usable = np.isfinite(path[:, -period:]).mean(axis=1, keepdims=True) >= 0.8
        smooth = _moving_average(path, period, lift)
        phases = np.arange(horizon) % period
        cycle = np.stack([known_mean((forecast - smooth)[:, phases == at], 1) for at in np.unique(phases)], 1)
        trend, season = np.where(usable, smooth, trend), np.where(usable, cycle[:, phases], season)
    return trend, season


def _moving_average(path: np.ndarray, period: int, lift: np.ndarray) -> np.ndarray:
    """Over one period, centred on each step of the forecast. `path` is a period of history and the forecast.

    Both ends are continued by their nearest period and the usual growth. The history, less the `lift` that
    covariates gave it, is used only where the forecast is shorter than a period.
    """
    horizon = path.shape[1] - period
    changes = path[:, period:] - path[:, :-period]
    growth = np.nan_to_num(
        np.nanmedian(changes[:, period:] if horizon > period else changes, 1, keepdims=True)
    )
    own = np.concatenate([path[:, horizon:period] - lift, path[:, period:]], axis=1)
    whole = np.concatenate([own[:, :period] - growth, own, own[:, -period:] + growth], axis=1)
    weights = np.ones(period + 1 - period % 2)
    weights[[0, -1]] -= 0.5 * (1 - period % 2)
    first = whole.shape[1] - period - horizon - period // 2
    windows = np.lib.stride_tricks.sliding_window_view
    sums, counts = (
        windows(values, len(weights), axis=1)[:, first : first + horizon] @ weights
        for values in (np.nan_to_num(whole), np.isfinite(whole) * 1.0)
    )
    return sums / np.maximum(counts, 0.5)
