"""Quantiles at other levels than the trained ones, from where the held-out readings fell among those.

A reading's *position* is 0 at the lowest trained quantile, 1 at the next, and so on, and goes on linearly
beyond both ends. A run stores the quantiles of the held-out positions as its `error_shape`.
"""

from statistics import NormalDist

import numpy as np

from zoo.messages import InputError

DEVIATES = np.linspace(-3.5, 3.5, 71)
"""The levels of an `error_shape`, as normal deviates."""
HALF_TRUST = 5  # held-out readings beyond a level at which they count as much as the usual shape
LEAST_CHANCE = 0.05  # of a sale, below which a quantile beyond the trained ones reaches less far
TAIL_WEIGHT = 0.04  # the usual shape: near Student's t with seven degrees of freedom


def fit_shape(
    actual: np.ndarray,
    point: np.ndarray,
    quantiles: np.ndarray,
    levels: tuple[float, ...],
    sale: np.ndarray | float = 0,
) -> tuple[float, ...]:
    """The `error_shape` of held-out forecasts. Where readings are few, it stays near the usual one."""
    if len(levels) < 2 or not actual.size:
        return ()
    widths = _widths(point, quantiles, sale)
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = (actual[..., None] - quantiles[..., :-1]) / widths
    # A reading that ties with several quantiles, as a zero may, lies between them.
    shares = np.where((widths == 0) & (actual[..., None] == quantiles[..., :-1]), 0.5, shares)
    lowest, highest = np.zeros(len(levels) - 1), np.ones(len(levels) - 1)
    lowest[0], highest[-1] = -np.inf, np.inf
    positions = np.clip(shares, lowest, highest).sum(-1)
    positions = positions[np.isfinite(positions)]
    if not len(positions):
        return ()
    chances = np.array([NormalDist().cdf(deviate) for deviate in DEVIATES])
    steps, usual = np.diff(np.quantile(positions, chances)), np.diff(_usual_shape(levels))
    beyond = len(positions) * np.minimum(chances[1:], 1 - chances[:-1])
    trust = beyond / (beyond + HALF_TRUST)
    return tuple(np.cumsum([0, *(trust * steps + (1 - trust) * usual)]).tolist())


def at_levels(
    point: np.ndarray,
    quantiles: np.ndarray,
    levels: tuple[float, ...],
    shape: tuple[float, ...],
    wanted: tuple[float, ...],
    sale: np.ndarray | float = 0,
) -> np.ndarray:
    """The quantiles at the `wanted` levels. A trained level keeps its value, and the order is kept."""
    if set(wanted) <= set(levels):
        return quantiles[..., [levels.index(level) for level in wanted]]
    if len(levels) < 2:
        raise InputError(
            "Other levels are worked out from a run's own, of which this one has fewer than two. "
            "Train with --quantiles."
        )
    most = NormalDist().cdf(DEVIATES[-1])
    if not 1 - most < min(wanted) <= max(wanted) < most:
        raise InputError(
            f"--quantiles reach from {1 - most:.2g} to {most:.4f}: nothing is known further out."
        )
    positions = np.array(shape) if len(shape) == len(DEVIATES) else _usual_shape(levels)
    knots, asked = (np.interp(_deviates(each), DEVIATES, positions) for each in (levels, wanted))
    widths, columns = _widths(point, quantiles, sale), []
    for level, position in zip(wanted, asked, strict=True):
        if level < levels[0] or level >= levels[-1]:
            end = 0 if level < levels[0] else -1
            columns.append(quantiles[..., end] + (position - knots[end]) * widths[..., end])
        else:
            below = np.searchsorted(levels, level, "right") - 1
            share = (position - knots[below]) / max(knots[below + 1] - knots[below], 1e-12)
            columns.append(
                quantiles[..., below] + share * (quantiles[..., below + 1] - quantiles[..., below])
            )
    return np.stack(columns, axis=-1)


def smallest_sale(history: np.ndarray, point: np.ndarray) -> np.ndarray:
    """For each window of counts that are mostly zero, the least that it has sold; otherwise zero.

    Such a series' quantiles lie a small fraction of a sale apart. On that scale any sale would be far out,
    and would give every other series of the run a heavy tail.
    """
    counts = ~(history % 1 > 0).any(axis=1)
    rare = counts & ((history == 0).sum(axis=1) > np.isfinite(history).sum(axis=1) / 2)
    least = np.where(history > 0, history, np.inf).min(axis=1, initial=np.inf)
    sale = np.where(rare, np.where(np.isinf(least), 1, least), 0)
    return sale.reshape(len(point), 1, *point.shape[2:])


def _widths(point: np.ndarray, quantiles: np.ndarray, sale: np.ndarray | float) -> np.ndarray:
    """From each quantile to the next. Rare sales may have them all at zero, and then set the scale."""
    widths = np.diff(quantiles, axis=-1)
    likely = np.maximum(point, quantiles[..., -1]) / LEAST_CHANCE  # a certain zero stays one
    least = np.maximum(2 * (point - quantiles[..., -2]), np.minimum(sale, likely))
    widths[..., -1] = np.maximum(widths[..., -1], least)
    return widths


def _usual_shape(levels: tuple[float, ...]) -> np.ndarray:
    sizes, knots = (z * np.exp(TAIL_WEIGHT * z**2) for z in (DEVIATES, _deviates(levels)))
    inside = np.interp(sizes, knots, np.arange(len(knots)))
    below = np.minimum(sizes - knots[0], 0) / (knots[1] - knots[0])
    return inside + below + np.maximum(sizes - knots[-1], 0) / (knots[-1] - knots[-2])


def _deviates(levels: tuple[float, ...]) -> np.ndarray:
    return np.array([NormalDist().inv_cdf(level) for level in levels])
