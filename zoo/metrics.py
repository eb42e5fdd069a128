"""Forecast errors, on plain arrays. A missing actual value is left out of every figure."""

from collections.abc import Sequence

import numpy as np

HEADINGS = {
    "mae": "MAE",
    "rmse": "RMSE",
    "smape": "sMAPE",
    "mase": "MASE",
    "wape": "WAPE",
    "bias": "bias",
    "pinball": "pinball",
    "coverage": "coverage",
}


def known_mean(values: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    """The mean of the finite values, and NaN where there are none."""
    known = np.isfinite(values)
    totals = (values if known.all() else np.where(known, values, 0)).sum(axis)
    return ratio(totals, np.asarray(np.count_nonzero(known, axis)))


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """NaN, without a warning, where the denominator is zero."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def seasonal_error(values: np.ndarray, firsts: np.ndarray, stops: np.ndarray, season: int) -> np.ndarray:
    """MASE's denominator for each stretch `values[first:stop]`: its mean absolute change over a season.

    A stretch with no such pair uses its change over one step. One that never changes gets NaN.
    """
    errors = np.full((len(firsts), *values.shape[1:]), np.nan)
    for row, (first, stop) in enumerate(zip(firsts, stops, strict=True)):
        stretch, lag = values[first:stop], season if stop - first > season else 1
        errors[row] = known_mean(np.abs(stretch[lag:] - stretch[:-lag]), axis=0)
    return np.where(errors > 0, errors, np.nan)


def pinball(actual: np.ndarray, quantiles: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    """The quantile loss at each point, averaged over the levels on the last axis."""
    total = np.zeros(np.broadcast_shapes(actual.shape, quantiles.shape[:-1]))
    for index, level in enumerate(levels):  # NumPy is slow along so short an axis
        miss = actual - quantiles[..., index]
        total += np.maximum(level * miss, (level - 1) * miss)
    return total / len(levels)


def covered(actual: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """1 where the actual value lies within the outermost quantiles, 0 where it does not."""
    within = (quantiles[..., 0] <= actual) & (actual <= quantiles[..., -1])
    return np.where(np.isnan(actual + quantiles[..., 0] + quantiles[..., -1]), np.nan, within)


def point_errors(
    actual: np.ndarray,
    point: np.ndarray,
    quantiles: np.ndarray | None,
    levels: Sequence[float],
    scale: np.ndarray,
) -> dict[str, np.ndarray]:
    """What each metric averages, at every point. `scale` is MASE's denominator."""
    miss, size = point - actual, np.abs(actual)
    error, both = np.abs(miss), size + np.abs(point)
    errors = {
        "mae": error,
        "rmse": miss**2,
        "smape": 200 * error / np.where(both == 0, 1, both),
        "mase": error / scale,
        "wape": size,
        "bias": miss,
    }
    if quantiles is not None and len(levels) > 0:
        errors["pinball"] = pinball(actual, quantiles, levels)
    if quantiles is not None and len(levels) > 1:
        errors["coverage"] = covered(actual, quantiles)
    return errors


def summarise(
    errors: dict[str, np.ndarray],
    series: np.ndarray,
    groups: np.ndarray | None = None,
    by_step: bool = False,
    by_target: bool = False,
) -> dict[str, np.ndarray]:
    """Each metric as `[groups, steps, targets]`, where an axis that is not asked for has size one.

    MASE is the mean of each series' own, as in the M competitions. The others are taken over all points.

    Args:
        errors: The `point_errors` of some windows, each `[windows, steps, targets]`.
        series: The series of each window.
        groups: The group of each window, numbered from 0 with none left out.
        by_step: Keep the steps apart.
        by_target: Keep the targets apart.
    """
    count = series.max() + 1
    pairs, pair_of_window = np.unique(
        series if groups is None else groups * count + series, return_inverse=True
    )
    means = {}
    for name, values in errors.items():
        known = np.isfinite(values)
        sums, counts = (
            _sums(part if by_step else part.sum(1, keepdims=True), pair_of_window)
            for part in (np.where(known, values, 0), known)
        )
        if name == "mase":
            sums, counts = sums / np.maximum(counts, 1), counts > 0
        sums, counts = (
            _sums(part if by_target else part.sum(2, keepdims=True), pairs // count)
            for part in (sums, counts)
        )
        means[name] = ratio(sums, counts)
    return means | {"rmse": np.sqrt(means["rmse"]), "wape": ratio(means["mae"], means["wape"])}


def overall(errors: dict[str, np.ndarray], series: np.ndarray) -> dict[str, float | None]:
    """One figure for each metric in `HEADINGS`, or None where it is undefined."""
    found = summarise(errors, series)
    return {name: figure(found[name].item()) if name in found else None for name in HEADINGS}


def _sums(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The sum of the rows that have each label."""
    if (labels[1:] < labels[:-1]).any():
        order = np.argsort(labels, kind="stable")
        values, labels = values[order], labels[order]
    return np.add.reduceat(values, np.flatnonzero(np.diff(labels, prepend=-1)), dtype=np.float64)


def group_totals(values: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum and the count of the finite `[windows, steps, targets]` values, as `[groups, targets]`."""
    known = np.isfinite(values)
    sums, counts = (
        np.stack([np.bincount(groups, column) for column in part.sum(1).T], axis=1)
        for part in (np.where(known, values, 0), known)
    )
    return sums, counts


def figure(value: np.ndarray | float) -> float | None:
    """A result as JSON can hold it: `None` where it is undefined."""
    return float(value) if np.isfinite(value) else None
